/* Elementwise rewrites. None changes a result: identities that fail for -0 or NaN, such as x + 0,
 * are not applied, and 16-bit arithmetic still rounds after every operation. */
#include "simplify/simplify.h"

static struct nx_rounding get_rounding(enum nx_type half_type)
{
    return half_type == NX_BF16 ? (struct nx_rounding){8, 7, false}
                                : (struct nx_rounding){5, 10, false};
}

static bool is_rounding_to(const struct hlo_instruction *x, enum nx_type half_type)
{
    struct nx_rounding format = get_rounding(half_type);
    return x->opcode == HLO_NXCC_ROUND && !hlo_get_int(x, HLO_ATTR_SATURATE) &&
           hlo_get_int(x, HLO_ATTR_EXPONENT_BITS) == format.exponent_bits &&
           hlo_get_int(x, HLO_ATTR_MANTISSA_BITS) == format.mantissa_bits;
}

static bool is_conversion_from(const struct hlo_instruction *x, enum nx_type type)
{
    return x->opcode == HLO_CONVERT && x->operands[0]->shape->type == type;
}

static struct hlo_instruction *simplify_convert(struct hlo_builder *b,
                                                struct hlo_instruction *convert)
{
    struct hlo_instruction *x = convert->operands[0];
    enum nx_type from = x->shape->type, to = convert->shape->type;
    if (from == to)
        return x;
    if (from == NX_F32 && opt_is_half(to) && is_conversion_from(x, to))
        return x->operands[0];
    if (from == NX_F32 && opt_is_half(to) && is_rounding_to(x, to))
        convert->operands[0] = x->operands[0];
    if (to != NX_F32 || !opt_is_half(from) || !is_conversion_from(x, NX_F32))
        return convert;
    struct hlo_instruction *round = hlo_emit_unary(b, HLO_NXCC_ROUND, x->operands[0]);
    hlo_set_int(b->module->arena, round, HLO_ATTR_EXPONENT_BITS, get_rounding(from).exponent_bits);
    hlo_set_int(b->module->arena, round, HLO_ATTR_MANTISSA_BITS, get_rounding(from).mantissa_bits);
    return round;
}

struct hlo_instruction *opt_emit_convert(struct hlo_builder *b, struct hlo_instruction *x,
                                         enum nx_type type)
{
    if (x->shape->type == type)
        return x;
    const struct hlo_shape *shape = hlo_change_element_type(b->module->arena, x->shape, type);
    return opt_append_simplified(b, opt_create_unattached(b, HLO_CONVERT, shape, x));
}

/* The vector kernels operate on f32, in which the reference kernels also compute 16-bit floats.
 * An fma is excluded, because its f32 result would be rounded twice. */
static struct hlo_instruction *widen_to_f32(struct hlo_builder *b,
                                            struct hlo_instruction *instruction)
{
    const struct hlo_shape *shape = instruction->shape;
    enum nx_type last = instruction->operands[instruction->operand_count - 1]->shape->type;
    if (!opt_is_half(last) || instruction->opcode == HLO_CONVERT ||
        instruction->opcode == HLO_FMA || instruction->opcode == HLO_REDUCE_PRECISION ||
        hlo_has_trait(instruction, HLO_NO_HOST) || hlo_get_int(instruction, HLO_ATTR_TOTAL_ORDER))
        return instruction;
    enum nx_type wide_type = opt_is_half(shape->type) ? NX_F32 : shape->type;
    struct hlo_instruction *wide = opt_clone_with_shape(
        b, instruction, hlo_change_element_type(b->module->arena, shape, wide_type));
    for (size_t k = 0; k < wide->operand_count; k++)
        if (opt_is_half(wide->operands[k]->shape->type))
            wide->operands[k] = opt_emit_convert(b, wide->operands[k], NX_F32);
    return opt_emit_convert(b, opt_append_simplified(b, wide), shape->type);
}

static bool is_uniform_view(const struct hlo_instruction *x)
{
    struct hlo_view view;
    hlo_get_view(x, &view);
    return x->opcode == HLO_NXCC_VIEW && hlo_view_is_uniform(&view);
}

static bool have_same_view(const struct hlo_instruction *x, const struct hlo_instruction *y)
{
    return hlo_ints_equal(hlo_get_ints(x, HLO_ATTR_VIEW), hlo_get_ints(y, HLO_ATTR_VIEW)) &&
           hlo_count_elements(x->operands[0]->shape) == hlo_count_elements(y->operands[0]->shape);
}

/* If all operands have the same broadcast, applies the operation before the broadcast. */
static struct hlo_instruction *hoist_above_broadcast(struct hlo_builder *b,
                                                     struct hlo_instruction *instruction)
{
    const struct hlo_instruction *representative = instruction->operands[0];
    for (size_t k = 0; k < instruction->operand_count; k++) {
        const struct hlo_instruction *x = instruction->operands[k];
        if (x->opcode != HLO_NXCC_VIEW)
            return instruction;
        if (is_uniform_view(representative))
            representative = x;
        else if (!is_uniform_view(x) && !have_same_view(x, representative))
            return instruction;
    }
    const struct hlo_shape *source_shape = representative->operands[0]->shape;
    if (hlo_count_elements(source_shape) >= hlo_count_elements(instruction->shape))
        return instruction;

    struct hlo_instruction *hoisted = opt_clone_with_shape(
        b, instruction,
        hlo_change_element_type(b->module->arena, source_shape, instruction->shape->type));
    for (size_t k = 0; k < hoisted->operand_count; k++) {
        struct hlo_instruction *x = hoisted->operands[k];
        hoisted->operands[k] =
            is_uniform_view(x) ? opt_emit_splat(b, x, source_shape)
                               : hlo_emit_reshape(b, x->operands[0], hlo_get_dims(source_shape));
    }
    struct hlo_instruction *value =
        hoisted->opcode == HLO_CONVERT ? simplify_convert(b, hoisted) : hoisted;
    if (value == hoisted)
        hlo_append_instruction(b->module->arena, b->computation, hoisted);
    struct hlo_view view;
    hlo_get_view(representative, &view);
    return opt_emit_view(b, value, &view, instruction->shape);
}

static bool is_constant(const struct hlo_instruction *x, double value)
{
    if (hlo_is_view_or_reshape(x))
        x = x->operands[0];
    return x->opcode == HLO_CONSTANT && nx_is_float(x->shape->type) &&
           hlo_count_elements(x->shape) == 1 &&
           nx_get_double(x->shape->type, x->literal[0], 0) == value;
}

static struct hlo_instruction *apply_identities(struct hlo_builder *b,
                                                struct hlo_instruction *instruction)
{
    struct hlo_instruction **x = instruction->operands;
    switch (instruction->opcode) {
    case HLO_CONVERT:
        return simplify_convert(b, instruction);
    case HLO_MULTIPLY:
        return is_constant(x[1], 1) ? x[0] : is_constant(x[0], 1) ? x[1] : instruction;
    case HLO_DIVIDE:
        return is_constant(x[1], 1) ? x[0] : instruction;
    case HLO_POWER:
        if (is_constant(x[1], 2)) {
            instruction->opcode = HLO_MULTIPLY;
            x[1] = x[0];
        }
        return instruction;
    default:
        return instruction;
    }
}

static bool has_mixed_types(const struct hlo_instruction *instruction)
{
    for (size_t k = instruction->opcode == HLO_SELECT; k < instruction->operand_count; k++)
        if (instruction->operands[k]->shape->type != instruction->shape->type)
            return true;
    return false;
}

struct hlo_instruction *opt_simplify_elementwise(struct hlo_builder *b,
                                                 struct hlo_instruction *instruction)
{
    /* clamp and select may have scalar operands. */
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (instruction->operands[k]->shape->rank != instruction->shape->rank)
            instruction->operands[k] =
                opt_emit_splat(b, instruction->operands[k], instruction->shape);
    struct hlo_instruction *value = instruction;
    if (instruction->opcode == HLO_CONVERT || !has_mixed_types(instruction))
        value = apply_identities(b, instruction);
    if (value == instruction)
        value = widen_to_f32(b, instruction);
    return value == instruction ? hoist_above_broadcast(b, instruction) : value;
}
