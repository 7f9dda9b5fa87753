/* Elementwise operations of every type, over dense arrays. */
#pragma once

#include "hlo/ir.h"

struct rt_elementwise {
    /* Every operand has `count` elements. `result` may be an operand of the same element size.
     * Safe to call from several threads at once. */
    void (*run)(const struct rt_elementwise *self, size_t count, void *result,
                const void *const *operands);
    const void *state;
};

/* Fills `out` for an HLO_ELEMENTWISE instruction, or a bitcast-convert between types of equal
 * width. Uses only element types and attributes, not dimensions. Fails if the opcode is not defined
 * for the element type. */
[[nodiscard]] bool rt_elementwise_prepare(struct nx_arena *arena,
                                          const struct hlo_instruction *instruction,
                                          struct rt_elementwise *out, struct nx_error *error);
