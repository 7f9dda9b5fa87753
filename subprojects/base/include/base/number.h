/* Arithmetic on sizes. */
#pragma once

#include <stddef.h>

#define NX_MIN(a, b) ((a) < (b) ? (a) : (b))
#define NX_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline size_t nx_divide_up(size_t value, size_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline size_t nx_round_up(size_t value, size_t multiple)
{
    return nx_divide_up(value, multiple) * multiple;
}
