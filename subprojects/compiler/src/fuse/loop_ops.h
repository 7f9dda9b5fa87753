/* The operations that a loop fusion can contain. Simplification produces these forms, and fusion
 * matches them. */
#pragma once

#include "hlo/view.h"

constexpr int OPT_MAX_LOOP_OPERANDS = 4;

/* Returns true, and sets `*combiner`, if `reduce` reduces one array by add, maximum or minimum. */
bool opt_has_vector_combiner(const struct hlo_instruction *reduce, enum hlo_opcode *combiner);
/* Returns true for an elementwise operation, or a reduce of f32 rows that fit in cache. */
bool opt_is_computed_in_loop(const struct hlo_instruction *instruction);
/* Returns true for a gather or a concatenation that is worth fusing into a loop. */
bool opt_is_moved_in_loop(const struct hlo_instruction *instruction);
