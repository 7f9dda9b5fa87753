/* Writes the outputs of a run. */
#pragma once

#include "support/command.h"
#include "support/io/io_specs.h"

struct outputs;

/* Fails if the files could not be written, so call it before long work. */
[[nodiscard]] struct outputs *outputs_open(struct command *command,
                                           const struct engine_program *program,
                                           const char *directory, struct nx_error *error);
[[nodiscard]] bool outputs_write(struct outputs *outputs, void *const *data,
                                 struct nx_error *error);
