/* The monotonic clock, for measuring durations. */
#pragma once

#include <stdint.h>
#include <time.h>

#define NX_NANOSECONDS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t nx_get_monotonic_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * NX_NANOSECONDS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static inline double nx_get_monotonic_seconds(void)
{
    return (double)nx_get_monotonic_ns() / NX_NANOSECONDS_PER_SECOND;
}
