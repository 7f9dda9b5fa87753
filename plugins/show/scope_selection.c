/* --around SCOPE. */
#include "show/scope_graph.h"
#include "show/show.h"

#include "base/number.h"
#include "base/string_list.h"

constexpr size_t MAX_LISTED_SCOPES = 4;

bool find_scope(struct nx_arena *arena, const struct target_profile *profile, const char *name,
                size_t *out, struct nx_error *error)
{
    size_t length = strlen(name);
    length -= length > 0 && name[length - 1] == '/';
    struct nx_string_list matches = {};
    *out = 0;
    for (size_t s = 1; s < profile->scopes.count; s++) {
        const char *candidate = profile->scopes.items[s].name;
        size_t candidate_length = strlen(candidate), offset = candidate_length - length;
        if (candidate_length < length || memcmp(candidate + offset, name, length) != 0 ||
            (offset > 0 && candidate[offset - 1] != '/'))
            continue;
        *out = s;
        if (offset == 0)
            return true;
        NX_PUSH(arena, &matches, candidate);
    }
    if (matches.count <= 1)
        return true;
    nx_fail(error, "the name '%s' is ambiguous: %zu scopes end in it",
            nx_make_printable(arena, name), matches.count);
    matches.count = NX_MIN(matches.count, MAX_LISTED_SCOPES);
    return nx_set_hint(error, "pass a longer name, such as: %s",
                       nx_make_printable(arena, nx_join_strings(arena, matches, ", ")));
}

const bool *mark_nested_scopes(struct nx_arena *arena, const struct target_profile *profile,
                               size_t outer)
{
    bool *is_nested = NX_NEW(arena, bool, profile->scopes.count);
    for (size_t s = outer; s < profile->scopes.count; s++)
        is_nested[s] = s == outer || is_nested[profile->scopes.items[s].parent];
    return is_nested;
}

/* Returns the innermost call site that contains every counted node. `node_counts` includes nested
 * sites, and a parent precedes its children. */
static size_t find_enclosing_site(const struct hlo_flat_graph *graph, const size_t *node_counts)
{
    size_t site = graph->sites.count - 1;
    while (node_counts[site] != node_counts[0])
        site--;
    return site;
}

/* The flat graph has no nodes for tuples. Selects those that connect selected instructions. */
static void select_tuple_instructions(const struct hlo_computation *computation, bool *is_selected)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (instruction->opcode == HLO_GET_TUPLE_ELEMENT)
            is_selected[i] |= is_selected[instruction->operands[0]->index];
        for (size_t k = 0; is_selected[i] && k < instruction->operand_count; k++)
            if (instruction->operands[k]->opcode == HLO_TUPLE)
                is_selected[instruction->operands[k]->index] = true;
    }
}

bool extract_scope(struct hlo_module *module, const struct target_cost *cost, size_t scope,
                   struct nx_error *error)
{
    struct nx_arena *arena = module->arena;
    const struct hlo_flat_graph *graph = hlo_get_propagation_graph(cost->propagation);
    const struct target_node_cost *node_costs = cost->profile.node_costs;
    const bool *is_nested = mark_nested_scopes(arena, &cost->profile, scope);
    size_t *node_counts = NX_NEW(arena, size_t, graph->sites.count);
    for (size_t n = 0; n < graph->nodes.count; n++)
        node_counts[graph->nodes.items[n].site] += is_nested[node_costs[n].scope];
    for (size_t s = graph->sites.count; s-- > 1;)
        node_counts[graph->sites.items[s].parent] += node_counts[s];
    if (node_counts[0] == 0)
        return nx_fail(error, "the scope '%s' has no instruction",
                       nx_make_printable(arena, cost->profile.scopes.items[scope].name));

    size_t site = find_enclosing_site(graph, node_counts);
    const struct hlo_computation *computation = graph->sites.items[site].computation;
    bool *is_selected = NX_NEW(arena, bool, computation->instructions.count);
    for (size_t n = 0; n < graph->nodes.count; n++)
        if (graph->nodes.items[n].site == site && is_nested[node_costs[n].scope])
            is_selected[graph->nodes.items[n].instruction->index] = true;
    for (size_t s = site + 1; s < graph->sites.count; s++)
        if (graph->sites.items[s].parent == site && node_counts[s] > 0)
            is_selected[graph->sites.items[s].caller->index] = true;
    select_tuple_instructions(computation, is_selected);
    inspect_extract_instructions(module, computation, is_selected);
    return true;
}
