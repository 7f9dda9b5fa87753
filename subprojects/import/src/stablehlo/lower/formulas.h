/* Decompositions of the CHLO elementwise functions that have no HLO opcode. */
#pragma once

#include "lower/lowering.h"

typedef struct hlo_instruction *value;

/* Emits the function of `x`, and of `y` if it is binary. `x` and `y` have the same shape. */
typedef value formula(struct lowering *lowering, value x, value y);

/* special.c: for f32 and f64. */
formula shlo_emit_bessel_i1e, shlo_emit_erfc, shlo_emit_erf_inv;
/* gamma.c: for f32 and f64. */
formula shlo_emit_lgamma, shlo_emit_digamma, shlo_emit_zeta, shlo_emit_polygamma;

/* complex.c: `opcode` is HLO_REAL or HLO_IMAG. */
value shlo_emit_complex_part(struct lowering *lowering, enum hlo_opcode opcode, value z);

/* Shorthands for arithmetic. Each requires a `lowering` variable in scope. */
#define SPLAT_LIKE(x, number) hlo_emit_splat(&lowering->builder, (x)->shape, number)
#define UNARY(opcode, x) hlo_emit_unary(&lowering->builder, HLO_##opcode, x)
#define BINARY(opcode, x, y) hlo_emit_binary(&lowering->builder, HLO_##opcode, x, y)
#define ADD(x, y) BINARY(ADD, x, y)
#define SUB(x, y) BINARY(SUBTRACT, x, y)
#define MUL(x, y) BINARY(MULTIPLY, x, y)
#define DIV(x, y) BINARY(DIVIDE, x, y)
#define COMPARE(x, direction, y) shlo_make_compare(lowering, HLO_##direction, x, y)
#define COMPARE_SCALAR(x, direction, number)                                                       \
    emit_compare_scalar(lowering, x, HLO_##direction, number)

static inline value emit_compare_scalar(struct lowering *lowering, value x,
                                        enum hlo_direction direction, double number)
{
    return shlo_make_compare(lowering, direction, x, SPLAT_LIKE(x, number));
}

static inline value emit_select(struct lowering *lowering, value condition, value x, value y)
{
    return HLO_EMIT(&lowering->builder, HLO_SELECT, x->shape, condition, x, y);
}

static inline value add_scalar(struct lowering *lowering, value x, double number)
{
    return ADD(x, SPLAT_LIKE(x, number));
}

static inline value multiply_scalar(struct lowering *lowering, value x, double number)
{
    return MUL(x, SPLAT_LIKE(x, number));
}

/* Returns `number` where `condition` is true, and `x` elsewhere. */
static inline value replace_where(struct lowering *lowering, value x, value condition,
                                  double number)
{
    return emit_select(lowering, condition, SPLAT_LIKE(x, number), x);
}
