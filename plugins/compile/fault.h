/* --internal-inject-error: fault injection, to test programs that supervise a compile. */
#pragma once

#include "compile_options/options.h"

/* Terminates or hangs the process. Returns immediately for FAULT_NONE and FAULT_ERROR. */
void fault_inject(enum fault_kind kind);
