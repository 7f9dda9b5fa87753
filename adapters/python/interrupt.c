#include "interrupt.h"

#include <signal.h>

static atomic_bool is_interrupted;
static struct sigaction previous_action;

static void handle_interrupt(int signal_number, siginfo_t *info, void *context)
{
    if (previous_action.sa_flags & SA_SIGINFO)
        previous_action.sa_sigaction(signal_number, info, context);
    else
        previous_action.sa_handler(signal_number);
    is_interrupted = true;
}

const atomic_bool *interrupt_start_watching()
{
    struct sigaction action;
    if (sigaction(SIGINT, nullptr, &action) != 0 || action.sa_handler == SIG_DFL ||
        action.sa_handler == SIG_IGN)
        return nullptr;
    /* A child inherits this handler if another thread forks during an execution. */
    if (action.sa_sigaction != handle_interrupt)
        previous_action = action;
    is_interrupted = false;
    action.sa_sigaction = handle_interrupt;
    action.sa_flags |= SA_SIGINFO;
    sigaction(SIGINT, &action, nullptr);
    return &is_interrupted;
}

void interrupt_stop_watching()
{
    sigaction(SIGINT, &previous_action, nullptr);
}
