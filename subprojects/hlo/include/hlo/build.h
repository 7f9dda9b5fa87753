/* Instruction builders, and a single-pass rewriter for computations. */
#pragma once

#include "base/activity.h"
#include "hlo/ir.h"

/* Appends instructions to `computation`. Each inherits the name and origin of `prototype`. */
struct hlo_builder {
    struct hlo_module *module;
    struct hlo_computation *computation;
    const struct hlo_instruction *prototype;
};

struct hlo_instruction *hlo_emit_instruction(struct hlo_builder *b, enum hlo_opcode opcode,
                                             const struct hlo_shape *shape,
                                             struct hlo_instruction *const *operands, size_t count);
#define HLO_EMIT(b, opcode, shape, ...)                                                            \
    hlo_emit_instruction(b, opcode, shape, (struct hlo_instruction *[]){__VA_ARGS__},              \
                         sizeof((struct hlo_instruction *[]){__VA_ARGS__}) / sizeof(void *))

/* Appends a parameter with the next unused parameter number. */
struct hlo_instruction *hlo_emit_parameter(struct hlo_builder *b, const struct hlo_shape *shape);
struct hlo_instruction *hlo_emit_scalar(struct hlo_builder *b, enum nx_type type, double value);
struct hlo_instruction *hlo_emit_splat(struct hlo_builder *b, const struct hlo_shape *shape,
                                       double value);
/* The result has the shape of `x`. */
struct hlo_instruction *hlo_emit_unary(struct hlo_builder *b, enum hlo_opcode opcode,
                                       struct hlo_instruction *x);
struct hlo_instruction *hlo_emit_binary(struct hlo_builder *b, enum hlo_opcode opcode,
                                        struct hlo_instruction *x, struct hlo_instruction *y);
/* The next four functions return `x` if the operation would be an identity. */
struct hlo_instruction *hlo_emit_convert(struct hlo_builder *b, struct hlo_instruction *x,
                                         enum nx_type type);
struct hlo_instruction *hlo_emit_reshape(struct hlo_builder *b, struct hlo_instruction *x,
                                         struct hlo_ints dims);
struct hlo_instruction *hlo_emit_transpose(struct hlo_builder *b, struct hlo_instruction *x,
                                           struct hlo_ints permutation);
struct hlo_instruction *hlo_emit_broadcast(struct hlo_builder *b, struct hlo_instruction *x,
                                           struct hlo_ints dims, struct hlo_ints mapping);
/* Returns a new computation that applies the binary `opcode` to two scalars of `type`. */
struct hlo_computation *hlo_build_binary_combiner(const struct hlo_builder *outer,
                                                  enum hlo_opcode opcode, enum nx_type type);
/* Reduces `dimensions` of `x` with the binary `opcode`. */
struct hlo_instruction *hlo_emit_reduce(struct hlo_builder *b, enum hlo_opcode opcode,
                                        struct hlo_instruction *x, struct hlo_instruction *initial,
                                        struct hlo_ints dimensions);
struct hlo_instruction *hlo_emit_tuple(struct hlo_builder *b,
                                       struct hlo_instruction *const *elements, size_t count);
struct hlo_instruction *hlo_emit_tuple_element(struct hlo_builder *b, struct hlo_instruction *tuple,
                                               size_t index);

/* Replaces the callees of `instruction` with `callee`. */
void hlo_set_callee(struct nx_arena *arena, struct hlo_instruction *instruction,
                    struct hlo_computation *callee);
/* Returns true, and sets `opcode`, if `computation` is one binary operation on its two parameters.
 * The operands may be swapped if the opcode is commutative. */
bool hlo_is_binary_combiner(const struct hlo_computation *computation, enum hlo_opcode *opcode);

/* A rewrite rule. `instruction` has rewritten operands and is not yet appended. Returns
 * `instruction` (possibly modified) to retain it, a replacement value, or NULL with `error` set. A
 * parameter is appended before its rule runs, and is never removed. */
typedef struct hlo_instruction *hlo_rule(struct hlo_builder *b, struct hlo_instruction *instruction,
                                         void *context, struct nx_error *error);

struct hlo_rewrite {
    hlo_rule *rule;
    void *context;
    const struct nx_activity *activity; /* may be NULL */
};

[[nodiscard]] bool hlo_rewrite_computation(struct hlo_module *module,
                                           struct hlo_computation *computation,
                                           const struct hlo_rewrite *rewrite,
                                           struct nx_error *error);

/* Returns the use count of each instruction, by index. The root has one extra use. */
size_t *hlo_count_uses(struct nx_arena *arena, const struct hlo_computation *computation);
/* Removes instructions that the root does not depend on, except parameters and side effects. */
void hlo_remove_dead_code(struct hlo_module *module, struct hlo_computation *computation);
