/* Lets SIGINT cancel an execution. Python's own handler only sets a flag, which the interpreter
 * cannot read until the execution returns. Only the main thread may call these functions. */
#pragma once

#include <stdatomic.h>

/* Returns a flag that SIGINT sets before it calls the previous handler, or null if SIGINT has no
 * handler. */
const atomic_bool *interrupt_start_watching();
/* Restores the previous handler, if interrupt_start_watching() returned a flag. */
void interrupt_stop_watching();
