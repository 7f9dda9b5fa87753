/* Computes a range of a concatenation. Each row of the result holds one row of every piece. */
#pragma once

#include "fast/gather.h"

struct rt_piece {
    size_t start, width; /* its columns in a row of the result */
    size_t operand;      /* for a piece in memory: the array that `view` reads */
    struct rt_view view;
};

struct rt_concatenation {
    size_t width, piece_count;
    const struct rt_piece *pieces;
};

/* Writes `rows` rows to `result`. `inputs` has the same rows of each piece, as dense arrays. */
void rt_concatenate_rows(const struct rt_concatenation *concatenation, const void *const *inputs,
                         size_t size, size_t rows, void *result);
/* Returns elements [first, first + count) for pieces in memory: a pointer into one of `operands` if
 * they are contiguous there, or else a copy in `buffer`. */
const void *rt_concatenate_views(const struct rt_concatenation *concatenation,
                                 const uintptr_t *operands, size_t size, size_t first, size_t count,
                                 void *buffer);
