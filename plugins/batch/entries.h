/* The entries of AWS's cache, for --neuron-cache. */
#pragma once

#include "state.h"

[[nodiscard]] bool entries_plan(struct batch *batch, struct nx_error *error);
/* Acquires the entry's lock. On failure, skips or fails `graph` and returns false. */
[[nodiscard]] bool entry_acquire_lock(struct batch *batch, struct nx_arena *arena,
                                      struct graph *graph);
/* Publishes a success, or a failure that the graph caused, and releases the lock. */
void entry_finish(struct batch *batch, struct nx_arena *arena, struct graph *graph,
                  const struct nxcc_process *process);
