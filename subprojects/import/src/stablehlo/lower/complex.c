/* Operations that StableHLO defines on complex numbers and XLA does not. Complex numbers are
 * ordered lexicographically: by real part, then by imaginary part. */
#include "lower/formulas.h"

value shlo_emit_complex_part(struct lowering *lowering, enum hlo_opcode opcode, value z)
{
    enum nx_type component_type = z->shape->type == NX_C64 ? NX_F32 : NX_F64;
    return HLO_EMIT(&lowering->builder, opcode,
                    hlo_change_element_type(lowering->arena, z->shape, component_type), z);
}

value shlo_compare_complex(struct lowering *lowering, enum hlo_direction direction, value x,
                           value y)
{
    value a = shlo_emit_complex_part(lowering, HLO_REAL, x),
          b = shlo_emit_complex_part(lowering, HLO_REAL, y);
    value real_parts_equal = COMPARE(a, EQ, b),
          real_comparison = shlo_make_compare(lowering, direction, a, b);
    a = shlo_emit_complex_part(lowering, HLO_IMAG, x);
    b = shlo_emit_complex_part(lowering, HLO_IMAG, y);
    return emit_select(lowering, real_parts_equal, shlo_make_compare(lowering, direction, a, b),
                       real_comparison);
}

static bool is_complex(const struct lowering *lowering)
{
    return nx_is_complex(lowering->operation->results[0].shape->type) &&
           nx_is_complex(lowering->operation->operands[0]->shape->type);
}

/* Lowers maximum and minimum. */
void shlo_lower_min_max(struct lowering *lowering)
{
    if (!is_complex(lowering)) {
        shlo_lower_directly(lowering);
        return;
    }
    value x = shlo_get_array_operand(lowering, 0), y = shlo_get_array_operand(lowering, 1);
    enum hlo_direction direction =
        lowering->operation->definition->opcode == HLO_MAXIMUM ? HLO_GT : HLO_LT;
    shlo_set_result(lowering, 0,
                    emit_select(lowering, shlo_compare_complex(lowering, direction, x, y), x, y));
}

void shlo_lower_cube_root(struct lowering *lowering)
{
    if (!is_complex(lowering)) {
        shlo_lower_directly(lowering);
        return;
    }
    value z = shlo_get_array_operand(lowering, 0);
    shlo_set_result(lowering, 0, BINARY(POWER, z, SPLAT_LIKE(z, 1.0 / 3)));
}

/* Conversion from complex to boolean uses only the real part. */
void shlo_lower_convert(struct lowering *lowering)
{
    if (nx_is_complex(lowering->operation->operands[0]->shape->type) &&
        lowering->operation->results[0].shape->type == NX_PRED)
        shlo_emit_results(
            lowering, HLO_CONVERT,
            VALUES(shlo_emit_complex_part(lowering, HLO_REAL, shlo_get_operand(lowering, 0))));
    else
        shlo_lower_directly(lowering);
}
