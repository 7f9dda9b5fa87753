/* The strided copy that all data movement kernels use. */
#pragma once

#include "reference/space.h"

/* Array indices in the iteration space of a copy. */
enum rt_copy_array { RT_TO, RT_FROM };

struct rt_copy {
    struct rt_space planes;
    struct rt_axis rows, columns;
    size_t tile_rows, tile_columns;
    size_t row_tiles, column_tiles; /* per plane */
    size_t element_bytes;
};

/* Plans a copy over `space`, and takes ownership of its axes. */
struct rt_copy rt_copy_plan(struct rt_space space, size_t element_bytes);
/* Plans a copy of a box of size `dims` between arrays with the strides `to` and `from`. */
struct rt_copy rt_copy_plan_box(struct nx_arena *arena, struct hlo_ints dims, const int64_t *to,
                                const int64_t *from, size_t element_bytes);
/* Plans a copy into a dense array whose dimension i is dimension order[i] of `shape`. */
struct rt_copy rt_copy_plan_transpose(struct nx_arena *arena, const struct hlo_shape *shape,
                                      const int64_t *order);
void rt_copy_run(const struct rt_copy *copy, unsigned threads, void *to, const void *from);

/* Copies `count` elements. `to_stride` and `from_stride` are in elements. */
void rt_copy_line(void *to, ptrdiff_t to_stride, const void *from, ptrdiff_t from_stride,
                  size_t count, size_t element_bytes);
void rt_copy_bytes(unsigned threads, void *to, const void *from, size_t bytes);
void rt_fill_array(unsigned threads, void *to, const void *element, size_t count,
                   size_t element_bytes);
