/* The last step of every run. */
#pragma once

#include "common/outcome.h"

/* Logs the termination, prints the diagnosis, and writes the report and the reproducer. Returns
 * nxcc's exit status, or re-raises the signal that interrupted the command. */
int finalize_run(struct outcome *outcome);
