/* Strided views. Any chain of broadcasts, transposes, slices, reverses and reshapes reads its
 * source as a loop nest, with a size and a stride per loop. The private opcode nxcc-view stores
 * that nest, so kernels can read through it without materializing intermediate values. A view is
 * never empty. */
#pragma once

#include "hlo/ir.h"

/* Every axis has at least 2 elements, so no shape within the limits needs more. */
constexpr int HLO_MAX_AXES = 64;

struct hlo_axis {
    int64_t size, stride;
};

/* Element i of the result, in row-major order, is at the source offset that `axes` (outermost
 * first) map i to. Offsets and strides are in elements. The result's dimensions are not used. */
struct hlo_view {
    int64_t offset;
    size_t count;
    struct hlo_axis axes[HLO_MAX_AXES];
};

/* The axes of a view, split at the dimension boundaries of a shape. */
struct hlo_split_view {
    struct hlo_axis axes[HLO_MAX_AXES];
    size_t starts[HLO_MAX_RANK + 1]; /* dimension d has the axes from starts[d] to starts[d + 1] */
};

/* Initializes `view` to one element at `offset`, with no axes. */
void hlo_init_view(struct hlo_view *view, int64_t offset);
/* Appends an innermost axis, merging it with the previous axis if the two are contiguous. */
void hlo_view_add_axis(struct hlo_view *view, int64_t size, int64_t stride);
void hlo_view_add_dimension(struct hlo_view *view, const struct hlo_split_view *split,
                            int64_t dimension);

/* Returns true if `instruction` only reindexes its operand, so users can read through it. */
static inline bool hlo_is_view_or_reshape(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_NXCC_VIEW || instruction->opcode == HLO_RESHAPE;
}

/* Sets `view` to the access pattern of an nxcc-view, or to a dense view for any other opcode. */
void hlo_get_view(const struct hlo_instruction *instruction, struct hlo_view *view);
void hlo_set_view(struct nx_arena *arena, struct hlo_instruction *instruction,
                  const struct hlo_view *view);

/* Returns false if a boundary of `dims` does not divide an axis of `view` evenly. */
[[nodiscard]] bool hlo_view_split(const struct hlo_view *view, struct hlo_ints dims,
                                  struct hlo_split_view *out);
/* Sets `out` to the inverse of `view`. Returns false unless `view` is a permutation of the leading
 * elements of its source. */
[[nodiscard]] bool hlo_view_invert(const struct hlo_view *view, struct hlo_view *out);

/* Returns true if `view` reads consecutive elements. */
static inline bool hlo_view_is_contiguous(const struct hlo_view *view)
{
    return view->count == 0 || (view->count == 1 && view->axes[0].stride == 1);
}

/* Returns true if every element of `view` is the same source element. */
static inline bool hlo_view_is_uniform(const struct hlo_view *view)
{
    return view->count == 0 || (view->count == 1 && view->axes[0].stride == 0);
}

/* Returns true if `view` broadcasts each of `row_count` source elements along one row. */
bool hlo_view_is_row_broadcast(const struct hlo_view *view, size_t row_count);

/* Returns the number of elements that `reduce` combines per result, or 0 if not consecutive. */
size_t hlo_get_row_reduce_width(const struct hlo_instruction *reduce);

/* Returns true for a bitcast-convert that preserves the bytes of every element. */
static inline bool hlo_is_same_width_bitcast(const struct hlo_instruction *instruction)
{
    enum nx_type to = instruction->shape->type;
    return instruction->opcode == HLO_BITCAST_CONVERT && to != NX_PRED && nx_types[to].bits >= 8 &&
           nx_types[to].bits == nx_types[instruction->operands[0]->shape->type].bits;
}
