/* Builds the tree of scopes from operation names. JAX names an operation relative to the function
 * that contains it, so a scope depends on the call site. */
#include "profile/program.h"

#include "base/map.h"
#include "base/string_list.h"
#include "hlo/op_name.h"

#include <string.h>

/* Deeper components, and those past this length of a name, are merged into their parent. */
constexpr size_t MAX_SCOPE_DEPTH = 32;
constexpr size_t MAX_SCOPE_LENGTH = 1024;

/* What the operations of a call site inherit from the call. */
struct site_context {
    struct attribution attribution;
    const char *root; /* the name of the outermost JAX call, or nullptr outside any */
};

struct scope_builder {
    struct nx_arena *arena, *scratch;
    struct target_profile *profile;
    struct nx_map *scopes_by_name; /* each value points to an index */
    bool is_complete;              /* no scope is added; an unknown one is merged into its parent */
};

static size_t find_child_scope(struct scope_builder *b, struct nx_arena *temporary, size_t parent,
                               const char *component)
{
    const struct target_scope *outer = &b->profile->scopes.items[parent];
    size_t prefix_length = strlen(outer->name) + (parent > 0);
    if (!*component || outer->depth == MAX_SCOPE_DEPTH ||
        prefix_length + strlen(component) > MAX_SCOPE_LENGTH)
        return parent;
    const char *name = nx_format(temporary, "%s%s%s", outer->name, parent ? "/" : "", component);
    if (b->is_complete && !nx_map_get(b->scopes_by_name, name, strlen(name)))
        return parent;
    void **slot = nx_map_get_slot(b->scopes_by_name, name, strlen(name));
    if (!*slot) {
        *slot = nx_copy_array(b->scratch, &b->profile->scopes.count, 1, sizeof(size_t));
        name = nx_strdup(b->arena, name);
        NX_PUSH(b->arena, &b->profile->scopes,
                (struct target_scope){.name = name,
                                      .base_name = name + prefix_length,
                                      .parent = parent,
                                      .depth = outer->depth + 1});
    }
    return *(const size_t *)*slot;
}

/* The last component of a JAX name is the primitive, except in the name of a call. */
static struct attribution attribute_instruction(struct scope_builder *b,
                                                const struct site_context *site,
                                                const struct hlo_instruction *instruction)
{
    struct attribution attribution = site->attribution;
    const char *op_name = instruction->origin->op_name;
    /* An inherited source is that of the first call, which may be another site. */
    if (hlo_has_explicit_source(instruction->origin) || !attribution.source)
        attribution.source = instruction->origin->source;
    if (!op_name || instruction->opcode == HLO_PARAMETER)
        return attribution;
    if (strstr(op_name, "transpose("))
        attribution.pass = PASS_BACKWARD;
    else if (attribution.pass == PASS_NONE && strstr(op_name, "jvp("))
        attribution.pass = PASS_FORWARD;
    bool is_absolute =
             site->root ? hlo_has_same_root(op_name, site->root) : hlo_is_jax_root(op_name),
         is_jax = site->root || is_absolute;
    if (is_absolute || !is_jax)
        attribution.scope = 0;
    struct nx_arena *temporary = nx_arena_new(b->scratch);
    struct nx_string_list components = nx_split_string(temporary, op_name, "/");
    for (size_t i = is_absolute; i < components.count; i++) {
        const char *component = components.items[i];
        bool is_operator =
            is_jax ? instruction->opcode != HLO_CALL : i == 0 || hlo_is_torch_operator(component);
        if ((is_operator && i + 1 == components.count) ||
            (is_jax && hlo_is_structural_component(component)))
            continue;
        attribution.scope =
            find_child_scope(b, temporary, attribution.scope,
                             is_jax ? hlo_strip_transformations(temporary, component) : component);
    }
    nx_arena_free(temporary);
    return attribution;
}

/* Also covers the nodes that have no operation, such as reshapes and dead code. */
static void assign_node_scopes(struct scope_builder *b, const struct program *program,
                               const struct site_context *sites,
                               const struct attribution *attributions)
{
    const struct hlo_node *nodes = program->graph->nodes.items;
    size_t node_count = program->graph->nodes.count;
    struct target_node_cost *costs = NX_NEW(b->arena, struct target_node_cost, node_count);
    bool *has_operation = NX_NEW(b->scratch, bool, node_count);
    for (size_t o = 0; o < program->operations.count; o++) {
        size_t n = (size_t)(program->operations.items[o].node - nodes);
        costs[n].scope = attributions[o].scope;
        has_operation[n] = true;
    }
    b->is_complete = true;
    for (size_t n = 0; n < node_count; n++)
        if (!has_operation[n])
            costs[n].scope =
                attribute_instruction(b, &sites[nodes[n].site], nodes[n].instruction).scope;
    b->profile->node_costs = costs;
}

const struct attribution *attribute_operations(struct nx_arena *arena, struct nx_arena *scratch,
                                               const struct program *program,
                                               struct target_profile *profile)
{
    const struct hlo_flat_graph *graph = program->graph;
    struct scope_builder b = {arena, scratch, profile, nx_map_new(scratch), false};
    NX_PUSH(arena, &profile->scopes, (struct target_scope){.name = "", .base_name = ""});
    struct site_context *sites = NX_NEW(scratch, struct site_context, graph->sites.count);
    struct attribution *attributions =
        NX_NEW(scratch, struct attribution, program->operations.count);
    size_t next_site = 1;
    for (size_t o = 0; o < program->operations.count; o++) {
        const struct hlo_node *node = program->operations.items[o].node;
        /* Sites are resolved on demand, so that scopes are in program order. */
        for (; next_site <= node->site; next_site++) {
            const struct hlo_call_site *site = &graph->sites.items[next_site];
            const char *op_name = site->caller->origin->op_name;
            sites[next_site] = sites[site->parent];
            if (site->caller->opcode != HLO_CALL)
                continue;
            sites[next_site].attribution =
                attribute_instruction(&b, &sites[site->parent], site->caller);
            if (!sites[next_site].root && op_name && hlo_is_jax_root(op_name))
                sites[next_site].root = op_name;
        }
        const struct hlo_node *previous = o > 0 ? program->operations.items[o - 1].node : nullptr;
        bool is_repeated = previous && previous->site == node->site &&
                           previous->instruction->origin == node->instruction->origin &&
                           previous->instruction->opcode == node->instruction->opcode;
        attributions[o] = is_repeated
                              ? attributions[o - 1]
                              : attribute_instruction(&b, &sites[node->site], node->instruction);
    }
    assign_node_scopes(&b, program, sites, attributions);
    return attributions;
}
