/* The actions of `nxcc cache`. */
#pragma once

#include "base/json.h"
#include "support/cache.h"

constexpr int JSON_VERSION = 1;

struct action_call {
    struct command *command;
    const char *operand;                     /* NULL if the action has no operand */
    struct nx_string_list compile_arguments; /* the arguments after -- */
    bool json;
};

/* Selects the cache: --cache, else `fallback` if it is not NULL, else NXCC_CACHE. */
[[nodiscard]] bool select_cache(struct command *command, const char *fallback, struct cache *local,
                                struct remote_cache *remote, struct nx_error *error);

[[nodiscard]] bool run_stats(const struct action_call *call, struct nx_error *error);
[[nodiscard]] bool run_trim(const struct action_call *call, struct nx_error *error);
[[nodiscard]] bool run_explain(const struct action_call *call, struct nx_error *error);
[[nodiscard]] bool run_scan(const struct action_call *call, struct nx_error *error);
