/* Copies a range of a strided view to contiguous memory. */
#pragma once

#include "hlo/view.h"

/* A compact form of hlo_view that stores only `count` axes. */
struct rt_view {
    int64_t offset;
    size_t count;
    const struct hlo_axis *axes;
};

struct rt_view rt_compact_view(struct nx_arena *arena, const struct hlo_view *view);
/* Returns the source offset of index `element` of `view`. */
int64_t rt_view_get_offset(const struct rt_view *view, size_t element);

/* Returns elements [first, first + count) of `view`, of `size` bytes each: a pointer into `source`
 * if they are contiguous there, or else a copy in `buffer`. */
const void *rt_gather_view(const struct rt_view *view, const void *source, size_t size,
                           size_t first, size_t count, void *buffer);
