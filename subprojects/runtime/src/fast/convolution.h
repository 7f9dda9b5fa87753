/* An f32 convolution in canonical form.
 *
 * The input is staged with its features last and explicit padding, so each tap has a fixed offset
 * from the start of its window. The weights are staged as a matrix with one row per tap and input
 * feature. With base dilation, as in a transposed convolution, the outputs split into phases that
 * each use a different subset of the taps. Each phase is a separate undilated convolution, so no
 * work is spent on dilation holes. */
#pragma once

#include "fast/onednn.h"
#include "reference/staging.h"
#include "reference/window.h"
#include "vector/vector.h"

/* The dimension lists are batch, feature, spatial; or output feature, input feature, spatial. */
enum rt_convolution_dimension { RT_BATCH, RT_FEATURE, RT_SPATIAL };
/* Array indices in the iteration spaces of a phase. */
enum rt_phase_array { RT_INPUT, RT_OUTPUT };

/* A copy into scratch. Offsets count floats. */
struct rt_staging_copy {
    struct rt_copy copy;
    ptrdiff_t to, from;
};

struct rt_phase {
    struct rt_space windows, taps; /* each tap is `run` contiguous floats */
    size_t run;
    ptrdiff_t input, output; /* offsets of the first window */
    struct rt_staging_copy weights;
};

/* Bands of output rows, each computed by one oneDNN call. */
struct rt_bands {
    const struct rt_onednn *library; /* NULL if it is not used */
    struct rt_space offsets;
    size_t cost, weights_offset;
    struct rt_thread_scratch scratch;
};

struct rt_convolution {
    struct rt_window_axis axes[HLO_MAX_RANK]; /* with the staged arrays' sizes and strides */
    size_t rank, batch, image_stride;
    size_t groups, group_inputs, outputs; /* group and feature counts */
    /* Set if groups have few outputs: all groups are computed together, one output per lane. The
     * staged input then repeats each input feature of a group for every output. */
    bool groups_in_lanes;
    size_t group_stride; /* in the staged input */

    NX_LIST(struct rt_phase) phases;
    NX_LIST(struct rt_staging_copy) zeros;
    struct rt_staging_copy input;
    bool stages_input, stages_weights;
    size_t input_offset, weights_offset; /* in scratch */
    struct rt_staging result;

    size_t max_windows, max_depth; /* over all phases */
    size_t task_rows, task_columns;
    struct rt_thread_scratch panels;
    struct rt_bands bands;
    const struct rt_vectors *vectors;
    struct rt_kernel reference; /* only with base dilation */
    size_t weight_count;
};

/* The staged arrays of one execution. */
struct rt_convolution_run {
    const struct rt_convolution *plan;
    const struct rt_call *call;
    const float *input, *weights;
    float *output;
};

/* Fills `plan` up to and including `result`. Returns false if the staged input would be far larger
 * than the original arrays. */
[[nodiscard]] bool rt_plan_convolution(struct nx_arena *arena,
                                       const struct hlo_instruction *instruction, size_t lanes,
                                       struct rt_convolution *plan, size_t *scratch_bytes);

/* Sets `plan->bands` if oneDNN is suitable for the convolution. */
void rt_plan_bands(const struct rt_setup *setup, struct rt_convolution *plan,
                   size_t *scratch_bytes);
/* Returns false if oneDNN did not compute the result; the caller must then compute it. */
[[nodiscard]] bool rt_run_bands(const struct rt_convolution_run *run);
