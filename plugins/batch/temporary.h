/* Temporary directories and random identifiers. */
#pragma once

#include "state.h"

uint64_t generate_random_number(void);
/* Creates a directory in `parent` that is removed when the command exits. Returns its absolute
 * path. */
[[nodiscard]] const char *batch_create_temporary_directory(struct batch *batch, const char *parent,
                                                           const char *stem,
                                                           struct nx_error *error);
