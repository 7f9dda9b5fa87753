/* Records the stack trace of a fault in any thread of the worker. */
#pragma once

#include "common/shared_state.h"

/* Zero-terminated. */
extern const int fault_signals[];

/* Installs handlers for `fault_signals` that fill `record` and then terminate the process. */
void install_fault_handlers(struct fault_record *record);
