/* Decides whether the host has the memory for an allocation. */
#pragma once

#include "engine/engine.h"

#include <stdckdint.h>

static inline uint64_t engine_add_saturating(uint64_t a, uint64_t b)
{
    return ckd_add(&a, a, b) ? UINT64_MAX : a;
}

static inline uint64_t engine_multiply_saturating(uint64_t a, uint64_t b)
{
    return ckd_mul(&a, a, b) ? UINT64_MAX : a;
}

/* Returns the bytes that this process can still use, or UINT64_MAX if `requested_bytes` is too
 * small to justify the query. */
uint64_t engine_get_available_memory(uint64_t requested_bytes);
/* Fills `error` for a failed host allocation of `size` bytes. */
void engine_report_allocation_failure(size_t size, struct nx_error *error);
