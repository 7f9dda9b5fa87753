/* Shape rules of the elementwise opcodes. HLO has no implicit broadcasts and, as XLA's back ends
 * verify it, no implicit conversions. */
#include "rules.h"

#include "base/number.h"
#include "hlo/compound.h"

[[nodiscard]] static bool expect_same_operand_shapes(struct verifier *v)
{
    for (size_t i = 1; i < v->instruction->operand_count; i++)
        if (!expect_shape(v, get_operand(v, i), get_operand_shape(v, 0)))
            return false;
    return true;
}

[[nodiscard]] static bool expect_result_type(struct verifier *v, enum nx_type type)
{
    return expect_array(v, get_result(v), type, hlo_get_dims(get_operand_shape(v, 0)));
}

bool verify_elementwise(struct verifier *v)
{
    return expect_same_operand_shapes(v) && expect_result_type(v, get_operand_shape(v, 0)->type);
}

bool verify_component(struct verifier *v)
{
    return expect_result_type(v, get_component_type(get_operand_shape(v, 0)->type));
}

bool verify_is_finite(struct verifier *v)
{
    return expect_result_type(v, NX_PRED);
}

bool verify_compare(struct verifier *v)
{
    int64_t direction = hlo_get_int(v->instruction, HLO_ATTR_DIRECTION);
    /* Integers have only one order, which newer XLA calls total. */
    bool is_ordered = direction > HLO_NE || hlo_get_int(v->instruction, HLO_ATTR_TOTAL_ORDER) ||
                      hlo_get_int(v->instruction, HLO_ATTR_WEAK_ORDER);
    return expect_range(v, "direction", direction, HLO_EQ, HLO_GE) &&
           (!is_ordered || expect_class(v, get_operand(v, 0), ORDERED)) &&
           expect_same_operand_shapes(v) && expect_result_type(v, NX_PRED);
}

bool verify_complex(struct verifier *v)
{
    enum nx_type part = get_operand_shape(v, 0)->type;
    if (part != NX_F32 && part != NX_F64)
        return fail_unexpected_shape(v, get_operand(v, 0), "f32 or f64 elements");
    return expect_same_operand_shapes(v) &&
           expect_result_type(v, part == NX_F32 ? NX_C64 : NX_C128);
}

/* Checks that operand `index` has the result's dimensions, or is a scalar. */
[[nodiscard]] static bool expect_full_or_scalar(struct verifier *v, size_t index, enum nx_type type)
{
    bool scalar = get_operand_shape(v, index)->rank == 0;
    return expect_array(v, get_operand(v, index), type,
                        scalar ? (struct hlo_ints){0} : hlo_get_dims(v->instruction->shape));
}

bool verify_select(struct verifier *v)
{
    const struct hlo_shape *on_true = get_operand_shape(v, 1);
    return expect_shape(v, get_operand(v, 2), on_true) && expect_shape(v, get_result(v), on_true) &&
           expect_full_or_scalar(v, 0, NX_PRED);
}

bool verify_clamp(struct verifier *v)
{
    const struct hlo_shape *value = get_operand_shape(v, 1);
    return expect_shape(v, get_result(v), value) && expect_full_or_scalar(v, 0, value->type) &&
           expect_full_or_scalar(v, 2, value->type);
}

bool verify_convert(struct verifier *v)
{
    return expect_class(v, get_result(v), ELEMENTS) &&
           expect_result_type(v, v->instruction->shape->type);
}

bool verify_stochastic_convert(struct verifier *v)
{
    const struct hlo_shape *value = get_operand_shape(v, 0), *random = get_operand_shape(v, 1);
    unsigned bits = nx_types[value->type].bits;
    if (nx_types[random->type].class != NX_CLASS_UNSIGNED || nx_types[random->type].bits != bits)
        return fail_unexpected_shape(v, get_operand(v, 1), "unsigned elements of %u bits", bits);
    return expect_array(v, get_operand(v, 1), random->type, hlo_get_dims(value)) &&
           verify_convert(v);
}

/* The narrower type has an extra last dimension, for the parts of each wide element. */
bool verify_bitcast_convert(struct verifier *v)
{
    const struct hlo_shape *from = get_operand_shape(v, 0);
    if (!expect_class(v, get_result(v), nx_is_complex(from->type) ? COMPLEXES : ORDERED))
        return false;
    enum nx_type to = v->instruction->shape->type;
    unsigned from_bits = nx_types[from->type].bits, to_bits = nx_types[to].bits;
    if (from->type == NX_UNKNOWN || to == NX_UNKNOWN)
        return true;
    if (hlo_is_bitcast_of_byte_preds(v->instruction))
        *(to == NX_PRED ? &to_bits : &from_bits) = 8;
    if (NX_MAX(from_bits, to_bits) % NX_MIN(from_bits, to_bits) != 0)
        return fail_unexpected_shape(
            v, get_result(v), "a type whose width divides %u bits, or is a multiple", from_bits);
    struct dims dims = shape_to_dims(from);
    if (from_bits > to_bits) {
        append_dimension(&dims, from_bits / to_bits);
    } else if (from_bits < to_bits) {
        if (dims.count == 0 || dims.items[dims.count - 1] != to_bits / from_bits)
            return fail_unexpected_shape(v, get_operand(v, 0),
                                         "a last dimension of %u, to make up one %s",
                                         to_bits / from_bits, nx_types[to].name);
        dims.count--;
    }
    return expect_array(v, get_result(v), to, dims_to_ints(&dims));
}

bool verify_reduce_precision(struct verifier *v)
{
    return expect_range(v, "exponent_bits", hlo_get_int(v->instruction, HLO_ATTR_EXPONENT_BITS), 1,
                        INT32_MAX) &&
           expect_range(v, "mantissa_bits", hlo_get_int(v->instruction, HLO_ATTR_MANTISSA_BITS), 0,
                        INT32_MAX) &&
           verify_elementwise(v);
}

/* The format must fit in a double, in which the rounding is done. */
bool verify_round(struct verifier *v)
{
    return expect_range(v, "exponent_bits", hlo_get_int(v->instruction, HLO_ATTR_EXPONENT_BITS), 2,
                        11) &&
           expect_range(v, "mantissa_bits", hlo_get_int(v->instruction, HLO_ATTR_MANTISSA_BITS), 1,
                        52) &&
           verify_elementwise(v);
}

bool verify_map(struct verifier *v)
{
    struct hlo_ints dims = hlo_get_dims(get_operand_shape(v, 0));
    struct hlo_ints mapped = hlo_get_ints(v->instruction, HLO_ATTR_DIMENSIONS);
    if (mapped.count > 0 &&
        !(expect_length(v, "dimensions", mapped, dims.count) &&
          expect_dimensions(v, "dimensions", mapped, dims.count, &(dim_set){0})))
        return false;
    if (!expect_operand_dims(v, 0, v->instruction->operand_count, dims) || !verify_convert(v))
        return false;

    bool ok = expect_parameter_count(v, 0, v->instruction->operand_count);
    for (size_t i = 0; ok && i < v->instruction->operand_count; i++)
        ok = expect_scalar(v, get_callee_parameter(v, 0, i), get_operand_shape(v, i)->type);
    return (ok && expect_scalar(v, get_callee_result(v, 0), v->instruction->shape->type)) ||
           add_callee_context(v, 0);
}
