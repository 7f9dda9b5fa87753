/* XLA's shape rules. Passes and kernels rely on verification: no operand count, type, dimension
 * number, window or callee signature in a verified module can cause an out-of-bounds access. */
#pragma once

#include "base/activity.h"
#include "hlo/ir.h"

/* Accepts elided constants, dynamic shapes, unknown opcodes and types, and any custom call: each
 * back end decides whether it supports them. `activity` may be NULL. */
[[nodiscard]] bool hlo_verify_module(const struct hlo_module *module,
                                     const struct nx_activity *activity, struct nx_error *error);
/* Sets the shape of `instruction` from its operands and callees, which must already be bound. */
[[nodiscard]] bool hlo_infer_shape(struct nx_arena *arena, struct hlo_instruction *instruction,
                                   struct nx_error *error);
