/* The scheduler for this machine. */
#pragma once

#include "state.h"

/* Compiles every graph that is waiting. */
void local_run(struct batch *batch);
