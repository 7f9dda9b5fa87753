/* The key that decides whether a NEFF is up to date. */
#pragma once

#include "state.h"

[[nodiscard]] bool key_identify_compiler(struct batch *batch, struct nx_error *error);
/* Sets batch->variable_names. Fails if a flag or variable names a file by a relative path that the
 * compile would resolve in another directory. */
[[nodiscard]] bool key_check_settings(struct batch *batch, struct nx_error *error);
/* Sets the graph's size. False if the model cannot be read. */
[[nodiscard]] bool key_measure_model(struct nx_arena *arena, struct graph *graph,
                                     struct nx_error *error);
/* Sets graph->key, unless an input or an output of the compile cannot be tracked. The graph's
 * directory must exist. */
void key_compute(struct batch *batch, struct nx_arena *arena, struct graph *graph);
