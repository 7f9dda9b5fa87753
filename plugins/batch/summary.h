/* Progress and result output. */
#pragma once

#include "state.h"

extern const char *const status_names[], *const cause_names[];

/* Counts `graph` as finished, and queues its result line. */
void summary_record_result(struct batch *batch, const struct graph *graph);
/* Updates the progress line, and writes pending output without blocking. */
void summary_update_progress(struct batch *batch, size_t running, const char *memory);
[[nodiscard]] bool summary_print(struct batch *batch, struct nx_error *error);
