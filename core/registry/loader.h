/* Loads one plugin file. Loading runs the plugin's code, so the supervisor does it only in a
 * child. */
#pragma once

#include "base/arena.h"

#include <nxcc/plugin.h>

constexpr int MAX_COMMAND_NAME_LENGTH = 64;
constexpr int LOAD_TIMEOUT_MS = 3000;

#define PLUGINS_COMMAND "plugins" /* a built-in command, so the name is reserved */

struct plugin {
    unsigned abi; /* set even on failure, once it is known */
    const char *name;
    const struct nxcc_command_info *info; /* in this version's layout; never NULL */
    int (*run)(struct nxcc_host *host, int argc, char **argv);
};

/* On failure, `error` says why `path` is not a valid plugin, and omits the path. */
[[nodiscard]] bool plugin_load(struct nx_arena *arena, const char *path, struct plugin *plugin,
                               struct nx_error *error);
/* Checks that `name` is a valid command name for a plugin. */
[[nodiscard]] bool plugin_check_name(const char *name, struct nx_error *error);
