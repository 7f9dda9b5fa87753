/* Opens a NEFF, or the NEFF within wrapped_neff.hlo. */
#pragma once

#include "neff/neff.h"

/* `path` is a file, a pipe or "-". */
[[nodiscard]] bool open_neff_or_wrapper(struct nx_arena *arena, const char *path, struct neff *out,
                                        struct nx_error *error);
