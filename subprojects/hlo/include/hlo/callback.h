/* Host callbacks: custom calls that run a function of the process that executes the program. JAX's
 * callbacks and part of its linear algebra lower to them under `nxcc emulate`. The backend_config
 * is the function's decimal id, a space, and the name of the operation. */
#pragma once

#include "hlo/ir.h"

bool hlo_is_callback(const struct hlo_instruction *instruction);
bool hlo_module_has_callback(const struct hlo_module *module);
/* Returns true if a callee of `instruction`, at any depth, has a callback. `arena` is for temporary
 * memory. */
bool hlo_contains_callback(struct nx_arena *arena, const struct hlo_instruction *instruction);
/* Likewise, but only for control flow around a callback with a side effect. */
bool hlo_contains_effectful_callback(struct nx_arena *arena,
                                     const struct hlo_instruction *instruction);
