/* Gathers and concatenations that a fused loop can compute one row at a time. The compiler and the
 * runtime must agree on the row count of such a loop. */
#pragma once

#include "hlo/ir.h"

/* Returns the row count if row i of the result depends only on row i of each operand, not counting
 * the array that a gather indexes, and the rows of a concatenation are short. Returns 0 otherwise,
 * and for any other opcode. */
size_t hlo_count_movement_rows(const struct hlo_instruction *instruction);

/* Returns the product of the dimensions of `concatenate` before the concatenated one. */
size_t hlo_count_concatenated_rows(const struct hlo_instruction *concatenate);

/* A loop reads the operands of such a concatenation from memory, whatever its row count. */
static inline bool hlo_concatenates_long_rows(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CONCATENATE && !hlo_count_movement_rows(instruction);
}
