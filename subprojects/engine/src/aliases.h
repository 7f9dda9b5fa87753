/* Decides which input each output replaces when that input is donated. */
#pragma once

#include "executable.h"

/* Returns the aliases that `module` declares, less those that do not fit its signature. */
struct engine_aliases engine_collect_aliases(struct nx_arena *arena,
                                             const struct hlo_module *module);
/* Copies `aliases` to the program of `executable`, and fills `output_donors`. Fails if an index is
 * out of range. */
[[nodiscard]] bool engine_assign_donors(struct engine_executable *executable,
                                        struct engine_aliases aliases, struct nx_error *error);
