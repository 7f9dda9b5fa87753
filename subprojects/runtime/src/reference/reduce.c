/* After adjacent axes are merged, a reduction has output axes and reduced axes. One output axis
 * maps to the accumulator's lanes. If the last reduced axis is contiguous and long, each lane
 * reduces its own run; otherwise all lanes advance together. Threads partition the results, never
 * the inputs of one result, so the combining order is deterministic. */
#include "reference/accumulator.h"

enum reduce_array { INPUT, OUTPUT };
constexpr int MIN_REDUCER_RUN = 16;
constexpr int MIN_COMBINER_RUN = 1024;
constexpr int LANE_MULTIPLE = 16;
constexpr int MAX_STRIDED_LANES = 128;

struct reduce {
    struct rt_combiner combiner;
    struct rt_space outputs, reduced; /* excluding the axes `lanes` and `run` */
    struct rt_axis lanes, run;
    size_t width, groups; /* lanes per task, and tasks per lane axis */
    bool reduces_per_lane;
};

static void reduce_group(const struct reduce *reduce, const struct rt_accumulator *totals,
                         struct rt_strided_range input)
{
    struct rt_cursor outer;
    rt_cursor_seek(&outer, &reduce->reduced, 0);
    for (size_t i = 0; i < reduce->reduced.count;
         i++, rt_cursor_advance(&outer, &reduce->reduced)) {
        struct rt_strided_range row = {input.count, input.offset + outer.offsets[INPUT],
                                       input.stride};
        if (!reduce->reduces_per_lane) {
            rt_accumulate_rows(totals, 0, row, reduce->run.size, reduce->run.strides[INPUT]);
            continue;
        }
        for (size_t lane = 0; lane < row.count; lane++, row.offset += row.stride)
            rt_accumulate_range(totals, lane, reduce->run.size, row.offset);
    }
}

static void reduce_range(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct rt_job *job = context;
    const struct reduce *reduce = job->state;
    const ptrdiff_t *strides = reduce->lanes.strides;
    struct rt_accumulator totals = rt_make_accumulator(&reduce->combiner, job->call, thread);
    for (size_t task = begin; task < end; task++) {
        struct rt_cursor outputs;
        rt_cursor_seek(&outputs, &reduce->outputs, task / reduce->groups);
        size_t first = task % reduce->groups * reduce->width;
        size_t count = NX_MIN(reduce->lanes.size - first, reduce->width);
        struct rt_strided_range runs[2];
        for (size_t array_index = 0; array_index < NX_COUNT(runs); array_index++)
            runs[array_index] = (struct rt_strided_range){
                count, outputs.offsets[array_index] + (ptrdiff_t)first * strides[array_index],
                strides[array_index]};
        rt_accumulator_start(&totals, count);
        if (reduce->run.size > 0)
            reduce_group(reduce, &totals, runs[INPUT]);
        rt_accumulator_finish(&totals, runs[OUTPUT]);
    }
}

static void run_reduce(const void *state, const struct rt_call *call)
{
    const struct reduce *reduce = state;
    size_t cost = reduce->width * reduce->reduced.count * reduce->run.size * reduce->combiner.cost;
    rt_parallel_for(rt_combiner_get_thread_count(&reduce->combiner, call->threads),
                    reduce->outputs.count * reduce->groups, cost + 1, reduce_range,
                    &(struct rt_job){state, call});
}

/* Removes and returns the lane axis of `outputs`: the innermost axis, unless it is short and
 * another is longer. */
static struct rt_axis remove_lane_axis(struct rt_space *outputs)
{
    if (outputs->rank < 2)
        return rt_space_pop_axis(outputs);
    size_t best = outputs->rank - 1;
    for (size_t d = best; d-- > 0 && outputs->axes[best].size < LANE_MULTIPLE / 2;) {
        if (outputs->axes[d].size > outputs->axes[best].size)
            best = d;
    }
    return rt_space_remove_axis(outputs, best);
}

static void plan_tasks(struct reduce *reduce, unsigned threads)
{
    size_t lanes = NX_MAX(reduce->lanes.size, 1);
    bool long_run =
        reduce->run.size >= (reduce->combiner.fold ? MIN_REDUCER_RUN : MIN_COMBINER_RUN);
    reduce->reduces_per_lane =
        reduce->run.strides[INPUT] == 1 && (long_run || lanes < LANE_MULTIPLE / 4);
    size_t max_width = reduce->lanes.strides[INPUT] == 1 ? RT_LANES : MAX_STRIDED_LANES;
    size_t groups = nx_divide_up(lanes, max_width);
    if (reduce->outputs.count == 1)
        groups = nx_round_up(groups, NX_MAX(threads, 1));
    size_t width =
        nx_round_up(nx_divide_up(lanes, groups), reduce->reduces_per_lane ? 1 : LANE_MULTIPLE);
    reduce->width = NX_MAX(NX_MIN(width, lanes), 1);
    reduce->groups = nx_divide_up(reduce->lanes.size, reduce->width);
}

bool rt_prepare_reduce(struct rt_setup *setup, const struct hlo_instruction *instruction,
                       struct rt_kernel *kernel)
{
    const struct hlo_shape *input = instruction->operands[0]->shape;
    struct hlo_ints dimensions = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS);
    struct rt_strides input_strides = rt_get_strides(input);
    struct rt_strides output_strides = rt_get_strides(rt_get_first_array(instruction->shape));
    struct reduce *reduce = NX_NEW(setup->arena, struct reduce, 1);
    reduce->outputs = rt_space_new(setup->arena, input->rank);
    reduce->reduced = rt_space_new(setup->arena, input->rank);
    for (size_t d = 0, output_axis = 0; d < input->rank; d++) {
        bool is_reduced = hlo_ints_find(dimensions, (int64_t)d) >= 0;
        struct rt_axis axis = {
            (size_t)input->dims[d],
            {input_strides.values[d], is_reduced ? 0 : output_strides.values[output_axis++]}};
        rt_space_add_axis(is_reduced ? &reduce->reduced : &reduce->outputs, axis);
    }
    reduce->lanes = remove_lane_axis(&reduce->outputs);
    reduce->run = rt_space_pop_axis(&reduce->reduced);
    if (!rt_combiner_prepare(setup, instruction, reduce->reduced.count * reduce->run.size,
                             &reduce->combiner, &kernel->scratch_bytes))
        return false;
    plan_tasks(reduce, setup->threads);
    return rt_install_kernel(kernel, run_reduce, reduce);
}
