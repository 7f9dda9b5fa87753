/* Fused loops reduce rows of f32. A reduce of 16-bit floats is widened, and one that also covers
 * other dimensions, or a row too long for the cache, first reduces short rows. */
#include "simplify/simplify.h"

#include <math.h>

constexpr int MIN_ROW_LENGTH = 32;
constexpr int MAX_SPLIT_ROW_LENGTH = 8192;

/* Returns the largest divisor of `size` in [MIN_ROW_LENGTH, MAX_SPLIT_ROW_LENGTH], or 0. */
static size_t choose_row_length(size_t size)
{
    for (size_t length = NX_MIN(size, MAX_SPLIT_ROW_LENGTH); length >= MIN_ROW_LENGTH; length--)
        if (size % length == 0)
            return length;
    return 0;
}

static struct hlo_instruction *
reduce_rows_first(struct hlo_builder *b, struct hlo_instruction *reduce, enum hlo_opcode combiner)
{
    struct hlo_instruction *x = reduce->operands[0];
    struct hlo_ints reduced = hlo_get_ints(reduce, HLO_ATTR_DIMENSIONS);
    int64_t dims[HLO_MAX_RANK];
    size_t rank = x->shape->rank, first = rank, trailing = 1;
    while (first > 0 && hlo_ints_find(reduced, (int64_t)first - 1) >= 0)
        trailing *= (size_t)x->shape->dims[--first];
    size_t length = choose_row_length(trailing);
    if (length == 0)
        return reduce;

    double identity = combiner == HLO_ADD ? -0.0 : combiner == HLO_MAXIMUM ? -INFINITY : INFINITY;
    struct hlo_instruction *rows = opt_emit_reshape(
        b, x, HLO_INTS((int64_t)(hlo_count_elements(x->shape) / length), (int64_t)length));
    struct hlo_instruction *partial =
        hlo_emit_reduce(b, combiner, rows, hlo_emit_scalar(b, NX_F32, identity), HLO_INTS(1));
    for (size_t d = 0; d < rank; d++)
        dims[d] = d < first ? x->shape->dims[d] : d == first ? (int64_t)(trailing / length) : 1;
    reduce->operands[0] = opt_emit_reshape(b, partial, (struct hlo_ints){dims, rank});
    return reduce;
}

struct hlo_instruction *opt_simplify_reduce(struct hlo_builder *b, struct hlo_instruction *reduce)
{
    enum hlo_opcode combiner;
    enum nx_type type = reduce->shape->type;
    if (!opt_has_vector_combiner(reduce, &combiner) || reduce->operands[0]->shape->type != type)
        return reduce;
    if (opt_is_half(type)) {
        struct hlo_instruction *wide = opt_clone_with_shape(
            b, reduce, hlo_change_element_type(b->module->arena, reduce->shape, NX_F32));
        for (size_t k = 0; k < 2; k++)
            wide->operands[k] = opt_emit_convert(b, wide->operands[k], NX_F32);
        hlo_set_callee(b->module->arena, wide, hlo_build_binary_combiner(b, combiner, NX_F32));
        return opt_emit_convert(b, opt_append_simplified(b, wide), type);
    }
    if (type != NX_F32 || opt_is_computed_in_loop(reduce))
        return reduce;
    return reduce_rows_first(b, reduce, combiner);
}
