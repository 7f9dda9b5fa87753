#include "outputs.h"
#include "variant.h"

static size_t get_rank_count(const struct hlo_module *module)
{
    struct hlo_ranks ranks = hlo_infer_ranks(module);
    return ranks.style == HLO_PER_RANK ? (size_t)ranks.count : 1;
}

static void repeat_specs(struct nx_arena *arena, struct hlo_io_specs *specs, size_t repeat_count)
{
    for (size_t i = 0, added_count = specs->count * (repeat_count - 1); i < added_count; i++)
        NX_PUSH(arena, specs, specs->items[i]);
}

static struct hlo_signature get_all_ranks_signature(struct nx_arena *arena,
                                                    const struct hlo_module *module)
{
    struct hlo_signature signature = hlo_get_signature(arena, module);
    size_t rank_count = get_rank_count(module);
    repeat_specs(arena, &signature.inputs, rank_count);
    repeat_specs(arena, &signature.outputs, rank_count);
    return signature;
}

struct compare_session *compare_session_new(struct nx_arena *arena, const struct hlo_module *source,
                                            const struct compare_options *options,
                                            struct nx_error *error)
{
    struct compare_session *session = NX_NEW(arena, struct compare_session, 1);
    *session = (struct compare_session){
        .arena = arena, .options = *options, .source = hlo_module_clone(arena, source)};
    session->options.settings.logs_decisions = false;
    opt_qualify_names(session->source);
    struct hlo_module *lowered = hlo_module_clone(arena, session->source);
    if (!opt_run_passes(lowered, &session->options.settings, OPT_BEFORE_CAST, nullptr, error))
        return nullptr;
    hlo_canonicalize_module(lowered);
    hlo_propagate_source_locations(lowered);
    session->reference = hlo_module_clone(arena, lowered);
    if (!opt_run_passes(session->reference, &(struct opt_settings){}, OPT_FROM_CAST, nullptr,
                        error) ||
        !rt_check_module(session->reference, error))
        return nullptr;
    session->graph = compare_graph_new(arena, lowered, &session->options.settings, error);
    if (!session->graph)
        return nullptr;
    for (size_t v = 0; v < session->graph->value_count; v++)
        session->cast_count += session->graph->values[v].is_cast;
    session->signature = get_all_ranks_signature(arena, session->reference);
    session->rank_count = get_rank_count(session->reference);
    session->inputs = NX_NEW(arena, const void *, session->signature.inputs.count);
    session->reference_outputs = NX_NEW(arena, void *, session->signature.outputs.count);
    session->cast_outputs = NX_NEW(arena, void *, session->signature.outputs.count);
    return session;
}

bool compare_run_reference(struct compare_session *session, struct nx_error *error)
{
    struct compare_variant variant = compare_make_reference_variant(session, "reference");
    return compare_execute_variant(session, &variant, session->reference_outputs, error);
}

static bool have_same_shapes(const struct hlo_io_specs *a, const struct hlo_io_specs *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (!hlo_shape_equal(a->items[i].shape, b->items[i].shape))
            return false;
    return true;
}

bool compare_run_compiled(struct compare_session *session, const struct hlo_module *compiled,
                          struct nx_error *error)
{
    /* A program resumed from saved state may have been compiled under other flags. */
    struct hlo_signature signature = get_all_ranks_signature(session->arena, compiled);
    if (!have_same_shapes(&signature.inputs, &session->signature.inputs) ||
        !have_same_shapes(&signature.outputs, &session->signature.outputs)) {
        nx_fail(error, "the compiled program's inputs and outputs differ in type or shape from the "
                       "reference's");
        return nx_set_hint(error, "pass the same model, ranks and precision flags to every stage");
    }
    struct compare_variant variant = compare_make_cast_variant(session, "compare");
    if (!compare_execute_module(session, compiled, &variant, nullptr, session->cast_outputs, error))
        return false;
    compare_report_outputs(session);
    return true;
}
