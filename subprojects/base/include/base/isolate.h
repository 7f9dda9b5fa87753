/* Runs code that may crash or hang, such as a plugin's, in child processes. */
#pragma once

#include "base/arena.h"

struct isolation_config {
    /* Runs in a forked process. `result` is `result_size` zeroed bytes of shared memory. */
    void (*job)(void *context, size_t index, void *result);
    void *context;
    size_t count, result_size;
    int timeout_ms; /* timeout of each job */
};

enum isolated_termination {
    ISOLATED_NOT_RUN, /* fork() or mmap() failed */
    ISOLATED_RETURNED,
    ISOLATED_EXITED,
    ISOLATED_SIGNALLED,
    ISOLATED_TIMED_OUT
};

struct isolated_result {
    enum isolated_termination termination;
    int code; /* the exit status or the signal */
    void *result;
};

/* Runs the jobs concurrently, then kills and reaps their descendants. Returns one result per
 * job. */
const struct isolated_result *run_isolated(struct nx_arena *arena,
                                           const struct isolation_config *isolation);
