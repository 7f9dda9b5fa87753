/* Command metadata for the help, the manual and shell completion. */
#pragma once

#include "common/invocation.h"
#include "registry/registry.h"

struct catalog {
    struct flags_command *items;
    size_t count, capacity;
};

/* Scans `registry`, and lists the plugins' commands followed by the built-in ones. */
struct catalog catalog_new(struct registry *registry);

/* Handlers of --manual and --complete. Each returns the exit status. */
int catalog_print_manual(const struct invocation *invocation, const char *format_name);
int catalog_print_completions(const struct invocation *invocation, const char *partial);
