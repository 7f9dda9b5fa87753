/* Splits a large, ungrouped convolution into equal bands of rows for oneDNN. The split depends only
 * on the shapes, so the result does not depend on the thread count. */
#include "fast/convolution.h"

#include <stdatomic.h>

/* Less work than this does not amortize loading oneDNN and reordering the weights on one thread. */
constexpr int MIN_MULTIPLY_ADDS = 1 << 26;
constexpr int MIN_WINDOWS = 2048;
constexpr int MIN_FEATURES = 16;
constexpr int MIN_BAND_WINDOWS = 128;
constexpr int MAX_BAND_WINDOWS = 1024;

[[nodiscard]] static bool describe_band(const struct rt_convolution *plan, struct rt_band *band)
{
    *band = (struct rt_band){.rank = plan->rank,
                             .input_features = (int64_t)plan->group_inputs,
                             .output_features = (int64_t)plan->outputs};
    for (size_t d = 0; d < plan->rank; d++) {
        const struct rt_window_axis *axis = &plan->axes[d];
        int64_t window_extent = (axis->size - 1) * axis->dilation + 1;
        if (axis->base_dilation != 1 || axis->low < 0 || window_extent > INT16_MAX ||
            axis->stride > INT16_MAX || axis->dilation > INT16_MAX ||
            (axis->input - window_extent) / axis->stride + 1 != axis->output)
            return false;
        band->input[d] = axis->input;
        band->output[d] = axis->output;
        band->window[d] = axis->size;
        band->stride[d] = axis->stride;
        band->dilation[d] = axis->dilation;
    }
    int64_t row = 1;
    for (size_t d = 1; d < plan->rank; d++)
        row *= band->output[d];
    int64_t rows = NX_MIN(NX_MAX(MAX_BAND_WINDOWS / row, 1), band->output[0]);
    while (rows > 1 && band->output[0] % rows)
        rows--;
    band->output[0] = rows;
    band->input[0] = (rows - 1) * band->stride[0] + (band->window[0] - 1) * band->dilation[0] + 1;
    return rows * row >= MIN_BAND_WINDOWS;
}

void rt_plan_bands(const struct rt_setup *setup, struct rt_convolution *plan, size_t *scratch_bytes)
{
    struct rt_band band;
    struct rt_onednn_memory_sizes requirements;
    struct rt_bands *bands = &plan->bands;
    if (plan->groups > 1 || plan->rank > RT_MAX_SPATIAL_RANK || plan->max_windows < MIN_WINDOWS ||
        NX_MIN(plan->group_inputs, plan->outputs) < MIN_FEATURES ||
        (double)plan->max_windows * (double)plan->weight_count < MIN_MULTIPLY_ADDS ||
        !describe_band(plan, &band))
        return;
    bands->library = rt_onednn_prepare(setup->arena, &band, &requirements);
    if (!bands->library)
        return;
    const struct rt_window_axis *axis = &plan->axes[0];
    int64_t rows = NX_MAX(band.output[0], 1);
    bands->offsets = rt_space_new(setup->arena, 2);
    rt_space_add_axis(&bands->offsets, (struct rt_axis){plan->batch,
                                                        {(ptrdiff_t)plan->image_stride,
                                                         axis->output * axis->output_stride}});
    rt_space_add_axis(&bands->offsets, (struct rt_axis){(size_t)(axis->output / rows),
                                                        {rows * axis->stride * axis->input_stride,
                                                         rows * axis->output_stride}});
    bands->cost = plan->max_windows / bands->offsets.count * plan->weight_count / 2;
    bands->weights_offset = rt_reserve_scratch(scratch_bytes, 1, requirements.weight_bytes);
    bands->scratch =
        rt_reserve_thread_scratch(scratch_bytes, setup->threads, requirements.scratch_bytes);
}

struct bands_run {
    const struct rt_convolution_run *run;
    atomic_bool failed;
};

static void convolve_bands(void *context, size_t begin, size_t end, unsigned thread)
{
    struct bands_run *job = context;
    const struct rt_convolution_run *run = job->run;
    const struct rt_bands *bands = &run->plan->bands;
    struct rt_cursor band;
    rt_cursor_seek(&band, &bands->offsets, begin);
    for (size_t i = begin; i < end; i++, rt_cursor_advance(&band, &bands->offsets))
        if (!rt_onednn_convolve(bands->library, run->input + band.offsets[RT_INPUT],
                                rt_get_scratch(run->call, bands->weights_offset),
                                run->output + band.offsets[RT_OUTPUT],
                                rt_get_thread_scratch(run->call, bands->scratch, thread)))
            atomic_store(&job->failed, true);
}

bool rt_run_bands(const struct rt_convolution_run *run)
{
    const struct rt_bands *bands = &run->plan->bands;
    if (!bands->library || !rt_onednn_pack(bands->library, run->weights,
                                           rt_get_scratch(run->call, bands->weights_offset)))
        return false;
    struct bands_run job = {run, false};
    rt_parallel_for(run->call->threads, bands->offsets.count, bands->cost, convolve_bands, &job);
    return !atomic_load(&job.failed);
}
