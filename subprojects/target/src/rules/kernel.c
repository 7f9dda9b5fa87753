/* NKI kernels: the parser for their backend_config, and the rules on it. */
#include "target/kernel.h"

#include "config.h"
#include "rules.h"
#include "target/kernel_config.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The next three rules are warnings because they read fields that AWS does not document. */
static const char lnc_remedy[] = "trace the kernel with the same --lnc as the compile: set "
                                 "NEURON_LOGICAL_NC_CONFIG for both";
static const struct rule lnc_rejected = {TARGET_WARNING, "kernel-lnc", "NCC_EVRF066", lnc_remedy};
static const struct rule lnc_unchecked = {TARGET_WARNING, "kernel-lnc-unchecked", nullptr,
                                          lnc_remedy};
static const struct rule stale_kernel = {
    TARGET_WARNING, "stale-kernel", "NCC_EVRF065",
    "upgrade NKI, clear its cached kernels, and trace the model again"};
/* A warning, because the model may be compiled on another machine that has the file. */
static const struct rule missing_kernel = {TARGET_WARNING, "missing-kernel-file", "NCC_EVRF059",
                                           "compile where the model was traced, or copy the file "
                                           "and its directory to the working directory"};
static const struct rule malformed_path = {
    TARGET_ERROR, "malformed-kernel-path", "NCC_EVRF067",
    "trace the model again, and do not rewrite its kernel paths"};

const char *target_get_nki_cache(struct nx_arena *arena)
{
    const char *url = getenv("NKI_COMPILE_CACHE_URL");
    return url && *url ? url : nx_format(arena, "/var/tmp/nki-intermediate-cache-uid%u", getuid());
}

const char *target_expand_kernel_path(struct nx_arena *arena, const char *path)
{
    if (!nx_starts_with(path, TARGET_NKI_CACHE_PLACEHOLDER "/"))
        return nx_strdup(arena, path);
    return nx_format(arena, "%s%s", target_get_nki_cache(arena),
                     path + strlen(TARGET_NKI_CACHE_PLACEHOLDER));
}

bool target_read_kernel(struct nx_arena *arena, const struct hlo_instruction *instruction,
                        struct target_kernel *out)
{
    if (!target_is_kernel_call(instruction))
        return false;
    struct nx_arena *scratch = nx_arena_new(arena);
    const json_t *config = target_decode_kernel_config(scratch, instruction);
    const json_t *binary = json_object_get(config, "klir_binary");
    const json_t *grid = json_object_get(config, "grid");
    const char *name = config_get_string(config, "func_name", "");
    const char *path = config_get_string(binary, "binary", nullptr);
    int64_t core_count =
        config_get_integer(json_is_array(grid) ? json_array_get(grid, 0) : grid, 0);
    *out = (struct target_kernel){
        .name = *name ? nx_strdup(arena, name) : nullptr,
        .path = path ? target_expand_kernel_path(arena, path) : nullptr,
        .core_count = core_count > 0 ? core_count : 0,
        .has_version = binary || json_object_get(config, "kernel_version"),
    };
    bool is_valid = config != nullptr;
    nx_arena_free(scratch);
    return is_valid;
}

/* AWS's compiler tries `path`, then its last two components relative to the working directory. */
static bool kernel_file_exists(const char *path)
{
    const char *name = strrchr(path, '/');
    const char *directory = name ? memrchr(path, '/', (size_t)(name - path)) : nullptr;
    return access(path, F_OK) == 0 || (directory && access(directory + 1, F_OK) == 0);
}

static void check_kernel_path(struct checker *checker, const char *path)
{
    if (nx_starts_with(path, TARGET_NKI_CACHE_PLACEHOLDER)) {
        report_finding(checker, &malformed_path,
                       "an NKI kernel's path has no '/' after " TARGET_NKI_CACHE_PLACEHOLDER);
    } else if (!kernel_file_exists(path)) {
        if (!checker->missing_kernel)
            checker->missing_kernel = nx_make_printable(checker->arena, path);
        report_finding(checker, &missing_kernel,
                       "NKI kernel files, such as %.400s, are not on this machine",
                       checker->missing_kernel);
    }
}

void check_native_kernel(struct checker *checker)
{
    struct target_kernel kernel;
    if (!target_read_kernel(checker->arena, checker->instruction, &kernel))
        return;
    int lnc = checker->options->lnc;
    if (kernel.core_count && kernel.core_count != lnc) {
        report_finding(checker, &lnc_rejected,
                       "an NKI kernel was traced for LNC %" PRId64 ", but --lnc is %d",
                       kernel.core_count, lnc);
        report_finding(checker, &lnc_unchecked,
                       "an NKI kernel for LNC %" PRId64
                       " can give wrong results with --lnc %d before neuronx-cc 2.28",
                       kernel.core_count, lnc);
    }
    if (!kernel.has_version)
        report_finding(checker, &stale_kernel,
                       "an NKI kernel has no version, so it is probably from an older NKI");
    if (kernel.path)
        check_kernel_path(checker, kernel.path);
}
