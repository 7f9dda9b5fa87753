/* Applies the flags of a request to the compiler's stages. */
#include "engine/stages.h"

#include "base/json.h"
#include "compiler/scopes.h"
#include "hlo/unknown.h"

bool engine_check_skipped_passes(const struct compile_options *request, struct nx_error *error)
{
    for (size_t i = 0; i < opt_pass_count; i++) {
        if (!opt_passes[i].required ||
            !compile_options_is_pass_skipped(request, opt_passes[i].name))
            continue;
        nx_fail(error, "--skip-pass names %s, but without it the program would be wrong",
                opt_passes[i].name);
        return nx_set_hint(error, "-O0 skips every optional pass");
    }
    return true;
}

static struct opt_precision get_precision(const struct compile_options *request)
{
    static const enum opt_cast_scope scopes[] = {
        [COMPILE_CAST_NONE] = OPT_CAST_NONE,
        [COMPILE_CAST_MATMULT] = OPT_CAST_MATMULT,
        [COMPILE_CAST_ALL] = OPT_CAST_ALL,
    };
    static const enum opt_cast_format formats[] = {
        [COMPILE_FORMAT_BF16] = OPT_BF16, [COMPILE_FORMAT_FP16] = OPT_FP16,
        [COMPILE_FORMAT_TF32] = OPT_TF32, [COMPILE_FORMAT_FP8_E4M3] = OPT_FP8_E4M3,
        [COMPILE_FORMAT_FP32] = OPT_FP32,
    };
    const struct compile_precision *precision = &request->precision;
    return (struct opt_precision){
        .scope = scopes[precision->scope],
        .format = formats[precision->format],
        .lossy_transposes = precision->transpose_format != COMPILE_FORMAT_FP32,
        .transpose_format = formats[precision->transpose_format],
        .saturate_infinity = precision->saturate_infinity,
        .casts_highest_precision = precision->casts_highest_precision,
        .narrow_accumulation = !request->flags.enable_mixed_precision_accumulation,
        .upcast_to_f32 = request->flags.upcast_all_to_fp32,
        .relabel_f8e4m3fn = request->flags.experimental_unsafe_fp8e4m3fn_as_fp8e4m3,
    };
}

struct compiler_options engine_get_compiler_options(const struct compile_options *request,
                                                    const struct nx_activity *activity)
{
    bool expand_both = request->flags.expand_batch_norm_training_and_grad;
    return (struct compiler_options){
        .passes = {.level = request->optimization_level,
                   .precision = get_precision(request),
                   .expand_batch_norm_training =
                       expand_both || request->flags.expand_batch_norm_training,
                   .expand_batch_norm_grad = expand_both,
                   .kernel_models = request->flags.kernel,
                   .ignores_unknown_attributes = request->flags.ignore_unknown_attributes,
                   .activity = activity,
                   .logs_decisions = activity != nullptr},
        .skipped_passes = request->skipped_passes,
        .model = request->model,
        .trusts_passes = request->flags.internal_disable_birverifier_validation,
        .keeps_order = request->flags.enable_experimental_fallback_scheduler,
        .allocator = strcmp(request->flags.allocator, "linear_scan") == 0 ? RT_ALLOCATOR_LINEAR_SCAN
                                                                          : RT_ALLOCATOR_COLORING,
        .threads = request->max_threads,
        .uncompressed = request->flags.enable_fast_loading_neuron_binaries,
    };
}

/* Fails if `module` exceeds `limit`, unless --internal-suppress-error covers the limit's code. */
[[nodiscard]] static bool check_instruction_limit(const struct hlo_module *module,
                                                  const struct compile_options *request,
                                                  struct import_limit limit,
                                                  const struct nx_activity *activity,
                                                  struct nx_error *error)
{
    if (compile_options_is_error_suppressed(request, limit.code))
        limit.max_instructions = INT64_MAX;
    return import_check_size(module, limit, activity, error);
}

bool engine_admit_module(struct hlo_module *module, const struct compile_options *request,
                         const struct nx_activity *activity, struct nx_error *error)
{
    const struct compile_flags *flags = &request->flags;
    struct import_limit limit = {flags->internal_max_instruction_limit,
                                 "internal-max-instruction-limit", "NCC_EVRF007"};
    bool is_admitted = check_instruction_limit(module, request, limit, activity, error) &&
                       hlo_set_rank_count(module, flags->ranks, error) &&
                       (flags->query_compute_placement || flags->ignore_unknown_attributes ||
                        hlo_check_attributes(module, error));
    if (is_admitted)
        opt_keep_f32(module, flags->keep_f32, activity);
    return is_admitted;
}

bool engine_plan_module(struct hlo_module *module, const struct compile_options *request,
                        const struct compiler_options *options, size_t *arena_bytes,
                        struct nx_error *error)
{
    struct import_limit limit = {request->flags.inst_count_limit, "inst-count-limit",
                                 "NCC_EBVF030"};
    return check_instruction_limit(module, request, limit, options->passes.activity, error) &&
           compiler_plan(module, options, arena_bytes, error);
}

const char *engine_format_settings(const struct compile_options *request)
{
    return nx_json_format_line(request->arena, compile_options_build_record(request, 0));
}
