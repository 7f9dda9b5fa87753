/* Finds the inputs that must be positive, valid indices, or masks. Positivity does not propagate
 * through a square or into a network's layers: positive weights would hide structural changes. */
#include "base/number.h"
#include "random/usage.h"

#include <math.h>

/* Each pass carries a requirement across one more back edge. */
constexpr int MAX_PASSES = 16;
constexpr int MAX_FACTORS = 8;
/* A constant factor of this magnitude turns a 0/1 mask into an attention bias. */
constexpr int MIN_MASK_FACTOR = 1000;

struct analysis {
    struct usage *usages;
    bool has_changed;
};

static void require_positive(struct analysis *analysis, const struct flow_node *node)
{
    analysis->has_changed |= !analysis->usages[node->index].is_positive;
    analysis->usages[node->index].is_positive = true;
}

static void require_index(struct analysis *analysis, const struct flow_node *node, int64_t limit)
{
    int64_t *current = &analysis->usages[node->index].index_limit;
    limit = NX_MAX(limit, 1);
    if (*current == 0 || limit < *current) {
        *current = limit;
        analysis->has_changed = true;
    }
}

/* Factors that occur twice form a square, as in Adam's (0.001 * g) * g, and may have any sign. */
static void require_positive_factors(struct analysis *analysis, const struct flow_node *product)
{
    const struct flow_node *factors[MAX_FACTORS] = {product};
    size_t count = 1;
    for (size_t i = 0; i < count; i++) {
        while (count < MAX_FACTORS && flow_get_opcode(factors[i]) == HLO_MULTIPLY) {
            factors[count++] = factors[i]->operands[1];
            factors[i] = factors[i]->operands[0];
        }
    }
    for (size_t i = 0; i < count; i++) {
        size_t occurrences = 0;
        for (size_t j = 0; j < count; j++)
            occurrences += flow_is_same_value(factors[i], factors[j]);
        if (occurrences % 2 == 1)
            require_positive(analysis, factors[i]);
    }
}

/* `node` must be positive. */
static void propagate_positivity(struct analysis *analysis, const struct flow_node *node)
{
    struct flow_node *const *operands = node->operands;
    size_t begin = 0, end = flow_count_forwarded_operands(node);
    switch (flow_get_opcode(node)) {
    case HLO_MULTIPLY:
        require_positive_factors(analysis, node);
        break;
    case HLO_MAXIMUM:
        end = operands[0]->constant > 0 || operands[1]->constant > 0 ? 0 : 2;
        break;
    case HLO_POWER:
        end = fmod(operands[1]->constant, 2) == 1;
        break;
    case HLO_DOT:
    case HLO_CONVOLUTION:
        if (operands[0]->source && operands[1]->source &&
            operands[0]->source != operands[1]->source)
            end = 2;
        break;
    case HLO_SELECT:
        begin = 1;
        end = 3;
        break;
    case HLO_ADD:
    case HLO_ALL_REDUCE:
    case HLO_CBRT:
    case HLO_CLAMP:
    case HLO_DIVIDE:
    case HLO_EXPONENTIAL_MINUS_ONE:
    case HLO_MINIMUM:
    case HLO_NEGATE:
    case HLO_REDUCE:
    case HLO_REDUCE_SCATTER:
    case HLO_REDUCE_WINDOW:
    case HLO_SCATTER:
    case HLO_SORT:
    case HLO_SUBTRACT:
    case HLO_TANH:
        end = node->operand_count;
        break;
    default:
        break;
    }
    for (size_t i = begin; i < end; i++)
        require_positive(analysis, operands[i]);
}

/* `node` must be in [0, limit). */
static void propagate_index_limit(struct analysis *analysis, const struct flow_node *node,
                                  int64_t limit)
{
    struct flow_node *const *operands = node->operands;
    size_t begin = 0, end = flow_count_forwarded_operands(node);
    switch (flow_get_opcode(node)) {
    case HLO_SELECT:
        begin = 1;
        end = 3;
        break;
    case HLO_CLAMP:
    case HLO_MAXIMUM:
    case HLO_MINIMUM:
        end = node->operand_count;
        break;
    case HLO_ADD:
        for (size_t i = 0; i < 2; i++) {
            double offset = operands[1 - i]->constant;
            /* An offset of `limit` or more wraps a negative index, which is never generated. */
            if (isnan(offset))
                require_index(analysis, operands[i], limit / 2);
            else if (offset < (double)limit)
                require_index(analysis, operands[i], limit - (int64_t)fmax(offset, 0));
        }
        break;
    default:
        break;
    }
    for (size_t i = begin; i < end; i++)
        require_index(analysis, operands[i], limit);
}

/* The number of valid start indices in `dimension` of the first operand of `instruction`. */
static int64_t count_start_indices(const struct hlo_instruction *instruction, size_t dimension)
{
    int64_t size = instruction->operands[0]->shape->dims[dimension];
    if (instruction->opcode == HLO_SCATTER)
        return size;
    if (instruction->opcode == HLO_DYNAMIC_UPDATE_SLICE)
        return size - instruction->operands[1]->shape->dims[dimension] + 1;
    return size - hlo_get_ints(instruction, HLO_ATTR_SLICE_SIZES).items[dimension] + 1;
}

static void constrain_indices(struct analysis *analysis, const struct flow_node *node)
{
    const struct hlo_instruction *instruction = node->instruction;
    if (instruction->opcode == HLO_GATHER || instruction->opcode == HLO_SCATTER) {
        struct hlo_ints dimensions = hlo_get_ints(instruction, HLO_ATTR_INDEX_MAP);
        const struct flow_node *indices = node->operands[node->operand_count / 2];
        bool is_split = flow_get_opcode(indices) == HLO_CONCATENATE &&
                        indices->operand_count == dimensions.count;
        for (size_t i = 0; i < dimensions.count; i++)
            require_index(analysis, is_split ? indices->operands[i] : indices,
                          count_start_indices(instruction, (size_t)dimensions.items[i]));
        return;
    }
    size_t first = flow_count_forwarded_operands(node);
    for (size_t i = first; i < node->operand_count && i - first < node->shape->rank; i++)
        require_index(analysis, node->operands[i], count_start_indices(instruction, i - first));
}

static void constrain_power(struct analysis *analysis, const struct flow_node *base,
                            const struct flow_node *exponent)
{
    if (exponent->constant >= 0 && exponent->constant == floor(exponent->constant))
        return;
    /* torch-xla passes the 2 of x ** 2 as an input. */
    if (base->depends_on_input && !base->source && exponent->source &&
        exponent->source->shape->rank == 0) {
        analysis->usages[exponent->source->index].is_signed_base_exponent = true;
        return;
    }
    require_positive(analysis, base);
    require_positive(analysis, exponent);
}

/* Recognizes (1 - mask) * -1e9 and mask * -1e9. */
static void constrain_mask(struct analysis *analysis, const struct flow_node *factor,
                           const struct flow_node *other)
{
    if (!(other->constant <= -MIN_MASK_FACTOR))
        return;
    while (flow_count_forwarded_operands(factor) > 0 && factor->kind != FLOW_PHI)
        factor = factor->operands[0];
    if (flow_get_opcode(factor) == HLO_SUBTRACT && factor->operands[0]->constant == 1)
        factor = factor->operands[1];
    if (factor->source)
        analysis->usages[factor->source->index].is_mask = true;
}

/* Recognizes `mask != 0`, and a length or a label that is compared with an iota. */
static void constrain_comparand(struct analysis *analysis, const struct flow_node *comparison,
                                const struct flow_node *operand, const struct flow_node *other)
{
    /* A loop that doubles a value up to a limit terminates only if the value is positive. */
    if (comparison->is_in_loop_condition)
        require_positive(analysis, operand);
    if (!operand->source || !nx_is_integer(operand->source->shape->type) || other->depends_on_input)
        return;
    if (isnan(other->constant))
        require_positive(analysis, operand);
    else if (other->constant == 0 &&
             hlo_get_int(comparison->instruction, HLO_ATTR_DIRECTION) <= HLO_NE)
        analysis->usages[operand->source->index].is_compared_with_zero = true;
}

static void constrain_operands(struct analysis *analysis, const struct flow_node *node)
{
    struct flow_node *const *operands = node->operands;
    switch (flow_get_opcode(node)) {
    case HLO_ACOS:
    case HLO_ASIN:
    case HLO_ATANH:
    case HLO_LOG:
    case HLO_LOG2:
    case HLO_LOG_PLUS_ONE:
    case HLO_RSQRT:
    case HLO_SQRT:
        require_positive(analysis, operands[0]);
        break;
    case HLO_DIVIDE:
    case HLO_REMAINDER:
        require_positive(analysis, operands[1]);
        break;
    case HLO_BATCH_NORM_GRAD:
        require_positive(analysis, operands[3]);
        break;
    case HLO_BATCH_NORM_INFERENCE:
        require_positive(analysis, operands[4]);
        break;
    case HLO_RAGGED_DOT:
        require_positive(analysis, operands[2]);
        break;
    case HLO_POWER:
        constrain_power(analysis, operands[0], operands[1]);
        break;
    case HLO_MULTIPLY:
        constrain_mask(analysis, operands[0], operands[1]);
        constrain_mask(analysis, operands[1], operands[0]);
        break;
    case HLO_COMPARE:
        constrain_comparand(analysis, node, operands[0], operands[1]);
        constrain_comparand(analysis, node, operands[1], operands[0]);
        break;
    case HLO_DYNAMIC_SLICE:
    case HLO_DYNAMIC_UPDATE_SLICE:
    case HLO_GATHER:
    case HLO_SCATTER:
        constrain_indices(analysis, node);
        break;
    default:
        break;
    }
}

void usage_infer_domains(const struct flow_graph *graph, struct usage *usages)
{
    struct analysis analysis = {usages, true};
    for (size_t n = 0; n < graph->nodes.count; n++)
        constrain_operands(&analysis, graph->nodes.items[n]);
    for (int pass = 0; pass < MAX_PASSES && analysis.has_changed; pass++) {
        analysis.has_changed = false;
        for (size_t n = graph->nodes.count; n-- > 0;) {
            const struct flow_node *node = graph->nodes.items[n];
            if (usages[n].is_positive)
                propagate_positivity(&analysis, node);
            /* A loop counter's back edge would lower its limit on every pass. */
            if (usages[n].index_limit > 0 && node->kind == FLOW_PHI)
                require_index(&analysis, node->operands[0], usages[n].index_limit);
            else if (usages[n].index_limit > 0)
                propagate_index_limit(&analysis, node, usages[n].index_limit);
        }
    }
}
