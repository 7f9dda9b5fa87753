#include "variant.h"

#include "compiler/compiler.h"
#include "outputs.h"

struct compare_variant compare_make_cast_variant(const struct compare_session *session,
                                                 const char *purpose)
{
    struct compare_variant variant = {.purpose = purpose, .settings = session->options.settings};
    variant.settings.activity = nullptr;
    return variant;
}

struct compare_variant compare_make_reference_variant(const struct compare_session *session,
                                                      const char *purpose)
{
    return (struct compare_variant){.purpose = purpose,
                                    .settings.level = session->options.reference_level};
}

/* Returns false for an instruction that is never cast, and whose exemption would affect others. */
static bool may_be_cast(const struct compare_value *value)
{
    enum hlo_category category = hlo_get_category(value->instruction);
    return category != HLO_CATEGORY_CONTROL_FLOW &&
           (value->is_cast || category == HLO_CATEGORY_COMPUTE || category == HLO_CATEGORY_SELECT ||
            value->instruction->opcode == HLO_TRANSPOSE ||
            value->instruction == value->computation->root);
}

static struct hlo_instruction *find_clone(const struct hlo_module *clone,
                                          const struct compare_value *value)
{
    return clone->computations.items[value->computation->index]
        ->instructions.items[value->instruction->index];
}

static void select_casts(struct hlo_module *clone, const struct compare_graph *graph,
                         const struct compare_variant *variant)
{
    bool *is_selected = NX_NEW(clone->arena, bool, graph->value_count);
    for (size_t i = 0; i < variant->cast_count; i++)
        is_selected[variant->casts[i]->index] = true;
    for (size_t v = 0; v < graph->value_count; v++)
        if (!is_selected[v] && may_be_cast(&graph->values[v]))
            opt_set_exempt(clone->arena, find_clone(clone, &graph->values[v]));
}

[[nodiscard]] static bool allocate_outputs(struct compare_session *session, void **outputs,
                                           struct nx_error *error)
{
    const struct hlo_io_specs *specs = &session->signature.outputs;
    for (size_t i = 0; i < specs->count; i++) {
        size_t bytes = hlo_get_shape_bytes(specs->items[i].shape);
        if (outputs[i] || (outputs[i] = nx_try_alloc(session->arena, bytes)))
            continue;
        nx_fail(error, "the comparison needs another %s for %s, which is not available",
                nx_format_size(bytes).text,
                nx_make_printable(session->arena, specs->items[i].name));
        return nx_set_hint(error, "compare a model with smaller shapes, or use a larger machine");
    }
    return true;
}

bool compare_execute_module(struct compare_session *session, const struct hlo_module *module,
                            const struct compare_variant *variant,
                            const struct rt_observer *observer, void **outputs,
                            struct nx_error *error)
{
    const struct nx_activity *activity = session->options.settings.activity;
    struct nx_arena *scratch = nx_arena_new(session->arena);
    /* The number of executions that will follow is unknown. */
    nx_report_step(activity, variant->purpose, session->execution_count,
                   session->execution_count + 1);
    session->execution_count++;
    struct rt_options options = {.reference = variant->settings.level == 0,
                                 .threads = session->options.thread_count};
    struct rt_program *program = rt_load_program(scratch, module, &options, error);
    struct rt_execution execution = {
        .inputs = session->inputs, .outputs = outputs, .activity = activity, .observer = observer};
    bool succeeded = program && allocate_outputs(session, outputs, error) &&
                     rt_execute_standalone(program, execution, error);
    nx_arena_free(scratch);
    return succeeded;
}

bool compare_execute_variant(struct compare_session *session, const struct compare_variant *variant,
                             void **outputs, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(session->arena);
    struct hlo_module *module = hlo_module_clone(scratch, session->graph->module);
    if (variant->cast_count > 0)
        select_casts(module, session->graph, variant);
    if (variant->constant)
        find_clone(module, variant->constant)->literal = &variant->constant_data;
    struct rt_observer observer = {};
    if (variant->probes)
        observer = compare_insert_probes(module, session->graph, variant->probes);
    bool succeeded = opt_run_passes(module, &variant->settings, OPT_FROM_CAST, nullptr, error);
    if (succeeded) {
        compiler_schedule(module);
        succeeded = compare_execute_module(session, module, variant,
                                           variant->probes ? &observer : nullptr, outputs, error);
    }
    nx_arena_free(scratch);
    return succeeded;
}

bool compare_measure_variant(struct compare_session *session, const struct compare_variant *variant,
                             double *error_ratio, struct nx_error *error)
{
    if (!compare_execute_variant(session, variant, session->cast_outputs, error))
        return false;
    *error_ratio = compare_compute_error_ratio(session);
    return true;
}
