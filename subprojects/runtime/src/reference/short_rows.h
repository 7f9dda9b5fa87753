/* Copies of arrays whose rows have a few elements, such as points, boxes and pixels. The loops have
 * constant widths and strides, so they compile to vector shuffles or to one move per row. */
#pragma once

#include <stddef.h>

constexpr int RT_MAX_INTERLEAVED_COLUMNS = 4;

/* Copies `rows` rows of `width` contiguous elements of `size` bytes. Strides are in elements. */
void rt_copy_rows(void *to, ptrdiff_t to_stride, const void *from, ptrdiff_t from_stride,
                  size_t rows, size_t width, size_t size);
/* Writes each of `count` elements `times` times. */
void rt_repeat_elements(void *to, const void *from, size_t size, size_t count, size_t times);
/* Builds `rows` dense rows from 2 to RT_MAX_INTERLEAVED_COLUMNS arrays of 4-byte elements. */
void rt_interleave_u32(void *to, const void *const *columns, size_t column_count, size_t rows);
