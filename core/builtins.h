/* The built-in commands. Their names are reserved. */
#pragma once

#include "common/invocation.h"

struct builtin {
    const char *name;
    const struct nxcc_command_info *info;
    /* Runs in the supervising process, after its flags have been parsed by `info`. */
    int (*run)(const struct invocation *invocation, struct nxcc_host *host,
               const struct nxcc_arguments *arguments);
};

/* NULL-terminated. */
extern const struct builtin *const builtins[];
extern const struct builtin plugins_builtin;

/* Returns the built-in command `name`, or NULL. */
const struct builtin *builtin_find(const char *name);
int builtin_run(const struct builtin *builtin, const struct invocation *invocation);
