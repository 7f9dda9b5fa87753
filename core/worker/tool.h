/* Implements the tool functions of nxcc_host. Each tool runs under its own watchdog. */
#pragma once

#include "common/shared_state.h"

/* `shared_state` is the command's. It records the running tools, and the fatal signal of one
 * started by tool_run(). */
struct nxcc_process *tool_start(struct shared_state *shared_state, const struct nxcc_tool *options);
int tool_wait(struct nxcc_host *host, struct nxcc_process *const *processes, size_t count,
              double seconds);
void tool_cancel(struct nxcc_host *host, struct nxcc_process *process, enum nxcc_cancel mode);
void tool_release(struct nxcc_host *host, struct nxcc_process *process);
[[nodiscard]] int tool_run(struct shared_state *shared_state, const struct nxcc_tool *options);
