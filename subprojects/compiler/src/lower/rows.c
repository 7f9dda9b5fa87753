/* Custom calls that work along one dimension: softmax, RMS norm, arg max and top k. */
#include "lower/custom_call.h"
#include "precision/format.h"

#include <math.h>

/* Broadcasts `reduced` back along `dimension` to `shape`. */
static struct hlo_instruction *broadcast_along(struct hlo_builder *b,
                                               struct hlo_instruction *reduced,
                                               const struct hlo_shape *shape, int64_t dimension)
{
    int64_t buffer[HLO_MAX_RANK];
    return hlo_emit_broadcast(b, reduced, hlo_get_dims(shape),
                              opt_list_other_dimensions(shape->rank, dimension, buffer));
}

/* Without mixed-precision accumulation, the sum rounds like an explicit reduce in the model. */
static struct hlo_instruction *emit_row_sum(const struct opt_call *call,
                                            struct hlo_instruction *terms, int64_t dimension)
{
    struct hlo_builder *b = call->b;
    const struct opt_precision *precision = call->precision;
    enum nx_type compute_type = terms->shape->type;
    if (precision->narrow_accumulation) {
        terms = hlo_emit_convert(b, terms, call->instruction->operands[0]->shape->type);
        if (precision->scope == OPT_CAST_ALL && !opt_is_exempt(call->instruction) &&
            opt_is_narrowing(precision->format, terms->shape->type))
            terms = opt_emit_round(b, terms, precision->format);
    }
    return hlo_emit_convert(b, opt_emit_sum(b, terms, HLO_INTS(dimension)), compute_type);
}

/* Reduces `x` by `opcode`, maximum or minimum, and broadcasts the result back along `dimension`. */
static struct hlo_instruction *emit_row_extremum(struct hlo_builder *b, enum hlo_opcode opcode,
                                                 struct hlo_instruction *x, int64_t dimension)
{
    struct hlo_instruction *identity =
        hlo_emit_scalar(b, x->shape->type, opcode == HLO_MAXIMUM ? -INFINITY : INFINITY);
    return broadcast_along(b, hlo_emit_reduce(b, opcode, x, identity, HLO_INTS(dimension)),
                           x->shape, dimension);
}

struct hlo_instruction *opt_expand_softmax(const struct opt_call *call)
{
    struct hlo_builder *b = call->b;
    const struct hlo_shape *shape = call->instruction->shape;
    int64_t dimension;
    if (!opt_matches_input_shape(call, shape) || !opt_parse_config_dimension(call, &dimension))
        return opt_reject_malformed_call(
            call, "a float array, a result like it, and one of its dimensions");
    struct hlo_instruction *x = opt_widen_operand(call, 0);
    struct hlo_instruction *e =
        hlo_emit_unary(b, HLO_EXPONENTIAL,
                       opt_emit_subtract(b, x, emit_row_extremum(b, HLO_MAXIMUM, x, dimension)));
    struct hlo_instruction *total =
        broadcast_along(b, emit_row_sum(call, e, dimension), shape, dimension);
    return hlo_emit_convert(b, hlo_emit_binary(b, HLO_DIVIDE, e, total), shape->type);
}

struct hlo_instruction *opt_expand_softmax_backward(const struct opt_call *call)
{
    struct hlo_builder *b = call->b;
    const struct hlo_shape *shape = call->instruction->shape;
    int64_t dimension;
    if (!opt_matches_input_shape(call, shape) ||
        !opt_matches_input_shape(call, call->instruction->operands[1]->shape) ||
        !opt_parse_config_dimension(call, &dimension))
        return opt_reject_malformed_call(
            call, "a float gradient, a softmax output and a result like it, and "
                  "one of their dimensions");
    struct hlo_instruction *g = opt_widen_operand(call, 0);
    struct hlo_instruction *y = opt_widen_operand(call, 1);
    struct hlo_instruction *total = broadcast_along(
        b, emit_row_sum(call, opt_emit_multiply(b, g, y), dimension), shape, dimension);
    return hlo_emit_convert(b, opt_emit_multiply(b, y, opt_emit_subtract(b, g, total)),
                            shape->type);
}

static bool is_float_array(const struct hlo_shape *shape, int64_t count)
{
    return nx_is_float(shape->type) && hlo_count_elements(shape) == (size_t)count;
}

struct hlo_instruction *opt_expand_rms_norm(const struct opt_call *call)
{
    struct hlo_builder *b = call->b;
    const struct hlo_shape *shape = call->instruction->shape;
    struct hlo_instruction *const *operands = call->instruction->operands;
    bool full_weight = opt_matches_input_shape(call, operands[1]->shape);
    int64_t dimension;
    if (!opt_matches_input_shape(call, shape) || !opt_parse_config_dimension(call, &dimension) ||
        !(full_weight || is_float_array(operands[1]->shape, shape->dims[dimension])) ||
        !is_float_array(operands[2]->shape, 1))
        return opt_reject_malformed_call(call,
                                         "a float array, one of its dimensions, a weight for each "
                                         "position along that, and a scalar epsilon");
    int64_t length = shape->dims[dimension];
    struct hlo_ints no_dims = {0};
    struct hlo_instruction *x = opt_widen_operand(call, 0);
    struct hlo_instruction *mean = opt_emit_scalar_op(
        b, HLO_DIVIDE, emit_row_sum(call, opt_emit_multiply(b, x, x), dimension), (double)length);
    struct hlo_instruction *epsilon =
        hlo_emit_broadcast(b, hlo_emit_reshape(b, opt_widen_operand(call, 2), no_dims),
                           hlo_get_dims(mean->shape), no_dims);
    struct hlo_instruction *inverse = hlo_emit_unary(b, HLO_RSQRT, opt_emit_add(b, mean, epsilon));
    struct hlo_instruction *normalized =
        opt_emit_multiply(b, x, broadcast_along(b, inverse, shape, dimension));
    struct hlo_instruction *weight = opt_widen_operand(call, 1);
    if (!full_weight)
        weight = hlo_emit_broadcast(b, hlo_emit_reshape(b, weight, HLO_INTS(length)),
                                    hlo_get_dims(shape), HLO_INTS(dimension));
    return hlo_emit_convert(b, opt_emit_multiply(b, normalized, weight), shape->type);
}

static bool is_ordered(enum nx_type type)
{
    return nx_is_float(type) || nx_is_integer(type);
}

/* Returns true if `result` is `shape` with `dimension` removed or of size 1. */
static bool is_reduced(const struct hlo_shape *result, const struct hlo_shape *shape,
                       int64_t dimension)
{
    int64_t dims[HLO_MAX_RANK];
    size_t rank = 0;
    for (size_t i = 0; i < shape->rank; i++)
        if ((int64_t)i != dimension)
            dims[rank++] = shape->dims[i];
        else if (result->rank == shape->rank)
            dims[rank++] = 1;
    return hlo_ints_equal(hlo_get_dims(result), (struct hlo_ints){dims, rank});
}

/* Emits the first index of the extremum. As in the frameworks, a NaN counts as the extremum. */
static struct hlo_instruction *expand_arg_extremum(const struct opt_call *call,
                                                   enum hlo_opcode opcode)
{
    struct hlo_builder *b = call->b;
    const struct hlo_shape *shape = call->instruction->shape;
    struct hlo_instruction *x = call->instruction->operands[0];
    enum nx_type type = x->shape->type;
    int64_t dimension;
    if (!(is_ordered(type) || type == NX_PRED) || !opt_parse_config_dimension(call, &dimension) ||
        x->shape->dims[dimension] == 0 || !nx_is_integer(shape->type) ||
        !is_reduced(shape, x->shape, dimension))
        return opt_reject_malformed_call(
            call, "an array of real numbers, one of its dimensions that is not "
                  "empty, and an integer result without that dimension");
    if (!nx_is_integer(type))
        x = opt_widen_operand(call, 0);
    struct hlo_instruction *is_extremum =
        opt_emit_compare(b, HLO_EQ, x, emit_row_extremum(b, opcode, x, dimension));
    if (nx_is_float(type))
        is_extremum = hlo_emit_binary(b, HLO_OR, is_extremum, opt_emit_compare(b, HLO_NE, x, x));

    int64_t length = x->shape->dims[dimension];
    enum nx_type index_type = length <= INT32_MAX ? NX_S32 : NX_S64;
    struct hlo_instruction *indices =
        opt_emit_iota(b, index_type, hlo_get_dims(x->shape), dimension);
    struct hlo_instruction *candidates =
        HLO_EMIT(b, HLO_SELECT, indices->shape, is_extremum, indices,
                 hlo_emit_splat(b, indices->shape, INFINITY));
    struct hlo_instruction *first = hlo_emit_reduce(
        b, HLO_MINIMUM, candidates, hlo_emit_scalar(b, index_type, INFINITY), HLO_INTS(dimension));
    return hlo_emit_convert(b, hlo_emit_reshape(b, first, hlo_get_dims(shape)), shape->type);
}

struct hlo_instruction *opt_expand_arg_max(const struct opt_call *call)
{
    return expand_arg_extremum(call, HLO_MAXIMUM);
}

struct hlo_instruction *opt_expand_arg_min(const struct opt_call *call)
{
    return expand_arg_extremum(call, HLO_MINIMUM);
}

static bool is_top_k(const struct opt_call *call)
{
    const struct hlo_shape *x = call->instruction->operands[0]->shape;
    const struct hlo_shape *result = call->instruction->shape;
    if (!is_ordered(x->type) || x->rank == 0 || result->element_count != 2)
        return false;
    const struct hlo_shape *values = result->elements[0];
    const struct hlo_shape *indices = result->elements[1];
    size_t last = x->rank - 1;
    if (values->type != x->type || values->rank != x->rank || !nx_is_integer(indices->type) ||
        !hlo_ints_equal(hlo_get_dims(values), hlo_get_dims(indices)) ||
        !hlo_ints_equal((struct hlo_ints){values->dims, last}, (struct hlo_ints){x->dims, last}))
        return false;
    /* XLA's TopK specifies k only through its result shape. */
    int64_t k;
    if (opt_parse_config_integer(call, &k) && k != values->dims[last])
        return false;
    return values->dims[last] <= x->dims[last] && x->dims[last] <= INT32_MAX;
}

struct hlo_instruction *opt_expand_top_k(const struct opt_call *call)
{
    if (!is_top_k(call))
        return opt_reject_malformed_call(
            call, "an array of real numbers, k no larger than its last dimension, "
                  "and k values and k integer indices for each row");
    struct hlo_builder *b = call->b;
    struct nx_arena *arena = b->module->arena;
    const struct hlo_shape *const *result_shapes = call->instruction->shape->elements;
    const struct hlo_shape *shapes[] = {result_shapes[0],
                                        hlo_change_element_type(arena, result_shapes[1], NX_S32)};
    struct hlo_instruction *top = HLO_EMIT(b, HLO_TOPK, hlo_make_tuple_shape(arena, shapes, 2),
                                           call->instruction->operands[0]);
    hlo_set_int(arena, top, HLO_ATTR_K, result_shapes[0]->dims[result_shapes[0]->rank - 1]);
    hlo_set_int(arena, top, HLO_ATTR_LARGEST, true);
    struct hlo_instruction *values = hlo_emit_tuple_element(b, top, 0);
    struct hlo_instruction *indices =
        hlo_emit_convert(b, hlo_emit_tuple_element(b, top, 1), result_shapes[1]->type);
    return hlo_emit_tuple(b, (struct hlo_instruction *[]){values, indices}, 2);
}
