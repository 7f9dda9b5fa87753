/* The system trace, which records when each execution starts and stops. */
#pragma once

#include "base/clock.h"
#include "runtime.h"

extern atomic_bool is_tracing;

/* Returns the time for end_traced_execution(), or 0 if the trace is stopped. */
static inline uint64_t begin_traced_execution(void)
{
    return is_tracing ? nx_get_monotonic_ns() : 0;
}

void end_traced_execution(size_t core_index, uint64_t start_time);

/* For the handlers of fork(). */
void lock_trace(void);
void unlock_trace(void);
