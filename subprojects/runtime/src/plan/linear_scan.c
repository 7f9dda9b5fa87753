/* Best-fit allocation in schedule order; adjacent free blocks are coalesced. Unlike in coloring,
 * several small buffers can reuse the memory of a large one. */
#include "plan/plan.h"

#include <string.h>

struct free_block {
    size_t start, end;
};

/* Sorted by address. The last one is the unused space above the frame. */
struct free_list {
    struct free_block *items;
    size_t count;
};

static void remove_block(struct free_list *free_list, size_t index)
{
    free_list->count--;
    memmove(free_list->items + index, free_list->items + index + 1,
            (free_list->count - index) * sizeof(struct free_block));
}

static size_t allocate_block(struct free_list *free_list, size_t bytes)
{
    struct free_block *best = &free_list->items[free_list->count - 1];
    for (struct free_block *free_block = free_list->items;
         free_block < free_list->items + free_list->count; free_block++) {
        size_t size = free_block->end - free_block->start;
        if (size >= bytes && size < best->end - best->start)
            best = free_block;
        if (size == bytes)
            break;
    }
    size_t start = best->start;
    best->start += bytes;
    if (best->start == best->end)
        remove_block(free_list, (size_t)(best - free_list->items));
    return start;
}

static void release_block(struct free_list *free_list, struct free_block freed)
{
    size_t index = free_list->count - 1;
    while (index > 0 && free_list->items[index - 1].start > freed.start)
        index--;
    struct free_block *above = &free_list->items[index];
    bool joins_below = index > 0 && above[-1].end == freed.start;
    bool joins_above = above->start == freed.end;
    if (joins_below && joins_above) {
        above[-1].end = above->end;
        remove_block(free_list, index);
    } else if (joins_below) {
        above[-1].end = freed.end;
    } else if (joins_above) {
        above->start = freed.start;
    } else {
        memmove(above + 1, above, (free_list->count++ - index) * sizeof *above);
        *above = freed;
    }
}

bool rt_allocate_linear_scan(struct nx_arena *scratch, struct rt_frame *frame)
{
    struct free_list free_list = {NX_NEW(scratch, struct free_block, frame->temporaries.count + 1),
                                  1};
    free_list.items[0].end = SIZE_MAX;
    struct rt_buffer **expiring = rt_sort_by_last_use(scratch, frame);
    for (size_t i = 0; i < frame->temporaries.count; i++) {
        struct rt_buffer *buffer = frame->temporaries.items[i];
        for (; (*expiring)->last < buffer->first; expiring++) {
            size_t start = (*expiring)->location;
            release_block(&free_list,
                          (struct free_block){start, start + rt_align_size((*expiring)->bytes)});
        }
        buffer->location = allocate_block(&free_list, rt_align_size(buffer->bytes));
        if (buffer->location + buffer->bytes > RT_MAX_FRAME_BYTES)
            return false;
    }
    return true;
}
