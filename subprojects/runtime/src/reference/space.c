#include "reference/space.h"

#include <string.h>

struct rt_space rt_space_new(struct nx_arena *arena, size_t capacity)
{
    return (struct rt_space){.axes = NX_NEW(arena, struct rt_axis, capacity), .count = 1};
}

static bool can_merge_axes(const struct rt_axis *outer, const struct rt_axis *inner)
{
    for (size_t array_index = 0; array_index < RT_SPACE_ARRAYS; array_index++) {
        if (outer->strides[array_index] != inner->strides[array_index] * (ptrdiff_t)inner->size)
            return false;
    }
    return true;
}

void rt_space_add_axis(struct rt_space *space, struct rt_axis axis)
{
    if (axis.size == 1)
        return;
    space->count *= axis.size;
    if (space->rank > 0 && can_merge_axes(&space->axes[space->rank - 1], &axis))
        axis.size *= space->axes[--space->rank].size;
    space->axes[space->rank++] = axis;
}

struct rt_axis rt_space_remove_axis(struct rt_space *space, size_t position)
{
    struct rt_axis removed = space->axes[position];
    space->rank--;
    memmove(&space->axes[position], &space->axes[position + 1],
            (space->rank - position) * sizeof removed);
    space->count = 1;
    for (size_t d = 0; d < space->rank; d++)
        space->count *= space->axes[d].size;
    return removed;
}

struct rt_axis rt_space_pop_axis(struct rt_space *space)
{
    return space->rank > 0 ? rt_space_remove_axis(space, space->rank - 1)
                           : (struct rt_axis){.size = 1};
}

void rt_cursor_seek(struct rt_cursor *cursor, const struct rt_space *space, size_t point)
{
    memset(cursor->offsets, 0, sizeof cursor->offsets);
    for (size_t d = space->rank; d-- > 0;) {
        const struct rt_axis *axis = &space->axes[d];
        cursor->index[d] = 0;
        if (point == 0)
            continue;
        cursor->index[d] = point % axis->size;
        point /= axis->size;
        for (size_t array_index = 0; array_index < RT_SPACE_ARRAYS; array_index++)
            cursor->offsets[array_index] +=
                (ptrdiff_t)cursor->index[d] * axis->strides[array_index];
    }
}

struct rt_strides rt_get_strides(const struct hlo_shape *shape)
{
    struct rt_strides strides;
    hlo_compute_strides(shape, strides.values);
    return strides;
}

size_t rt_get_extent(const struct hlo_shape *shape, size_t begin, size_t end)
{
    size_t extent = 1;
    for (size_t d = begin; d < end; d++)
        extent *= (size_t)shape->dims[d];
    return extent;
}
