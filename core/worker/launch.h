/* Spawns a tool under a watchdog, and reaps the watchdog. */
#pragma once

#include "common/shared_state.h"

struct launch {
    struct shared_state *shared_state; /* shared with the watchdog, or NULL */
    pid_t watchdog;                    /* 0 if not started, or reaped */
    int pipes[2];                      /* read ends of the tool's stdout and stderr, or -1 */
};

/* Returns 0 or an errno. In both cases the caller closes the pipes and detaches the shared
 * state. */
[[nodiscard]] int launch_tool(struct nx_arena *arena, const struct nxcc_tool *tool,
                              struct launch *launch);
/* Executes the tool in the watchdog's child. `arguments` are the watchdog's, after WATCHDOG_FLAG.
 */
[[noreturn]] void launch_exec_tool(struct nx_arena *arena, struct shared_state *shared_state,
                                   char **arguments);
bool launch_has_exited(const struct launch *launch);
/* Waits for the watchdog, and returns its wait status. */
int launch_reap(struct launch *launch);
/* Kills all tools, and reaps their watchdogs. Async-signal-safe. */
void launch_kill_all(void);
