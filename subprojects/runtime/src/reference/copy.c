/* A copy is a sequence of planes, split into tiles that are distributed over threads. The columns
 * of a plane are the destination's innermost axis. Its rows are the source's innermost axis if that
 * differs, so that a transpose reads and writes full cache lines. */
#include "reference/copy.h"

#include "reference/reference.h"
#include "reference/short_rows.h"

#include <stdlib.h>

constexpr int TILE_BYTES = 32 << 10;
constexpr int TRANSPOSE_TILE_SIZE = 64;

static void copy_lines(char *to, const char *from, struct rt_axis rows, struct rt_axis columns,
                       size_t size)
{
    for (ptrdiff_t row = 0; row < (ptrdiff_t)rows.size; row++)
        rt_copy_strided(rt_get_element(to, row * rows.strides[RT_TO], size), columns.strides[RT_TO],
                        rt_get_element(from, row * rows.strides[RT_FROM], size),
                        columns.strides[RT_FROM], columns.size, size);
}

void rt_copy_line(void *to, ptrdiff_t to_stride, const void *from, ptrdiff_t from_stride,
                  size_t count, size_t element_bytes)
{
    rt_copy_strided(to, to_stride, from, from_stride, count, element_bytes);
}

/* The last block in each dimension overlaps the previous one, so no remainder loop is needed. */
static void transpose_u32(uint32_t *to, const uint32_t *from, struct rt_axis rows,
                          struct rt_axis columns)
{
    ptrdiff_t to_stride = rows.strides[RT_TO], from_stride = columns.strides[RT_FROM];
    for (size_t i = 0; i < rows.size; i += RT_TRANSPOSE_SIZE) {
        ptrdiff_t row = (ptrdiff_t)NX_MIN(i, rows.size - RT_TRANSPOSE_SIZE);
        for (size_t j = 0; j < columns.size; j += RT_TRANSPOSE_SIZE) {
            ptrdiff_t column = (ptrdiff_t)NX_MIN(j, columns.size - RT_TRANSPOSE_SIZE);
            rt_transpose_4x4(to + row * to_stride + column, to_stride,
                             from + column * from_stride + row, from_stride);
        }
    }
}

/* Returns true for 4-byte elements that form short dense rows in array `interleaved`, where the
 * other array is contiguous along `long_axis`. */
static bool is_interleaved(struct rt_axis long_axis, struct rt_axis short_axis,
                           enum rt_copy_array interleaved, size_t element_bytes)
{
    return element_bytes == sizeof(uint32_t) && short_axis.size >= 2 &&
           short_axis.size < RT_TRANSPOSE_SIZE && short_axis.strides[interleaved] == 1 &&
           long_axis.strides[interleaved] == (ptrdiff_t)short_axis.size &&
           long_axis.strides[!interleaved] == 1;
}

static void interleave_tile(void *to, const uint32_t *from, struct rt_axis rows,
                            struct rt_axis columns)
{
    const void *sources[RT_MAX_INTERLEAVED_COLUMNS];
    for (ptrdiff_t j = 0; j < (ptrdiff_t)columns.size; j++)
        sources[j] = from + j * columns.strides[RT_FROM];
    rt_interleave_u32(to, sources, columns.size, rows.size);
}

static void deinterleave_tile(uint32_t *to, const uint32_t *from, struct rt_axis rows,
                              struct rt_axis columns)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)rows.size; i++)
        rt_copy_rows(to + i * rows.strides[RT_TO], 1, from + i, columns.strides[RT_FROM],
                     columns.size, 1, sizeof *to);
}

static void copy_tile(void *to, const void *from, struct rt_axis rows, struct rt_axis columns,
                      size_t element_bytes)
{
    if (element_bytes == sizeof(uint32_t) && rows.strides[RT_FROM] == 1 &&
        columns.strides[RT_TO] == 1 && columns.strides[RT_FROM] != 0 &&
        rows.size >= RT_TRANSPOSE_SIZE && columns.size >= RT_TRANSPOSE_SIZE)
        transpose_u32(to, from, rows, columns);
    else if (columns.strides[RT_TO] == 1 && columns.strides[RT_FROM] == 1)
        rt_copy_rows(to, rows.strides[RT_TO], from, rows.strides[RT_FROM], rows.size, columns.size,
                     element_bytes);
    else if (is_interleaved(rows, columns, RT_TO, element_bytes))
        interleave_tile(to, from, rows, columns);
    else if (is_interleaved(columns, rows, RT_FROM, element_bytes))
        deinterleave_tile(to, from, rows, columns);
    else if (columns.size < RT_TRANSPOSE_SIZE && rows.size > columns.size)
        copy_lines(to, from, columns, rows, element_bytes);
    else
        copy_lines(to, from, rows, columns, element_bytes);
}

struct copy_job {
    const struct rt_copy *copy;
    char *to;
    const char *from;
};

static void copy_tiles(void *context, size_t begin, size_t end, unsigned)
{
    const struct copy_job *job = context;
    const struct rt_copy *copy = job->copy;
    size_t size = copy->element_bytes;
    size_t column = begin % copy->column_tiles * copy->tile_columns;
    size_t row = begin / copy->column_tiles % copy->row_tiles * copy->tile_rows;
    struct rt_cursor plane;
    rt_cursor_seek(&plane, &copy->planes, begin / copy->column_tiles / copy->row_tiles);
    for (size_t tile = begin; tile < end; tile++) {
        struct rt_axis rows = copy->rows;
        struct rt_axis columns = copy->columns;
        ptrdiff_t offsets[2];
        for (size_t array_index = 0; array_index < NX_COUNT(offsets); array_index++) {
            offsets[array_index] = plane.offsets[array_index] +
                                   (ptrdiff_t)row * rows.strides[array_index] +
                                   (ptrdiff_t)column * columns.strides[array_index];
        }
        rows.size = NX_MIN(copy->tile_rows, rows.size - row);
        columns.size = NX_MIN(copy->tile_columns, columns.size - column);
        copy_tile(rt_get_element(job->to, offsets[RT_TO], size),
                  rt_get_element(job->from, offsets[RT_FROM], size), rows, columns, size);
        column = (column + columns.size == copy->columns.size) ? 0 : column + columns.size;
        if (column == 0)
            row = (row + rows.size == copy->rows.size) ? 0 : row + rows.size;
        if (column == 0 && row == 0)
            rt_cursor_advance(&plane, &copy->planes);
    }
}

void rt_copy_run(const struct rt_copy *copy, unsigned threads, void *to, const void *from)
{
    size_t tiles = copy->planes.count * copy->row_tiles * copy->column_tiles;
    if (tiles == 1) {
        copy_tile(to, from, copy->rows, copy->columns, copy->element_bytes);
    } else if (tiles > 0) {
        rt_parallel_for(threads, tiles, copy->tile_rows * copy->tile_columns, copy_tiles,
                        &(struct copy_job){copy, to, from});
    }
}

/* Returns the index of the axis along which the source is contiguous, or `space->rank`. */
static size_t find_contiguous_source_axis(const struct rt_space *space)
{
    size_t d = 0;
    while (d < space->rank && labs(space->axes[d].strides[RT_FROM]) != 1)
        d++;
    return d;
}

struct rt_copy rt_copy_plan(struct rt_space space, size_t element_bytes)
{
    struct rt_copy copy = {.element_bytes = element_bytes};
    if (space.count == 0)
        return copy;
    copy.columns = rt_space_pop_axis(&space);
    size_t source_axis = find_contiguous_source_axis(&space);
    bool transposes = labs(copy.columns.strides[RT_FROM]) > 1 && source_axis < space.rank;
    copy.rows = transposes ? rt_space_remove_axis(&space, source_axis) : rt_space_pop_axis(&space);
    copy.planes = space;
    size_t area =
        transposes ? (size_t)TRANSPOSE_TILE_SIZE * TRANSPOSE_TILE_SIZE : TILE_BYTES / element_bytes;
    size_t width = transposes ? area / NX_MIN(copy.rows.size, TRANSPOSE_TILE_SIZE) : area;
    copy.tile_columns = NX_MIN(copy.columns.size, width);
    copy.tile_rows = NX_MIN(copy.rows.size, area / copy.tile_columns);
    copy.column_tiles = nx_divide_up(copy.columns.size, copy.tile_columns);
    copy.row_tiles = nx_divide_up(copy.rows.size, copy.tile_rows);
    return copy;
}

struct rt_copy rt_copy_plan_box(struct nx_arena *arena, struct hlo_ints dims, const int64_t *to,
                                const int64_t *from, size_t element_bytes)
{
    struct rt_space space = rt_space_new(arena, dims.count);
    for (size_t d = 0; d < dims.count; d++)
        rt_space_add_axis(&space, (struct rt_axis){(size_t)dims.items[d], {to[d], from[d]}});
    return rt_copy_plan(space, element_bytes);
}

struct rt_copy rt_copy_plan_transpose(struct nx_arena *arena, const struct hlo_shape *shape,
                                      const int64_t *order)
{
    struct rt_strides source = rt_get_strides(shape);
    int64_t dims[HLO_MAX_RANK];
    int64_t to[HLO_MAX_RANK];
    int64_t from[HLO_MAX_RANK];
    int64_t stride = 1;
    for (size_t d = shape->rank; d-- > 0;) {
        dims[d] = shape->dims[order[d]];
        from[d] = source.values[order[d]];
        to[d] = stride;
        stride *= dims[d];
    }
    return rt_copy_plan_box(arena, (struct hlo_ints){dims, shape->rank}, to, from,
                            rt_get_element_bytes(shape));
}

static void copy_1d(unsigned threads, void *to, const void *from, ptrdiff_t from_stride,
                    size_t count, size_t element_bytes)
{
    struct rt_axis axis = {count, {1, from_stride}};
    struct rt_copy copy = rt_copy_plan((struct rt_space){&axis, 1, count}, element_bytes);
    rt_copy_run(&copy, threads, to, from);
}

void rt_copy_bytes(unsigned threads, void *to, const void *from, size_t bytes)
{
    if (to != from)
        copy_1d(threads, to, from, 1, bytes, 1);
}

void rt_fill_array(unsigned threads, void *to, const void *element, size_t count,
                   size_t element_bytes)
{
    copy_1d(threads, to, element, 0, count, element_bytes);
}
