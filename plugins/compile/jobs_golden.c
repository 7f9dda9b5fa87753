/* The golden jobs: XLAInferGoldens runs the uncast model with the reference kernels, and BIRSim
 * compares the compiled program with its outputs. */
#include "base/number.h"
#include "compilation.h"
#include "hlo/random.h"
#include "runtime/runtime.h"
#include "tensor/input_order.h"
#include "tensor/npy.h"

/* ---- The reference ---- */

[[nodiscard]] static bool read_image(struct compilation *c, size_t index, const char *path,
                                     struct nx_error *error)
{
    const struct hlo_io_spec *spec = &c->golden->signature.inputs.items[index];
    const char *display_path = nx_make_printable(c->arena, path);
    struct nx_tensor tensor;
    struct nx_tensor required = {spec->shape->type, spec->shape->rank, spec->shape->dims, nullptr};
    if (!nx_npy_read_matching(c->arena, path, required, &tensor, error))
        return false;
    const struct hlo_shape *actual =
        hlo_make_array_shape(c->arena, tensor.type, (struct hlo_ints){tensor.dims, tensor.rank});
    if (!hlo_shape_equal(actual, spec->shape)) {
        size_t count_per_rank =
            NX_MAX(c->golden->signature.inputs.count / c->golden->rank_count, 1);
        nx_fail(error, "%s holds %s, but input %zu (%s)%s is %s", display_path,
                hlo_shape_to_text(c->arena, actual), index % count_per_rank,
                nx_make_printable(c->arena, spec->name),
                c->golden->rank_count > 1
                    ? nx_format(c->arena, " of rank %zu", index / count_per_rank)
                    : "",
                hlo_shape_to_text(c->arena, spec->shape));
        return nx_set_hint(error, "give --images one .npy file for each parameter, in their order");
    }
    size_t nans =
        nx_compute_tensor_stats(tensor.type, tensor.data, hlo_count_elements(actual)).nan_count;
    if (nans > 0)
        WARN(c->command, nullptr, "%s holds %zu NaN value%s", display_path, nans,
             nans == 1 ? "" : "s");
    c->golden->inputs[index] = tensor.data;
    return true;
}

[[nodiscard]] static bool read_images(struct compilation *c, struct nx_error *error)
{
    const struct nx_string_list *images = &c->request->flags.images;
    size_t all = c->golden->signature.inputs.count, count_per_rank = all / c->golden->rank_count;
    if (images->count > 0 && images->count != count_per_rank && images->count != all) {
        nx_fail(error, "--images names %zu file%s, but the model takes %zu%s", images->count,
                images->count == 1 ? "" : "s", count_per_rank,
                all > count_per_rank
                    ? nx_format(c->arena, " that its %zu ranks share, or %zu, rank after rank",
                                c->golden->rank_count, all)
                    : "");
        return nx_set_hint(error, "name one for each parameter, or use `--pipeline compile "
                                  "XLAInferGoldens BIRSim` to have inputs generated");
    }
    struct nx_string_list input_names = {0};
    for (size_t i = 0; i < count_per_rank; i++)
        NX_PUSH(c->arena, &input_names, c->golden->signature.inputs.items[i].name);
    const size_t *order = nx_order_input_files(c->arena, *images, input_names, error);
    if (!order)
        return nx_add_error_context(error, "--images");
    for (size_t i = 0; i < images->count; i++)
        if (!read_image(c, i, images->items[order[i]], error))
            return false;
    for (size_t i = images->count; images->count > 0 && i < all; i++)
        c->golden->inputs[i] = c->golden->inputs[i - count_per_rank];
    return true;
}

/* Generates the inputs unless --images gave them, deterministically and alike for every rank. */
[[nodiscard]] static bool generate_inputs(struct compilation *c, struct nx_error *error)
{
    constexpr int INPUT_SEED = 0;
    struct compare_session *golden = c->golden;
    if (c->request->flags.images.count > 0)
        return true;
    c->generated_input_count = golden->signature.inputs.count;
    const void **generated =
        hlo_generate_random_inputs(c->arena, golden->reference, INPUT_SEED, error);
    size_t count_per_rank = c->generated_input_count / golden->rank_count;
    for (size_t i = 0; generated && i < c->generated_input_count; i++)
        golden->inputs[i] = i < count_per_rank ? generated[i] : golden->inputs[i - count_per_rank];
    return generated != nullptr;
}

/* Files are named by number, since a model's own names are not safe as paths. */
[[nodiscard]] static bool save_tensors(struct compilation *c, const struct hlo_io_spec *specs,
                                       size_t count, const void *const *data, const char *prefix,
                                       const char *suffix, struct nx_error *error)
{
    size_t count_per_rank = count / c->golden->rank_count;
    for (size_t rank = 0; rank < c->golden->rank_count; rank++) {
        const char *infix = count_per_rank < count ? nx_format(c->arena, "-rank%zu", rank) : "";
        for (size_t i = 0; i < count_per_rank; i++)
            if (!save_tensor(c, nx_format(c->arena, "%s%zu%s%s.npy", prefix, i, infix, suffix),
                             specs[i].shape, data[rank * count_per_rank + i], error))
                return false;
    }
    return true;
}

struct intermediates {
    struct compilation *c;
    struct nx_error *error;
    size_t count, rank;
    bool failed;
};

static void save_intermediate(void *context, const struct hlo_instruction *instruction,
                              void *const *results, uint64_t, uint64_t)
{
    struct intermediates *all = context;
    struct compilation *c = all->c;
    const struct hlo_computation *entry = c->golden->reference->entry;
    bool in_entry = instruction->index < entry->instructions.count &&
                    entry->instructions.items[instruction->index] == instruction;
    if (all->failed || !in_entry || !hlo_is_array(instruction->shape))
        return;
    const char *name = nx_format(c->arena, "value_intermediate%zu.npy", all->count++);
    LOG(c->command, INFO, "%s is %s%s", name, hlo_describe_instruction(c->arena, instruction),
        c->golden->rank_count > 1 ? nx_format(c->arena, " on rank %zu", all->rank) : "");
    all->failed = !save_tensor(c, name, instruction->shape, results[0], all->error);
}

static void record_rank(void *context, size_t rank)
{
    ((struct intermediates *)context)->rank = rank;
}

/* Reruns the reference, and saves every array that its entry computation produces. */
[[nodiscard]] static bool save_intermediates(struct compilation *c, struct nx_error *error)
{
    struct intermediates all = {.c = c, .error = error};
    struct rt_observer observer = {save_intermediate, &all, record_rank};
    struct rt_options options = {.reference = true, .threads = c->request->max_threads};
    struct nx_arena *scratch = nx_arena_new(c->arena);
    struct rt_program *program = rt_load_program(scratch, c->golden->reference, &options, error);
    struct rt_execution execution = {.inputs = c->golden->inputs,
                                     .outputs = c->golden->reference_outputs,
                                     .observer = &observer};
    bool ran = program && rt_execute_standalone(program, execution, error);
    nx_arena_free(scratch);
    return ran && !all.failed;
}

bool job_infer_goldens(struct compilation *c, struct nx_error *error)
{
    if (c->golden)
        return true;
    begin_step(c, "reference", 0, 1);
    if (c->request->max_threads)
        LOG(c->command, INFO, "Using at most %u threads", c->request->max_threads);
    struct compare_options options = {
        .settings = c->options.passes,
        .thread_count = c->request->max_threads,
        .tolerance = {c->request->flags.rtol, c->request->flags.atol}};
    c->golden = compare_session_new(c->arena, c->source, &options, error);
    if (!c->golden || !read_images(c, error) || !generate_inputs(c, error) ||
        !compare_run_reference(c->golden, error))
        return false;
    const struct hlo_signature *specs = &c->golden->signature;
    return save_tensors(c, specs->inputs.items, specs->inputs.count, c->golden->inputs,
                        "value_input", "-000", error) &&
           save_tensors(c, specs->outputs.items, specs->outputs.count,
                        (const void *const *)c->golden->reference_outputs, "value_output", "",
                        error) &&
           (!c->request->flags.internal_compiler_debug_mode_numerical ||
            save_intermediates(c, error));
}

/* ---- The comparison ---- */

static const char *describe_inputs(const struct compilation *c)
{
    return c->generated_input_count > 0 ? " on generated inputs" : "";
}

static const char *format_mismatch(struct compilation *c, const struct compare_report *report,
                                   struct nx_tolerance tolerance, size_t max_length)
{
    struct nx_text text = nx_text_new(c->arena);
    nx_text_printf(&text,
                   "golden mismatch%s: the compiled program differs from the reference by "
                   "more than --rtol %g and --atol %g",
                   describe_inputs(c), tolerance.relative, tolerance.absolute);
    compare_explain_findings(&text, report, c->golden->cast_count, max_length);
    return text.data;
}

/* Logs the difference of output `output_index`, for the rank with the largest error ratio. */
static void report_output(struct compilation *c, const struct compare_report *report,
                          size_t output_index)
{
    const struct hlo_io_specs *specs = &c->golden->signature.outputs;
    size_t ranks = c->golden->rank_count, count_per_rank = specs->count / ranks,
           worst = output_index;
    for (size_t i = output_index; i < specs->count; i += count_per_rank)
        if (report->outputs[i].error_ratio > report->outputs[worst].error_ratio)
            worst = i;
    LOG(c->command, USER, "%s %s%s: %s", specs->items[output_index].name,
        hlo_shape_to_text(c->arena, specs->items[output_index].shape),
        ranks > 1
            ? nx_format(c->arena, " on rank %zu, the worst of %zu", worst / count_per_rank, ranks)
            : "",
        compare_describe_output(c->arena, &report->outputs[worst]));
}

/* Generated inputs may be outside the model's domain, and equal NaNs then verify nothing. */
[[nodiscard]] static bool
check_verifiable(struct compilation *c, const struct compare_report *report, struct nx_error *error)
{
    const struct hlo_io_specs *specs = &c->golden->signature.outputs;
    if (c->generated_input_count == 0 || c->request->flags.internal_disable_birsim_validation)
        return true;
    for (size_t i = 0; i < specs->count; i++) {
        if (!nx_has_only_nans(&report->outputs[i].difference))
            continue;
        nx_fail(
            error,
            "the golden comparison cannot verify %s: on generated inputs, both sides have only NaN",
            nx_make_printable(c->arena, specs->items[i].name));
        return nx_set_hint(error, "give real inputs with --images");
    }
    return true;
}

static void report_success(struct compilation *c)
{
    LOG(c->command, USER, "golden comparison passed%s%s", describe_inputs(c),
        c->generated_input_count > 0 ? "; real ones may still fail: give them with --images" : "");
}

[[nodiscard]] static bool report_mismatch(struct compilation *c,
                                          const struct compare_report *report,
                                          struct nx_tolerance tolerance, struct nx_error *error)
{
    struct nxcc_host *host = c->command->host;
    const char *text = format_mismatch(c, report, tolerance, sizeof error->message);
    if (c->request->flags.internal_disable_birsim_validation) {
        host->warning(host, nullptr, text, nullptr);
        return true;
    }
    nx_fail(error, "%s", text);
    return nx_set_hint(error, "%s; --temp-dir keeps the inputs and both sets of outputs",
                       c->golden->cast_count > 0
                           ? "cast less or to a wider type, exempt operations with --keep-f32 "
                             "(`nxcc compare --suggest` finds them), or raise --rtol or --atol"
                           : "the order of a sum alone can cause this: try -O0, or raise --atol");
}

bool job_simulate(struct compilation *c, struct nx_error *error)
{
    if (!job_infer_goldens(c, error))
        return false;
    begin_step(c, "compare", 1, 2);
    struct compare_session *golden = c->golden;
    const struct compare_report *report = &golden->report;
    const struct hlo_io_specs *specs = &golden->signature.outputs;
    if (!compare_run_compiled(golden, c->module, error) ||
        !save_tensors(c, specs->items, specs->count, (const void *const *)golden->cast_outputs,
                      "output", "-birsim", error))
        return false;
    for (size_t i = 0; i < specs->count / golden->rank_count; i++)
        report_output(c, report, i);
    if (!compare_locate_faults(golden, error))
        return false;
    if (report->reference_non_finite.instruction)
        WARN(c->command, nullptr,
             "the uncast model itself gives NaN or infinity%s; the first value to overflow or "
             "become NaN is %s",
             describe_inputs(c), compare_describe_site(c->arena, &report->reference_non_finite));
    if (!report->passed)
        return report_mismatch(c, report, golden->options.tolerance, error);
    if (!check_verifiable(c, report, error))
        return false;
    report_success(c);
    return true;
}
