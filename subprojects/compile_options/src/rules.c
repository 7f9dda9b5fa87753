/* The short resolution rules. resolve.c defines their order. */
#include "rules.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* Splits `values`, each of which may be a comma-separated list, into names. */
static struct nx_string_list split_names(struct nx_arena *arena, struct nx_string_list values)
{
    struct nx_string_list names = {0};
    for (size_t i = 0; i < values.count; i++)
        nx_string_list_add_tokens(arena, &names, values.items[i], ", ");
    return names;
}

bool compile_options_is_pass_skipped(const struct compile_options *options, const char *pass)
{
    return nx_string_list_contains(options->skipped_passes, pass);
}

bool compile_options_is_error_suppressed(const struct compile_options *options, const char *code)
{
    struct compile_optional_value flag = options->flags.internal_suppress_error;
    if (!flag.keyword)
        return flag.enabled;
    struct nx_string_list codes = nx_split_string(options->arena, flag.keyword, ", ");
    return code && (nx_string_list_contains(codes, code) ||
                    nx_string_list_contains(codes, code + strlen("NCC_")));
}

bool compile_options_is_debug_mode(const struct compile_options *options)
{
    return options->flags.internal_compiler_debug_mode.enabled ||
           options->flags.internal_compiler_debug_mode_numerical;
}

bool resolve_optimization_level(struct compile_options *options, struct nx_error *)
{
    const struct compile_flags *flags = &options->flags;
    if (is_specified_after(options, &flags->enable_experimental_o1, &flags->optlevel))
        derive_value(options, &flags->optlevel, "1", "from --enable-experimental-O1");
    if (text_equals(flags->optlevel, "3")) {
        derive_value(options, &flags->optlevel, "2", "-O3 becomes -O2");
        derive_value(options, &flags->layer_unroll_factor, "0", "from -O3");
        if (!options->vendor)
            add_message(options, (struct compile_message){
                                     .severity = COMPILE_MESSAGE_NOTE,
                                     .text = "-O3 is not tuned for compile time; using -O2 with "
                                             "--layer-unroll-factor=0"});
    }
    options->optimization_level = flags->optlevel[0] - '0';
    options->skipped_passes = split_names(options->arena, flags->skip_pass);
    return true;
}

bool resolve_strategy(struct compile_options *options, struct nx_error *)
{
    const struct compile_flags *flags = &options->flags;
    const char *const *strategy = &flags->distribution_strategy;
    if (is_specified_after(options, &flags->distribution_type_llm_training, strategy))
        derive_value(options, strategy, "llm-training", "from --distribution-type-llm-training");
    if (text_equals(*strategy, "nemo") || text_equals(*strategy, "NEMO"))
        derive_value(options, strategy, "llm-training", "nemo is llm-training");
    if (text_equals(*strategy, "FSDP"))
        derive_value(options, strategy, "fsdp", "FSDP is fsdp");
    if (text_equals(*strategy, "fsdp") &&
        !compile_options_is_set(options, &flags->layer_unroll_factor))
        derive_value(options, &flags->layer_unroll_factor, "4",
                     "from --distribution-strategy=fsdp");
    return true;
}

bool resolve_dge_levels(struct compile_options *options, struct nx_error *)
{
    const struct compile_flags *flags = &options->flags;
    struct nx_arena *arena = options->arena;
    struct nx_string_list levels = {0};
    if (!flags->enable_dge || options->optimization_level == 0) {
        derive_list(options, &flags->dge_levels, levels,
                    flags->enable_dge ? "from -O0" : "from --disable-dge");
        return true;
    }
    struct nx_string_list enabled = nx_split_string(arena, "io scalar_dynamic_offset", " ");
    for (size_t i = 0; i < flags->internal_enable_dge_levels.count; i++)
        nx_string_list_add_tokens(arena, &enabled, flags->internal_enable_dge_levels.items[i],
                                  ", ");
    struct nx_string_list disabled = split_names(arena, flags->internal_disable_dge_levels);
    for (size_t i = 0; i < enabled.count; i++)
        if (!nx_string_list_contains(levels, enabled.items[i]) &&
            !nx_string_list_contains(disabled, enabled.items[i]))
            NX_PUSH(arena, &levels, enabled.items[i]);
    derive_list(options, &flags->dge_levels, levels,
                "the standard levels, plus those enabled, less those disabled");
    return true;
}

bool resolve_target(struct compile_options *options, struct nx_error *error)
{
    const struct compile_flags *flags = &options->flags;
    struct target *target = &options->target.target;
    options->target.upcast_to_fp32 = flags->upcast_all_to_fp32;
    options->target.relabel_fp8 = flags->experimental_unsafe_fp8e4m3fn_as_fp8e4m3;
    if (!target_select(flags->target, flags->arch, target, error)) {
        options->state->is_usage_error = !flags->target && !flags->arch;
        return false;
    }
    if (!flags->target)
        derive_value(options, &flags->target, target->name, "from --arch");
    if (!flags->arch)
        derive_value(options, &flags->arch, target->arch, "from --target");

    const int64_t *lnc = &flags->logical_nc_config;
    if (flags->meta_module)
        derive_value(options, lnc, "1", "from --meta-module");
    if (!compile_options_is_set(options, lnc))
        derive_value(
            options, lnc,
            nx_format(options->arena, "%d",
                      target_get_default_lnc(target, target_get_release(&options->target))),
            "the target's default");
    return target_select_lnc(target, lnc, &options->target.lnc, error);
}

bool resolve_integer_flags(struct compile_options *options, struct nx_error *error)
{
    const struct compile_flags *flags = &options->flags;
    if (is_specified_after(options, &flags->enable_internal_native_int64, &flags->native_int64))
        derive_value(options, &flags->native_int64,
                     flags->enable_internal_native_int64 ? "enabled" : "disabled",
                     "from its older, internal form");
    options->target.native_int64 = text_equals(flags->native_int64, "enabled");
    if (target_parse_downcasts(flags->implicit_integer_downcast,
                               &options->target.forbidden_downcasts, error))
        return true;
    options->state->is_usage_error = true;
    return false;
}

bool check_weight_flags(struct compile_options *options, struct nx_error *error)
{
    const struct compile_flags *flags = &options->flags;
    int64_t page_size = flags->hbm_scratchpad_page_size;
    if (page_size <= 0 || page_size >= 4096 || page_size % 512 != 0)
        WARN(options, nullptr,
             "--hbm-scratchpad-page-size is %" PRId64 "; expected a multiple of 512 below 4096",
             page_size);
    if (!flags->static_weights || !flags->enable_fast_loading_neuron_binaries)
        return true;
    nx_fail(error, "--static-weights cannot be used with --enable-fast-loading-neuron-binaries");
    return nx_set_hint(error, "remove one of them");
}

[[nodiscard]] static bool limit_threads(struct compile_options *options, const int64_t *count,
                                        const char *name, struct nx_error *error)
{
    if (!compile_options_is_set(options, count)) {
        cpu_set_t cpus;
        int available = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
        derive_value(options, count, nx_format(options->arena, "%d", available),
                     "the number of available CPUs");
        return true;
    }
    if (*count < 1 || *count > INT_MAX)
        return FAIL_USAGE(options, error,
                          "argument --%s: expected a positive count, but found %" PRId64, name,
                          *count);
    if (!options->max_threads || *count < options->max_threads)
        options->max_threads = (unsigned)*count;
    return true;
}

bool resolve_thread_count(struct compile_options *options, struct nx_error *error)
{
    return limit_threads(options, &options->flags.jobs, "jobs", error) &&
           limit_threads(options, &options->flags.num_parallel_jobs, "num-parallel-jobs", error);
}

bool resolve_switches(struct compile_options *options, struct nx_error *error)
{
    const struct compile_flags *flags = &options->flags;
    if (flags->enable_experimental_tensorized_scheduler)
        derive_value(options, &flags->enable_internal_new_backend, "false",
                     "from --enable-experimental-tensorized-scheduler");
    return !flags->fork.keyword ||
           FAIL_USAGE(options, error,
                      "argument --fork: expected an integer or a boolean such as true or no, but "
                      "found '%s'",
                      nx_make_printable(options->arena, flags->fork.keyword));
}

[[nodiscard]] static bool parse_number(const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    return end != text && !*end;
}

/* `paired` is the corresponding value of --tolerance. The right-most of the two flags takes
 * precedence. */
[[nodiscard]] static bool resolve_one_tolerance(struct compile_options *options,
                                                const double *tolerance, const char *name,
                                                double paired, struct nx_error *error)
{
    const struct nx_string_list *pair = &options->flags.tolerance;
    if (compile_options_is_set(options, pair) && !is_specified_after(options, tolerance, pair))
        derive_value(options, tolerance, nx_format(options->arena, "%.15g", paired),
                     "from --tolerance");
    return (isfinite(*tolerance) && *tolerance >= 0) ||
           FAIL_USAGE(options, error, "the tolerance --%s is %g; expected 0 or more", name,
                      *tolerance);
}

bool resolve_tolerances(struct compile_options *options, struct nx_error *error)
{
    const struct compile_flags *flags = &options->flags;
    double percent = 0, absolute = 0;
    if (compile_options_is_set(options, &flags->tolerance) &&
        (flags->tolerance.count != 2 || !parse_number(flags->tolerance.items[0], &percent) ||
         !parse_number(flags->tolerance.items[1], &absolute)))
        return FAIL_USAGE(options, error,
                          "argument --tolerance: expected two numbers, the relative tolerance in "
                          "percent and then the absolute one");
    return resolve_one_tolerance(options, &flags->rtol, "rtol", percent / 100, error) &&
           resolve_one_tolerance(options, &flags->atol, "atol", absolute, error);
}

/* Parses KIND[:JOB]. `job` is the default JOB. */
[[nodiscard]] static bool parse_fault(const char *text, enum job_id job, struct compile_fault *out)
{
    static const char *const names[] = {
        [FAULT_ERROR] = "error", [FAULT_ABORT] = "abort", [FAULT_SEGV] = "segv",
        [FAULT_KILL] = "kill",   [FAULT_HANG] = "hang",
    };
    size_t length = strcspn(text, ":");
    if (text[length] && !job_find_by_name(text + length + 1, &job))
        return false;
    for (enum fault_kind kind = FAULT_ERROR; kind <= FAULT_HANG; kind++)
        if (strlen(names[kind]) == length && memcmp(names[kind], text, length) == 0) {
            *out = (struct compile_fault){kind, job};
            return true;
        }
    return false;
}

bool resolve_injected_fault(struct compile_options *options, struct nx_error *error)
{
    struct compile_optional_value flag = options->flags.internal_inject_error;
    if (!flag.enabled || options->vendor)
        return true;
    const char *text = flag.keyword ? flag.keyword : "error";
    const char *display_text = nx_make_printable(options->arena, text);
    if (!parse_fault(text, options->jobs.items[0], &options->fault))
        return FAIL_USAGE(
            options, error,
            "argument --internal-inject-error: invalid choice: '%s' (choose from error, "
            "abort, segv, kill, hang, each with or without :JOB)",
            display_text);
    if (compile_options_has_job(options, options->fault.job))
        return true;
    nx_fail(error, "--internal-inject-error=%s names a job that will not run", display_text);
    return nx_set_hint(error, "--dry-run lists the jobs");
}
