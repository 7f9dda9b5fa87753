/* reduce-window. As in XLA's CPU back end, each window starts from the initial value and padding is
 * skipped. A window that covers all elements up to its own index is a prefix scan, and runs in
 * linear time. */
#include "reference/accumulator.h"
#include "reference/window.h"

constexpr int MIN_SCAN_LANES = 8;

/* A scan along the middle dimension of an array of shape [outer, length, inner]. */
struct scan {
    size_t outer, length, inner;
    size_t width, groups; /* lanes per task, and tasks per `inner` */
    bool backwards;
};

struct reduce_window {
    struct rt_combiner combiner;
    struct rt_pooling pooling;
    struct scan scan;
    rt_task *task;
    size_t task_count, task_cost;
};

static void accumulate_tap(void *totals, size_t first_lane, struct rt_strided_range input)
{
    rt_accumulate_rows(totals, first_lane, input, 1, 0);
}

static void pool_groups(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct rt_job *job = context;
    const struct reduce_window *state = job->state;
    struct rt_accumulator totals = rt_make_accumulator(&state->combiner, job->call, thread);
    for (size_t i = begin; i < end; i++) {
        struct rt_window_group group;
        rt_pooling_get_group(&state->pooling, i, &group);
        rt_accumulator_start(&totals, group.output.count);
        rt_pooling_visit_taps(&state->pooling, &group, accumulate_tap, &totals);
        rt_accumulator_finish(&totals, group.output);
    }
}

/* The rows of one group, in the order of the scan. */
struct rows {
    struct rt_strided_range first;
    ptrdiff_t step;
    size_t count;
};

/* Combines each of the rows `from`, `from` + 2 `distance`, ... with the row `distance` before
 * it. */
static void run_scan_level(const struct rt_accumulator *totals, struct rows rows, size_t from,
                           size_t distance)
{
    ptrdiff_t before = -(ptrdiff_t)distance * rows.step;
    ptrdiff_t left = NX_MIN(before, 0), right = NX_MAX(before, 0);
    for (size_t j = from; j < rows.count; j += 2 * distance) {
        struct rt_strided_range run = {rows.first.count,
                                       rows.first.offset + (ptrdiff_t)j * rows.step, 1};
        if (run.count == 1)
            run = (struct rt_strided_range){nx_divide_up(rows.count - j, 2 * distance), run.offset,
                                            -2 * before};
        rt_combine_results(totals, run, &left, right);
        if (rows.first.count == 1)
            return;
    }
}

/* Brent-Kung scan. Each result is a reduction tree of logarithmic depth, so even a 16-bit sum does
 * not stagnate, and a single line uses all lanes. */
static void scan_as_tree(const struct rt_accumulator *totals, struct rows rows)
{
    bool is_single_line = rows.first.count == 1;
    struct rt_strided_range run =
        is_single_line ? (struct rt_strided_range){rows.count, rows.first.offset, rows.step}
                       : rows.first;
    size_t runs = is_single_line ? 1 : rows.count, distance = 1;
    for (size_t j = 0; j < runs; j++, run.offset += rows.step)
        rt_copy_to_results(totals, run);
    for (; 2 * distance <= rows.count; distance *= 2)
        run_scan_level(totals, rows, 2 * distance - 1, distance);
    while (distance /= 2)
        run_scan_level(totals, rows, 3 * distance - 1, distance);
    for (size_t j = 0; j < runs; j++) {
        run.offset -= rows.step;
        rt_combine_results(totals, run, nullptr, 0);
    }
}

static void scan_groups(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct rt_job *job = context;
    const struct reduce_window *state = job->state;
    const struct scan *scan = &state->scan;
    struct rt_accumulator totals = rt_make_accumulator(&state->combiner, job->call, thread);
    ptrdiff_t step = scan->backwards ? -(ptrdiff_t)scan->inner : (ptrdiff_t)scan->inner;
    for (size_t i = begin; i < end; i++) {
        size_t lane = i % scan->groups * scan->width;
        size_t first = i / scan->groups * scan->length + (scan->backwards ? scan->length - 1 : 0);
        struct rt_strided_range row = {NX_MIN(scan->inner - lane, scan->width),
                                       (ptrdiff_t)(first * scan->inner + lane), 1};
        if (state->combiner.vectorized) {
            scan_as_tree(&totals, (struct rows){row, step, scan->length});
            continue;
        }
        rt_accumulator_start(&totals, row.count);
        if (row.count == 1) {
            rt_accumulate_scan(&totals, (struct rt_strided_range){scan->length, row.offset, step});
            continue;
        }
        for (size_t j = 0; j < scan->length; j++, row.offset += step) {
            accumulate_tap(&totals, 0, row);
            rt_accumulator_finish(&totals, row);
        }
    }
}

static bool is_scan_axis(const struct rt_window_axis *axis)
{
    return axis->size == axis->input && axis->output == axis->input && axis->stride == 1 &&
           axis->dilation == 1 && axis->base_dilation == 1 &&
           (axis->low == 0 || axis->low == axis->size - 1);
}

static bool plan_scan(const struct rt_pooling *pooling, struct scan *scan)
{
    *scan = (struct scan){.outer = 1, .inner = 1};
    for (size_t d = 0; d < pooling->rank; d++) {
        const struct rt_window_axis *axis = &pooling->axes[d];
        if (rt_window_is_trivial(axis)) {
            *(scan->length == 0 ? &scan->outer : &scan->inner) *= (size_t)axis->input;
        } else if (scan->length == 0 && is_scan_axis(axis)) {
            scan->length = (size_t)axis->input;
            scan->backwards = axis->low == 0;
        } else {
            return false;
        }
    }
    scan->width = scan->inner < MIN_SCAN_LANES ? 1 : NX_MIN(scan->inner, RT_LANES);
    scan->groups = nx_divide_up(scan->inner, scan->width);
    return scan->length > 0;
}

static void run_reduce_window(const void *opaque, const struct rt_call *call)
{
    const struct reduce_window *state = opaque;
    rt_parallel_for(rt_combiner_get_thread_count(&state->combiner, call->threads),
                    state->task_count, state->task_cost * state->combiner.cost, state->task,
                    &(struct rt_job){state, call});
}

bool rt_prepare_reduce_window(struct rt_setup *setup, const struct hlo_instruction *instruction,
                              struct rt_kernel *kernel)
{
    struct reduce_window *state = NX_NEW(setup->arena, struct reduce_window, 1);
    state->pooling = rt_plan_pooling(setup->arena, instruction,
                                     rt_get_first_array(instruction->shape), RT_LANES);
    size_t max_length = 0;
    if (plan_scan(&state->pooling, &state->scan)) {
        state->task = scan_groups;
        state->task_count = state->scan.outer * state->scan.groups;
        state->task_cost = state->scan.length * (state->scan.width + 4);
    } else {
        state->task = pool_groups;
        state->task_count = state->pooling.group_count;
        state->task_cost = state->pooling.group_cost;
        max_length = state->pooling.taps;
    }
    return rt_combiner_prepare(setup, instruction, max_length, &state->combiner,
                               &kernel->scratch_bytes) &&
           rt_install_kernel(kernel, run_reduce_window, state);
}
