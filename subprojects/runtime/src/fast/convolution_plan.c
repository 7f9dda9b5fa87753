/* Plans the staging and the phases of a convolution. */
#include "fast/convolution.h"

constexpr int MAX_PHASES = 1024;
constexpr int MAX_GROWTH_FACTOR = 16;
constexpr int MIN_STAGING_LIMIT = 1 << 16;

/* An operand's sizes and strides, in the order of its dimension list. */
struct array {
    int64_t dims[HLO_MAX_RANK], strides[HLO_MAX_RANK];
};

struct planner {
    struct nx_arena *arena;
    struct rt_convolution *plan;
    struct array input, weights;
    int64_t low_padding[HLO_MAX_RANK]; /* low padding of the staged input */
    size_t features;                   /* per position of the staged input */
    size_t weight_floats;              /* staged so far */
};

static struct array permute_dimensions(const struct hlo_shape *shape, struct hlo_ints order)
{
    struct rt_strides strides = rt_get_strides(shape);
    struct array array = {0};
    for (size_t i = 0; i < order.count; i++) {
        array.dims[i] = shape->dims[order.items[i]];
        array.strides[i] = strides.values[order.items[i]];
    }
    return array;
}

static void add_axis(struct rt_space *space, int64_t size, int64_t first, int64_t second)
{
    rt_space_add_axis(space, (struct rt_axis){(size_t)size, {first, second}});
}

/* Returns true if `copy` maps every element to its own offset. */
static bool is_identity_copy(const struct rt_space *copy)
{
    return copy->rank == 0 || (copy->rank == 1 && copy->axes[0].strides[RT_TO] == 1 &&
                               copy->axes[0].strides[RT_FROM] == 1);
}

/* Returns the smallest positive count such that count * `step` is a multiple of `base`. */
static int64_t get_period(int64_t step, int64_t base)
{
    int64_t count = 1;
    while (count * step % base != 0)
        count++;
    return count;
}

static int64_t count_phases(const struct rt_window_axis *axis)
{
    int64_t count = get_period(axis->stride, axis->base_dilation);
    return NX_MIN(count, axis->output);
}

/* Sets the input size of each axis to the extent of its windows, and computes the staged input's
 * strides. Returns false if it exceeds `max_floats` or needs too many phases. */
[[nodiscard]] static bool plan_extents(struct planner *p, size_t images, double max_floats)
{
    struct rt_convolution *plan = p->plan;
    double floats = (double)p->features * (double)images, phases = 1;
    plan->image_stride = p->features;
    int64_t output_stride = (int64_t)plan->outputs;
    for (size_t d = plan->rank; d-- > 0;) {
        struct rt_window_axis *axis = &plan->axes[d];
        if (axis->base_dilation > MAX_PHASES || axis->stride > INT32_MAX ||
            axis->dilation > INT32_MAX)
            return false;
        int64_t last =
            (axis->output - 1) * axis->stride + (axis->size - 1) * axis->dilation - axis->low;
        p->low_padding[d] = NX_MAX(axis->low, 0) / axis->base_dilation;
        axis->input = p->low_padding[d] +
                      NX_MAX(last / axis->base_dilation + 1, p->input.dims[RT_SPATIAL + d]);
        floats *= (double)axis->input;
        phases *= (double)count_phases(axis);
        if (floats > max_floats || phases > MAX_PHASES)
            return false;
        axis->input_stride = (int64_t)plan->image_stride;
        axis->output_stride = output_stride;
        plan->image_stride *= (size_t)axis->input;
        output_stride *= axis->output;
    }
    return true;
}

/* Plans a zero fill of the positions [first, end) along `axis`. */
static void plan_zeros(struct planner *p, const struct rt_window_axis *axis, int64_t first,
                       int64_t end, size_t floats)
{
    int64_t line = axis->input * axis->input_stride;
    if (first == end || line == 0)
        return;
    struct rt_space space = rt_space_new(p->arena, 2);
    add_axis(&space, (int64_t)floats / line, line, 0);
    add_axis(&space, (end - first) * axis->input_stride, 1, 0);
    NX_PUSH(p->arena, &p->plan->zeros,
            (struct rt_staging_copy){rt_copy_plan(space, sizeof(float)), first * axis->input_stride,
                                     0});
}

static void plan_input(struct planner *p, size_t images, bool groups_batch, size_t *scratch_bytes)
{
    struct rt_convolution *plan = p->plan;
    const int64_t *dims = p->input.dims, *strides = p->input.strides;
    size_t floats = images * plan->image_stride;
    struct rt_space space = rt_space_new(p->arena, plan->rank + 4);
    add_axis(&space, (int64_t)images, (int64_t)plan->image_stride, strides[RT_BATCH]);
    for (size_t d = 0; d < plan->rank; d++) {
        const struct rt_window_axis *axis = &plan->axes[d];
        add_axis(&space, dims[RT_SPATIAL + d], axis->input_stride, strides[RT_SPATIAL + d]);
        plan->input.to += p->low_padding[d] * axis->input_stride;
        plan_zeros(p, axis, 0, p->low_padding[d], floats);
        plan_zeros(p, axis, p->low_padding[d] + dims[RT_SPATIAL + d], axis->input, floats);
    }
    int64_t inputs = (int64_t)plan->group_inputs, copies = (int64_t)(plan->outputs / plan->groups);
    if (plan->groups_in_lanes) {
        add_axis(&space, inputs, (int64_t)plan->outputs, strides[RT_FEATURE]);
        add_axis(&space, (int64_t)plan->groups, copies,
                 groups_batch ? (int64_t)plan->batch * strides[RT_BATCH]
                              : inputs * strides[RT_FEATURE]);
        add_axis(&space, copies, 1, 0);
    } else {
        add_axis(&space, dims[RT_FEATURE], 1, strides[RT_FEATURE]);
        plan->group_stride = groups_batch ? plan->batch * plan->image_stride : plan->group_inputs;
    }
    plan->stages_input = plan->zeros.count > 0 || !is_identity_copy(&space);
    plan->input.copy = rt_copy_plan(space, sizeof(float));
    plan->input_offset =
        rt_reserve_scratch(scratch_bytes, plan->stages_input ? floats : 0, sizeof(float));
}

/* The taps along one axis that read input elements, not dilation holes, in one phase. */
struct taps {
    int64_t first, step, count;
};

static struct taps find_taps(const struct rt_window_axis *axis, int64_t output)
{
    struct taps taps = {0, get_period(axis->dilation, axis->base_dilation), 0};
    int64_t start = output * axis->stride - axis->low;
    while (taps.first < taps.step &&
           (start + taps.first * axis->dilation) % axis->base_dilation != 0)
        taps.first++;
    if (taps.first < NX_MIN(taps.step, axis->size))
        taps.count = (axis->size - 1 - taps.first) / taps.step + 1;
    return taps;
}

static void plan_weights(struct planner *p, const struct taps *taps, struct rt_phase *phase)
{
    struct rt_convolution *plan = p->plan;
    size_t floats = phase->taps.count * plan->outputs;
    if (floats == 0)
        return;
    struct rt_space space = rt_space_new(p->arena, plan->rank + 2);
    int64_t to = (int64_t)floats;
    for (size_t d = 0; d < plan->rank; d++) {
        int64_t from = p->weights.strides[RT_SPATIAL + d];
        if (plan->axes[d].reversed) {
            phase->weights.from += (plan->axes[d].size - 1) * from;
            from = -from;
        }
        phase->weights.from += taps[d].first * from;
        to /= NX_MAX(taps[d].count, 1);
        add_axis(&space, taps[d].count, to, taps[d].step * from);
    }
    add_axis(&space, (int64_t)plan->group_inputs, (int64_t)plan->outputs,
             p->weights.strides[RT_FEATURE]);
    add_axis(&space, (int64_t)plan->outputs, 1, p->weights.strides[RT_BATCH]);
    phase->weights.to = (ptrdiff_t)p->weight_floats;
    p->weight_floats += floats;
    plan->stages_weights |= !is_identity_copy(&space);
    phase->weights.copy = rt_copy_plan(space, sizeof(float));
}

/* `first` is the phase's first output along each axis. */
static void add_phase(struct planner *p, const int64_t *first)
{
    struct rt_convolution *plan = p->plan;
    struct rt_phase phase = {.windows = rt_space_new(p->arena, plan->rank + 1),
                             .taps = rt_space_new(p->arena, plan->rank + 1)};
    struct taps taps[HLO_MAX_RANK];
    add_axis(&phase.windows, (int64_t)plan->batch, (int64_t)plan->image_stride,
             plan->axes[0].output * plan->axes[0].output_stride);
    for (size_t d = 0; d < plan->rank; d++) {
        const struct rt_window_axis *axis = &plan->axes[d];
        int64_t base = axis->base_dilation, step = get_period(axis->stride, base);
        taps[d] = find_taps(axis, first[d]);
        int64_t start =
            (first[d] * axis->stride + taps[d].first * axis->dilation - axis->low) / base;
        phase.input += taps[d].count ? (p->low_padding[d] + start) * axis->input_stride : 0;
        phase.output += first[d] * axis->output_stride;
        add_axis(&phase.windows, (axis->output - 1 - first[d]) / step + 1,
                 step * axis->stride / base * axis->input_stride, step * axis->output_stride);
        add_axis(&phase.taps, taps[d].count,
                 taps[d].step * axis->dilation / base * axis->input_stride, 0);
    }
    add_axis(&phase.taps, (int64_t)plan->group_inputs,
             plan->groups_in_lanes ? (int64_t)plan->outputs : 1, 0);
    plan_weights(p, taps, &phase);
    plan->max_windows = NX_MAX(plan->max_windows, phase.windows.count);
    plan->max_depth = NX_MAX(plan->max_depth, phase.taps.count);
    bool is_contiguous = !plan->groups_in_lanes && phase.taps.count > 1 &&
                         phase.taps.axes[phase.taps.rank - 1].strides[RT_INPUT] == 1;
    phase.run = is_contiguous ? rt_space_pop_axis(&phase.taps).size : 1;
    NX_PUSH(p->arena, &plan->phases, phase);
}

static void plan_phases(struct planner *p, size_t *scratch_bytes)
{
    struct rt_convolution *plan = p->plan;
    int64_t first[HLO_MAX_RANK] = {0};
    for (size_t d = plan->rank; d > 0;) {
        add_phase(p, first);
        for (d = plan->rank; d > 0 && ++first[d - 1] == count_phases(&plan->axes[d - 1]); d--)
            first[d - 1] = 0;
    }
    plan->weights_offset = rt_reserve_scratch(
        scratch_bytes, plan->stages_weights ? p->weight_floats : 0, sizeof(float));
}

bool rt_plan_convolution(struct nx_arena *arena, const struct hlo_instruction *instruction,
                         size_t lanes, struct rt_convolution *plan, size_t *scratch_bytes)
{
    const struct hlo_shape *input = instruction->operands[0]->shape, *result = instruction->shape;
    struct hlo_ints result_order = hlo_get_ints(instruction, HLO_ATTR_CONV_OUTPUT_DIMS);
    struct array output = permute_dimensions(result, result_order);
    struct planner p = {
        .arena = arena,
        .plan = plan,
        .input = permute_dimensions(input, hlo_get_ints(instruction, HLO_ATTR_CONV_INPUT_DIMS)),
        .weights = permute_dimensions(instruction->operands[1]->shape,
                                      hlo_get_ints(instruction, HLO_ATTR_CONV_KERNEL_DIMS)),
    };
    size_t batch_groups = (size_t)hlo_get_int(instruction, HLO_ATTR_BATCH_GROUPS);
    plan->rank = result->rank - RT_SPATIAL;
    plan->batch = (size_t)output.dims[RT_BATCH];
    plan->outputs = (size_t)output.dims[RT_FEATURE];
    plan->groups = NX_MAX((size_t)hlo_get_int(instruction, HLO_ATTR_FEATURE_GROUPS), batch_groups);
    plan->group_inputs = (size_t)p.weights.dims[RT_FEATURE];
    plan->groups_in_lanes = plan->outputs >= lanes && plan->outputs / plan->groups < lanes / 2 + 1;
    for (size_t d = 0; d < plan->rank; d++) {
        plan->axes[d] = rt_get_window_axis(instruction, d);
        plan->axes[d].output = output.dims[RT_SPATIAL + d];
    }
    size_t images = plan->groups_in_lanes ? plan->batch : (size_t)p.input.dims[RT_BATCH];
    p.features = plan->groups_in_lanes ? plan->group_inputs * plan->outputs
                                       : (size_t)p.input.dims[RT_FEATURE];
    double original_floats = (double)hlo_count_elements(input) + (double)hlo_count_elements(result);
    if (plan->rank == 0 ||
        !plan_extents(&p, images, MAX_GROWTH_FACTOR * original_floats + MIN_STAGING_LIMIT))
        return false;
    plan_input(&p, images, batch_groups > 1, scratch_bytes);
    plan_phases(&p, scratch_bytes);
    int64_t order[HLO_MAX_RANK];
    plan->result = rt_stage_result(arena, result, rt_order_features_last(result_order, order),
                                   NX_F32, scratch_bytes);
    return true;
}
