/* A group of adjacent windows selects its elements together, one tap at a time. The source values
 * are then scattered to the selected offsets in rounds; the windows of one round do not overlap, so
 * their offsets are distinct. */
#include "reference/copy.h"
#include "reference/loops.h"
#include "reference/vectorized.h"
#include "reference/window.h"

enum select_and_scatter_operand { OPERAND, SOURCE, INITIAL };

struct select_and_scatter {
    struct rt_pooling pooling;
    const struct rt_vectorized *select, *scatter;
    struct rt_elementwise select_loop;
    struct rt_thread_scratch scratch;
    size_t size, element_bytes;
    size_t rounds;
    size_t slices; /* slices of the result that no window spans */
};

struct selection {
    const struct select_and_scatter *state;
    const struct rt_call *call;
    void *scratch;
    ptrdiff_t offsets[RT_BLOCK_SIZE]; /* -1 until a tap of the lane is in bounds */
    struct rt_block_buffer values;
};

static void select_tap(void *context, size_t first_lane, struct rt_strided_range input)
{
    struct selection *selection = context;
    const struct select_and_scatter *state = selection->state;
    size_t size = state->element_bytes;
    ptrdiff_t *offsets = selection->offsets + first_lane;
    void *best = selection->values.bytes + first_lane * size;
    const void *candidates = rt_get_element(selection->call->operands[OPERAND], input.offset, size);
    struct rt_block_buffer gathered;
    if (input.stride != 1) {
        rt_copy_line(&gathered, 1, candidates, input.stride, input.count, size);
        candidates = &gathered;
    }
    u8 keep[RT_BLOCK_SIZE];
    rt_vectorized_run(state->select, input.count, (void *[]){keep},
                      (const void *[]){best, candidates}, selection->scratch, selection->call);
    for (ptrdiff_t i = 0; i < (ptrdiff_t)input.count; i++) {
        keep[i] &= offsets[i] >= 0;
        /* Branch-free, because `keep` depends on the data and would be mispredicted. */
        ptrdiff_t mask = -(ptrdiff_t)keep[i];
        offsets[i] = (offsets[i] & mask) | ((input.offset + i * input.stride) & ~mask);
    }
    state->select_loop.run(&state->select_loop, input.count, best,
                           (const void *[]){keep, best, candidates});
}

static void scatter_round(const struct selection *selection, struct rt_strided_range source,
                          size_t round)
{
    const struct select_and_scatter *state = selection->state;
    const struct rt_call *call = selection->call;
    size_t size = state->element_bytes;
    void *destinations[RT_BLOCK_SIZE];
    struct rt_block_buffer totals;
    struct rt_block_buffer values;
    size_t count = 0;
    for (size_t lane = round; lane < source.count; lane += state->rounds) {
        if (selection->offsets[lane] < 0)
            continue;
        ptrdiff_t offset = source.offset + (ptrdiff_t)lane * source.stride;
        destinations[count] = rt_get_element(call->results[0], selection->offsets[lane], size);
        rt_copy_element(totals.bytes + count * size, destinations[count], size);
        rt_copy_element(values.bytes + count * size,
                        rt_get_element(call->operands[SOURCE], offset, size), size);
        count++;
    }
    rt_vectorized_run(state->scatter, count, (void *[]){&totals},
                      (const void *[]){&totals, &values}, selection->scratch, call);
    for (size_t i = 0; i < count; i++)
        rt_copy_element(destinations[i], totals.bytes + i * size, size);
}

static void run_slices(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct rt_job *job = context;
    const struct select_and_scatter *state = job->state;
    struct selection selection = {
        .state = state,
        .call = job->call,
        .scratch = rt_get_thread_scratch(job->call, state->scratch, thread),
    };
    size_t groups = state->pooling.group_count / state->slices;
    for (size_t i = begin * groups; i < end * groups; i++) {
        struct rt_window_group group;
        rt_pooling_get_group(&state->pooling, i, &group);
        memset(selection.offsets, -1, group.output.count * sizeof *selection.offsets);
        rt_pooling_visit_taps(&state->pooling, &group, select_tap, &selection);
        for (size_t round = 0; round < NX_MIN(state->rounds, group.output.count); round++)
            scatter_round(&selection, group.output, round);
    }
}

static unsigned get_thread_count(const struct select_and_scatter *state, unsigned available)
{
    return rt_vectorized_get_thread_count(
        state->select, rt_vectorized_get_thread_count(state->scatter, available));
}

static void run_select_and_scatter(const void *opaque, const struct rt_call *call)
{
    const struct select_and_scatter *state = opaque;
    size_t cost = 4 * state->pooling.group_cost * (state->pooling.group_count / state->slices);
    rt_fill_array(call->threads, call->results[0], call->operands[INITIAL], state->size,
                  state->element_bytes);
    rt_parallel_for(get_thread_count(state, call->threads), state->slices, cost, run_slices,
                    &(struct rt_job){state, call});
}

bool rt_prepare_select_and_scatter(struct rt_setup *setup,
                                   const struct hlo_instruction *instruction,
                                   struct rt_kernel *kernel)
{
    struct select_and_scatter *state = NX_NEW(setup->arena, struct select_and_scatter, 1);
    state->select = rt_vectorize_computation(setup, instruction->callees[0]);
    state->scatter =
        state->select ? rt_vectorize_computation(setup, instruction->callees[1]) : nullptr;
    if (!state->scatter)
        return false;
    state->pooling = rt_plan_pooling(setup->arena, instruction,
                                     instruction->operands[SOURCE]->shape, RT_BLOCK_SIZE);
    state->select_loop.run = rt_get_select_loop(instruction->shape->type);
    state->size = hlo_count_elements(instruction->shape);
    state->element_bytes = rt_get_element_bytes(instruction->shape);

    const struct rt_window_axis *outer = &state->pooling.axes[0];
    const struct rt_window_axis *lanes = &state->pooling.axes[state->pooling.lane_axis];
    state->rounds = (size_t)((lanes->size - 1) * lanes->dilation / lanes->stride + 1);
    state->slices = outer != lanes && rt_window_is_trivial(outer) ? (size_t)outer->output : 1;
    state->scratch =
        rt_reserve_thread_scratch(&kernel->scratch_bytes, get_thread_count(state, setup->threads),
                                  NX_MAX(rt_vectorized_get_scratch_bytes(state->select),
                                         rt_vectorized_get_scratch_bytes(state->scatter)));
    return rt_install_kernel(kernel, run_select_and_scatter, state);
}
