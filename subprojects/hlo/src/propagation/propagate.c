/* The fixed-point iteration. A value only gains axes, so it changes at most HLO_MAX_MESH_AXES
 * times. The phases and the order among conflicting factors are those of Shardy. */
#include "propagation/propagator.h"

#include "base/number.h"

/* Each phase runs to a fixed point, and permits everything that the earlier ones do. */
enum phase {
    PHASE_SINGLE_USE,  /* elementwise operations and the like, whose operands have one use */
    PHASE_ELEMENTWISE, /* the same, with any number of uses */
    PHASE_PASS_THROUGH_FACTORS,
    PHASE_ALL_FACTORS,
    PHASE_FORWARD_BROADCAST,
    PHASE_COUNT
};

enum direction { DIRECTION_NONE, DIRECTION_FORWARD, DIRECTION_BACKWARD, DIRECTION_BOTH };

struct solver {
    struct hlo_propagation *propagation;
    const struct hlo_flat_graph *graph;
    enum phase phase;
    /* The nodes that read or write value v are neighbors[starts[v]] up to starts[v + 1]. */
    uint32_t *starts, *neighbors;
    bool *is_constant;  /* by value */
    uint32_t *worklist; /* a stack of node indices */
    size_t worklist_count;
    bool *is_queued; /* by node */
    /* By node: no later phase permits more, and its values are unchanged since its last visit. */
    bool *is_settled;
};

/* The axes that the values of a node agree on for one factor. */
struct proposal {
    size_t factor;
    struct axis_list axes;
    size_t source_index, source_size; /* of the largest value that already has those axes */
    int64_t tile_count;               /* 0 unless the operation is elementwise */
};

struct projection hlo_project_value(const struct hlo_propagation *propagation,
                                    const struct factor_rule *rule, const struct hlo_node *node,
                                    size_t index)
{
    return (struct projection){&propagation->mesh, rule, hlo_get_value_role(rule, node, index),
                               propagation->graph->values.items[node->values[index]].shape->rank};
}

static bool is_elementwise(const struct hlo_node *node)
{
    return node->kind == HLO_NODE_OPERATION ? hlo_has_trait(node->instruction, HLO_ELEMENTWISE)
                                            : hlo_is_sharding_constraint(node->instruction);
}

static bool is_result_edge(const struct hlo_node *node)
{
    return node->kind == HLO_NODE_RESULT ||
           (node->kind == HLO_NODE_FORWARD && hlo_is_result_sharding(node->instruction));
}

static bool has_shared_operand(const struct solver *s, const struct hlo_node *node)
{
    for (size_t k = 0; k < node->operand_count; k++) {
        uint32_t value = node->values[k];
        if (s->starts[value + 1] - s->starts[value] > 2 && !s->is_constant[value] &&
            s->graph->values.items[value].shape->rank > 0)
            return true;
    }
    return false;
}

/* Returns the direction that the first two phases permit, for all factors of `node`. */
static enum direction get_early_direction(const struct solver *s, const struct hlo_node *node)
{
    if (s->phase == PHASE_SINGLE_USE && !is_result_edge(node) && has_shared_operand(s, node))
        return DIRECTION_NONE;
    enum hlo_opcode opcode = node->instruction->opcode;
    if (node->kind != HLO_NODE_OPERATION || is_elementwise(node) || opcode == HLO_RESHAPE ||
        opcode == HLO_TRANSPOSE)
        return DIRECTION_BOTH;
    return opcode == HLO_DYNAMIC_SLICE || opcode == HLO_DYNAMIC_UPDATE_SLICE ? DIRECTION_FORWARD
                                                                             : DIRECTION_NONE;
}

static enum direction get_direction(const struct solver *s, const struct hlo_node *node,
                                    enum factor_kind kind, enum direction early_direction)
{
    if (kind == FACTOR_BLOCKED)
        return DIRECTION_NONE;
    if (s->phase < PHASE_PASS_THROUGH_FACTORS ||
        (s->phase == PHASE_PASS_THROUGH_FACTORS && kind != FACTOR_PASS_THROUGH))
        return early_direction;
    bool is_broadcast =
        node->kind == HLO_NODE_OPERATION && node->instruction->opcode == HLO_BROADCAST;
    return is_broadcast && s->phase < PHASE_FORWARD_BROADCAST ? DIRECTION_BACKWARD : DIRECTION_BOTH;
}

/* Shardy duplicates a constant expression for each use, so that it does not connect its users. */
static struct axis_list get_source_axes(const struct solver *s, const struct factor_rule *rule,
                                        const struct hlo_node *node, size_t index, size_t factor)
{
    const struct value_state *state = &s->propagation->states[node->values[index]];
    if (index < node->operand_count && s->is_constant[node->values[index]] &&
        state->closed_dimensions == 0)
        return (struct axis_list){};
    struct projection projection = hlo_project_value(s->propagation, rule, node, index);
    return hlo_get_factor_axes(&projection, &state->partition, factor);
}

/* Finds the longest axis list that is compatible with every value of `node`. */
static struct proposal propose_axes(const struct solver *s, const struct factor_rule *rule,
                                    const struct hlo_node *node, size_t factor,
                                    enum direction direction)
{
    struct proposal proposal = {.factor = factor};
    size_t count = node->operand_count + node->result_count;
    bool is_backward = direction == DIRECTION_BACKWARD, can_extend = true;
    for (size_t i = 0; i < count; i++) {
        size_t index = is_backward ? count - 1 - i : i;
        bool is_source =
            direction == DIRECTION_BOTH || is_backward == (index >= node->operand_count);
        struct axis_list axes = get_source_axes(s, rule, node, index, factor);
        size_t common_count = hlo_count_common_axes(&proposal.axes, &axes);
        if (common_count < NX_MIN(proposal.axes.count, axes.count)) {
            proposal.axes.count = (uint8_t)common_count;
            can_extend = false;
        } else if (can_extend && is_source && axes.count > common_count) {
            proposal.axes = axes;
        }
    }
    for (size_t i = 0; proposal.axes.count > 0 && i < count; i++) {
        struct axis_list axes = get_source_axes(s, rule, node, i, factor);
        size_t size = hlo_count_elements(s->graph->values.items[node->values[i]].shape);
        if (size > proposal.source_size &&
            hlo_count_common_axes(&proposal.axes, &axes) == proposal.axes.count) {
            proposal.source_size = size;
            proposal.source_index = i;
        }
    }
    if (is_elementwise(node))
        proposal.tile_count = hlo_multiply_axis_sizes(
            &s->propagation->mesh, hlo_get_axis_mask(proposal.axes.axes, proposal.axes.count));
    return proposal;
}

static bool has_priority_over(const struct proposal *a, const struct proposal *b)
{
    if (a->source_size != b->source_size)
        return a->source_size > b->source_size;
    return a->tile_count != b->tile_count ? a->tile_count > b->tile_count
                                          : a->source_index < b->source_index;
}

static void enqueue_node(struct solver *s, uint32_t node)
{
    if (!s->is_queued[node])
        s->worklist[s->worklist_count++] = node;
    s->is_queued[node] = true;
}

static void apply_proposals(struct solver *s, const struct factor_rule *rule,
                            const struct hlo_node *node, size_t index,
                            const struct proposal *proposals, size_t proposal_count)
{
    uint32_t value = node->values[index];
    struct value_state *state = &s->propagation->states[value];
    struct projection projection = hlo_project_value(s->propagation, rule, node, index);
    bool has_changed = false;
    for (size_t i = 0; i < proposal_count; i++) {
        size_t factor = proposals[i].factor;
        if (!hlo_has_factor(&projection, factor) ||
            state->closed_dimensions >> rule->factors[factor].dims[projection.role] & 1)
            continue;
        struct axis_list axes = proposals[i].axes;
        /* An operand of an elementwise operation gains only the axes that the result has. */
        if (index < node->operand_count && is_elementwise(node)) {
            struct axis_list result = get_source_axes(s, rule, node, node->operand_count, factor);
            axes.count = (uint8_t)hlo_count_common_axes(&axes, &result);
        }
        has_changed |= hlo_extend_factor_axes(&projection, &state->partition, factor, &axes,
                                              state->manual_axes);
    }
    for (uint32_t i = s->starts[value]; has_changed && i < s->starts[value + 1]; i++) {
        s->is_settled[s->neighbors[i]] = false;
        enqueue_node(s, s->neighbors[i]);
    }
}

static void propagate_node(struct solver *s, const struct hlo_node *node)
{
    size_t value_count = node->operand_count + node->result_count;
    bool has_axes = false;
    for (size_t i = 0; i < value_count; i++)
        has_axes |= s->propagation->states[node->values[i]].partition.count > 0;
    if (!has_axes)
        return;
    enum direction early_direction = get_early_direction(s, node);
    struct factor_rule rule;
    hlo_build_factor_rule(s->graph, node, &rule);
    struct proposal proposals[MAX_FACTORS];
    size_t count = 0;
    for (size_t f = 0; f < rule.count; f++) {
        enum direction direction = get_direction(s, node, rule.factors[f].kind, early_direction);
        if (direction == DIRECTION_NONE)
            continue;
        struct proposal proposal = propose_axes(s, &rule, node, f, direction);
        if (proposal.axes.count == 0)
            continue;
        size_t index = count++;
        for (; index > 0 && has_priority_over(&proposal, &proposals[index - 1]); index--)
            proposals[index] = proposals[index - 1];
        proposals[index] = proposal;
    }
    /* Results come first. */
    for (size_t i = 0; count > 0 && i < value_count; i++)
        apply_proposals(s, &rule, node, (i + node->operand_count) % value_count, proposals, count);
}

/* XLA removes dead code first, so a dead node neither propagates nor counts as a use. It stays
 * queued, which keeps it off the worklist. */
static void exclude_dead_nodes(struct nx_arena *arena, struct solver *s)
{
    bool *is_used = NX_NEW(arena, bool, s->graph->values.count);
    for (size_t n = s->graph->nodes.count; n-- > 0;) {
        const struct hlo_node *node = &s->graph->nodes.items[n];
        /* A constraint without a use still applies to its operand. */
        bool is_live = node->kind != HLO_NODE_OPERATION || !hlo_is_removable_node(node);
        for (size_t i = 0; i < node->result_count; i++)
            is_live |= is_used[hlo_get_node_results(node)[i]];
        for (size_t k = 0; is_live && k < node->operand_count; k++)
            is_used[node->values[k]] = true;
        s->is_queued[n] = !is_live;
    }
}

static void index_neighbors(struct nx_arena *arena, struct solver *s)
{
    const struct hlo_flat_graph *graph = s->graph;
    s->starts = NX_NEW(arena, uint32_t, graph->values.count + 1);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct hlo_node *node = &graph->nodes.items[n];
        for (size_t i = 0; !s->is_queued[n] && i < node->operand_count + node->result_count; i++)
            s->starts[node->values[i]]++;
    }
    for (size_t v = 0; v < graph->values.count; v++)
        s->starts[v + 1] += s->starts[v];
    s->neighbors = NX_NEW(arena, uint32_t, s->starts[graph->values.count]);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct hlo_node *node = &graph->nodes.items[n];
        for (size_t i = 0; !s->is_queued[n] && i < node->operand_count + node->result_count; i++)
            s->neighbors[--s->starts[node->values[i]]] = (uint32_t)n;
    }
}

static void find_constant_values(struct solver *s)
{
    for (size_t n = 0; n < s->graph->nodes.count; n++) {
        const struct hlo_node *node = &s->graph->nodes.items[n];
        enum hlo_opcode opcode = node->instruction->opcode;
        bool is_constant =
            node->kind == HLO_NODE_OPERATION && node->result_count == 1 &&
            (opcode == HLO_CONSTANT || opcode == HLO_IOTA || opcode == HLO_BROADCAST ||
             opcode == HLO_RESHAPE || opcode == HLO_SLICE || is_elementwise(node));
        for (size_t k = 0; k < node->operand_count; k++)
            is_constant &= s->is_constant[node->values[k]] ||
                           (opcode == HLO_BROADCAST &&
                            s->graph->values.items[node->values[k]].shape->rank == 0);
        if (is_constant)
            s->is_constant[hlo_get_node_results(node)[0]] = true;
    }
}

static void run_phase(struct solver *s)
{
    const struct hlo_node *nodes = s->graph->nodes.items;
    for (size_t n = s->graph->nodes.count; n-- > 0;)
        enqueue_node(s, (uint32_t)n);
    for (size_t n = 0; n < s->graph->nodes.count; n++)
        if (is_result_edge(&nodes[n]))
            propagate_node(s, &nodes[n]);
    while (s->worklist_count > 0) {
        uint32_t n = s->worklist[--s->worklist_count];
        if (!s->is_settled[n]) {
            s->is_settled[n] = get_early_direction(s, &nodes[n]) == DIRECTION_BOTH;
            propagate_node(s, &nodes[n]);
        }
        s->is_queued[n] = false;
    }
}

const struct hlo_propagation *hlo_propagate_shardings(struct nx_arena *arena,
                                                      const struct hlo_module *module,
                                                      int64_t device_count)
{
    struct hlo_propagation *propagation = NX_NEW(arena, struct hlo_propagation, 1);
    const struct hlo_flat_graph *graph = propagation->graph = hlo_flatten_module(arena, module);
    if (device_count <= 1 || device_count > HLO_MAX_RANKS)
        return propagation;
    propagation->states = NX_NEW(arena, struct value_state, graph->values.count);
    hlo_apply_constraints(arena, propagation, device_count);

    struct nx_arena *scratch = nx_arena_new(arena);
    struct solver s = {.propagation = propagation,
                       .graph = graph,
                       .is_constant = NX_NEW(scratch, bool, graph->values.count),
                       .worklist = NX_NEW(scratch, uint32_t, graph->nodes.count),
                       .is_queued = NX_NEW(scratch, bool, graph->nodes.count),
                       .is_settled = NX_NEW(scratch, bool, graph->nodes.count)};
    exclude_dead_nodes(scratch, &s);
    index_neighbors(scratch, &s);
    find_constant_values(&s);
    for (s.phase = 0; s.phase < PHASE_COUNT; s.phase++)
        run_phase(&s);
    nx_arena_free(scratch);
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct hlo_node *node = &graph->nodes.items[n];
        if (node->kind == HLO_NODE_PARAMETER || is_result_edge(node))
            hlo_trim_signature_value(propagation, hlo_get_node_results(node)[0]);
    }
    return propagation;
}
