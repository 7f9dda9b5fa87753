/* A module as one list of nodes over array values, for analyses that depend on the call site. Calls
 * are inlined, tuples are dissolved into their leaves, and a loop body or branch occurs once. */
#pragma once

#include "hlo/ir.h"

/* One inlined callee. Site 0 is the entry computation. */
struct hlo_call_site {
    const struct hlo_instruction *caller; /* nullptr for site 0 */
    const struct hlo_computation *computation;
    uint32_t parent;
};

/* Except for HLO_NODE_OPERATION, a node has at most one operand and one result. */
enum hlo_node_kind : uint8_t {
    HLO_NODE_OPERATION,
    HLO_NODE_PARAMETER,    /* a leaf of an entry parameter */
    HLO_NODE_RESULT,       /* a leaf of the module's result */
    HLO_NODE_FORWARD,      /* an identity, such as a sharding constraint or a barrier */
    HLO_NODE_REGION_ENTRY, /* from a global array to the local array of a manual region */
    HLO_NODE_REGION_EXIT,
    HLO_NODE_LOOP_INIT, /* defines a loop-carried value, which is also the result of the loop */
    HLO_NODE_LOOP_BEGIN,
    HLO_NODE_LOOP_END, /* its operand is the result of the condition */
    /* Assigns its operand to a loop-carried value, or to the result of a conditional. */
    HLO_NODE_YIELD,
};

struct hlo_node {
    const struct hlo_instruction *instruction;
    const uint32_t *values; /* value indices: the operands, then the results */
    uint32_t operand_count, result_count;
    uint32_t site;
    uint32_t leaf; /* the index of the first result among the leaves of `instruction` */
    enum hlo_node_kind kind;
};

struct hlo_value {
    const struct hlo_shape *shape; /* an array or a token */
    uint32_t producer;             /* the index of the first node that has it as a result */
    bool is_local;                 /* in a manual region */
};

struct hlo_flat_graph {
    const struct hlo_module *module;
    NX_LIST(struct hlo_node) nodes; /* in program order */
    NX_LIST(struct hlo_value) values;
    NX_LIST(struct hlo_call_site) sites; /* a parent precedes its children */
    const uint32_t **parameters;         /* the values, by parameter number and leaf */
    const uint32_t *results;             /* the results of the HLO_NODE_RESULT nodes, by leaf */
};

/* `module` must be verified. The graph's size is linear in the module's: once inlining exceeds a
 * budget, each remaining call is an HLO_NODE_OPERATION. */
const struct hlo_flat_graph *hlo_flatten_module(struct nx_arena *arena,
                                                const struct hlo_module *module);

static inline const uint32_t *hlo_get_node_results(const struct hlo_node *node)
{
    return node->values + node->operand_count;
}

/* Returns true if `node` has no effect other than its results. */
bool hlo_is_removable_node(const struct hlo_node *node);
