/* An iteration space: a loop nest that tracks offsets into up to three arrays. */
#pragma once

#include "hlo/shape.h"

constexpr int RT_SPACE_ARRAYS = 3;

struct rt_axis {
    size_t size;
    ptrdiff_t strides[RT_SPACE_ARRAYS]; /* in elements, one for each array */
};

/* `axes` is ordered from outermost to innermost. */
struct rt_space {
    struct rt_axis *axes;
    size_t rank;
    size_t count; /* number of points */
};

/* Returns a space of rank 0 (one point), with storage for `capacity` axes. */
struct rt_space rt_space_new(struct nx_arena *arena, size_t capacity);
/* Appends `axis` as the innermost axis. It is dropped if its size is 1, and merged into the
 * previous axis if the two are contiguous. */
void rt_space_add_axis(struct rt_space *space, struct rt_axis axis);
/* Removes and returns the axis at index `position`. */
struct rt_axis rt_space_remove_axis(struct rt_space *space, size_t position);
/* Removes and returns the innermost axis. Returns an axis of size 1 if the rank is 0. */
struct rt_axis rt_space_pop_axis(struct rt_space *space);

struct rt_cursor {
    ptrdiff_t offsets[RT_SPACE_ARRAYS];
    size_t index[HLO_MAX_RANK];
};

void rt_cursor_seek(struct rt_cursor *cursor, const struct rt_space *space, size_t point);

/* Advances `cursor` by one point, wrapping from the last point to the first. */
static inline void rt_cursor_advance(struct rt_cursor *cursor, const struct rt_space *space)
{
    for (size_t d = space->rank; d-- > 0;) {
        const struct rt_axis *axis = &space->axes[d];
        bool wraps = ++cursor->index[d] == axis->size;
        ptrdiff_t steps = wraps ? 1 - (ptrdiff_t)axis->size : 1;
        for (size_t array_index = 0; array_index < RT_SPACE_ARRAYS; array_index++)
            cursor->offsets[array_index] += steps * axis->strides[array_index];
        if (!wraps)
            return;
        cursor->index[d] = 0;
    }
}

/* `count` elements of an array, `stride` apart, starting at `offset`. */
struct rt_strided_range {
    size_t count;
    ptrdiff_t offset, stride;
};

/* Row-major strides, in elements. */
struct rt_strides {
    int64_t values[HLO_MAX_RANK];
};

struct rt_strides rt_get_strides(const struct hlo_shape *shape);
/* Returns the product of the dimensions of `shape` in [begin, end). */
size_t rt_get_extent(const struct hlo_shape *shape, size_t begin, size_t end);
