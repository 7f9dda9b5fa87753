#include "passthrough.h"

#include "base/list.h"
#include "common/vendor.h"
#include "worker/tool.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *passthrough_find_vendor(const struct invocation *invocation)
{
    const char *back_end = getenv("NXCC_BACKEND");
    bool is_enabled = strcmp(invocation->program, VENDOR_NAME) == 0 &&
                      !(back_end && strcmp(back_end, "host") == 0);
    return is_enabled ? vendor_find(invocation->arena, nullptr) : nullptr;
}

int passthrough_run(const struct invocation *invocation, const char *const *argv)
{
    struct shared_state *shared_state = nx_try_alloc(invocation->arena, sizeof *shared_state);
    struct nxcc_tool tool = {.size = sizeof tool,
                             .argv = argv,
                             .time_limit = (double)invocation->timeout_ms / 1000,
                             .memory_limit = invocation->memory_limit};
    int status = shared_state ? tool_run(shared_state, &tool) : -ENOMEM;
    struct nx_error error;
    if (status < 0)
        nx_fail_errno(&error, -status, "cannot run %s", argv[0]);
    else if (status > 128)
        nx_fail(&error, "%s exited with status %d: killed by a signal, --timeout or --memory-limit",
                argv[0], status);
    else
        return status;
    return log_failure(&error);
}

bool passthrough_forward_command(struct outcome *outcome)
{
    const struct invocation *invocation = outcome->invocation;
    struct nx_string_list argv = {0};
    NX_PUSH(invocation->arena, &argv, passthrough_find_vendor(invocation));
    if (!argv.items[0])
        return false;
    const char *const *argument = flags_remove_driver_flags(invocation->line, FLAGS_NXCC_ONLY);
    do
        NX_PUSH(invocation->arena, &argv, *argument);
    while (*argument++);
    outcome->exit_info.status = passthrough_run(invocation, argv.items);
    return true;
}
