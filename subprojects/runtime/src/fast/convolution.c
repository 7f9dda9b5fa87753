/* Runs a planned convolution as an implicit GEMM whose rows are windows, read in place. A task
 * covers a range of windows of one phase and a range of outputs of one group. It packs the weights
 * in blocks that depend only on the shapes, so the summation order does not depend on the thread
 * count. */
#include "fast/convolution.h"

#include "fast/fast.h"

constexpr int BLOCK_DEPTH = 512;
constexpr int MAX_TASK_COLUMNS = 128;
constexpr int MIN_TASK_COLUMNS = 32;
constexpr int MAX_TASK_ROWS = 576;
constexpr int MIN_TASK_ROWS = 48;

/* Fills `segments` with the input ranges that correspond to rows [first, first + depth) of the
 * weight matrix. Returns the segment count. */
static size_t list_segments(const struct rt_phase *phase, size_t first, size_t depth,
                            struct rt_segment *segments)
{
    struct rt_cursor tap;
    rt_cursor_seek(&tap, &phase->taps, first / phase->run);
    size_t count = 0;
    for (size_t skipped = first % phase->run; depth > 0; skipped = 0, count++) {
        segments[count] = (struct rt_segment){tap.offsets[RT_INPUT] + (ptrdiff_t)skipped,
                                              NX_MIN(phase->run - skipped, depth)};
        depth -= segments[count].length;
        rt_cursor_advance(&tap, &phase->taps);
    }
    return count;
}

static size_t get_group_columns(const struct rt_convolution *plan)
{
    return plan->groups_in_lanes ? plan->outputs : plan->outputs / plan->groups;
}

static void multiply_windows(const struct rt_convolution_run *run, const struct rt_phase *phase,
                             struct rt_patches patches, size_t column, float *panels)
{
    const struct rt_convolution *plan = run->plan;
    const struct rt_patch_kernels *kernels = plan->vectors->patches;
    size_t depth = phase->taps.count * phase->run;
    for (size_t i = 0; depth == 0 && i < patches.m; i++)
        memset(patches.c + patches.c_rows[i], 0, patches.n * sizeof(float));
    const float *weights =
        run->weights + column + (plan->stages_weights ? phase->weights.to : phase->weights.from);
    struct rt_segment segments[BLOCK_DEPTH];
    patches.segments = segments;
    for (size_t depth_start = 0, k; depth_start < depth; depth_start += k) {
        k = nx_divide_up(depth - depth_start, nx_divide_up(depth - depth_start, BLOCK_DEPTH));
        struct rt_block block = {weights + depth_start * plan->outputs, (ptrdiff_t)plan->outputs,
                                 1};
        patches.segment_count = list_segments(phase, depth_start, k, segments);
        patches.accumulate = depth_start > 0;
        patches.b = plan->groups_in_lanes ? block.data : panels;
        patches.b_stride =
            plan->groups_in_lanes ? plan->outputs : (k + 1) * plan->vectors->matrix->panel_width;
        if (!plan->groups_in_lanes)
            plan->vectors->matrix->pack(block, k, patches.n, panels, patches.b_stride);
        (plan->groups_in_lanes ? kernels->multiply_lanes : kernels->multiply_panels)(&patches);
    }
}

static void run_task(const struct rt_convolution_run *run, size_t task, float *panels)
{
    const struct rt_convolution *plan = run->plan;
    const struct rt_phase *phase = &plan->phases.items[task % plan->phases.count];
    task /= plan->phases.count;
    size_t columns = get_group_columns(plan),
           column_tasks = nx_divide_up(columns, plan->task_columns);
    size_t first = task % column_tasks * plan->task_columns, groups = plan->outputs / columns;
    size_t group = task / column_tasks % groups,
           row = task / column_tasks / groups * plan->task_rows;
    if (row >= phase->windows.count)
        return;

    ptrdiff_t a_rows[MAX_TASK_ROWS], c_rows[MAX_TASK_ROWS];
    size_t column = group * columns + first;
    struct rt_patches patches = {
        .m = NX_MIN(plan->task_rows, phase->windows.count - row),
        .n = NX_MIN(plan->task_columns, columns - first),
        .a = run->input + phase->input +
             (plan->groups_in_lanes ? column : group * plan->group_stride),
        .c = run->output + phase->output + column,
        .a_rows = a_rows,
        .c_rows = c_rows,
    };
    struct rt_cursor window;
    rt_cursor_seek(&window, &phase->windows, row);
    for (size_t i = 0; i < patches.m; i++, rt_cursor_advance(&window, &phase->windows)) {
        a_rows[i] = window.offsets[RT_INPUT];
        c_rows[i] = window.offsets[RT_OUTPUT];
    }
    multiply_windows(run, phase, patches, column, panels);
}

static void run_tasks(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct rt_convolution_run *run = context;
    for (size_t task = begin; task < end; task++)
        run_task(run, task, (float *)rt_get_thread_scratch(run->call, run->plan->panels, thread));
}

static size_t count_tasks(const struct rt_convolution *plan)
{
    size_t columns = get_group_columns(plan);
    return plan->phases.count * (plan->outputs / columns) *
           nx_divide_up(columns, plan->task_columns) *
           nx_divide_up(plan->max_windows, plan->task_rows);
}

static const float *run_staging_copy(const struct rt_staging_copy *move, const struct rt_call *call,
                                     size_t scratch_offset, const float *from)
{
    float *to = rt_get_scratch(call, scratch_offset);
    rt_copy_run(&move->copy, call->threads, to + move->to, from + move->from);
    return to;
}

/* Phases skip the zeros of base dilation, which is equivalent to multiplying by them only if all
 * weights are finite. */
static bool has_finite_weights(const struct rt_convolution *plan, const float *weights)
{
    float total;
    plan->vectors->folds[RT_FOLD_ADD](1, plan->weight_count, &total, weights, 0);
    return isfinite(total);
}

static void run_convolution(const void *state, const struct rt_call *call)
{
    static const float zero = 0;
    const struct rt_convolution *plan = state;
    struct rt_convolution_run run = {plan, call, call->operands[0], call->operands[1],
                                     rt_get_staged_result(&plan->result, call, 0)};
    if (plan->reference.run && !has_finite_weights(plan, run.weights)) {
        plan->reference.run(plan->reference.state, call);
        return;
    }
    for (size_t i = 0; i < plan->zeros.count; i++)
        run_staging_copy(&plan->zeros.items[i], call, plan->input_offset, &zero);
    if (plan->stages_input)
        run.input = run_staging_copy(&plan->input, call, plan->input_offset, call->operands[0]);
    for (size_t i = 0; plan->stages_weights && i < plan->phases.count; i++)
        run.weights = run_staging_copy(&plan->phases.items[i].weights, call, plan->weights_offset,
                                       call->operands[1]);
    if (!rt_run_bands(&run))
        rt_parallel_for(call->threads, count_tasks(plan),
                        plan->task_rows * plan->task_columns * (plan->max_depth / 2 + 1), run_tasks,
                        &run);
    rt_store_staged_result(&plan->result, call, 0);
}

/* Returns the part size that splits `size` into the fewest equal parts of at most `max_size`,
 * rounded up to `multiple`. */
static size_t get_part_size(size_t size, size_t max_size, size_t multiple)
{
    return nx_round_up(nx_divide_up(size, nx_divide_up(size, max_size)), multiple);
}

/* Tasks with fewer columns read the input more often; tasks with fewer rows pack the weights more
 * often. */
static void plan_tasks(struct rt_convolution *plan, unsigned threads)
{
    constexpr int TASKS_PER_THREAD = 4;
    const struct rt_matrix_kernels *matrix = plan->vectors->matrix;
    size_t columns = plan->groups_in_lanes ? 4 * MAX_TASK_COLUMNS : MAX_TASK_COLUMNS,
           rows = MAX_TASK_ROWS;
    for (;;) {
        plan->task_columns = get_part_size(get_group_columns(plan), columns, matrix->panel_width);
        plan->task_rows = get_part_size(plan->max_windows, rows, matrix->strip_height);
        size_t count = count_tasks(plan);
        if (count % threads == 0 || count >= TASKS_PER_THREAD * threads)
            return;
        if (columns > MIN_TASK_COLUMNS)
            columns /= 2;
        else if (rows / 2 >= MIN_TASK_ROWS)
            rows /= 2;
        else
            return;
    }
}

bool rt_prepare_fast_convolution(struct rt_setup *setup, const struct hlo_instruction *instruction,
                                 struct rt_kernel *kernel)
{
    const struct hlo_shape *input = instruction->operands[0]->shape;
    const struct hlo_shape *weights = instruction->operands[1]->shape;
    struct rt_convolution *plan = NX_NEW(setup->arena, struct rt_convolution, 1);
    plan->vectors = rt_get_vector_kernels();
    plan->weight_count = hlo_count_elements(weights);
    size_t scratch = 0, width = plan->vectors->matrix->panel_width;
    if (input->type != NX_F32 || weights->type != NX_F32 || instruction->shape->type != NX_F32 ||
        hlo_count_elements(input) == 0 || plan->weight_count == 0 ||
        hlo_count_elements(instruction->shape) == 0 ||
        !rt_plan_convolution(setup->arena, instruction, width / 2, plan, &scratch))
        return false;
    for (size_t d = 0; d < plan->rank && !plan->reference.run; d++)
        if (plan->axes[d].base_dilation > 1 &&
            !rt_find_reference_kernel(HLO_CONVOLUTION)(setup, instruction, &plan->reference))
            return false;
    plan_tasks(plan, setup->threads);
    size_t panel_floats =
        plan->groups_in_lanes ? 0 : plan->task_columns * (NX_MIN(plan->max_depth, BLOCK_DEPTH) + 1);
    plan->panels =
        rt_reserve_thread_scratch(&scratch, setup->threads, panel_floats * sizeof(float));
    rt_plan_bands(setup, plan, &scratch);
    *kernel =
        (struct rt_kernel){run_convolution, plan, NX_MAX(scratch, plan->reference.scratch_bytes)};
    return true;
}
