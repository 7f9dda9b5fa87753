/* Distributes the GEMMs of a dot over threads. */
#include "fast/dot.h"

#include "fast/fast.h"
#include "parallel.h"

#include <string.h>

struct dot_kernel {
    struct rt_dot dot;
    size_t parts; /* partitions per GEMM */
    size_t reordered_offset[2], thread_scratch_offset;
};

struct dot_run {
    const struct dot_kernel *kernel;
    const struct rt_call *call;
    const void *data[2];
    int side; /* the operand being reordered */
};

static const struct rt_matrix *get_matrix(const struct rt_dot *dot, int side)
{
    return side == RT_DOT_A ? &dot->gemm.a : &dot->gemm.b;
}

static void reorder_range(void *context, size_t begin, size_t end, unsigned)
{
    const struct dot_run *run = context;
    const struct rt_dot *dot = &run->kernel->dot;
    size_t size = nx_types[get_matrix(dot, run->side)->type].bytes;
    char *to = (char *)run->call->scratch + run->kernel->reordered_offset[run->side] + begin * size;
    const void *from = rt_gather_view(&dot->operands[run->side].reordered, run->data[run->side],
                                      size, begin, end - begin, to);
    if (from != to)
        memcpy(to, from, (end - begin) * size);
}

static void multiply_range(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct dot_run *run = context;
    const struct dot_kernel *kernel = run->kernel;
    char *scratch = (char *)run->call->scratch + kernel->thread_scratch_offset +
                    (size_t)thread * RT_GEMM_SCRATCH_BYTES;
    for (size_t task = begin; task < end; task++) {
        struct rt_gemm gemm = rt_dot_get_gemm(&kernel->dot, task / kernel->parts, run->data[0],
                                              run->data[1], run->call->results[0]);
        rt_gemm_run(&gemm, task % kernel->parts, kernel->parts, scratch);
    }
}

static void run_dot(const void *state, const struct rt_call *call)
{
    const struct dot_kernel *kernel = state;
    const struct rt_dot *dot = &kernel->dot;
    struct dot_run run = {.kernel = kernel, .call = call};
    for (run.side = RT_DOT_A; run.side <= RT_DOT_B; run.side++) {
        const struct rt_dot_operand *operand = &dot->operands[run.side];
        run.data[run.side] = call->operands[operand->index];
        if (operand->reordered_count) {
            rt_parallel_for(call->threads, operand->reordered_count, 2, reorder_range, &run);
            run.data[run.side] = (char *)call->scratch + kernel->reordered_offset[run.side];
        }
    }
    rt_parallel_for(call->threads, dot->batch_count * kernel->parts,
                    rt_gemm_get_cost(&dot->gemm) / kernel->parts, multiply_range, &run);
}

bool rt_prepare_fast_dot(struct rt_setup *setup, const struct hlo_instruction *instruction,
                         struct rt_kernel *kernel)
{
    constexpr int MIN_GEMMS_PER_THREAD = 8;
    struct dot_kernel state = {0};
    if (!rt_dot_match(setup->arena, instruction, &state.dot))
        return false;
    size_t count = state.dot.batch_count, threads = setup->threads;
    bool balanced = count % threads == 0 || count >= MIN_GEMMS_PER_THREAD * threads;
    state.parts =
        balanced || !rt_should_parallelize(rt_gemm_get_cost(&state.dot.gemm)) ? 1 : threads;
    for (int side = RT_DOT_A; side <= RT_DOT_B; side++) {
        size_t size = nx_types[get_matrix(&state.dot, side)->type].bytes;
        state.reordered_offset[side] = state.thread_scratch_offset;
        state.thread_scratch_offset +=
            rt_align_size(state.dot.operands[side].reordered_count * size);
    }
    *kernel = (struct rt_kernel){run_dot, nx_copy_array(setup->arena, &state, 1, sizeof state),
                                 state.thread_scratch_offset + threads * RT_GEMM_SCRATCH_BYTES};
    return true;
}
