/* Crashes, each in a function whose name the stack trace must contain. */
#include "crashes.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <unistd.h>

static int *volatile null_pointer;
static void (*volatile null_function)(void);
static volatile int always_zero;

[[gnu::always_inline]] static inline void store_through_null(void)
{
    *null_pointer = 1; /* the faulting line */
}

[[gnu::noinline]] static void segfault(void)
{
    store_through_null();
}

[[gnu::noinline]] static void call_null(void)
{
    null_function();
    always_zero = 0;
}

[[gnu::noinline]] static int recurse(void *unused)
{
    volatile char frame[256] = {0};
    return always_zero ? 0 : recurse(unused) + frame[0];
}

static void *recurse_in_thread(void *unused)
{
    recurse(unused);
    return nullptr;
}

static void overflow_in_posix_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, nullptr, recurse_in_thread, nullptr) == 0)
        pthread_join(thread, nullptr);
}

static void overflow_in_standard_thread(void)
{
    thrd_t thread;
    if (thrd_create(&thread, recurse, nullptr) == thrd_success)
        thrd_join(thread, nullptr);
}

static void overflow_in_openmp(void)
{
#ifdef _OPENMP
#pragma omp parallel num_threads(2)
    if (gettid() != getpid())
        recurse(nullptr);
#endif
}

void trigger_crash(const char *cause)
{
    if (strcmp(cause, "abort") == 0)
        abort();
    if (strcmp(cause, "segv") == 0)
        segfault();
    if (strcmp(cause, "null-call") == 0)
        call_null();
    if (strcmp(cause, "overflow") == 0)
        recurse(nullptr);
    if (strcmp(cause, "pthread-overflow") == 0)
        overflow_in_posix_thread();
    if (strcmp(cause, "thrd-overflow") == 0)
        overflow_in_standard_thread();
    if (strcmp(cause, "openmp-overflow") == 0)
        overflow_in_openmp();
}
