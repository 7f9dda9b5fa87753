/* Lowers CHLO: operators with NumPy-style broadcasting, and functions that decompose into several
 * instructions. */
#include "lower/formulas.h"

#include "tensor/element.h"

#include <math.h>

/* If `broadcast_dimensions` is empty, a lower-rank operand aligns with the trailing dimensions. */
static value broadcast_operand(struct lowering *lowering, size_t index,
                               struct hlo_ints broadcast_dimensions)
{
    const struct hlo_shape *shape = shlo_get_array_result_shape(lowering, 0);
    value x = shlo_get_array_operand(lowering, index);
    size_t rank = x->shape->rank;
    int64_t trailing_dimensions[HLO_MAX_RANK];
    for (size_t d = 0; d < rank; d++)
        trailing_dimensions[d] = (int64_t)(shape->rank + d) - (int64_t)rank;
    bool is_listed = broadcast_dimensions.count > 0 && rank < shape->rank;
    return shlo_emit_broadcast_in_dim(lowering, x, hlo_get_dims(shape),
                                      is_listed ? broadcast_dimensions
                                                : (struct hlo_ints){trailing_dimensions, rank});
}

static struct value_list broadcast_operands(struct lowering *lowering)
{
    struct hlo_ints broadcast_dimensions = shlo_get_list_or_empty(lowering, "broadcast_dimensions");
    struct value_list values = shlo_get_all_operands(lowering);
    for (size_t i = 0; i < values.count; i++)
        values.items[i] = broadcast_operand(lowering, i, broadcast_dimensions);
    return values;
}

void shlo_lower_broadcasting(struct lowering *lowering)
{
    value instruction = shlo_emit_results(lowering, lowering->operation->definition->opcode,
                                          broadcast_operands(lowering));
    if (instruction->opcode == HLO_COMPARE)
        shlo_set_comparison(lowering, instruction);
}

static value emit_integer_splat(struct lowering *lowering, const struct hlo_shape *shape,
                                int64_t integer)
{
    value scalar = hlo_emit_scalar(&lowering->builder, shape->type, 0);
    nx_set_integer(shape->type, (void *)scalar->literal[0], 0, integer);
    return hlo_emit_broadcast(&lowering->builder, scalar, hlo_get_dims(shape),
                              (struct hlo_ints){0});
}

void shlo_lower_constant_like(struct lowering *lowering)
{
    const struct hlo_shape *shape = shlo_get_array_result_shape(lowering, 0);
    if (nx_is_integer(shape->type) || shape->type == NX_PRED)
        shlo_set_result(lowering, 0,
                        emit_integer_splat(lowering, shape, shlo_get_integer(lowering, "value")));
    else
        shlo_set_result(lowering, 0,
                        hlo_emit_splat(&lowering->builder, shape,
                                       shlo_get_attribute(lowering, "value", MLIR_REAL)->real));
}

void shlo_lower_top_k(struct lowering *lowering)
{
    shlo_find_attribute(lowering, "is_stable"); /* XLA's top-k is always stable */
    shlo_lower_directly(lowering);
    hlo_set_int(lowering->arena, lowering->main_instruction, HLO_ATTR_LARGEST, 1);
}

static value emit_square(struct lowering *lowering, value x, value)
{
    if (!nx_is_complex(x->shape->type))
        return MUL(x, x);
    /* Computing a^2 - b^2 as (a - b)(a + b) avoids cancellation and premature overflow. */
    value a = shlo_emit_complex_part(lowering, HLO_REAL, x),
          b = shlo_emit_complex_part(lowering, HLO_IMAG, x);
    value difference = SUB(a, b), real = MUL(difference, ADD(a, b));
    return HLO_EMIT(&lowering->builder, HLO_COMPLEX, x->shape, real,
                    multiply_scalar(lowering, MUL(a, b), 2));
}

static value emit_conjugate(struct lowering *lowering, value x, value)
{
    if (!nx_is_complex(x->shape->type))
        return x;
    value real = shlo_emit_complex_part(lowering, HLO_REAL, x);
    return HLO_EMIT(&lowering->builder, HLO_COMPLEX, x->shape, real,
                    UNARY(NEGATE, shlo_emit_complex_part(lowering, HLO_IMAG, x)));
}

static value emit_is_infinite(struct lowering *lowering, value x, value)
{
    return COMPARE_SCALAR(UNARY(ABS, x), EQ, INFINITY);
}

static value emit_is_positive_infinity(struct lowering *lowering, value x, value)
{
    return COMPARE_SCALAR(x, EQ, INFINITY);
}

static value emit_is_negative_infinity(struct lowering *lowering, value x, value)
{
    return COMPARE_SCALAR(x, EQ, -INFINITY);
}

static enum nx_type get_unsigned_type(struct lowering *lowering, unsigned bits)
{
    for (int type = 0; type < NX_TYPE_COUNT; type++)
        if (nx_types[type].class == NX_CLASS_UNSIGNED && nx_types[type].bits == bits)
            return (enum nx_type)type;
    shlo_fail_invalid(lowering, "elements of %u bits are not supported", bits);
}

static value emit_bitcast(struct lowering *lowering, value x, enum nx_type type)
{
    return HLO_EMIT(&lowering->builder, HLO_BITCAST_CONVERT,
                    hlo_change_element_type(lowering->arena, x->shape, type), x);
}

/* Floats of the same sign are ordered like their bit patterns. The comparisons also use the bit
 * patterns, so that the result is correct on a back end that flushes subnormals. */
static value emit_next_after(struct lowering *lowering, value x, value y)
{
    unsigned width = nx_types[x->shape->type].bits;
    enum nx_type type = get_unsigned_type(lowering, width);
    value from = emit_bitcast(lowering, x, type), to = emit_bitcast(lowering, y, type),
          one = SPLAT_LIKE(from, 1);
    value sign = emit_integer_splat(lowering, from->shape, (int64_t)(UINT64_C(1) << (width - 1)));
    value magnitude_mask = UNARY(NOT, sign), from_magnitude = BINARY(AND, from, magnitude_mask);
    value to_magnitude = BINARY(AND, to, magnitude_mask), to_sign = BINARY(AND, to, sign);

    value signs_differ = COMPARE(BINARY(AND, from, sign), NE, to_sign);
    value moves_toward_zero = BINARY(OR, signs_differ, COMPARE(from_magnitude, GT, to_magnitude));
    value smaller = SUB(from, one),
          next = emit_select(lowering, moves_toward_zero, smaller, ADD(from, one));
    value smallest_subnormal = BINARY(OR, to_sign, one);
    value from_zero =
        emit_select(lowering, COMPARE_SCALAR(to_magnitude, EQ, 0), to, smallest_subnormal);
    next = emit_select(lowering, COMPARE_SCALAR(from_magnitude, EQ, 0), from_zero, next);
    next = emit_bitcast(lowering, emit_select(lowering, COMPARE(from, EQ, to), to, next),
                        x->shape->type);
    value is_nan = COMPARE(x, NE, x);
    return replace_where(lowering, next, BINARY(OR, is_nan, COMPARE(y, NE, y)), NAN);
}

enum domain { ANY_NUMBER, FLOATS, WIDE_FLOATS };

static const struct {
    const char *name;
    formula *emit;
    enum domain domain; /* with WIDE_FLOATS, a narrow float is computed as f32 */
} formulas[] = {
    {"bessel_i1e", shlo_emit_bessel_i1e, WIDE_FLOATS},
    {"conj", emit_conjugate, ANY_NUMBER},
    {"digamma", shlo_emit_digamma, WIDE_FLOATS},
    {"erf_inv", shlo_emit_erf_inv, WIDE_FLOATS},
    {"erfc", shlo_emit_erfc, WIDE_FLOATS},
    {"is_inf", emit_is_infinite, WIDE_FLOATS},
    {"is_neg_inf", emit_is_negative_infinity, WIDE_FLOATS},
    {"is_pos_inf", emit_is_positive_infinity, WIDE_FLOATS},
    {"lgamma", shlo_emit_lgamma, WIDE_FLOATS},
    {"next_after", emit_next_after, FLOATS},
    {"polygamma", shlo_emit_polygamma, WIDE_FLOATS},
    {"square", emit_square, ANY_NUMBER},
    {"zeta", shlo_emit_zeta, WIDE_FLOATS},
};

/* Finds the formula by the operator's name without the prefixes "chlo." and "broadcast_". */
void shlo_lower_formula(struct lowering *lowering)
{
    const char *name = lowering->operation->definition->name + strlen("chlo.");
    bool is_broadcasting = mlir_starts_with(mlir_string_to_bytes(name), "broadcast_");
    name += is_broadcasting ? strlen("broadcast_") : 0;
    size_t formula_index = 0;
    while (formula_index + 1 < NX_COUNT(formulas) &&
           strcmp(formulas[formula_index].name, name) != 0)
        formula_index++;

    struct value_list inputs =
        is_broadcasting ? broadcast_operands(lowering) : shlo_get_all_operands(lowering);
    const struct hlo_shape *shape = inputs.items[0]->shape;
    bool needs_widening = formulas[formula_index].domain == WIDE_FLOATS && shape->type != NX_F64;
    for (size_t i = 0; i < inputs.count; i++) {
        const struct hlo_shape *operand_shape = inputs.items[i]->shape;
        if (!hlo_is_array(operand_shape) ||
            (formulas[formula_index].domain != ANY_NUMBER && !nx_is_float(operand_shape->type)) ||
            (!hlo_shape_equal(operand_shape, shape) &&
             !shlo_has_dynamic_shape(lowering->operation)))
            shlo_fail_invalid(lowering, "unsupported operand type %s",
                              hlo_shape_to_text(lowering->file->scratch, operand_shape));
        if (needs_widening)
            inputs.items[i] = hlo_emit_convert(&lowering->builder, inputs.items[i], NX_F32);
    }
    value result =
        formulas[formula_index].emit(lowering, inputs.items[0], inputs.items[inputs.count - 1]);
    if (result->shape->type != NX_PRED)
        result = hlo_emit_convert(&lowering->builder, result, shape->type);
    shlo_set_result(lowering, 0, result);
}
