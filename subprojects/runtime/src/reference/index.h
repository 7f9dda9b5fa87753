/* Reading and clamping of indices that are tensor elements. */
#pragma once

#include "base/number.h"
#include "tensor/type.h"

#include <stdint.h>

/* Returns data[offset]. A u64 above INT64_MAX saturates, so that it remains out of bounds. */
static inline int64_t rt_read_index(enum nx_type type, const void *data, ptrdiff_t offset)
{
    switch (type) {
    case NX_S32:
        return ((const int32_t *)data)[offset];
    case NX_U32:
        return ((const uint32_t *)data)[offset];
    case NX_S64:
        return ((const int64_t *)data)[offset];
    case NX_U64:
        return (int64_t)NX_MIN(((const uint64_t *)data)[offset], INT64_MAX);
    case NX_S16:
        return ((const int16_t *)data)[offset];
    case NX_U16:
        return ((const uint16_t *)data)[offset];
    case NX_U8:
        return ((const uint8_t *)data)[offset];
    default:
        return ((const int8_t *)data)[offset];
    }
}

/* A dimension in which a run-time index selects the start of a window. */
struct rt_start_range {
    int64_t max_start; /* maximum start index that keeps the window in bounds */
    int64_t stride;
};

static inline ptrdiff_t rt_get_clamped_offset(struct rt_start_range start, int64_t index)
{
    return NX_MIN(NX_MAX(index, 0), start.max_start) * start.stride;
}
