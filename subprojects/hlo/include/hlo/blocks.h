/* Builders for block scaling, where the elements of each block of a tensor share one value. */
#pragma once

#include "hlo/build.h"

/* The blocks along one dimension. If `stride` is at most 1, a block is `size` adjacent elements.
 * Otherwise it is `size / step` runs of `step` elements, which start `stride` elements apart; then
 * `step` must divide `size` and `stride`, and `size / step * stride` must divide the dimension. */
struct hlo_block_layout {
    int64_t size, stride, step;
};

/* The element counts of the dimensions before and after one dimension. */
struct hlo_extents {
    int64_t outer, inner;
};

struct hlo_extents hlo_get_extents(struct hlo_ints dims, size_t dimension);

/* Returns an array of `dims` in which each element is its block's entry of `values`. `values` must
 * have the rank of `dims` and at least one entry for each block. `layouts` has one item for each
 * dimension. */
struct hlo_instruction *hlo_emit_block_broadcast(struct hlo_builder *b,
                                                 struct hlo_instruction *values,
                                                 struct hlo_ints dims,
                                                 const struct hlo_block_layout *layouts);
