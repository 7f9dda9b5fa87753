/* Colours the interference graph of the buffers. Lifetimes are intervals, so one walk in time order
 * is enough. A colour is a slot as large as its largest buffer; free ones are stacked by size
 * class, so that the slot most likely to be in cache is reused first. */
#include "plan/plan.h"

constexpr int SIZE_CLASS_COUNT = 64;
constexpr int MAX_CLASSES_UP = 3;
constexpr int MAX_CLASSES_DOWN = 2;

struct color {
    size_t bytes, offset;
    size_t next_free; /* the next free colour of this class, or 0 */
};

static int get_size_class(size_t bytes)
{
    return SIZE_CLASS_COUNT - 1 - __builtin_clzll(bytes);
}

/* Pops a free color of a size class near that of `bytes`, or returns 0. A distant class would waste
 * a large slot, or enlarge one that small buffers use. */
static size_t pop_free_color(const struct color *colors, size_t *free_stacks, size_t bytes)
{
    int exact_class = get_size_class(bytes);
    for (int i = 0; i <= MAX_CLASSES_UP + MAX_CLASSES_DOWN; i++) {
        int class = i <= MAX_CLASSES_UP ? exact_class + i : exact_class - (i - MAX_CLASSES_UP);
        size_t color = class >= 0 && class < SIZE_CLASS_COUNT ? free_stacks[class] : 0;
        if (color) {
            free_stacks[class] = colors[color].next_free;
            return color;
        }
    }
    return 0;
}

bool rt_allocate_coloring(struct nx_arena *scratch, struct rt_frame *frame)
{
    size_t count = frame->temporaries.count, color_count = 0, free_stacks[SIZE_CLASS_COUNT] = {0};
    struct color *colors = NX_NEW(scratch, struct color, count + 1);
    struct rt_buffer **expiring = rt_sort_by_last_use(scratch, frame);

    /* `location` holds a buffer's colour until the colours have offsets. */
    for (size_t i = 0; i < count; i++) {
        struct rt_buffer *buffer = frame->temporaries.items[i];
        for (; (*expiring)->last < buffer->first; expiring++) {
            struct color *freed = &colors[(*expiring)->location];
            freed->next_free = free_stacks[get_size_class(freed->bytes)];
            free_stacks[get_size_class(freed->bytes)] = (*expiring)->location;
        }
        size_t bytes = rt_align_size(buffer->bytes),
               color = pop_free_color(colors, free_stacks, bytes);
        buffer->location = color ? color : ++color_count;
        colors[buffer->location].bytes = NX_MAX(colors[buffer->location].bytes, bytes);
    }

    size_t end = 0;
    for (size_t color = 1; color <= color_count; color++) {
        colors[color].offset = end;
        end += colors[color].bytes;
        if (end > RT_MAX_FRAME_BYTES)
            return false;
    }
    for (size_t i = 0; i < count; i++)
        frame->temporaries.items[i]->location =
            colors[frame->temporaries.items[i]->location].offset;
    return true;
}
