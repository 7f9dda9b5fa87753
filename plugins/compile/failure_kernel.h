/* Names the NKI kernels that a failure of AWS's compiler may concern. */
#pragma once

#include "hlo/ir.h"
#include "vendor/failure.h"

/* Returns a line with the name, file and call site of the kernel that `site` calls, or else of
 * those that the message names. If neither `site` nor the message identifies anything, lists the
 * module's kernels as possible causes. `site` may be NULL. Returns NULL if no kernel applies. */
const char *describe_failed_kernels(struct nx_arena *arena, const struct hlo_module *module,
                                    const struct hlo_instruction *site,
                                    const struct failure *failure);
