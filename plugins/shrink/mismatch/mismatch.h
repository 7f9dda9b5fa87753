/* `shrink --mismatch`: finds the instruction that the device computes wrongly. */
#pragma once

#include "shrink/session.h"

/* Checks the flags that only --mismatch uses, or that none is given without it. */
[[nodiscard]] bool check_mismatch_flags(struct command *command, struct nx_error *error);
/* Sets the best result and `s->mismatch`. `model_path` is the file of `module`, or null.
 * `configuration` identifies the results that a previous run stored. */
[[nodiscard]] bool shrink_mismatch(struct session *s, const struct hlo_module *module,
                                   const char *model_path, struct digest configuration);
