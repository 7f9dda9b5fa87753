#include "show/scope_graph.h"

#include "base/number.h"

constexpr size_t NO_PRODUCER = SIZE_MAX;

struct graph_builder {
    struct nx_arena *arena;
    struct scope_graph *graph;
    struct graph_edge *definitions; /* by value: the last node that has assigned it */
};

static void add_input(struct graph_builder *b, struct graph_node *node, uint32_t value)
{
    struct graph_edge edge = b->definitions[value];
    if (edge.producer >= b->graph->nodes.count)
        return;
    NX_PUSH(b->arena, &node->inputs, edge);
    node->is_constant &= b->graph->nodes.items[edge.producer].is_constant;
}

static void add_node(struct graph_builder *b, const struct hlo_node *operation,
                     struct target_node_cost cost)
{
    struct graph_node node = {
        .operation = operation, .cost = cost, .is_constant = operation->kind != HLO_NODE_PARAMETER};
    /* A result has a definition only if a previous branch of a conditional has assigned it. */
    for (size_t i = 0; i < operation->operand_count + operation->result_count; i++)
        add_input(b, &node, operation->values[i]);
    for (size_t i = 0; i < operation->result_count; i++)
        b->definitions[hlo_get_node_results(operation)[i]] =
            (struct graph_edge){b->graph->nodes.count, i};
    NX_PUSH(b->arena, &b->graph->nodes, node);
}

/* Other nodes only forward a value. Loops have no back edges, so the graph is acyclic. */
static bool is_visible(const struct hlo_node *operation)
{
    return operation->kind == HLO_NODE_OPERATION || operation->kind == HLO_NODE_PARAMETER ||
           (operation->kind == HLO_NODE_YIELD && operation->instruction->opcode == HLO_CONDITIONAL);
}

static void forward_value(struct graph_builder *b, const struct hlo_node *operation)
{
    if (operation->operand_count == 0)
        return;
    struct graph_edge definition = b->definitions[operation->values[0]];
    if (operation->result_count > 0)
        b->definitions[hlo_get_node_results(operation)[0]] = definition;
    if (operation->kind == HLO_NODE_RESULT && definition.producer < b->graph->nodes.count)
        b->graph->nodes.items[definition.producer].is_result = true;
}

/* Moves parameters, and constants without a scope, into the scope of their first user. */
static void assign_input_scopes(struct scope_graph *graph, const struct target_node_cost *costs)
{
    for (size_t n = graph->nodes.count; n-- > 0;) {
        const struct graph_node *user = &graph->nodes.items[n];
        for (size_t i = 0; i < user->inputs.count; i++) {
            struct graph_node *input = &graph->nodes.items[user->inputs.items[i].producer];
            bool has_scope = costs[input->operation - graph->flat_graph->nodes.items].scope > 0;
            if (input->operation->kind == HLO_NODE_PARAMETER || (input->is_constant && !has_scope))
                input->cost.scope = user->cost.scope;
        }
    }
}

struct scope_graph build_scope_graph(struct nx_arena *arena, const struct target_cost *cost,
                                     size_t focus)
{
    const struct target_profile *profile = &cost->profile;
    const struct hlo_flat_graph *flat_graph = hlo_get_propagation_graph(cost->propagation);
    struct scope_graph graph = {.flat_graph = flat_graph,
                                .scopes = profile->scopes.items,
                                .scope_count = profile->scopes.count,
                                .focus = focus,
                                .is_in_focus = mark_nested_scopes(arena, profile, focus)};
    struct graph_builder b = {arena, &graph,
                              NX_NEW(arena, struct graph_edge, flat_graph->values.count)};
    for (size_t v = 0; v < flat_graph->values.count; v++)
        b.definitions[v].producer = NO_PRODUCER;
    for (size_t n = 0; n < flat_graph->nodes.count; n++)
        if (is_visible(&flat_graph->nodes.items[n]))
            add_node(&b, &flat_graph->nodes.items[n], profile->node_costs[n]);
        else
            forward_value(&b, &flat_graph->nodes.items[n]);
    assign_input_scopes(&graph, profile->node_costs);

    for (size_t n = 0; n < graph.nodes.count; n++) {
        size_t scope = graph.nodes.items[n].cost.scope;
        if (!graph.is_in_focus[scope])
            continue;
        graph.focus_node_count++;
        graph.focus_height =
            NX_MAX(graph.focus_height, graph.scopes[scope].depth - graph.scopes[focus].depth);
    }
    return graph;
}
