/* Forwards commands to AWS's compiler when nxcc is invoked as neuronx-cc. */
#pragma once

#include "common/outcome.h"

/* Returns the path of AWS's compiler. Returns NULL if it is not found, if nxcc was invoked under
 * another name, or if NXCC_BACKEND=host. */
[[nodiscard]] const char *passthrough_find_vendor(const struct invocation *invocation);
/* Runs `argv` and returns its exit status. It spawns a child instead of calling exec, so that
 * vendor_find() can detect a wrapper's recursion. */
int passthrough_run(const struct invocation *invocation, const char *const *argv);
/* Runs AWS's compiler on the command line without the nxcc-only flags. Returns false if
 * passthrough_find_vendor() finds none. */
[[nodiscard]] bool passthrough_forward_command(struct outcome *outcome);
