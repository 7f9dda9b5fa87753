/* Single-precision FFT for lengths with only small prime factors. The propagation of infinities and
 * NaNs depends on the algorithm, so the reference kernel recomputes a non-finite result. */
#include "fast/fast.h"
#include "reference/fft.h"
#include "reference/reference.h"
#include "vector/vector.h"

#include <math.h>

constexpr int MAX_LENGTH = 1 << 16;
constexpr int COST_PER_POINT = 16;

struct fourier {
    struct rt_fft_plan plan;
    const float *roots[RT_MAX_FFT_PASSES];
    size_t real_pass; /* RT_MAX_FFT_PASSES if there is none */
    size_t lanes, result_floats, intermediate_offset;
    struct rt_thread_scratch scratch;
    const struct rt_vectors *vectors;
    struct rt_kernel reference;
};

struct pass_run {
    const struct fourier *fourier;
    const struct rt_call *call;
    const struct rt_fft_pass *pass;
    struct rt_lines first; /* with the pitches of the outer dimension */
};

/* Lanes map to the inner dimension, or to the outer one if `inner` is 1. */
static size_t count_lane_groups(const struct pass_run *run)
{
    return nx_divide_up(run->pass->inner > 1 ? run->pass->inner : run->pass->outer,
                        run->fourier->lanes);
}

static void transform_groups(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct pass_run *run = context;
    const struct rt_fft_pass *pass = run->pass;
    size_t lanes = run->fourier->lanes, group_count = count_lane_groups(run);
    for (size_t group = begin; group < end; group++) {
        struct rt_lines lines = run->first;
        ptrdiff_t outer = (ptrdiff_t)(group / group_count),
                  line = (ptrdiff_t)(group % group_count * lanes);
        lines.from += outer * lines.from_pitch;
        lines.to += outer * lines.to_pitch;
        if (pass->inner > 1)
            lines.from_pitch = lines.to_pitch = 2;
        lines.from += line * lines.from_pitch;
        lines.to += line * lines.to_pitch;
        lines.count = NX_MIN((pass->inner > 1 ? pass->inner : pass->outer) - (size_t)line, lanes);
        lines.scratch = (float *)rt_get_thread_scratch(run->call, run->fourier->scratch, thread);
        run->fourier->vectors->transform(&lines);
    }
}

static void run_fourier(const void *state, const struct rt_call *call)
{
    const struct fourier *fourier = state;
    const struct rt_fft_plan *plan = &fourier->plan;
    const float *from = call->operands[0];
    for (size_t i = 0; i < plan->pass_count; i++) {
        const struct rt_fft_pass *pass = &plan->passes[i];
        bool real = i == fourier->real_pass;
        struct pass_run run = {
            fourier,
            call,
            pass,
            {
                .length = pass->length,
                .inverse = plan->inverse,
                .real = real,
                .roots = fourier->roots[i],
                .from = from,
                .to = i + 1 < plan->pass_count ? rt_get_scratch(call, fourier->intermediate_offset)
                                               : call->results[0],
                .from_pitch =
                    (ptrdiff_t)(pass->from * pass->inner * (real && !plan->inverse ? 1 : 2)),
                .to_pitch = (ptrdiff_t)(pass->to * pass->inner * (real && plan->inverse ? 1 : 2)),
                .step = (ptrdiff_t)(2 * pass->inner),
            }};
        rt_parallel_for(call->threads,
                        count_lane_groups(&run) * (pass->inner > 1 ? pass->outer : 1),
                        pass->length * fourier->lanes * COST_PER_POINT, transform_groups, &run);
        from = run.first.to;
    }
    float total;
    fourier->vectors->folds[RT_FOLD_ADD](1, fourier->result_floats, &total, call->results[0], 0);
    if (!isfinite(total))
        fourier->reference.run(fourier->reference.state, call);
}

static const float *compute_roots_of_unity(struct nx_arena *arena, size_t length)
{
    float *roots = NX_NEW(arena, float, 2 * length);
    for (size_t i = 0; i < length; i++) {
        double angle = -2 * M_PI * (double)i / (double)length;
        roots[2 * i] = (float)cos(angle);
        roots[2 * i + 1] = (float)sin(angle);
    }
    return roots;
}

bool rt_prepare_fast_fft(struct rt_setup *setup, const struct hlo_instruction *instruction,
                         struct rt_kernel *kernel)
{
    enum nx_type from = instruction->operands[0]->shape->type, to = instruction->shape->type;
    struct fourier f = {.plan = rt_plan_fft(instruction), .vectors = rt_get_vector_kernels()};
    if (!(from == NX_C64 && (to == NX_C64 || to == NX_F32)) &&
        !(from == NX_F32 && to == NX_C64 &&
          hlo_get_int(instruction, HLO_ATTR_FFT_TYPE) == HLO_FFT_REAL))
        return false;
    f.real_pass = from == NX_F32 ? 0 : to == NX_F32 ? f.plan.pass_count - 1 : RT_MAX_FFT_PASSES;
    size_t max_length = 0, scratch = 0;
    for (size_t i = 0; i < f.plan.pass_count; i++) {
        size_t length = f.plan.passes[i].length;
        if (length == 0 || length > MAX_LENGTH || f.plan.passes[i].padded != length ||
            (i == f.real_pass && length % 2))
            return false;
        f.roots[i] = compute_roots_of_unity(setup->arena, length);
        max_length = NX_MAX(max_length, length);
    }
    if (!rt_find_reference_kernel(HLO_FFT)(setup, instruction, &f.reference))
        return false;
    f.lanes = f.vectors->matrix->panel_width / 2;
    f.result_floats = hlo_get_shape_bytes(instruction->shape) / sizeof(float);
    f.intermediate_offset = rt_reserve_scratch(&scratch, f.plan.intermediate, 2 * sizeof(float));
    f.scratch = rt_reserve_thread_scratch(&scratch, setup->threads,
                                          4 * (max_length + 1) * f.lanes * sizeof(float));
    *kernel = (struct rt_kernel){run_fourier, nx_copy_array(setup->arena, &f, 1, sizeof f),
                                 NX_MAX(scratch, f.reference.scratch_bytes)};
    return true;
}
