/* --expect: stored outputs, such as a device's. */
#pragma once

#include "io_specs.h"
#include "support/command.h"

/* `path` is a directory as --output-dir writes it, or a .npy file if `program` has one output. */
[[nodiscard]] const void **read_expected_outputs(struct command *command,
                                                 const struct engine_program *program,
                                                 const char *path, struct nx_error *error);
