/* Translates each opcode's shape rule into constraints between axes. An opcode without a rule here
 * fixes the size of all its axes, and so does an attribute that specifies a size other than a full
 * axis. */
#include "axis_constraints.h"

#include <string.h>

static int64_t get_attribute_element(const struct axis_context *s, enum hlo_attribute_key key,
                                     size_t i)
{
    return hlo_get_ints(s->instruction, key).items[i];
}

static bool attribute_contains(const struct axis_context *s, enum hlo_attribute_key key,
                               size_t axis)
{
    return hlo_ints_find(hlo_get_ints(s->instruction, key), (int64_t)axis) >= 0;
}

static void constrain_window_axis(const struct axis_context *s, size_t i, size_t out, size_t in)
{
    int64_t span = (get_attribute_element(s, HLO_ATTR_WINDOW_SIZE, i) - 1) *
                   get_attribute_element(s, HLO_ATTR_WINDOW_DILATION, i);
    int64_t padding = get_attribute_element(s, HLO_ATTR_WINDOW_PAD_LOW, i) +
                      get_attribute_element(s, HLO_ATTR_WINDOW_PAD_HIGH, i);
    constrain_window(s, out, in, get_attribute_element(s, HLO_ATTR_BASE_DILATION, i),
                     padding - span, get_attribute_element(s, HLO_ATTR_WINDOW_STRIDE, i));
}

/* The first `count` operands have equal dimensions, and so do the first `count` results. */
static void unify_variadic_axes(const struct axis_context *s, size_t count, size_t result_rank)
{
    for (size_t k = 1; k < count; k++) {
        unify_axes(s, get_operand_axis(s, 0, 0), get_operand_axis(s, k, 0), get_operand_rank(s, 0));
        unify_axes(s, get_result_axis(s, 0), get_result_axis(s, k * result_rank), result_rank);
    }
}

static void constrain_elementwise(const struct axis_context *s)
{
    for (size_t k = 0; k < s->instruction->operand_count; k++)
        if (get_operand_rank(s, k) == s->instruction->shape->rank)
            unify_axes(s, get_result_axis(s, 0), get_operand_axis(s, k, 0), get_operand_rank(s, k));
}

/* The result's axes are the concatenation of all operands' axes. */
static void unify_operands_with_result(const struct axis_context *s)
{
    for (size_t k = 0, next = 0; k < s->instruction->operand_count; k++) {
        size_t count = count_axes(s->instruction->operands[k]->shape);
        unify_axes(s, get_result_axis(s, next), get_operand_axis(s, k, 0), count);
        next += count;
    }
}

static void constrain_tuple_element(const struct axis_context *s)
{
    size_t offset = 0;
    for (int64_t i = 0; i < hlo_get_int(s->instruction, HLO_ATTR_TUPLE_INDEX); i++)
        offset += count_axes(s->instruction->operands[0]->shape->elements[i]);
    unify_axes(s, get_result_axis(s, 0), get_operand_axis(s, 0, offset),
               count_axes(s->instruction->shape));
}

static void constrain_control_flow(const struct axis_context *s)
{
    const struct hlo_instruction *instruction = s->instruction;
    for (size_t c = 0; c < instruction->callee_count; c++) {
        const struct hlo_computation *callee = instruction->callees[c];
        const size_t *first = s->axes->first[callee->index];
        for (size_t k = 0; k < callee->parameters.count; k++) {
            const struct hlo_instruction *parameter = callee->parameters.items[k];
            unify_axes(s,
                       get_operand_axis(s, instruction->opcode == HLO_CONDITIONAL ? 1 + c : k, 0),
                       first[parameter->index], count_axes(parameter->shape));
        }
        unify_axes(s, get_result_axis(s, 0), first[callee->root->index],
                   count_axes(callee->root->shape));
    }
    if (instruction->opcode == HLO_WHILE)
        unify_operands_with_result(s);
}

static void constrain_reduce(const struct axis_context *s)
{
    size_t next = 0;
    for (size_t i = 0; i < get_operand_rank(s, 0); i++)
        if (!attribute_contains(s, HLO_ATTR_DIMENSIONS, i))
            unify_axes(s, get_result_axis(s, next++), get_operand_axis(s, 0, i), 1);
    unify_variadic_axes(s, s->instruction->operand_count / 2, next);
}

static void unify_listed_axes(const struct axis_context *s, enum hlo_attribute_key left,
                              enum hlo_attribute_key right)
{
    for (size_t i = 0; i < hlo_get_ints(s->instruction, left).count; i++)
        unify_axes(s, get_operand_axis(s, 0, (size_t)get_attribute_element(s, left, i)),
                   get_operand_axis(s, 1, (size_t)get_attribute_element(s, right, i)), 1);
}

static void constrain_dot(const struct axis_context *s)
{
    unify_listed_axes(s, HLO_ATTR_LHS_BATCH, HLO_ATTR_RHS_BATCH);
    unify_listed_axes(s, HLO_ATTR_LHS_CONTRACTING, HLO_ATTR_RHS_CONTRACTING);
    size_t next = 0;
    for (; next < hlo_get_ints(s->instruction, HLO_ATTR_LHS_BATCH).count; next++)
        unify_axes(
            s, get_result_axis(s, next),
            get_operand_axis(s, 0, (size_t)get_attribute_element(s, HLO_ATTR_LHS_BATCH, next)), 1);
    for (size_t k = 0; k < 2; k++)
        for (size_t i = 0; i < get_operand_rank(s, k); i++)
            if (!attribute_contains(s, k ? HLO_ATTR_RHS_BATCH : HLO_ATTR_LHS_BATCH, i) &&
                !attribute_contains(s, k ? HLO_ATTR_RHS_CONTRACTING : HLO_ATTR_LHS_CONTRACTING, i))
                unify_axes(s, get_result_axis(s, next++), get_operand_axis(s, k, i), 1);
}

static void constrain_convolution(const struct axis_context *s)
{
    size_t in[HLO_MAX_RANK] = {0}, kernel[HLO_MAX_RANK] = {0}, out[HLO_MAX_RANK] = {0};
    for (size_t i = 0; i < s->instruction->shape->rank; i++) {
        in[i] =
            get_operand_axis(s, 0, (size_t)get_attribute_element(s, HLO_ATTR_CONV_INPUT_DIMS, i));
        kernel[i] =
            get_operand_axis(s, 1, (size_t)get_attribute_element(s, HLO_ATTR_CONV_KERNEL_DIMS, i));
        out[i] = get_result_axis(s, (size_t)get_attribute_element(s, HLO_ATTR_CONV_OUTPUT_DIMS, i));
        if (i >= 2) {
            fix_axis_sizes(s, kernel[i], 1);
            constrain_window_axis(s, i - 2, out[i], in[i]);
        }
    }
    int64_t features = hlo_get_int(s->instruction, HLO_ATTR_FEATURE_GROUPS);
    int64_t batches = hlo_get_int(s->instruction, HLO_ATTR_BATCH_GROUPS);
    /* Grouping multiplies an axis by the group count, which equals a dilation with matching
     * padding. */
    constrain_window(s, in[0], out[0], batches, batches - 1, 1);
    constrain_window(s, in[1], kernel[1], features, features - 1, 1);
    unify_axes(s, out[1], kernel[0], 1);
    require_min_size(s, out[1], features * batches);
}

static void constrain_concatenate(const struct axis_context *s)
{
    size_t axis = (size_t)get_attribute_element(s, HLO_ATTR_DIMENSIONS, 0);
    struct axis_formula sum = {AXIS_SUM, .result = get_result_axis(s, axis)};
    for (size_t k = 0; k < s->instruction->operand_count; k++) {
        NX_PUSH(s->axes->arena, &sum.terms, get_operand_axis(s, k, axis));
        for (size_t i = 0; i < s->instruction->shape->rank; i++)
            unify_axes(s, get_result_axis(s, i), get_operand_axis(s, k, i), i != axis);
    }
    add_formula(s, sum, 0, 0);
}

/* Matches runs of axes that hold the same number of elements. */
static void constrain_reshape(const struct axis_context *s)
{
    const struct hlo_shape *from = s->instruction->operands[0]->shape, *to = s->instruction->shape;
    for (size_t i = 0, j = 0; i < from->rank && j < to->rank;) {
        if (from->dims[i] == 1 || to->dims[j] == 1) {
            i += from->dims[i] == 1;
            j += to->dims[j] == 1;
            continue;
        }
        size_t in = get_operand_axis(s, 0, i), out = get_result_axis(s, j);
        for (int64_t a = from->dims[i++], b = to->dims[j++]; a != b;) {
            if (a < b)
                a *= from->dims[i++];
            else
                b *= to->dims[j++];
        }
        size_t input_count = get_operand_axis(s, 0, i) - in,
               output_count = get_result_axis(s, j) - out;
        if (input_count == 1 && output_count == 1)
            unify_axes(s, out, in, 1);
        else if (output_count == 1)
            add_formula(s, (struct axis_formula){AXIS_PRODUCT, .result = out}, in, input_count);
        else if (input_count == 1)
            add_formula(s, (struct axis_formula){AXIS_PRODUCT, .result = in}, out, output_count);
        bool is_many_to_many = input_count > 1 && output_count > 1;
        fix_axis_sizes(s, in, is_many_to_many ? input_count : 0);
        fix_axis_sizes(s, out, is_many_to_many ? output_count : 0);
    }
}

/* A gather's result and a scatter's updates have the same structure: window axes of the operand,
 * and the axes of the indices. */
static void constrain_indexing(const struct axis_context *s, size_t indices, size_t windows,
                               size_t window_rank)
{
    size_t vector = (size_t)hlo_get_int(s->instruction, HLO_ATTR_INDEX_VECTOR_DIM), full_axis = 0,
           index = 0;
    fix_axis_sizes(s, get_operand_axis(s, indices, vector), vector < get_operand_rank(s, indices));
    for (size_t i = 0; i < window_rank; i++) {
        if (!attribute_contains(s, HLO_ATTR_WINDOW_DIMS, i)) {
            index += index == vector;
            unify_axes(s, windows + i, get_operand_axis(s, indices, index++), 1);
            continue;
        }
        while (attribute_contains(s, HLO_ATTR_COLLAPSED_DIMS, full_axis) ||
               attribute_contains(s, HLO_ATTR_OPERAND_BATCHING_DIMS, full_axis))
            full_axis++;
        constrain_subrange(s, windows + i, get_operand_axis(s, 0, full_axis++));
    }
    for (size_t i = 0; i < hlo_get_ints(s->instruction, HLO_ATTR_OPERAND_BATCHING_DIMS).count; i++)
        unify_axes(
            s,
            get_operand_axis(s, 0,
                             (size_t)get_attribute_element(s, HLO_ATTR_OPERAND_BATCHING_DIMS, i)),
            get_operand_axis(s, indices,
                             (size_t)get_attribute_element(s, HLO_ATTR_INDICES_BATCHING_DIMS, i)),
            1);
}

static void constrain_scatter(const struct axis_context *s)
{
    size_t count = s->instruction->operand_count / 2;
    unify_axes(s, get_result_axis(s, 0), get_operand_axis(s, 0, 0), get_operand_rank(s, 0));
    unify_variadic_axes(s, count, get_operand_rank(s, 0));
    for (size_t k = 1; k < count; k++)
        unify_axes(s, get_operand_axis(s, count + 1, 0), get_operand_axis(s, count + 1 + k, 0),
                   get_operand_rank(s, count + 1));
    constrain_indexing(s, count, get_operand_axis(s, count + 1, 0), get_operand_rank(s, count + 1));
}

static void constrain_batch_norm(const struct axis_context *s)
{
    size_t rank = get_operand_rank(s, 0);
    size_t feature =
        get_operand_axis(s, 0, (size_t)hlo_get_int(s->instruction, HLO_ATTR_FEATURE_INDEX));
    unify_axes(s, get_result_axis(s, 0), get_operand_axis(s, 0, 0), rank);
    for (size_t i = rank; i < count_axes(s->instruction->shape); i++)
        unify_axes(s, get_result_axis(s, i), feature, 1);
    for (size_t k = 1; k < s->instruction->operand_count; k++)
        unify_axes(s, get_operand_axis(s, k, 0),
                   get_operand_rank(s, k) == rank ? get_operand_axis(s, 0, 0) : feature,
                   get_operand_rank(s, k));
}

/* Applies the rules that treat axis `i` of the first operand independently. Returns false for other
 * opcodes. */
static bool constrain_single_axis(const struct axis_context *s, size_t i)
{
    size_t in = get_operand_axis(s, 0, i), out = get_result_axis(s, i);
    switch (s->instruction->opcode) {
    case HLO_BROADCAST:
        out = get_result_axis(s, (size_t)get_attribute_element(s, HLO_ATTR_DIMENSIONS, i));
        unify_axes(s, out, in, get_axis_class(s, out)->size == get_axis_class(s, in)->size);
        return true;
    case HLO_TRANSPOSE:
        unify_axes(s, out,
                   get_operand_axis(s, 0, (size_t)get_attribute_element(s, HLO_ATTR_DIMENSIONS, i)),
                   1);
        return true;
    case HLO_SLICE:
        constrain_subrange(s, out, in);
        if (get_axis_class(s, out) != get_axis_class(s, in))
            require_min_size(s, in, get_attribute_element(s, HLO_ATTR_SLICE_LIMIT, i));
        return true;
    case HLO_DYNAMIC_SLICE:
        constrain_subrange(s, out, in);
        return true;
    case HLO_DYNAMIC_UPDATE_SLICE:
        unify_axes(s, out, in, 1);
        constrain_subrange(s, get_operand_axis(s, 1, i), in);
        return true;
    case HLO_PAD:
        constrain_window(s, out, in, get_attribute_element(s, HLO_ATTR_PAD_INTERIOR, i) + 1,
                         get_attribute_element(s, HLO_ATTR_PAD_LOW, i) +
                             get_attribute_element(s, HLO_ATTR_PAD_HIGH, i),
                         1);
        return true;
    case HLO_REDUCE_WINDOW:
        constrain_window_axis(s, i, out, in);
        return true;
    case HLO_SELECT_AND_SCATTER:
        unify_axes(s, out, in, 1);
        constrain_window_axis(s, i, get_operand_axis(s, 1, i), in);
        return true;
    case HLO_TOPK:
        constrain_subrange(s, out, in);
        unify_axes(s, out, get_result_axis(s, get_operand_rank(s, 0) + i), 1);
        fix_axis_sizes(s, out, i == get_operand_rank(s, 0) - 1);
        return true;
    case HLO_ALL_GATHER:
    case HLO_REDUCE_SCATTER: {
        if (s->instruction->operand_count != 1)
            return false;
        bool gathers = s->instruction->opcode == HLO_ALL_GATHER;
        size_t full_axis = gathers ? out : in, shard = gathers ? in : out;
        int64_t ranks = get_axis_class(s, full_axis)->size / get_axis_class(s, shard)->size;
        constrain_window(s, full_axis, shard, ranks, ranks - 1, 1);
        return true;
    }
    default:
        return false;
    }
}

/* Activations and annotations preserve their operands' shape. A custom kernel is built for a fixed
 * size. */
static bool is_elementwise_call(const struct hlo_instruction *instruction)
{
    bool same_dimensions =
        hlo_is_array(instruction->shape) &&
        !strstr(hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET), "Custom");
    for (size_t k = 0; k < instruction->operand_count; k++)
        same_dimensions =
            same_dimensions && hlo_ints_equal(hlo_get_dims(instruction->shape),
                                              hlo_get_dims(instruction->operands[k]->shape));
    return same_dimensions && instruction->operand_count > 0;
}

bool axes_apply_rule(const struct axis_context *s)
{
    const struct hlo_instruction *instruction = s->instruction;
    switch (instruction->opcode) {
    case HLO_PARAMETER:
    case HLO_IOTA:
    case HLO_RNG:
    case HLO_GET_DIMENSION_SIZE:
        return true;
    case HLO_CONSTANT:
        return hlo_is_array(instruction->shape);
    case HLO_TUPLE:
    case HLO_COPY:
    case HLO_OPT_BARRIER:
    case HLO_ALL_REDUCE:
    case HLO_COLLECTIVE_BROADCAST:
    case HLO_REVERSE:
        unify_operands_with_result(s);
        return true;
    case HLO_SORT:
        unify_operands_with_result(s);
        unify_variadic_axes(s, instruction->operand_count, get_operand_rank(s, 0));
        return true;
    case HLO_GET_TUPLE_ELEMENT:
        constrain_tuple_element(s);
        return true;
    case HLO_CALL:
    case HLO_FUSION:
    case HLO_WHILE:
    case HLO_CONDITIONAL:
        constrain_control_flow(s);
        return true;
    case HLO_REDUCE:
        constrain_reduce(s);
        return true;
    case HLO_DOT:
        constrain_dot(s);
        return true;
    case HLO_CONVOLUTION:
        constrain_convolution(s);
        return true;
    case HLO_CONCATENATE:
        constrain_concatenate(s);
        return true;
    case HLO_RESHAPE:
        constrain_reshape(s);
        return true;
    case HLO_GATHER:
        constrain_indexing(s, 1, get_result_axis(s, 0), instruction->shape->rank);
        return true;
    case HLO_SCATTER:
        constrain_scatter(s);
        return true;
    case HLO_BATCH_NORM_GRAD:
    case HLO_BATCH_NORM_INFERENCE:
    case HLO_BATCH_NORM_TRAINING:
        constrain_batch_norm(s);
        return true;
    case HLO_REDUCE_WINDOW:
        unify_variadic_axes(s, instruction->operand_count / 2, get_operand_rank(s, 0));
        break;
    default:
        break;
    }
    bool one_array = instruction->operand_count == 1 && hlo_is_array(instruction->shape) &&
                     get_operand_rank(s, 0) == instruction->shape->rank;
    if (hlo_has_trait(instruction, HLO_ELEMENTWISE) || instruction->opcode == HLO_MAP ||
        (one_array && (instruction->opcode == HLO_BITCAST_CONVERT ||
                       instruction->opcode == HLO_COLLECTIVE_PERMUTE)) ||
        (instruction->opcode == HLO_CUSTOM_CALL && is_elementwise_call(instruction))) {
        constrain_elementwise(s);
        return true;
    }
    if (instruction->operand_count == 0 || get_operand_rank(s, 0) == 0)
        return instruction->opcode == HLO_BROADCAST;
    for (size_t i = 0; i < get_operand_rank(s, 0); i++)
        if (!constrain_single_axis(s, i))
            return false;
    return true;
}
