/* A module as one graph of arrays: calls, fusions, loops and branches are inlined and tuples are
 * resolved, so an analysis sees the same graph however the program is divided into functions. */
#pragma once

#include "hlo/ir.h"

enum flow_kind {
    FLOW_INPUT,
    FLOW_OPERATION,
    FLOW_PHI, /* one of its operands: a loop-carried value, or the result of a conditional */
};

struct flow_node {
    enum flow_kind kind;
    size_t index; /* in `nodes`: the key for side tables */
    const struct hlo_shape *shape;
    const struct hlo_instruction *instruction; /* set for FLOW_OPERATION */
    size_t operand_count;
    struct flow_node **operands;
    /* The input that this node rearranges or converts (the first, of several), or NULL. */
    const struct flow_node *source;
    bool depends_on_input;
    bool is_in_loop_condition;
    double constant; /* the value of a scalar constant or its broadcast; otherwise NaN */
};

struct flow_graph {
    /* The leaves of the parameters come first. Operands precede users, except on a back edge. */
    NX_LIST(struct flow_node *) nodes;
    size_t input_count;
};

struct flow_graph flow_build_graph(struct nx_arena *arena, const struct hlo_module *module);

/* The number of leading operands whose elements `node` only rearranges or converts. */
size_t flow_count_forwarded_operands(const struct flow_node *node);
/* Whether `a` and `b` are the same expression, apart from conversions. May miss deep duplicates. */
bool flow_is_same_value(const struct flow_node *a, const struct flow_node *b);

/* HLO_PARAMETER for an input or a phi. */
static inline enum hlo_opcode flow_get_opcode(const struct flow_node *node)
{
    return node->instruction ? node->instruction->opcode : HLO_PARAMETER;
}
