/* Rewrites argmax and argmin as two single-operand reductions, which fuse and vectorize: the
 * extremum, then the lowest index that has it. */
#include "lower/math.h"
#include "simplify/simplify.h"

#include <math.h>
#include <string.h>

/* Appends the expression tree of `x` to `text`, such as "gt(0,2)". */
static void format_expression(const struct hlo_instruction *x, int depth, struct nx_text *text)
{
    if (x->opcode == HLO_PARAMETER || depth == 0 || x->operand_count > 3) {
        nx_text_printf(text, "%d",
                       x->opcode == HLO_PARAMETER ? (int)hlo_get_int(x, HLO_ATTR_PARAMETER_NUMBER)
                                                  : -1);
        return;
    }
    static const char *const directions[] = {"eq", "ne", "lt", "le", "gt", "ge"};
    bool is_comparison = x->opcode == HLO_COMPARE && !hlo_get_int(x, HLO_ATTR_TOTAL_ORDER);
    nx_text_printf(text, "%s(",
                   is_comparison ? directions[hlo_get_int(x, HLO_ATTR_DIRECTION)]
                                 : hlo_opcodes[x->opcode].name);
    for (size_t k = 0; k < x->operand_count; k++) {
        format_expression(x->operands[k], depth - 1, text);
        nx_text_printf(text, k + 1 < x->operand_count ? "," : ")");
    }
}

/* Returns true if `combiner` is JAX's, which selects the first NaN, or else the first extremum. */
static bool is_arg_extremum_combiner(struct nx_arena *arena, const struct hlo_computation *combiner,
                                     const char *direction)
{
    constexpr int MAX_DEPTH = 5;
    struct nx_text text = nx_text_new(arena);
    format_expression(combiner->root, MAX_DEPTH, &text);
    return strcmp(text.data, nx_format(arena,
                                       "tuple(select(or(%s(0,2),ne(0,0)),0,2),select(or(or(%s(0,2),"
                                       "ne(0,0)),and(eq(0,2),lt(1,3))),1,3))",
                                       direction, direction)) == 0;
}

static double get_constant_value(const struct hlo_instruction *x)
{
    return x->opcode == HLO_CONSTANT ? nx_get_double(x->shape->type, x->literal[0], 0) : NAN;
}

static struct hlo_instruction *reduce_floats(struct hlo_builder *b,
                                             const struct hlo_instruction *original,
                                             enum hlo_opcode combiner, struct hlo_instruction *x)
{
    struct hlo_instruction *reduce = opt_clone_with_shape(
        b, original,
        hlo_change_element_type(b->module->arena, original->shape->elements[0], NX_F32));
    reduce->operand_count = 2;
    reduce->operands[0] = x;
    reduce->operands[1] =
        hlo_emit_scalar(b, NX_F32, combiner == HLO_MAXIMUM ? -INFINITY : INFINITY);
    hlo_set_callee(b->module->arena, reduce, hlo_build_binary_combiner(b, combiner, NX_F32));
    return opt_append_simplified(b, reduce);
}

/* Broadcasts `x` back along the `reduced` dimensions to `shape`. */
static struct hlo_instruction *broadcast_reduced(struct hlo_builder *b, struct hlo_instruction *x,
                                                 const struct hlo_shape *shape,
                                                 struct hlo_ints reduced)
{
    int64_t retained_dims[HLO_MAX_RANK];
    size_t count = 0;
    for (int64_t d = 0; d < (int64_t)shape->rank; d++)
        if (hlo_ints_find(reduced, d) < 0)
            retained_dims[count++] = d;
    return opt_emit_broadcast(b, x, shape, (struct hlo_ints){retained_dims, count});
}

struct hlo_instruction *opt_simplify_argmax(struct hlo_builder *b, struct hlo_instruction *reduce)
{
    constexpr int MAX_EXACT_F32_INTEGER = 1 << 24;
    constexpr int MAX_UNSIMPLIFIED_ELEMENTS = 16;
    struct nx_arena *arena = b->module->arena;
    if (reduce->operand_count != 4)
        return reduce;
    struct hlo_instruction *x = reduce->operands[0], *indices = reduce->operands[1];
    const struct hlo_instruction *iota =
        hlo_is_view_or_reshape(indices) ? indices->operands[0] : indices;
    enum nx_type type = x->shape->type, index_type = indices->shape->type;
    double start = get_constant_value(reduce->operands[2]);
    if ((type != NX_F32 && !opt_is_half(type)) || (index_type != NX_S32 && index_type != NX_S64) ||
        iota->opcode != HLO_IOTA || hlo_count_elements(iota->shape) > MAX_EXACT_F32_INTEGER ||
        hlo_count_elements(x->shape) <= MAX_UNSIMPLIFIED_ELEMENTS || !isinf(start) ||
        get_constant_value(reduce->operands[3]) != 0 ||
        !is_arg_extremum_combiner(arena, reduce->callees[0], start < 0 ? "gt" : "lt"))
        return reduce;

    x = opt_emit_convert(b, x, NX_F32);
    struct hlo_instruction *extremum =
        reduce_floats(b, reduce, start < 0 ? HLO_MAXIMUM : HLO_MINIMUM, x);
    struct hlo_instruction *extrema =
        broadcast_reduced(b, extremum, x->shape, hlo_get_ints(reduce, HLO_ATTR_DIMENSIONS));
    struct hlo_instruction *equals = opt_emit_compare(b, HLO_EQ, x, extrema), *select_operands[3],
                           *results[2];
    select_operands[0] = hlo_emit_binary(b, HLO_OR, equals, opt_emit_compare(b, HLO_NE, x, x));
    select_operands[1] = opt_emit_convert(b, indices, NX_F32);
    select_operands[2] = opt_emit_splat(b, hlo_emit_scalar(b, NX_F32, INFINITY), x->shape);
    struct hlo_instruction *first = reduce_floats(
        b, reduce, HLO_MINIMUM, opt_emit_simplified(b, HLO_SELECT, x->shape, select_operands, 3));
    results[0] = opt_emit_convert(b, extremum, type);
    results[1] = opt_emit_convert(b, first, index_type);
    return hlo_emit_tuple(b, results, 2);
}
