/* A watchdog forks a worker, enforces its limits, and cleans up after it, even if the watchdog's
 * parent has been killed. It never writes to a stream, so it cannot block. The supervisor spawns
 * one for the command, and the command spawns one for each tool. */
#pragma once

#include "base/process_tree.h"
#include "common/shared_state.h"

/* The watchdog forwards other signals to the worker. After an interrupt signal, the worker has a
 * grace period before SIGKILL. */
#define WATCHDOG_EXPECT_EXIT (SIGRTMIN + 1) /* the terminal has interrupted the worker */

/* The signals that request termination. Zero-terminated. */
extern const int interrupt_signals[];

/* Returns the watchdog's executable. Its first argument is WATCHDOG_FLAG and the shared state's
 * name. */
const char *get_watchdog_program(struct nx_arena *arena);
/* Forks the worker, enforces shared_state->watchdog_config, and fills shared_state->end. Returns
 * only in the worker. */
void watchdog_fork_worker(struct shared_state *shared_state);
