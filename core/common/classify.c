#include "common/classify.h"

#include <nxcc/plugin.h>
#include <signal.h>

constexpr int SIGNAL_BASE = 128;

int get_relayed_signal(int status)
{
    int signal_number = status - SIGNAL_BASE;
    return signal_number == SIGABRT || signal_number == SIGKILL || signal_number == SIGSEGV
               ? signal_number
               : 0;
}

static struct termination classify_signal(int signal_number, bool in_tool)
{
    switch (signal_number) {
    case SIGINT:
    case SIGTERM:
    case SIGHUP:
    case SIGQUIT:
    case SIGPIPE:
        return (struct termination){TERMINATION_INTERRUPTED, signal_number,
                                    SIGNAL_BASE + signal_number, in_tool};
    case SIGKILL:
        return (struct termination){TERMINATION_KILLED, signal_number, NXCC_EXIT_FAILURE, in_tool};
    default:
        return (struct termination){TERMINATION_CRASH, signal_number, NXCC_EXIT_FAILURE, in_tool};
    }
}

struct termination classify_termination(const struct exit_info *exit_info)
{
    /* If nxcc stopped the worker, its reason takes precedence over the signal that it sent. */
    if (exit_info->interrupt)
        return classify_signal(exit_info->interrupt, false);
    if (exit_info->memory_limit_exceeded)
        return (struct termination){TERMINATION_MEMORY_LIMIT, SIGKILL, NXCC_EXIT_FAILURE, false};
    if (exit_info->deadline_exceeded)
        return (struct termination){.kind = TERMINATION_TIMEOUT, .exit_status = NXCC_EXIT_FAILURE};
    /* libuv reports status 0 for a process killed by a signal, so check the signal first. */
    if (exit_info->signal)
        return classify_signal(exit_info->signal, false);
    if (exit_info->status == NXCC_EXIT_OK)
        return (struct termination){.kind = TERMINATION_SUCCESS};
    if (exit_info->tool_signal)
        return classify_signal(exit_info->tool_signal, true);
    if (get_relayed_signal(exit_info->status))
        return classify_signal(get_relayed_signal(exit_info->status), false);
    return (struct termination){.kind = exit_info->reported_bug ? TERMINATION_INTERNAL_ERROR
                                                                : TERMINATION_FAILURE,
                                .exit_status = exit_info->status};
}

int get_banner_number(struct termination termination)
{
    return termination.signal && termination.kind != TERMINATION_INTERRUPTED
               ? SIGNAL_BASE + termination.signal
               : 0;
}
