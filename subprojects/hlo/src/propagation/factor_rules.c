/* The factors of each operation. */
#include "propagation/propagator.h"

#include "base/number.h"

#include <string.h>

/* `first`, `second` and `result` are the dimensions of those roles. */
static void add_factor(struct factor_rule *rule, int64_t size, int64_t first, int64_t second,
                       int64_t result, enum factor_kind kind)
{
    rule->factors[rule->count++] =
        (struct factor){size, {(int)first, (int)second, NO_DIMENSION, (int)result}, kind};
}

/* Adds a factor that is dimension `d` of every operand and result. */
static void add_shared_factor(struct factor_rule *rule, const struct hlo_shape *shape, size_t d,
                              enum factor_kind kind)
{
    add_factor(rule, shape->dims[d], (int64_t)d, (int64_t)d, (int64_t)d, kind);
}

static void add_leading_factors(struct factor_rule *rule, const struct hlo_shape *shape,
                                size_t count)
{
    for (size_t d = 0; d < count; d++)
        add_shared_factor(rule, shape, d, FACTOR_PASS_THROUGH);
}

/* For operations that keep the rank: a dimension whose size changes has `resized_kind`. */
static void add_resizing_factors(struct factor_rule *rule, const struct hlo_shape *input,
                                 const struct hlo_shape *result, enum factor_kind resized_kind)
{
    for (size_t d = 0; d < NX_MIN(input->rank, result->rank); d++)
        add_shared_factor(rule, input, d,
                          input->dims[d] == result->dims[d] ? FACTOR_PASS_THROUGH : resized_kind);
}

/* The dimensions in `dimensions` have `kind`. */
static void add_listed_factors(struct factor_rule *rule, const struct hlo_shape *shape,
                               struct hlo_ints dimensions, enum factor_kind kind)
{
    for (size_t d = 0; d < shape->rank; d++)
        add_shared_factor(rule, shape, d,
                          hlo_ints_find(dimensions, (int64_t)d) < 0 ? FACTOR_PASS_THROUGH : kind);
}

static void add_broadcast_factors(struct factor_rule *rule, const struct hlo_instruction *broadcast)
{
    struct hlo_ints dimensions = hlo_get_ints(broadcast, HLO_ATTR_DIMENSIONS);
    for (int64_t d = 0; d < (int64_t)broadcast->shape->rank; d++) {
        int64_t size = broadcast->shape->dims[d], source = hlo_ints_find(dimensions, d);
        if (source >= 0 && broadcast->operands[0]->shape->dims[source] != size)
            source = NO_DIMENSION;
        add_factor(rule, size, source, NO_DIMENSION, d, FACTOR_PASS_THROUGH);
    }
}

static void add_reduce_factors(struct factor_rule *rule, const struct hlo_instruction *reduce)
{
    const struct hlo_shape *input = reduce->operands[0]->shape;
    struct hlo_ints reduced = hlo_get_ints(reduce, HLO_ATTR_DIMENSIONS);
    for (int64_t d = 0, result = 0; d < (int64_t)input->rank; d++) {
        bool is_reduced = hlo_ints_find(reduced, d) >= 0;
        add_factor(rule, input->dims[d], d, NO_DIMENSION, is_reduced ? NO_DIMENSION : result++,
                   is_reduced ? FACTOR_REDUCTION : FACTOR_PASS_THROUGH);
    }
}

static void add_dot_factors(struct factor_rule *rule, const struct hlo_instruction *dot)
{
    struct hlo_ints batch[] = {hlo_get_ints(dot, HLO_ATTR_LHS_BATCH),
                               hlo_get_ints(dot, HLO_ATTR_RHS_BATCH)};
    struct hlo_ints contracting[] = {hlo_get_ints(dot, HLO_ATTR_LHS_CONTRACTING),
                                     hlo_get_ints(dot, HLO_ATTR_RHS_CONTRACTING)};
    const int64_t *lhs_dims = dot->operands[0]->shape->dims;
    int64_t result = 0;
    for (size_t i = 0; i < batch[0].count; i++)
        add_factor(rule, lhs_dims[batch[0].items[i]], batch[0].items[i], batch[1].items[i],
                   result++, FACTOR_PASS_THROUGH);
    for (size_t side = 0; side < 2; side++) {
        const struct hlo_shape *shape = dot->operands[side]->shape;
        for (int64_t d = 0; d < (int64_t)shape->rank; d++)
            if (hlo_ints_find(batch[side], d) < 0 && hlo_ints_find(contracting[side], d) < 0)
                add_factor(rule, shape->dims[d], side ? NO_DIMENSION : d, side ? d : NO_DIMENSION,
                           result++, FACTOR_PASS_THROUGH);
    }
    for (size_t i = 0; i < contracting[0].count; i++)
        add_factor(rule, lhs_dims[contracting[0].items[i]], contracting[0].items[i],
                   contracting[1].items[i], NO_DIMENSION, FACTOR_REDUCTION);
}

static void add_convolution_factors(struct factor_rule *rule,
                                    const struct hlo_instruction *convolution)
{
    struct hlo_ints input_dims = hlo_get_ints(convolution, HLO_ATTR_CONV_INPUT_DIMS);
    const int64_t *input = input_dims.items,
                  *kernel = hlo_get_ints(convolution, HLO_ATTR_CONV_KERNEL_DIMS).items,
                  *output = hlo_get_ints(convolution, HLO_ATTR_CONV_OUTPUT_DIMS).items;
    const int64_t *kernel_sizes = convolution->operands[1]->shape->dims,
                  *output_sizes = convolution->shape->dims;
    int64_t batch_groups = hlo_get_int(convolution, HLO_ATTR_BATCH_GROUPS),
            feature_groups = hlo_get_int(convolution, HLO_ATTR_FEATURE_GROUPS);
    if (batch_groups > 1)
        add_factor(rule, batch_groups, input[0], kernel[0], output[1], FACTOR_PASS_THROUGH);
    add_factor(rule, output_sizes[output[0]], input[0], NO_DIMENSION, output[0],
               FACTOR_PASS_THROUGH);
    /* A spatial dimension of the input follows the larger of the window count and window size. */
    for (size_t i = 2; i < input_dims.count; i++) {
        if (output_sizes[output[i]] >= kernel_sizes[kernel[i]])
            add_factor(rule, output_sizes[output[i]], input[i], NO_DIMENSION, output[i],
                       FACTOR_PERMUTATION);
        else
            add_factor(rule, kernel_sizes[kernel[i]], input[i], kernel[i], NO_DIMENSION,
                       FACTOR_REDUCTION);
    }
    if (feature_groups > 1)
        add_factor(rule, feature_groups, input[1], kernel[0], output[1], FACTOR_PASS_THROUGH);
    add_factor(rule, kernel_sizes[kernel[1]], input[1], kernel[1], NO_DIMENSION, FACTOR_REDUCTION);
    add_factor(rule, output_sizes[output[1]] / (batch_groups * feature_groups), NO_DIMENSION,
               kernel[0], output[1], FACTOR_PASS_THROUGH);
}

static int64_t compute_gcd(int64_t a, int64_t b)
{
    while (b != 0) {
        int64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

/* One side of a reshape, consumed major to minor. */
struct reshape_cursor {
    const struct hlo_shape *shape;
    int64_t dimension, remaining_size; /* the unconsumed part of `dimension` */
    int64_t consumed_size;             /* the product of all consumed factors */
};

/* Skips exhausted dimensions. Returns false at the end of the shape. */
static bool advance_cursor(struct reshape_cursor *cursor)
{
    while (cursor->remaining_size == 1 && cursor->dimension + 1 < (int64_t)cursor->shape->rank)
        cursor->remaining_size = cursor->shape->dims[++cursor->dimension];
    return cursor->remaining_size > 1;
}

/* Returns the dimension that contains the consumed factor. */
static int64_t consume_factor(struct reshape_cursor *cursor, int64_t size)
{
    cursor->remaining_size /= size;
    cursor->consumed_size *= size;
    return cursor->dimension;
}

/* A factor is shared where both shapes have consumed equal sizes. Elsewhere, the side that has
 * consumed less takes private factors until they agree again. */
static void add_reshape_factors(struct factor_rule *rule, const struct hlo_shape *input,
                                const struct hlo_shape *result)
{
    struct reshape_cursor from = {input, -1, 1, 1}, to = {result, -1, 1, 1};
    while (hlo_count_elements(input) > 0) {
        bool has_input = advance_cursor(&from), has_result = advance_cursor(&to);
        if (!has_input && !has_result)
            return;
        int64_t size = compute_gcd(from.remaining_size, to.remaining_size);
        if (from.consumed_size == to.consumed_size && size > 1) {
            add_factor(rule, size, consume_factor(&from, size), NO_DIMENSION,
                       consume_factor(&to, size), FACTOR_PASS_THROUGH);
            continue;
        }
        bool is_input = from.consumed_size <= to.consumed_size;
        struct reshape_cursor *behind = is_input ? &from : &to, *ahead = is_input ? &to : &from;
        int64_t gap = ahead->consumed_size / behind->consumed_size;
        bool can_realign = gap > 1 && ahead->consumed_size % behind->consumed_size == 0 &&
                           behind->remaining_size % gap == 0;
        size = can_realign ? gap : behind->remaining_size;
        if (size <= 1) /* dynamic shapes may differ in their element counts */
            return;
        int64_t dimension = consume_factor(behind, size);
        add_factor(rule, size, is_input ? dimension : NO_DIMENSION, NO_DIMENSION,
                   is_input ? NO_DIMENSION : dimension, FACTOR_REPLICATED);
    }
}

/* `slices` is the result of a gather, or the updates of a scatter. */
static void add_indexing_factors(struct factor_rule *rule, const struct hlo_instruction *indexing,
                                 const struct hlo_shape *slices)
{
    const struct hlo_shape *input = indexing->operands[0]->shape;
    struct hlo_ints window = hlo_get_ints(indexing, HLO_ATTR_WINDOW_DIMS),
                    collapsed = hlo_get_ints(indexing, HLO_ATTR_COLLAPSED_DIMS),
                    input_batching = hlo_get_ints(indexing, HLO_ATTR_OPERAND_BATCHING_DIMS),
                    indices_batching = hlo_get_ints(indexing, HLO_ATTR_INDICES_BATCHING_DIMS);
    bool is_scatter = indexing->opcode == HLO_SCATTER;
    enum factor_kind indexed_kind = is_scatter ? FACTOR_PASS_THROUGH : FACTOR_REDUCTION;
    int64_t input_dimension = 0, indices_dimension = 0;
    for (int64_t d = 0; d < (int64_t)slices->rank; d++) {
        if (hlo_ints_find(window, d) < 0) {
            indices_dimension +=
                indices_dimension == hlo_get_int(indexing, HLO_ATTR_INDEX_VECTOR_DIM);
            int batch = hlo_ints_find(indices_batching, indices_dimension);
            add_factor(rule, slices->dims[d],
                       batch < 0 ? NO_DIMENSION : input_batching.items[batch], indices_dimension++,
                       d, is_scatter && batch < 0 ? FACTOR_REDUCTION : FACTOR_PASS_THROUGH);
            continue;
        }
        while (hlo_ints_find(collapsed, input_dimension) >= 0 ||
               hlo_ints_find(input_batching, input_dimension) >= 0)
            input_dimension++;
        int64_t size = input->dims[input_dimension];
        bool is_complete = size == slices->dims[d];
        enum factor_kind partial_kind = slices->dims[d] == 1 ? indexed_kind : FACTOR_REPLICATED;
        add_factor(rule, size, input_dimension++, NO_DIMENSION, is_complete ? d : NO_DIMENSION,
                   is_complete ? FACTOR_PASS_THROUGH : partial_kind);
    }
    for (size_t i = 0; i < collapsed.count; i++)
        add_factor(rule, input->dims[collapsed.items[i]], collapsed.items[i], NO_DIMENSION,
                   NO_DIMENSION, indexed_kind);
    for (size_t f = 0; is_scatter && f < rule->count; f++) {
        int *dims = rule->factors[f].dims;
        dims[ROLE_THIRD] = dims[ROLE_RESULT];
        dims[ROLE_RESULT] = dims[ROLE_FIRST];
    }
}

/* The second operand shares a dimension with the first only where their sizes are equal. */
static void add_update_factors(struct factor_rule *rule, const struct hlo_shape *input,
                               const struct hlo_shape *update)
{
    for (int64_t d = 0; d < (int64_t)input->rank; d++) {
        bool is_complete = input->dims[d] == update->dims[d];
        add_factor(rule, input->dims[d], d, is_complete ? d : NO_DIMENSION, d,
                   is_complete ? FACTOR_PASS_THROUGH : FACTOR_PERMUTATION);
    }
}

/* The global array is the manual axes times the local array, in each dimension. */
static void add_boundary_factors(struct factor_rule *rule, const struct hlo_shape *input,
                                 const struct hlo_shape *result)
{
    for (int64_t d = 0; d < (int64_t)NX_MIN(input->rank, result->rank); d++) {
        int64_t local_size = NX_MIN(input->dims[d], result->dims[d]);
        bool is_entry = input->dims[d] > local_size;
        if (local_size > 0 && input->dims[d] != result->dims[d])
            add_factor(rule, NX_MAX(input->dims[d], result->dims[d]) / local_size,
                       is_entry ? d : NO_DIMENSION, NO_DIMENSION, is_entry ? NO_DIMENSION : d,
                       FACTOR_PASS_THROUGH);
        add_factor(rule, local_size, d, NO_DIMENSION, d, FACTOR_PASS_THROUGH);
    }
}

static void add_custom_call_factors(struct factor_rule *rule, const struct hlo_instruction *call,
                                    const struct hlo_shape *input, const struct hlo_shape *result)
{
    /* The number of trailing dimensions that each target cannot divide. */
    static const struct {
        const char *target;
        size_t core_rank;
    } targets[] = {
        {"annotate_device_placement", 0},
        {"LayoutConstraint", 0},
        {"MoveToDevice", 0},
        {"MoveToHost", 0},
        {"AwsNeuronErf", 0},
        {"AwsNeuronGelu", 0},
        {"AwsNeuronGeluApprxTanh", 0},
        {"AwsNeuronGeluBackward", 0},
        {"AwsNeuronSilu", 0},
        {"AwsNeuronSiluBackward", 0},
        {"AwsNeuronTopK", 1},
        {"TopK", 1},
        {"Eigh", 2},
        {"LuDecomposition", 2},
        {"ProductOfElementaryHouseholderReflectors", 2},
        {"Qr", 2},
    };
    for (size_t i = 0; i < NX_COUNT(targets); i++)
        if (strcmp(targets[i].target, hlo_get_string(call, HLO_ATTR_CUSTOM_CALL_TARGET)) == 0 &&
            input->rank == result->rank && input->rank >= targets[i].core_rank)
            add_leading_factors(rule, input, input->rank - targets[i].core_rank);
}

static void add_operation_factors(struct factor_rule *rule,
                                  const struct hlo_instruction *instruction,
                                  const struct hlo_shape *input, const struct hlo_shape *result)
{
    struct hlo_ints dimensions = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS);
    switch (instruction->opcode) {
    case HLO_BROADCAST:
        add_broadcast_factors(rule, instruction);
        break;
    case HLO_TRANSPOSE:
        for (size_t d = 0; d < result->rank; d++)
            add_factor(rule, result->dims[d], dimensions.items[d], NO_DIMENSION, (int64_t)d,
                       FACTOR_PASS_THROUGH);
        break;
    case HLO_RESHAPE:
        add_reshape_factors(rule, input, result);
        break;
    case HLO_REDUCE:
        rule->second_operand = instruction->operand_count;
        add_reduce_factors(rule, instruction);
        break;
    case HLO_DOT:
        add_dot_factors(rule, instruction);
        break;
    case HLO_CONVOLUTION:
        add_convolution_factors(rule, instruction);
        break;
    case HLO_GATHER:
        add_indexing_factors(rule, instruction, result);
        break;
    case HLO_SCATTER:
        rule->second_operand = instruction->operand_count / 2;
        rule->third_operand = rule->second_operand + 1;
        add_indexing_factors(rule, instruction, instruction->operands[rule->third_operand]->shape);
        break;
    case HLO_DYNAMIC_UPDATE_SLICE:
    case HLO_SELECT_AND_SCATTER:
        add_update_factors(rule, input, instruction->operands[1]->shape);
        break;
    case HLO_PAD:
    case HLO_REDUCE_WINDOW:
    case HLO_SLICE:
        add_resizing_factors(rule, input, result, FACTOR_PERMUTATION);
        break;
    case HLO_ALL_GATHER:
    case HLO_ALL_REDUCE:
    case HLO_ALL_TO_ALL:
    case HLO_BITCAST_CONVERT:
    case HLO_COLLECTIVE_PERMUTE:
    case HLO_COPY:
    case HLO_DYNAMIC_SLICE:
    case HLO_REDUCE_SCATTER:
        if (instruction->shape->type != NX_TUPLE)
            add_resizing_factors(rule, input, result, FACTOR_BLOCKED);
        break;
    case HLO_CONCATENATE:
    case HLO_REVERSE:
        add_listed_factors(rule, result, dimensions, FACTOR_PERMUTATION);
        break;
    case HLO_SORT:
        add_listed_factors(rule, result, dimensions,
                           (int64_t)hlo_count_elements(result) == result->dims[dimensions.items[0]]
                               ? FACTOR_BLOCKED
                               : FACTOR_REPLICATED);
        break;
    case HLO_FFT:
        add_resizing_factors(rule, input, result, FACTOR_BLOCKED);
        for (size_t i = 1; i <= hlo_get_ints(instruction, HLO_ATTR_FFT_LENGTH).count; i++)
            if (rule->factors[rule->count - i].kind == FACTOR_PASS_THROUGH)
                rule->factors[rule->count - i].kind = FACTOR_REPLICATED;
        break;
    case HLO_TOPK:
        add_leading_factors(rule, input, input->rank - 1);
        break;
    case HLO_CHOLESKY:
    case HLO_TRIANGULAR_SOLVE:
        add_leading_factors(rule, input, input->rank - 2);
        break;
    case HLO_CUSTOM_CALL:
        add_custom_call_factors(rule, instruction, input, result);
        break;
    default:
        if (hlo_has_trait(instruction, HLO_ELEMENTWISE) || instruction->opcode == HLO_MAP ||
            instruction->opcode == HLO_RNG)
            add_leading_factors(rule, result, result->rank);
    }
}

void hlo_build_factor_rule(const struct hlo_flat_graph *graph, const struct hlo_node *node,
                           struct factor_rule *rule)
{
    rule->count = 0;
    rule->second_operand = 1;
    rule->third_operand = SIZE_MAX;
    if (node->result_count == 0)
        return;
    const struct hlo_shape *input = graph->values.items[node->values[0]].shape,
                           *result = graph->values.items[hlo_get_node_results(node)[0]].shape;
    if (node->kind == HLO_NODE_REGION_ENTRY || node->kind == HLO_NODE_REGION_EXIT)
        add_boundary_factors(rule, input, result);
    else if (node->kind != HLO_NODE_OPERATION || node->operand_count == 0)
        add_leading_factors(rule, result, result->rank);
    else
        add_operation_factors(rule, node->instruction, input, result);
}

enum role hlo_get_value_role(const struct factor_rule *rule, const struct hlo_node *node,
                             size_t index)
{
    if (index >= node->operand_count)
        return ROLE_RESULT;
    if (index >= rule->third_operand)
        return ROLE_THIRD;
    return index >= rule->second_operand ? ROLE_SECOND : ROLE_FIRST;
}
