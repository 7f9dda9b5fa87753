/* Adapts the cache library to the plugin host. A plugin adds support_cache_sources to use it. */
#pragma once

#include "support/command.h"
#include "vendor/remote_cache.h"

/* Initializes `local` and `remote` from `location`: a directory, or an S3 URL. `remote->url` is
 * NULL for a directory. If an NXCC_CACHE_* variable is invalid, fails, and leaves both usable but
 * without a size limit. */
[[nodiscard]] bool command_open_cache(struct command *command, const char *location,
                                      struct cache *local, struct remote_cache *remote,
                                      struct nx_error *error);
/* Calls cache_identify_compiler(), with the host running the subprocesses. */
[[nodiscard]] bool command_identify_compiler(struct command *command, const struct cache *cache,
                                             const char *program, enum cache_version_policy memory,
                                             struct cache_compiler *out, struct nx_error *error);
/* Calls cache_key_start() with this process's environment. */
struct cache_key *command_start_cache_key(struct command *command,
                                          const struct compile_options *options);
