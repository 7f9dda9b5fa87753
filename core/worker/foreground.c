#include "worker/foreground.h"

#include "worker/watchdog.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic pid_t foreground_watchdog; /* 0 until the tool has started */
static _Atomic int last_signal;
static struct sigaction previous_actions[NSIG];

static void forward_interrupt(int signal_number, siginfo_t *info, void *)
{
    if (info->si_code == SI_KERNEL && signal_number != SIGHUP)
        return;
    int saved_errno = errno;
    last_signal = signal_number;
    pid_t watchdog = foreground_watchdog;
    if (watchdog)
        kill(watchdog, signal_number);
    errno = saved_errno;
}

void foreground_start(struct shared_state *shared_state)
{
    const struct sigaction action = {.sa_sigaction = forward_interrupt,
                                     .sa_flags = SA_SIGINFO | SA_RESTART};
    foreground_watchdog = last_signal = 0;
    for (const int *interrupt = interrupt_signals; *interrupt; interrupt++)
        if (sigaction(*interrupt, nullptr, &previous_actions[*interrupt]) == 0 &&
            previous_actions[*interrupt].sa_handler != SIG_IGN)
            sigaction(*interrupt, &action, nullptr);
    shared_state->tool.in_foreground = true;
}

void foreground_wait(struct shared_state *shared_state, pid_t watchdog)
{
    if (watchdog) {
        foreground_watchdog = watchdog;
        if (last_signal)
            kill(watchdog, last_signal);
        siginfo_t info;
        TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)watchdog, &info, WEXITED | WNOWAIT));
    }
    shared_state->tool.in_foreground = false;
    for (const int *interrupt = interrupt_signals; *interrupt; interrupt++)
        sigaction(*interrupt, &previous_actions[*interrupt], nullptr);
}
