/* Resolves the compile options: selects the back end, classifies parse errors, and runs the
 * rules. */
#include "base/url.h"
#include "rules.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static resolution_rule *const compile_rules[] = {
    resolve_option_strings,
    resolve_target,
    resolve_release,
    resolve_optimization_level,
    resolve_strategy,
    resolve_dge_levels,
    resolve_integer_flags,
    check_weight_flags,
    resolve_thread_count,
    resolve_switches,
    resolve_precision,
    resolve_tolerances,
    resolve_jobs,
    resolve_injected_fault,
    nullptr,
};

static resolution_rule *const check_rules[] = {
    resolve_option_strings, resolve_target,       resolve_release, resolve_integer_flags,
    resolve_precision,      resolve_check_models, nullptr,
};

static resolution_rule *const compare_rules[] = {
    resolve_option_strings, resolve_target,
    resolve_release,        resolve_optimization_level,
    resolve_integer_flags,  resolve_thread_count,
    resolve_switches,       resolve_precision,
    resolve_tolerances,     nullptr,
};

static void add_error(struct compile_options *options, int status, const char *code,
                      const char *text, const char *hint)
{
    add_message(options, (struct compile_message){COMPILE_MESSAGE_ERROR, code, text, hint});
    if (!options->status)
        options->status = status;
}

static bool record_failure(struct compile_options *options, const struct nx_error *error)
{
    add_error(options, options->state->is_usage_error ? NXCC_EXIT_USAGE : NXCC_EXIT_FAILURE,
              error->code, nx_strdup(options->arena, error->message),
              error->hint[0] ? nx_strdup(options->arena, error->hint) : nullptr);
    return false;
}

static void defer_to_vendor(struct compile_options *options, const char *message)
{
    WARN(options, nullptr, "%.*s; leaving that to AWS's compiler", (int)strcspn(message, "\n"),
         message);
}

/* ---- The back end ---- */

bool compile_options_may_use_vendor(const struct compile_options *options)
{
    return !text_equals(options->flags.backend, "host");
}

static void explain_missing_vendor(struct nx_arena *arena, const char *program,
                                   struct nx_error *error)
{
    const char *display_name =
        program && *program ? nx_make_printable(arena, program) : "neuronx-cc";
    if (!program || !strchr(program, '/'))
        nx_fail(error, "AWS's compiler was not found: PATH has no %s other than nxcc",
                display_name);
    else if (access(program, X_OK) != 0)
        nx_fail_errno(error, errno, "cannot use %s as AWS's compiler", display_name);
    else
        nx_fail(error, "cannot use %s as AWS's compiler: expected a program other than nxcc",
                display_name);
}

[[nodiscard]] static bool select_back_end(struct compile_options *options,
                                          struct compile_options_context context,
                                          struct nx_error *error)
{
    const struct compile_flags *flags = &options->flags;
    if (context.purpose == OPTIONS_FOR_CHECK || context.purpose == OPTIONS_FOR_COMPARE ||
        !compile_options_may_use_vendor(options))
        return true;
    options->vendor = context.vendor;
    bool automatic = text_equals(flags->backend, "auto");
    if (automatic)
        derive_value(options, &flags->backend, options->vendor ? "vendor" : "host",
                     options->vendor ? "AWS's compiler was found" : "AWS's compiler was not found");
    if (options->vendor || (automatic && !flags->vendor_cc && !context.needs_vendor))
        return true;
    explain_missing_vendor(options->arena, flags->vendor_cc, error);
    return nx_set_hint(error, "set NXCC_VENDOR_CC to its path, or set NXCC_BACKEND=host to compile "
                              "for `nxcc run` instead of Neuron hardware");
}

/* ---- Validation ---- */

static void report_parse_errors(struct compile_options *options,
                                const struct nxcc_arguments *arguments)
{
    for (size_t i = 0; i < arguments->problem_count; i++) {
        const struct nxcc_problem *parse_error = arguments->problems[i];
        /* An error in an nxcc-only flag cannot be deferred to AWS's compiler, which never receives
         * the flag. */
        if (options->vendor &&
            !(parse_error->flag &&
              (compile_options_get_flag_traits(parse_error->flag) & COMPILE_FLAG_NXCC_ONLY)))
            defer_to_vendor(options, parse_error->message);
        else
            add_error(options, parse_error->status, parse_error->code, parse_error->message,
                      parse_error->hint);
    }
}

/* A reference is read once for each compile, so it cannot be a pipe. */
[[nodiscard]] static bool check_kernel_models(struct compile_options *options,
                                              struct nx_error *error)
{
    for (size_t i = 0; i < options->flags.kernel.count; i++) {
        const char *value = options->flags.kernel.items[i], *equals = strchr(value, '=');
        struct stat status;
        if (!equals || equals == value)
            return FAIL_USAGE(options, error,
                              "argument --kernel: expected NAME=MODEL, but found '%s'",
                              nx_make_printable(options->arena, value));
        if (stat(equals + 1, &status) != 0 || !S_ISREG(status.st_mode))
            return FAIL_USAGE(options, error,
                              "argument --kernel: '%s' does not exist, or is not a regular file",
                              nx_make_printable(options->arena, equals + 1));
    }
    return true;
}

/* These checks also apply to the vendor back end, since AWS's compiler never receives the flags. */
[[nodiscard]] static bool check_nxcc_only_flags(struct compile_options *options,
                                                struct nx_error *error)
{
    if (options->state->purpose != OPTIONS_FOR_CHECK &&
        !nx_check_directory_or_s3_url(options->arena, "the cache", options->flags.cache, error)) {
        options->state->is_usage_error = true;
        return false;
    }
    if (!check_kernel_models(options, error))
        return false;
    const int64_t *ranks = &options->flags.ranks;
    return !compile_options_is_set(options, ranks) || *ranks >= 1 ||
           FAIL_USAGE(options, error,
                      "argument --ranks: expected a positive count, but found %" PRId64, *ranks);
}

[[nodiscard]] static bool apply_rules(struct compile_options *options,
                                      resolution_rule *const *rules)
{
    struct nx_error error;
    for (; *rules; rules++) {
        options->state->is_usage_error = false;
        if ((*rules)(options, &error))
            continue;
        if (!options->vendor)
            return record_failure(options, &error);
        /* A flag that failed to parse is unset, so a rule would only repeat that error. */
        if (!options->state->parsed->arguments.problem_count)
            defer_to_vendor(options, error.message);
    }
    return true;
}

bool compile_options_resolve(struct compile_options *options,
                             struct compile_options_context context)
{
    struct compile_options_state *state = options->state;
    struct nx_error error;
    state->purpose = context.purpose;
    bool selected = select_back_end(options, context, &error);
    if (state->parsed->help)
        add_error(options, NXCC_EXIT_USAGE, nullptr, "the flags for compile ask for its help",
                  "run `nxcc compile --help` by itself");
    report_parse_errors(options, &state->line->result.arguments);
    report_parse_errors(options, &state->parsed->arguments);
    if (options->status)
        return false;
    /* A host NEFF must not depend on what else is installed. */
    const char *installed = context.purpose == OPTIONS_FOR_CHECK ? context.vendor : options->vendor;
    if (!selected || !check_nxcc_only_flags(options, &error) ||
        !select_release(options, installed, &error))
        return record_failure(options, &error);
    if (context.purpose == OPTIONS_FOR_COMPARE)
        return apply_rules(options, compare_rules);
    return apply_rules(options, context.purpose == OPTIONS_FOR_CHECK ? check_rules : compile_rules);
}
