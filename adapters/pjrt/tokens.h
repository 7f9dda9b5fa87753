/* JAX passes a token as a pred[0] buffer, and also through manual regions, which take only arrays.
 */
#pragma once

#include "hlo/ir.h"

/* Changes every token of `module` to an empty array. The executor runs side effects in program
 * order, so their order is preserved. Returns `module` if it has no token, and otherwise a clone in
 * the same arena. */
const struct hlo_module *pjrt_replace_tokens(const struct hlo_module *module);
/* Returns `shape` with pred[0] for each token. */
const struct hlo_shape *pjrt_replace_token_shapes(struct nx_arena *arena,
                                                  const struct hlo_shape *shape);
