/* The job script of a Slurm array. */
#pragma once

#include "state.h"

/* Returns the job script of an array, whose task N compiles graphs[N]. Each task atomically writes
 * the output of `batch --json` to PREFIX-N.json. */
const char *slurm_format_script(const struct batch *batch, struct nx_arena *arena,
                                const char *prefix, struct graph *const *graphs, size_t count,
                                uint64_t mib);
