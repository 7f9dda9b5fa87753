#include "builtins.h"

#include "worker/host.h"

#include <string.h>

const struct builtin *const builtins[] = {&plugins_builtin, nullptr};

const struct builtin *builtin_find(const char *name)
{
    for (const struct builtin *const *builtin = builtins; *builtin; builtin++)
        if (strcmp((*builtin)->name, name) == 0)
            return *builtin;
    return nullptr;
}

int builtin_run(const struct builtin *builtin, const struct invocation *invocation)
{
    struct nxcc_host *host = host_new(invocation, nullptr, builtin->info);
    int status;
    const struct nxcc_arguments *arguments =
        host->parse(host, invocation->line->argc, invocation->line->argv, 0, &status);
    return arguments ? builtin->run(invocation, host, arguments) : status;
}
