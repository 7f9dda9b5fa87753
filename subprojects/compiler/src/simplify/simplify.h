/* Canonicalization, which reduces the instruction forms that fusion and the fast kernels must
 * handle. Each simplifier takes an unattached instruction, as a rewrite rule does, and returns it
 * or its replacement. */
#pragma once

#include "base/number.h"
#include "fuse/loop_ops.h"
#include "hlo/view.h"
#include "pass.h"

typedef struct hlo_instruction *opt_simplifier(struct hlo_builder *b,
                                               struct hlo_instruction *instruction);

opt_simplifier opt_simplify_movement, opt_simplify_iota, opt_simplify_elementwise,
    opt_simplify_product, opt_simplify_reduce, opt_simplify_argmax;

/* Simplifies the unattached `instruction`, and appends it unless it is replaced. */
struct hlo_instruction *opt_append_simplified(struct hlo_builder *b,
                                              struct hlo_instruction *instruction);
/* Returns an unattached instruction with the name and metadata of the one being rewritten. */
struct hlo_instruction *opt_create_unattached(struct hlo_builder *b, enum hlo_opcode opcode,
                                              const struct hlo_shape *shape,
                                              struct hlo_instruction *operand);
/* Returns an unattached clone of `instruction` with `shape`. */
struct hlo_instruction *opt_clone_with_shape(struct hlo_builder *b,
                                             const struct hlo_instruction *instruction,
                                             const struct hlo_shape *shape);

/* Emits the simplest instruction that reads `source` through `view`. */
struct hlo_instruction *opt_emit_view(struct hlo_builder *b, struct hlo_instruction *source,
                                      const struct hlo_view *view, const struct hlo_shape *shape);
/* Broadcasts the single value of the uniform array `x` to the dimensions of `shape`. */
struct hlo_instruction *opt_emit_splat(struct hlo_builder *b, struct hlo_instruction *x,
                                       const struct hlo_shape *shape);
struct hlo_instruction *opt_emit_simplified(struct hlo_builder *b, enum hlo_opcode opcode,
                                            const struct hlo_shape *shape,
                                            struct hlo_instruction *const *operands, size_t count);
/* `dimension_map` need not be sorted. */
struct hlo_instruction *opt_emit_broadcast(struct hlo_builder *b, struct hlo_instruction *x,
                                           const struct hlo_shape *shape,
                                           struct hlo_ints dimension_map);
struct hlo_instruction *opt_emit_reshape(struct hlo_builder *b, struct hlo_instruction *x,
                                         struct hlo_ints dims);
struct hlo_instruction *opt_emit_convert(struct hlo_builder *b, struct hlo_instruction *x,
                                         enum nx_type type);

static inline bool opt_is_half(enum nx_type type)
{
    return type == NX_BF16 || type == NX_F16;
}
