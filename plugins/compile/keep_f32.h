/* --keep-f32 on the vendor back end: AWS's compiler gets a copy of the model with the attribute. */
#pragma once

#include "compile.h"

/* Returns the path of a temporary binary module, in which the instructions that --keep-f32 matches
 * have auto_cast="none". */
[[nodiscard]] const char *write_exempted_model(struct command *command,
                                               const struct compile_options *request,
                                               struct nx_error *error);
