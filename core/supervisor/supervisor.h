/* Runs a plugin's command in a child process, and monitors it. */
#pragma once

#include "common/outcome.h"
#include "registry/registry.h"

/* Fills `outcome` and returns true. Returns false if `file` does not provide the command, and marks
 * `file` as rejected if it failed to load. */
[[nodiscard]] bool supervise_command(struct outcome *outcome, struct plugin_file *file);
