/* The scheduler for Slurm. */
#pragma once

#include "slurm_commands.h"

/* Compiles every graph that is waiting. An interrupt cancels the jobs, and then ends the process.
 */
[[nodiscard]] bool slurm_run(struct batch *batch, const struct cluster *cluster,
                             struct nx_error *error);
