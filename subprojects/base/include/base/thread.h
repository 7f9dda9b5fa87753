/* Threads that a library starts in its caller's process. */
#pragma once

#include "base/list.h"

#include <pthread.h>
#include <signal.h>

/* Starts a thread that blocks asynchronous signals, which belong to the application's threads. */
[[nodiscard]] static inline bool
nx_start_background_thread(pthread_t *thread, void *(*function)(void *), void *context)
{
    static const int synchronous_signals[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    sigset_t blocked_signals, previous_signals;
    sigfillset(&blocked_signals);
    for (size_t i = 0; i < NX_COUNT(synchronous_signals); i++)
        sigdelset(&blocked_signals, synchronous_signals[i]);
    pthread_sigmask(SIG_SETMASK, &blocked_signals, &previous_signals);
    bool is_started = pthread_create(thread, nullptr, function, context) == 0;
    pthread_sigmask(SIG_SETMASK, &previous_signals, nullptr);
    return is_started;
}
