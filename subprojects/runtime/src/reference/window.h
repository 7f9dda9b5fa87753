/* Sliding window geometry. A tap is one element of a window. */
#pragma once

#include "hlo/ir.h"
#include "reference/space.h"

struct rt_window_axis {
    int64_t input, output; /* dimension sizes */
    int64_t input_stride, output_stride;
    int64_t size, stride, low, dilation, base_dilation;
    bool reversed;
};

/* Returns window dimension `d` of `instruction`. The caller sets the array sizes and strides. */
struct rt_window_axis rt_get_window_axis(const struct hlo_instruction *instruction, size_t d);
/* Returns true if each output along `axis` reads only the input at the same index. */
bool rt_window_is_trivial(const struct rt_window_axis *axis);

/* Returns the input index of `tap` in the window at `position`, or -1 for padding and base dilation
 * holes. */
static inline int64_t rt_window_get_input_index(const struct rt_window_axis *axis, int64_t position,
                                                int64_t tap)
{
    int64_t index = position * axis->stride + tap * axis->dilation - axis->low;
    if (axis->base_dilation > 1)
        index = index % axis->base_dilation == 0 ? index / axis->base_dilation : -1;
    return index >= 0 && index < axis->input ? index : -1;
}

/* The windows of a pooling operation, in groups that are adjacent along `lane_axis`. Each window
 * occupies one lane. */
struct rt_pooling {
    struct rt_window_axis *axes;
    size_t rank, lane_axis;
    size_t width;       /* maximum lanes per group */
    size_t group_count; /* ordered row-major, with the lane axis innermost */
    size_t group_cost, taps;
};

struct rt_pooling rt_plan_pooling(struct nx_arena *arena, const struct hlo_instruction *instruction,
                                  const struct hlo_shape *output, size_t max_lanes);

struct rt_window_group {
    int64_t position[HLO_MAX_RANK]; /* of the first window */
    struct rt_strided_range output;
};

void rt_pooling_get_group(const struct rt_pooling *pooling, size_t index,
                          struct rt_window_group *group);

/* Receives the input elements of one tap, for the lanes in which that tap is in bounds. */
typedef void rt_tap_visitor(void *context, size_t first_lane, struct rt_strided_range input);
/* Calls `visit` for the taps of `group` in row-major order. */
void rt_pooling_visit_taps(const struct rt_pooling *pooling, const struct rt_window_group *group,
                           rt_tap_visitor *visit, void *context);

/* Fills and returns `order` with the permutation (batch, spatial..., feature) of the convolution
 * dimension list `dims` (batch, feature, spatial...). */
const int64_t *rt_order_features_last(struct hlo_ints dims, int64_t *order);
