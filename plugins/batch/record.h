/* The batch.json in a graph's directory. */
#pragma once

#include "state.h"

/* Parses a JSON file of at most 16 MiB. Returns NULL on any error. */
[[nodiscard]] const json_t *record_read(struct nx_arena *arena, const char *path);
/* Whether the files in `directory` prove that batch created it for `graph`. */
bool record_proves_ownership(struct nx_arena *arena, const char *directory,
                             const struct graph *graph);
/* Sets `graph->expected_peak_bytes` from a previous run. Skips the graph if its outputs are up to
 * date, and fails it if a host NEFF would replace one for Neuron hardware. */
[[nodiscard]] bool record_restore(struct batch *batch, struct nx_arena *arena, struct graph *graph,
                                  struct nx_error *error);
[[nodiscard]] bool record_save(const struct batch *batch, struct nx_arena *arena,
                               const struct graph *graph, struct nx_error *error);
