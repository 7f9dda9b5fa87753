/* Each thread must call sigaltstack() itself, and a plugin's threads do not. So the executable
 * interposes pthread_create() and thrd_create(), which plugins and their libraries, including
 * OpenMP, resolve before those of libc. */
#include "worker/threads.h"

#include <dlfcn.h>
#include <errno.h>
#include <nxcc/plugin.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <threads.h>

constexpr int SIGNAL_STACK_SIZE = 96 << 10;

/* A sanitizer that is linked statically must still see each thread start. */
[[gnu::weak]] extern typeof(pthread_create)
    sanitizer_create __asm__("__interceptor_pthread_create");

struct thread {
    void *(*posix_start)(void *);
    thrd_start_t standard_start;
    void *argument;
    char stack[SIGNAL_STACK_SIZE];
};

static bool is_enabled, has_key;
static pthread_key_t cleanup_key; /* its destructor frees a thread's signal stack */

/* Retains a sanitizer's signal stack, because the sanitizer unmaps the current one at thread
 * exit. */
static void install_stack(void *memory)
{
    stack_t previous, stack = {.ss_sp = memory, .ss_size = SIGNAL_STACK_SIZE};
    if (sigaltstack(&stack, &previous) == 0 && !(previous.ss_flags & SS_DISABLE))
        sigaltstack(&previous, nullptr);
}

static void free_thread(void *resource)
{
    struct thread *thread = resource;
    stack_t current;
    if (sigaltstack(nullptr, &current) == 0 && current.ss_sp == thread->stack)
        sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, nullptr);
    free(thread);
}

static void create_key(void)
{
    has_key = pthread_key_create(&cleanup_key, free_thread) == 0;
}

static void *run_thread(void *resource)
{
    struct thread *thread = resource;
    if (pthread_setspecific(cleanup_key, thread) == 0 && is_enabled)
        install_stack(thread->stack);
    if (thread->posix_start)
        return thread->posix_start(thread->argument);
    /* This is how thrd_join() expects the result. */
    return (void *)(intptr_t)thread->standard_start(thread->argument);
}

[[nodiscard]] static int start_thread(pthread_t *id, const pthread_attr_t *attributes,
                                      void *(*posix_start)(void *), thrd_start_t standard_start,
                                      void *argument)
{
    typeof(pthread_create) *create = sanitizer_create;
    if (!create)
        create = dlsym(RTLD_NEXT, "pthread_create");
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_key);
    struct thread *thread = create && has_key ? malloc(sizeof *thread) : nullptr;
    if (!thread)
        return EAGAIN;
    thread->posix_start = posix_start;
    thread->standard_start = standard_start;
    thread->argument = argument;
    int result = create(id, attributes, run_thread, thread);
    if (result != 0)
        free(thread);
    return result;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
NXCC_EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                               void *(*start)(void *), void *argument)
{
    return start_thread(id, attributes, start, nullptr, argument);
}

NXCC_EXPORT int thrd_create(thrd_t *id, thrd_start_t start, void *argument)
{
    return start_thread(id, nullptr, nullptr, start, argument) == 0 ? thrd_success : thrd_error;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

void threads_use_signal_stacks(void)
{
    static char main_stack[SIGNAL_STACK_SIZE];
    install_stack(main_stack);
    is_enabled = true;
}
