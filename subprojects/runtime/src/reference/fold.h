/* Specialized reduction loops for combiners that consist of one commutative opcode. */
#pragma once

#include "hlo/ir.h"

/* `values` has a work type, and strides are in elements. */
struct rt_reducer {
    enum nx_type total_type; /* f32 sums accumulate in f64 */
    /* For each row, accumulates values[i * stride] into totals[i]. */
    void (*reduce_columns)(void *totals, size_t count, const void *values, ptrdiff_t stride,
                           size_t rows, ptrdiff_t row_stride);
    /* Accumulates `count` contiguous values into `*total`. */
    void (*reduce_row)(void *total, size_t count, const void *values);
    /* Prefix scan: sets totals[i + 1] to the combination of totals[i] and values[i]. */
    void (*scan_row)(void *totals, size_t count, const void *values);
};

/* Returns NULL if no specialized loops exist for `opcode` and `work_type`. */
const struct rt_reducer *rt_find_reducer(enum hlo_opcode opcode, enum nx_type work_type);
