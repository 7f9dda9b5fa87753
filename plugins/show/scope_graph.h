/* A module's dataflow graph with calls inlined, and a scope and costs for each node. */
#pragma once

#include "target/cost.h"

struct graph_edge {
    size_t producer;     /* an index into the graph's nodes, lower than the consumer's */
    size_t result_index; /* among the results of the producer */
};

struct graph_node {
    const struct hlo_node *operation;
    struct target_node_cost cost;
    NX_LIST(struct graph_edge) inputs;
    bool is_result;   /* the module returns one of its values */
    bool is_constant; /* it depends on no parameter */
};

struct scope_graph {
    const struct hlo_flat_graph *flat_graph;
    const struct target_scope *scopes;
    size_t scope_count;
    NX_LIST(struct graph_node) nodes; /* in program order */

    size_t focus;            /* the scope to show; 0 for the entire module */
    const bool *is_in_focus; /* by scope: `focus`, and those nested in it */
    size_t focus_height;     /* the number of levels of scopes below `focus` */
    size_t focus_node_count;
};

/* ---- scope_graph.c ---- */

struct scope_graph build_scope_graph(struct nx_arena *arena, const struct target_cost *cost,
                                     size_t focus);

/* ---- scope_selection.c ---- */

/* Sets `*out` to the scope called `name`, or else to the one whose last components are `name`, or
 * else to 0. A trailing "/" is ignored. Fails if several scopes end in `name`. */
[[nodiscard]] bool find_scope(struct nx_arena *arena, const struct target_profile *profile,
                              const char *name, size_t *out, struct nx_error *error);
/* Returns, by scope, whether it is `outer` or is nested in `outer`. */
const bool *mark_nested_scopes(struct nx_arena *arena, const struct target_profile *profile,
                               size_t outer);
/* Reduces `module`, whose cost is `cost`, to the instructions of `scope`. Their other operands
 * become parameters. Fails if `scope` has no instruction. */
[[nodiscard]] bool extract_scope(struct hlo_module *module, const struct target_cost *cost,
                                 size_t scope, struct nx_error *error);

/* ---- scope_dot.c ---- */

/* Returns the default of --depth. */
size_t choose_dot_depth(struct nx_arena *arena, const struct scope_graph *graph);
/* Draws `depth` levels of scopes below the focus, or every instruction if there are fewer levels.
 */
struct nx_bytes write_scope_dot(struct nx_arena *arena, const struct scope_graph *graph,
                                size_t depth);

/* ---- model_explorer.c ---- */

struct nx_bytes write_model_explorer(struct nx_arena *arena, const struct scope_graph *graph,
                                     const char *label);
