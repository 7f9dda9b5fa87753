/* One compile of one graph. */
#pragma once

#include "state.h"

/* Starts a compile of `graph`. Returns NULL if the graph was skipped or failed instead. */
[[nodiscard]] struct nxcc_process *attempt_start(struct batch *batch, struct graph *graph);
/* Sets the status of `graph` from the terminated `process`. A cancelled compile leaves it
 * waiting. */
void attempt_finish(struct batch *batch, struct graph *graph, const struct nxcc_process *process);
