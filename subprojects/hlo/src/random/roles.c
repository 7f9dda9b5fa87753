/* An input's first use determines its role, so a backward pass or an optimizer step does not change
 * it. The exception is a use in a contraction, which overrides any elementwise use. */
#include "base/number.h"
#include "random/usage.h"

/* The variance of a default signed integer, rounded up. */
constexpr int QUANTIZED_VARIANCE = 37;

/* How many forwarding operations a search for a producer follows. */
constexpr int MAX_CHAIN_LENGTH = 16;

struct analysis {
    struct nx_arena *arena;
    struct usage *usages;
    bool *is_normalized; /* for each node: whether it has a reciprocal norm as a factor */
    NX_LIST(const struct flow_node *) stack;
};

static bool is_quantized(const struct flow_node *node)
{
    return node->source && nx_types[node->source->shape->type].bits <= 8 &&
           node->source->shape->type != NX_PRED;
}

/* The operand index of the scale, if `node` multiplies a quantized input by an input; else -1. */
static int find_dequantization_scale(const struct flow_node *node)
{
    for (int i = 0; i < 2 && flow_get_opcode(node) == HLO_MULTIPLY; i++)
        if (node->operands[i]->source && is_quantized(node->operands[1 - i]))
            return i;
    return -1;
}

/* Assigns `role` to `start` and to the values that it forwards. */
static void assign_role(struct analysis *analysis, const struct flow_node *start,
                        enum usage_role role, double fan_in)
{
    NX_PUSH(analysis->arena, &analysis->stack, start);
    while (analysis->stack.count > 0) {
        const struct flow_node *node = analysis->stack.items[--analysis->stack.count];
        struct usage *usage = &analysis->usages[node->index];
        if (usage->role >= ROLE_ACTIVATION || (usage->role != ROLE_NONE && role < ROLE_ACTIVATION))
            continue;
        usage->role = role;
        usage->fan_in = fan_in;
        for (size_t i = 0; i < flow_count_forwarded_operands(node); i++)
            NX_PUSH(analysis->arena, &analysis->stack, node->operands[i]);
    }
}

/* Skips layout changes, conversions, and the select with which a gather fills invalid rows. */
static const struct flow_node *find_producer(const struct flow_node *node)
{
    for (int depth = 0; depth < MAX_CHAIN_LENGTH && !node->source; depth++) {
        if (flow_get_opcode(node) == HLO_SELECT && flow_get_opcode(node->operands[1]) == HLO_GATHER)
            node = node->operands[1];
        else if (flow_count_forwarded_operands(node) > 0)
            node = node->operands[0];
    }
    return node;
}

static double compute_fan_in(const struct hlo_instruction *contraction)
{
    const struct hlo_shape *rhs = contraction->operands[1]->shape;
    bool is_convolution = contraction->opcode == HLO_CONVOLUTION;
    struct hlo_ints dims = hlo_get_ints(contraction, is_convolution ? HLO_ATTR_CONV_KERNEL_DIMS
                                                                    : HLO_ATTR_RHS_CONTRACTING);
    double fan_in = 1;
    for (size_t i = is_convolution; i < dims.count; i++)
        fan_in *= (double)NX_MAX(rhs->dims[dims.items[i]], 1);
    return fan_in;
}

/* Scaling one operand preserves the variance: the right operand if it is an input, else the left.
 */
static void assign_contraction_roles(struct analysis *analysis, const struct flow_node *node)
{
    /* A batched product of two inputs is attention's, which has a scale of its own. */
    bool has_weight = !node->operands[0]->source || !node->operands[1]->source ||
                      hlo_get_ints(node->instruction, HLO_ATTR_LHS_BATCH).count == 0;
    for (size_t i = 2; i-- > 0;) {
        const struct flow_node *operand = find_producer(node->operands[i]);
        double fan_in = compute_fan_in(node->instruction);
        int scale_index = find_dequantization_scale(operand);
        if (scale_index >= 0) {
            if (nx_is_integer(operand->operands[1 - scale_index]->source->shape->type))
                fan_in *= QUANTIZED_VARIANCE;
            operand = operand->operands[scale_index];
        }
        if (!operand->source)
            continue;
        assign_role(analysis, operand, has_weight ? ROLE_WEIGHT : ROLE_ACTIVATION, fan_in);
        has_weight = false;
    }
}

/* Whether `node` has one dimension of distinct values, such as a layer's row of stacked gains. */
static bool is_vector(const struct flow_node *node)
{
    size_t max_dimension = 0;
    for (size_t i = 0; i < node->source->shape->rank; i++)
        max_dimension = NX_MAX(max_dimension, (size_t)node->source->shape->dims[i]);
    for (int depth = 0; depth < MAX_CHAIN_LENGTH; depth++) {
        if (max_dimension > 1 && hlo_count_elements(node->shape) <= max_dimension)
            return true;
        if (node->kind != FLOW_INPUT)
            node = node->operands[0];
    }
    return false;
}

static enum usage_role get_operand_role(const struct analysis *analysis,
                                        const struct flow_node *node, size_t operand_index)
{
    switch (flow_get_opcode(node)) {
    case HLO_ADD:
    case HLO_SUBTRACT: {
        const struct flow_node *other = node->operands[1 - operand_index];
        return other->depends_on_input && !other->source ? ROLE_BIAS : ROLE_OTHER;
    }
    case HLO_MULTIPLY:
        return analysis->is_normalized[node->operands[1 - operand_index]->index] &&
                       is_vector(node->operands[operand_index])
                   ? ROLE_GAIN
                   : ROLE_OTHER;
    default:
        return ROLE_OTHER;
    }
}

static bool has_normalized_result(const struct analysis *analysis, const struct flow_node *node)
{
    enum hlo_opcode opcode = flow_get_opcode(node);
    if (opcode == HLO_RSQRT || opcode == HLO_SQRT)
        return true;
    bool is_product = opcode == HLO_MULTIPLY || opcode == HLO_DIVIDE;
    size_t count = is_product ? 2 : flow_count_forwarded_operands(node);
    for (size_t i = 0; i < count; i++)
        if (analysis->is_normalized[node->operands[i]->index])
            return true;
    return false;
}

void usage_infer_roles(struct nx_arena *arena, const struct flow_graph *graph, struct usage *usages)
{
    struct analysis analysis = {
        .arena = arena, .usages = usages, .is_normalized = NX_NEW(arena, bool, graph->nodes.count)};
    for (size_t n = 0; n < graph->nodes.count; n++) {
        const struct flow_node *node = graph->nodes.items[n];
        enum hlo_opcode opcode = flow_get_opcode(node);
        analysis.is_normalized[n] = has_normalized_result(&analysis, node);
        if (opcode == HLO_DOT || opcode == HLO_RAGGED_DOT || opcode == HLO_CONVOLUTION)
            assign_contraction_roles(&analysis, node);
        for (size_t i = flow_count_forwarded_operands(node); i < node->operand_count; i++)
            if (node->operands[i]->source)
                assign_role(&analysis, node->operands[i], get_operand_role(&analysis, node, i), 0);
    }
}
