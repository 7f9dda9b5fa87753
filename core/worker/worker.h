/* The process in which a plugin's command runs. */
#pragma once

#include "common/outcome.h"

/* Entry point of the watchdog's child: loads `plugin_path`, and runs the command if it provides
 * it. */
[[noreturn]] void worker_main(const struct invocation *invocation,
                              struct shared_state *shared_state, const char *plugin_path);
/* As worker_main(), but without a supervisor: it calls finalize_run() itself. */
[[noreturn]] void worker_run_in_process(struct outcome *outcome, const char *plugin_path);
