/* Signal handling for a tool that owns the terminal: NXCC_TOOL_FOREGROUND. */
#pragma once

#include "common/shared_state.h"

/* Call it before the tool starts. From then on, nxcc ignores interrupts from the keyboard, which
 * the tool receives directly, and forwards the others to the tool. */
void foreground_start(struct shared_state *shared_state);
/* Waits until the tool's `watchdog` has exited, without reaping it, then restores the handling of
 * interrupts. `watchdog` is 0 if the tool did not start. */
void foreground_wait(struct shared_state *shared_state, pid_t watchdog);
