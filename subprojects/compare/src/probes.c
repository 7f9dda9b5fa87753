/* A probe is a call of an identity function, marked as having a side effect. Passes neither remove
 * nor reorder it, and fuse everything between probes as usual. Further probes around each loop and
 * at the start of its body count the iterations. */
#include "probes.h"

#include "base/map.h"
#include "base/number.h"
#include "hlo/build.h"

/* Probes are recognized by the address of this name. */
static const char probe_name[] = "probe";

enum probe_kind { PROBE_VALUE, PROBE_LOOP_ENTRY, PROBE_ITERATION, PROBE_LOOP_EXIT };

struct probe {
    struct hlo_origin origin; /* first member, so its address is the probe's */
    enum probe_kind kind;
    const struct compare_value *value;
};

struct loop_stack {
    size_t depth; /* may exceed COMPARE_MAX_LOOP_DEPTH; deeper loops are not counted */
    size_t started_iterations[COMPARE_MAX_LOOP_DEPTH];
};

struct probe_state {
    struct compare_probes probes;
    size_t rank;
    struct loop_stack shared_loops; /* outside all ranks */
    struct loop_stack *rank_loops;
};

struct inserter {
    struct hlo_builder builder;
    struct nx_map *identities; /* by shape text */
};

static void emit_probe(struct inserter *inserter, enum probe_kind kind,
                       const struct compare_value *value, struct hlo_instruction *operand)
{
    struct hlo_builder *builder = &inserter->builder;
    struct nx_arena *arena = builder->module->arena;
    if (!operand)
        operand = hlo_emit_scalar(builder, NX_S32, 0);
    const char *shape_text = hlo_shape_to_text(arena, operand->shape);
    void **identity = nx_map_get_slot(inserter->identities, shape_text, strlen(shape_text));
    if (!*identity) {
        struct hlo_builder inner = {builder->module,
                                    hlo_computation_new(builder->module, "identity"), operand};
        inner.computation->root = hlo_emit_parameter(&inner, operand->shape);
        *identity = inner.computation;
    }
    struct probe *probe = NX_NEW(arena, struct probe, 1);
    *probe = (struct probe){.kind = kind, .value = value};
    struct hlo_instruction *call = HLO_EMIT(builder, HLO_CALL, operand->shape, operand);
    call->name = probe_name;
    call->origin = &probe->origin;
    hlo_set_callee(arena, call, *identity);
    hlo_set_int(arena, call, HLO_ATTR_HAS_SIDE_EFFECT, true);
}

static void append_iterations(struct compare_position *position, const struct loop_stack *loops)
{
    for (size_t i = 0; i < loops->depth && position->loop_depth < COMPARE_MAX_LOOP_DEPTH; i++)
        position->iterations[position->loop_depth++] = loops->started_iterations[i] - 1;
}

static void observe_step(void *context, const struct hlo_instruction *instruction,
                         void *const *results, uint64_t, uint64_t)
{
    if (instruction->name != probe_name || instruction->opcode != HLO_CALL)
        return;
    struct probe_state *state = context;
    const struct probe *probe = (const struct probe *)instruction->origin;
    bool has_rank = state->rank != RT_NO_RANK;
    struct loop_stack *loops = has_rank ? &state->rank_loops[state->rank] : &state->shared_loops;
    switch (probe->kind) {
    case PROBE_LOOP_ENTRY:
        if (loops->depth++ < COMPARE_MAX_LOOP_DEPTH)
            loops->started_iterations[loops->depth - 1] = 0;
        break;
    case PROBE_ITERATION:
        if (loops->depth > 0 && loops->depth <= COMPARE_MAX_LOOP_DEPTH)
            loops->started_iterations[loops->depth - 1]++;
        break;
    case PROBE_LOOP_EXIT:
        loops->depth--;
        break;
    case PROBE_VALUE:
        struct compare_position position = {.rank = state->rank};
        append_iterations(&position, &state->shared_loops);
        if (has_rank)
            append_iterations(&position, loops);
        state->probes.observe(state->probes.context, probe->value, &position, results[0]);
    }
}

static void set_rank(void *context, size_t rank)
{
    ((struct probe_state *)context)->rank = rank;
}

/* Returns true if `computation` or any of its callees then has a probe. `has_probes` is indexed by
 * computation. */
static bool insert_into_computation(struct inserter *inserter, const struct compare_graph *graph,
                                    const bool *is_probed, const bool *has_probes)
{
    struct nx_arena *arena = inserter->builder.module->arena;
    struct hlo_computation *computation = inserter->builder.computation;
    size_t count = computation->instructions.count;
    struct hlo_instruction **instructions =
        nx_copy_array(arena, computation->instructions.items, count, sizeof(void *));
    computation->instructions.count = 0;
    bool has_any_probe = false;
    for (size_t i = 0; i < count; i++) {
        struct hlo_instruction *instruction = instructions[i];
        const struct compare_value *value = compare_find_value(graph, instruction);
        inserter->builder.prototype = instruction;
        for (size_t k = 0; k < instruction->callee_count; k++)
            has_any_probe |= has_probes[instruction->callees[k]->index];
        bool is_counted =
            instruction->opcode == HLO_WHILE && has_probes[instruction->callees[0]->index];
        if (is_counted)
            emit_probe(inserter, PROBE_LOOP_ENTRY, nullptr, nullptr);
        hlo_append_instruction(arena, computation, instruction);
        if (is_counted)
            emit_probe(inserter, PROBE_LOOP_EXIT, nullptr, nullptr);
        if (is_probed[value->index])
            emit_probe(inserter, PROBE_VALUE, value, instruction);
        has_any_probe |= is_probed[value->index];
    }
    return has_any_probe;
}

static void prepend_iteration_probe(struct inserter *inserter)
{
    struct nx_arena *arena = inserter->builder.module->arena;
    struct hlo_computation *body = inserter->builder.computation;
    size_t count = body->instructions.count;
    struct hlo_instruction **instructions =
        nx_copy_array(arena, body->instructions.items, count, sizeof(void *));
    body->instructions.count = 0;
    emit_probe(inserter, PROBE_ITERATION, nullptr, nullptr);
    for (size_t i = 0; i < count; i++)
        hlo_append_instruction(arena, body, instructions[i]);
}

struct rt_observer compare_insert_probes(struct hlo_module *module,
                                         const struct compare_graph *graph,
                                         const struct compare_probes *probes)
{
    struct nx_arena *arena = module->arena;
    size_t count = module->computations.count;
    bool *has_probes = NX_NEW(arena, bool, count), *is_loop_body = NX_NEW(arena, bool, count);
    for (size_t v = 0; v < graph->value_count; v++)
        if (graph->values[v].instruction->opcode == HLO_WHILE)
            is_loop_body[graph->values[v].instruction->callees[0]->index] = true;
    struct inserter inserter = {.builder.module = module, .identities = nx_map_new(arena)};
    for (size_t c = 0; c < count; c++) {
        inserter.builder.computation = module->computations.items[c];
        has_probes[c] = insert_into_computation(&inserter, graph, probes->is_probed, has_probes);
        if (has_probes[c] && is_loop_body[c])
            prepend_iteration_probe(&inserter);
    }
    hlo_canonicalize_module(module);

    struct probe_state *state = NX_NEW(arena, struct probe_state, 1);
    size_t rank_count = (size_t)NX_MAX(hlo_infer_ranks(graph->module).count, 1);
    *state = (struct probe_state){.probes = *probes,
                                  .rank = RT_NO_RANK,
                                  .rank_loops = NX_NEW(arena, struct loop_stack, rank_count)};
    return (struct rt_observer){observe_step, state, set_rank};
}
