/* Selects the release of AWS's compiler whose rules and defaults apply: --compiler-version, else
 * the installed release, else the newest. */
#include "rules.h"

#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

constexpr int FIRST_RELEASE_WITHOUT_CASTS = 22;
constexpr int FIRST_RELEASE_WITH_INTEGER_FLAGS = 27;
constexpr int FIRST_RELEASE_WITH_GPSIMD_FLAG = 28;
constexpr int FIRST_RELEASE_WITH_GPSIMD_ON_TRN2 = 29;
constexpr int FIRST_RELEASE_WITH_UNCAST_HIGHEST_PRECISION = 29;

/* Reads the version from pip's dist-info directory name, relative to `vendor`, since running the
 * compiler takes a second. Returns NULL unless exactly one directory matches. */
static const char *find_installed_version(struct nx_arena *arena, const char *vendor)
{
    char *real_path = realpath(vendor, nullptr);
    if (!real_path)
        return nullptr;
    nx_arena_own(arena, free, real_path);
    struct nx_text pattern = nx_text_new(arena);
    for (const char *cursor = dirname(dirname(real_path)); *cursor; cursor++)
        nx_text_printf(&pattern, "%s%c", strchr("*?[\\", *cursor) ? "\\" : "", *cursor);
    nx_text_add(&pattern, "/lib/python3*/*-packages/neuronx_cc-*.dist-info");
    glob_t matches = {0};
    char version[64] = "";
    if (glob(pattern.data, 0, nullptr, &matches) == 0 && matches.gl_pathc == 1) {
        const char *start = strrchr(matches.gl_pathv[0], '/') + strlen("/neuronx_cc-");
        nx_escape_text(version, sizeof version, start, strlen(start) - strlen(".dist-info"));
    }
    globfree(&matches);
    return *version ? nx_strdup(arena, version) : nullptr;
}

bool select_release(struct compile_options *options, const char *vendor, struct nx_error *error)
{
    const char *const *version = &options->flags.compiler_version;
    int *release = &options->target.release;
    if (!*version) {
        const char *installed = vendor ? find_installed_version(options->arena, vendor) : nullptr;
        if (installed && target_parse_release(installed, release))
            derive_value(options, version, installed, "the installed compiler's");
        return true;
    }
    if (!target_parse_release(*version, release)) {
        FAIL_USAGE(
            options, error,
            "argument --compiler-version: invalid value: '%s' (expected a release of neuronx-cc, "
            "such as 2.24 or 2.24.5133.0, or latest)",
            nx_make_printable(options->arena, *version));
        return nx_set_hint(error,
                           "`neuronx-cc --version` prints it; the Neuron SDK has other numbers");
    }
    if (*release > TARGET_NEWEST_RELEASE)
        WARN(options, "pass the version of neuronx-cc, not that of the Neuron SDK",
             "--compiler-version is 2.%d, but the newest release that nxcc knows is 2.%d", *release,
             TARGET_NEWEST_RELEASE);
    return true;
}

static void warn_if_too_new(struct compile_options *options, const void *field, const char *name,
                            int first_release)
{
    int release = target_get_release(&options->target);
    if (compile_options_get_position(options, field) && release < first_release)
        WARN(options, nullptr, "--%s was added in neuronx-cc 2.%d, so 2.%d would reject it", name,
             first_release, release);
}

bool resolve_release(struct compile_options *options, struct nx_error *)
{
    const struct compile_flags *flags = &options->flags;
    int release = target_get_release(&options->target);
    const char *reason = nx_format(options->arena, "the default of neuronx-cc 2.%d", release);
    if (release < FIRST_RELEASE_WITHOUT_CASTS &&
        !compile_options_get_position(options, &flags->auto_cast))
        derive_value(options, &flags->auto_cast, "matmult", reason);
    if (release < FIRST_RELEASE_WITHOUT_CASTS &&
        !compile_options_get_position(options, &flags->enable_mixed_precision_accumulation))
        derive_value(options, &flags->enable_mixed_precision_accumulation, "false", reason);
    options->precision.casts_highest_precision =
        release < FIRST_RELEASE_WITH_UNCAST_HIGHEST_PRECISION;

    warn_if_too_new(options, &flags->native_int64, "native-int64",
                    FIRST_RELEASE_WITH_INTEGER_FLAGS);
    warn_if_too_new(options, &flags->implicit_integer_downcast, "implicit-integer-downcast",
                    FIRST_RELEASE_WITH_INTEGER_FLAGS);
    warn_if_too_new(options, &flags->activation_funcs_on_gpsimd, "activation-funcs-on-gpsimd",
                    FIRST_RELEASE_WITH_GPSIMD_FLAG);
    bool trn2_has_gpsimd = release >= FIRST_RELEASE_WITH_GPSIMD_ON_TRN2;
    if (flags->activation_funcs_on_gpsimd.count &&
        options->target.target.generation < (trn2_has_gpsimd ? TARGET_TRN2 : TARGET_TRN3))
        WARN(options, "remove the flag",
             "--activation-funcs-on-gpsimd is for %s only in neuronx-cc 2.%d",
             trn2_has_gpsimd ? "trn2 and trn3" : "trn3", release);
    return true;
}
