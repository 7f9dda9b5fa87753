/* Builder helpers for expressing formulas in standard HLO. */
#pragma once

#include "pass.h"

/* The type that formulas are evaluated in, so that a narrow result is rounded only once. */
static inline enum nx_type opt_get_compute_type(enum nx_type type)
{
    return type == NX_F64 ? NX_F64 : NX_F32;
}

struct hlo_instruction *opt_emit_add(struct hlo_builder *b, struct hlo_instruction *x,
                                     struct hlo_instruction *y);
struct hlo_instruction *opt_emit_subtract(struct hlo_builder *b, struct hlo_instruction *x,
                                          struct hlo_instruction *y);
struct hlo_instruction *opt_emit_multiply(struct hlo_builder *b, struct hlo_instruction *x,
                                          struct hlo_instruction *y);
/* Emits the binary `opcode` with operands `x` and a splat of `scalar`. */
struct hlo_instruction *opt_emit_scalar_op(struct hlo_builder *b, enum hlo_opcode opcode,
                                           struct hlo_instruction *x, double scalar);
struct hlo_instruction *opt_emit_compare(struct hlo_builder *b, enum hlo_direction direction,
                                         struct hlo_instruction *x, struct hlo_instruction *y);
struct hlo_instruction *opt_emit_iota(struct hlo_builder *b, enum nx_type type,
                                      struct hlo_ints dims, int64_t dimension);
struct hlo_instruction *opt_emit_sum(struct hlo_builder *b, struct hlo_instruction *x,
                                     struct hlo_ints dimensions);

/* Returns the dimensions [0, `rank`) except `dimension`, stored in `buffer`. */
struct hlo_ints opt_list_other_dimensions(size_t rank, int64_t dimension,
                                          int64_t buffer[HLO_MAX_RANK]);
