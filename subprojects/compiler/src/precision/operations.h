/* Classifies instructions by their effect on rounding. */
#pragma once

#include "pass.h"

/* Returns true for a reduce or reduce-window of one float array by addition. */
bool opt_is_sum(const struct hlo_instruction *instruction);
/* Returns true if `instruction` copies operand elements regardless of their values. */
bool opt_is_data_movement(const struct hlo_instruction *instruction);
/* Returns true if each float in the result equals an operand element, up to its sign. */
bool opt_preserves_magnitudes(const struct hlo_instruction *instruction);

static inline bool opt_is_matmul(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_DOT || instruction->opcode == HLO_CONVOLUTION;
}
/* A dot of f32 operands, at least one of which has operand_precision=highest. */
bool opt_is_highest_precision_dot(const struct hlo_instruction *instruction);
