/* Finds the trailing columns of an attention block that are masked out and need not be computed. */
#pragma once

#include "fast/gather.h"

/* The predicate of a select through which every path from the scores to the loop's result
 * passes. */
struct rt_mask {
    bool exists;
    size_t operand; /* operand index in the loop */
    struct rt_view view;
    uint8_t discards; /* predicate value for which the select discards a score */
};

struct rt_mask rt_mask_find(struct nx_arena *arena, const struct hlo_instruction *loop,
                            const struct hlo_instruction *scores, size_t columns);

/* Both return the number of leading columns to compute, which is at least 1. */
size_t rt_count_unmasked_columns(const struct rt_mask *mask, const uint8_t *data, size_t first_row,
                                 size_t rows, size_t columns);
size_t rt_count_nonzero_columns(const void *matrix, size_t rows, size_t columns,
                                size_t element_bytes);
