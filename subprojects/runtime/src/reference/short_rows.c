#include "reference/short_rows.h"

#include "reference/reference.h"

typedef uint32_t word [[gnu::may_alias]];

RT_INLINE void load_strided(word *restrict to, const word *restrict from, size_t count,
                            const size_t stride)
{
    RT_SIMD
    for (size_t i = 0; i < count; i++)
        to[i] = from[i * stride];
}

/* `stride` is 0, 2, 3 or 4. */
RT_AVX2_CLONE static void copy_column_u32(word *to, const word *from, size_t count,
                                          ptrdiff_t stride)
{
    if (stride == 0)
        load_strided(to, from, count, 0);
    else if (stride == 2)
        load_strided(to, from, count, 2);
    else if (stride == 3)
        load_strided(to, from, count, 3);
    else
        load_strided(to, from, count, 4);
}

RT_INLINE void interleave_columns(word *restrict to, const void *const *columns, size_t rows,
                                  const size_t width)
{
    const word *a = columns[0], *b = columns[1], *c = columns[width > 2 ? 2 : 0],
               *d = columns[width - 1];
    RT_SIMD
    for (size_t i = 0; i < rows; i++) {
        word first = a[i], second = b[i], third = c[i], fourth = d[i];
        to[i * width] = first;
        to[i * width + 1] = second;
        if (width > 2)
            to[i * width + 2] = third;
        if (width > 3)
            to[i * width + 3] = fourth;
    }
}

RT_AVX2_CLONE static void interleave_words(word *to, const void *const *columns, size_t width,
                                           size_t rows)
{
    if (width == 2)
        interleave_columns(to, columns, rows, 2);
    else if (width == 3)
        interleave_columns(to, columns, rows, 3);
    else
        interleave_columns(to, columns, rows, 4);
}

void rt_interleave_u32(void *to, const void *const *columns, size_t column_count, size_t rows)
{
    interleave_words(to, columns, column_count, rows);
}

/* Strides are in bytes. */
RT_INLINE void move_rows(char *restrict to, ptrdiff_t to_stride, const char *restrict from,
                         ptrdiff_t from_stride, size_t rows, const size_t row_bytes)
{
#pragma GCC unroll 4
    for (ptrdiff_t i = 0; i < (ptrdiff_t)rows; i++)
        memcpy(to + i * to_stride, from + i * from_stride, row_bytes);
}

void rt_copy_rows(void *to, ptrdiff_t to_stride, const void *from, ptrdiff_t from_stride,
                  size_t rows, size_t width, size_t size)
{
    if (width == 1) {
        if (size == sizeof(word) && to_stride == 1 && from_stride != 1 && (size_t)from_stride <= 4)
            copy_column_u32(to, from, rows, from_stride);
        else
            rt_copy_strided(to, to_stride, from, from_stride, rows, size);
        return;
    }
    ptrdiff_t to_step = to_stride * (ptrdiff_t)size, from_step = from_stride * (ptrdiff_t)size;
    /* clang-format off */
    switch (width * size) {
    case 2: move_rows(to, to_step, from, from_step, rows, 2); break;
    case 3: move_rows(to, to_step, from, from_step, rows, 3); break;
    case 4: move_rows(to, to_step, from, from_step, rows, 4); break;
    case 6: move_rows(to, to_step, from, from_step, rows, 6); break;
    case 8: move_rows(to, to_step, from, from_step, rows, 8); break;
    case 12: move_rows(to, to_step, from, from_step, rows, 12); break;
    case 16: move_rows(to, to_step, from, from_step, rows, 16); break;
    case 20: move_rows(to, to_step, from, from_step, rows, 20); break;
    case 24: move_rows(to, to_step, from, from_step, rows, 24); break;
    default:
        for (ptrdiff_t i = 0; i < (ptrdiff_t)rows; i++)
            rt_copy_strided((char *)to + i * to_step, 1, (const char *)from + i * from_step, 1,
                            width, size);
    }
    /* clang-format on */
}

void rt_repeat_elements(void *to, const void *from, size_t size, size_t count, size_t times)
{
    constexpr int MAX_SHORT_ROW = 6;
    constexpr int MIN_FILL_CALL = 64;
    if (size == sizeof(word) && times >= 2 && times <= RT_MAX_INTERLEAVED_COLUMNS) {
        interleave_words(to, (const void *[]){from, from, from, from}, times, count);
    } else if (times <= MAX_SHORT_ROW && times < count) {
        for (size_t j = 0; j < times; j++)
            rt_copy_strided((char *)to + j * size, (ptrdiff_t)times, from, 1, count, size);
    } else if (size == sizeof(word) && times >= MIN_FILL_CALL) {
        for (size_t i = 0; i < count; i++)
            copy_column_u32((word *)to + i * times, (const word *)from + i, times, 0);
    } else {
        for (size_t i = 0; i < count; i++)
            rt_copy_strided((char *)to + i * times * size, 1, (const char *)from + i * size, 0,
                            times, size);
    }
}
