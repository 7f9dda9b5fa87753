/* The progress line on a terminal. */
#pragma once

#include "common/invocation.h"
#include "common/shared_state.h"

/* Redraws the line if the command is busy and stderr is a writable foreground terminal. */
void progress_show(const struct invocation *invocation, const struct shared_state *shared_state);
