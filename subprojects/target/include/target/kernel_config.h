/* Calls of NKI kernels, whose backend_config is base64-encoded JSON. */
#pragma once

#include "hlo/ir.h"

#include <jansson.h>

bool target_is_kernel_call(const struct hlo_instruction *instruction);
/* Returns the decoded backend_config of `call`, which `arena` owns; or nullptr if it is not a
 * base64-encoded JSON object. */
[[nodiscard]] const json_t *target_decode_kernel_config(struct nx_arena *arena,
                                                        const struct hlo_instruction *call);
