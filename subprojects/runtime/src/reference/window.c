#include "reference/window.h"

#include "base/number.h"

constexpr int MIN_PREFERRED_LANES = 8;

struct rt_window_axis rt_get_window_axis(const struct hlo_instruction *instruction, size_t d)
{
    return (struct rt_window_axis){
        .size = hlo_get_ints(instruction, HLO_ATTR_WINDOW_SIZE).items[d],
        .stride = hlo_get_ints(instruction, HLO_ATTR_WINDOW_STRIDE).items[d],
        .low = hlo_get_ints(instruction, HLO_ATTR_WINDOW_PAD_LOW).items[d],
        .dilation = hlo_get_ints(instruction, HLO_ATTR_WINDOW_DILATION).items[d],
        .base_dilation = hlo_get_ints(instruction, HLO_ATTR_BASE_DILATION).items[d],
        .reversed = hlo_get_ints(instruction, HLO_ATTR_WINDOW_REVERSAL).items[d],
    };
}

bool rt_window_is_trivial(const struct rt_window_axis *axis)
{
    return axis->size == 1 && axis->stride == 1 && axis->low == 0 && axis->base_dilation == 1 &&
           axis->input == axis->output;
}

static void add_axis(struct rt_pooling *pooling, struct rt_window_axis axis)
{
    if (pooling->rank > 0 && rt_window_is_trivial(&pooling->axes[pooling->rank - 1])) {
        int64_t outer = pooling->axes[pooling->rank - 1].input;
        if (outer == 1) {
            pooling->rank--;
        } else if (rt_window_is_trivial(&axis)) {
            axis.input = axis.output = axis.input * outer;
            pooling->rank--;
        }
    }
    pooling->axes[pooling->rank++] = axis;
}

/* Returns 1 with base dilation, because adjacent windows then have different in-bounds taps. */
static size_t get_max_lanes(const struct rt_window_axis *axis)
{
    return axis->base_dilation == 1 ? (size_t)NX_MAX(axis->output, 1) : 1;
}

/* Returns the innermost axis with at least MIN_PREFERRED_LANES lanes, or else the one with the
 * most. */
static size_t choose_lane_axis(const struct rt_pooling *pooling)
{
    size_t best = pooling->rank - 1;
    for (size_t d = best; d-- > 0 && get_max_lanes(&pooling->axes[best]) < MIN_PREFERRED_LANES;) {
        if (get_max_lanes(&pooling->axes[d]) > get_max_lanes(&pooling->axes[best]))
            best = d;
    }
    return best;
}

static size_t count_groups(const struct rt_pooling *pooling, size_t d)
{
    size_t output = (size_t)pooling->axes[d].output;
    return d == pooling->lane_axis ? nx_divide_up(output, pooling->width) : output;
}

struct rt_pooling rt_plan_pooling(struct nx_arena *arena, const struct hlo_instruction *instruction,
                                  const struct hlo_shape *output, size_t max_lanes)
{
    const struct hlo_shape *input = instruction->operands[0]->shape;
    struct rt_strides input_strides = rt_get_strides(input);
    struct rt_strides output_strides = rt_get_strides(output);
    struct rt_pooling pooling = {.axes = NX_NEW(arena, struct rt_window_axis, input->rank + 1)};
    /* A placeholder axis for rank 0. The first real axis replaces it. */
    add_axis(
        &pooling,
        (struct rt_window_axis){
            .input = 1, .output = 1, .size = 1, .stride = 1, .dilation = 1, .base_dilation = 1});
    size_t taps = 1;
    for (size_t d = 0; d < input->rank; d++) {
        struct rt_window_axis axis = rt_get_window_axis(instruction, d);
        axis.input = input->dims[d];
        axis.output = output->dims[d];
        axis.input_stride = input_strides.values[d];
        axis.output_stride = output_strides.values[d];
        add_axis(&pooling, axis);
        taps *= (size_t)axis.size;
    }
    pooling.lane_axis = choose_lane_axis(&pooling);
    pooling.width = NX_MIN(get_max_lanes(&pooling.axes[pooling.lane_axis]), max_lanes);
    pooling.group_count = 1;
    for (size_t d = 0; d < pooling.rank; d++)
        pooling.group_count *= count_groups(&pooling, d);
    pooling.taps = taps;
    pooling.group_cost = taps * (pooling.width + 32);
    return pooling;
}

void rt_pooling_get_group(const struct rt_pooling *pooling, size_t index,
                          struct rt_window_group *group)
{
    const struct rt_window_axis *lanes = &pooling->axes[pooling->lane_axis];
    size_t group_count = count_groups(pooling, pooling->lane_axis);
    size_t first = index % group_count * pooling->width;
    index /= group_count;
    group->output = (struct rt_strided_range){NX_MIN((size_t)lanes->output - first, pooling->width),
                                              0, lanes->output_stride};
    for (size_t d = pooling->rank; d-- > 0;) {
        size_t position = first;
        if (d != pooling->lane_axis) {
            position = index % (size_t)pooling->axes[d].output;
            index /= (size_t)pooling->axes[d].output;
        }
        group->position[d] = (int64_t)position;
        group->output.offset += (int64_t)position * pooling->axes[d].output_stride;
    }
}

/* Returns how many of the `count` values start, start + step, ... are less than `bound`. */
static int64_t count_steps_below(int64_t bound, int64_t start, int64_t step, int64_t count)
{
    if (start >= bound)
        return 0;
    if (start + (count - 1) * step < bound)
        return count;
    return step == 1 ? bound - start : (bound - start + step - 1) / step;
}

struct visit {
    const struct rt_pooling *pooling;
    const struct rt_window_group *group;
    rt_tap_visitor *visitor;
    void *context;
};

static void visit_axis(const struct visit *visit, size_t d, size_t first_lane,
                       struct rt_strided_range run);

static inline void visit_inner_axes(const struct visit *visit, size_t d, size_t first_lane,
                                    struct rt_strided_range run)
{
    const struct rt_pooling *pooling = visit->pooling;
    for (; d < pooling->rank && rt_window_is_trivial(&pooling->axes[d]); d++)
        run.offset += visit->group->position[d] * pooling->axes[d].input_stride;
    if (d == pooling->rank)
        visit->visitor(visit->context, first_lane, run);
    else
        visit_axis(visit, d, first_lane, run);
}

static void visit_axis(const struct visit *visit, size_t d, size_t first_lane,
                       struct rt_strided_range run)
{
    const struct rt_window_axis *axis = &visit->pooling->axes[d];
    bool has_lanes = d == visit->pooling->lane_axis;
    int64_t lanes = has_lanes ? (int64_t)run.count : 1;
    int64_t span = (axis->input - 1) * axis->base_dilation + 1;
    int64_t start = visit->group->position[d] * axis->stride - axis->low;
    int64_t tap =
        count_steps_below(0, start + (lanes - 1) * axis->stride, axis->dilation, axis->size);
    int64_t end = count_steps_below(span, start, axis->dilation, axis->size);
    for (; tap < end; tap++) {
        int64_t position = start + tap * axis->dilation;
        int64_t skipped = has_lanes ? count_steps_below(0, position, axis->stride, lanes) : 0;
        size_t lane_count =
            has_lanes ? (size_t)(count_steps_below(span, position, axis->stride, lanes) - skipped)
                      : run.count;
        int64_t source = rt_window_get_input_index(axis, visit->group->position[d] + skipped, tap);
        if (source >= 0 && lane_count > 0)
            visit_inner_axes(visit, d + 1, first_lane + (size_t)skipped,
                             (struct rt_strided_range){
                                 lane_count, run.offset + source * axis->input_stride, run.stride});
    }
}

void rt_pooling_visit_taps(const struct rt_pooling *pooling, const struct rt_window_group *group,
                           rt_tap_visitor *visit, void *context)
{
    const struct rt_window_axis *lanes = &pooling->axes[pooling->lane_axis];
    visit_inner_axes(
        &(struct visit){pooling, group, visit, context}, 0, 0,
        (struct rt_strided_range){group->output.count, 0, lanes->stride * lanes->input_stride});
}

const int64_t *rt_order_features_last(struct hlo_ints dims, int64_t *order)
{
    order[0] = dims.items[0];
    for (size_t d = 2; d < dims.count; d++)
        order[d - 1] = dims.items[d];
    order[dims.count - 1] = dims.items[1];
    return order;
}
