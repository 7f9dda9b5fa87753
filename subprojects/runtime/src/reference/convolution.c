/* Convolution as a matrix product (im2col). With features staged innermost, the kernel is a matrix
 * with one row per tap and input feature. The other matrix has one row per output position: the
 * input patch of its window. Patches are built one cache-sized tile at a time. */
#include "reference/matmul.h"
#include "reference/staging.h"
#include "reference/window.h"

constexpr int PATCH_ROWS = 64;

struct convolution {
    struct rt_matmul matmul;
    struct rt_staging input, kernel, result;
    struct rt_thread_scratch patches;
    struct rt_window_axis *axes;
    size_t rank, element_bytes;
    size_t groups, rows, depth;         /* `rows` and `depth` are per group */
    size_t group_inputs, group_outputs; /* feature counts */
    size_t image_stride, group_stride;  /* in the staged input */
    bool has_contiguous_taps;           /* along the last axis of the input */
};

struct convolution_job {
    const struct convolution *conv;
    const struct rt_call *call;
    const char *input, *kernel;
    char *result;
};

/* A position along the contracted dimension: a tap index and an input feature. */
struct tap {
    int64_t index[HLO_MAX_RANK];
    size_t feature;
};

static void seek_tap(const struct convolution *conv, size_t depth, struct tap *tap)
{
    tap->feature = depth % conv->group_inputs;
    depth /= conv->group_inputs;
    for (size_t d = conv->rank; d-- > 0;) {
        tap->index[d] = (int64_t)(depth % (size_t)conv->axes[d].size);
        depth /= (size_t)conv->axes[d].size;
    }
}

/* Advances `tap` by `count` taps, which must not go past the end of the last axis. */
static void skip_taps(const struct convolution *conv, struct tap *tap, int64_t count)
{
    tap->feature = 0;
    for (size_t d = conv->rank; d-- > 0; count = 1) {
        tap->index[d] += count;
        if (tap->index[d] < conv->axes[d].size)
            return;
        tap->index[d] = 0;
    }
}

/* Returns the offset of `tap` in an image, or -1 for padding. Sets `*count` to the number of
 * contiguous taps that start there. */
static ptrdiff_t locate_tap(const struct convolution *conv, const int64_t *position,
                            const struct tap *tap, int64_t *count)
{
    ptrdiff_t offset = (ptrdiff_t)tap->feature;
    *count = 1;
    for (size_t d = 0; d < conv->rank; d++) {
        const struct rt_window_axis *axis = &conv->axes[d];
        int64_t index = tap->index[d];
        int64_t source = rt_window_get_input_index(axis, position[d],
                                                   axis->reversed ? axis->size - 1 - index : index);
        if (source < 0)
            return -1;
        offset += source * axis->input_stride;
        if (conv->has_contiguous_taps && d + 1 == conv->rank)
            *count = NX_MIN(axis->size - index, axis->input - source);
    }
    return offset;
}

static void fill_patch(const struct convolution *conv, const char *input, size_t row,
                       struct tap tap, char *patch, size_t depth)
{
    size_t size = conv->element_bytes;
    int64_t position[HLO_MAX_RANK];
    for (size_t d = conv->rank; d-- > 0;) {
        position[d] = (int64_t)(row % (size_t)conv->axes[d].output);
        row /= (size_t)conv->axes[d].output;
    }
    const char *image = input + row * conv->image_stride * size;
    while (depth > 0) {
        int64_t taps;
        ptrdiff_t offset = locate_tap(conv, position, &tap, &taps);
        size_t length = NX_MIN((size_t)taps * conv->group_inputs - tap.feature, depth);
        if (offset < 0)
            memset(patch, 0, length * size);
        else
            rt_copy_element(patch, rt_get_element(image, offset, size), length * size);
        patch += length * size;
        depth -= length;
        skip_taps(conv, &tap, taps);
    }
}

static void convolve_tile(const struct convolution_job *job, size_t group, size_t row,
                          char *patches)
{
    const struct convolution *conv = job->conv;
    size_t size = conv->element_bytes;
    size_t outputs = conv->groups * conv->group_outputs;
    size_t first_output = group * conv->group_outputs;
    char *result = job->result + (row * outputs + first_output) * size;
    struct rt_matrices product = {
        .rows = NX_MIN(conv->rows - row, PATCH_ROWS),
        .columns = conv->group_outputs,
        .a = patches,
        .c = result,
        .b_pitch = outputs,
        .c_pitch = outputs,
    };
    rt_clear_product(&product, size);
    for (size_t depth_start = 0; depth_start < conv->depth; depth_start += RT_PRODUCT_DEPTH) {
        product.a_pitch = product.depth = NX_MIN(conv->depth - depth_start, RT_PRODUCT_DEPTH);
        struct tap tap;
        seek_tap(conv, depth_start, &tap);
        for (size_t i = 0; i < product.rows; i++)
            fill_patch(conv, job->input + group * conv->group_stride * size, row + i, tap,
                       patches + i * product.depth * size, product.depth);
        for (size_t column = 0; column < conv->group_outputs; column += RT_PRODUCT_COLUMNS) {
            product.columns = NX_MIN(conv->group_outputs - column, RT_PRODUCT_COLUMNS);
            product.b = job->kernel + (depth_start * outputs + first_output + column) * size;
            product.c = result + column * size;
            conv->matmul.add_product(&product);
        }
    }
}

static void convolve_tiles(void *context, size_t begin, size_t end, unsigned thread)
{
    const struct convolution_job *job = context;
    const struct convolution *conv = job->conv;
    for (size_t tile = begin; tile < end; tile++)
        convolve_tile(job, tile % conv->groups, tile / conv->groups * PATCH_ROWS,
                      rt_get_thread_scratch(job->call, conv->patches, thread));
}

static void run_convolution(const void *state, const struct rt_call *call)
{
    const struct convolution *conv = state;
    struct convolution_job job = {
        .conv = conv,
        .call = call,
        .input = rt_load_staged_operand(&conv->input, call, 0),
        .kernel = rt_load_staged_operand(&conv->kernel, call, 1),
        .result = rt_get_staged_result(&conv->result, call, 0),
    };
    size_t cost =
        NX_MIN(conv->rows, PATCH_ROWS) * (conv->depth + 1) * (conv->group_outputs / 2 + 4);
    rt_parallel_for(call->threads, conv->groups * nx_divide_up(conv->rows, PATCH_ROWS), cost,
                    convolve_tiles, &job);
    rt_store_staged_result(&conv->result, call, 0);
}

/* The dimension lists are batch, feature, spatial...; or output feature, input feature, spatial...
 */
enum convolution_dimension { BATCH, FEATURE, SPATIAL, OUTPUT_FEATURE = BATCH };

static void plan_geometry(struct nx_arena *arena, const struct hlo_instruction *instruction,
                          struct convolution *conv)
{
    const int64_t *input = instruction->operands[0]->shape->dims;
    const int64_t *output = instruction->shape->dims;
    const int64_t *input_dims = hlo_get_ints(instruction, HLO_ATTR_CONV_INPUT_DIMS).items;
    const int64_t *output_dims = hlo_get_ints(instruction, HLO_ATTR_CONV_OUTPUT_DIMS).items;
    size_t feature_groups = (size_t)hlo_get_int(instruction, HLO_ATTR_FEATURE_GROUPS);
    size_t batch = (size_t)output[output_dims[BATCH]];
    conv->rank = instruction->shape->rank - SPATIAL;
    conv->axes = NX_NEW(arena, struct rt_window_axis, conv->rank);
    conv->groups = NX_MAX(feature_groups, (size_t)hlo_get_int(instruction, HLO_ATTR_BATCH_GROUPS));
    conv->group_inputs = (size_t)input[input_dims[FEATURE]] / feature_groups;
    conv->group_outputs = (size_t)output[output_dims[FEATURE]] / conv->groups;
    conv->rows = batch;
    conv->depth = conv->group_inputs;
    conv->image_stride = (size_t)input[input_dims[FEATURE]];
    for (size_t d = conv->rank; d-- > 0;) {
        struct rt_window_axis *axis = &conv->axes[d];
        *axis = rt_get_window_axis(instruction, d);
        axis->input = input[input_dims[SPATIAL + d]];
        axis->output = output[output_dims[SPATIAL + d]];
        axis->input_stride = (int64_t)conv->image_stride;
        conv->image_stride *= (size_t)axis->input;
        conv->rows *= (size_t)axis->output;
        conv->depth *= (size_t)axis->size;
        if (d + 1 == conv->rank)
            conv->has_contiguous_taps = feature_groups == 1 && axis->dilation == 1 &&
                                        axis->base_dilation == 1 && !axis->reversed;
    }
    conv->group_stride = feature_groups > 1 ? conv->group_inputs : batch * conv->image_stride;
}

static const int64_t *order_taps_first(struct hlo_ints dims, int64_t *order)
{
    memcpy(order, dims.items + SPATIAL, (dims.count - SPATIAL) * sizeof *order);
    order[dims.count - 2] = dims.items[FEATURE];
    order[dims.count - 1] = dims.items[OUTPUT_FEATURE];
    return order;
}

bool rt_prepare_convolution(struct rt_setup *setup, const struct hlo_instruction *instruction,
                            struct rt_kernel *kernel)
{
    struct nx_arena *arena = setup->arena;
    struct convolution *conv = NX_NEW(arena, struct convolution, 1);
    plan_geometry(arena, instruction, conv);
    conv->matmul = rt_select_matmul(instruction);
    enum nx_type type = conv->matmul.type;
    size_t *scratch = &kernel->scratch_bytes;
    int64_t order[HLO_MAX_RANK];
    conv->element_bytes = nx_types[type].bytes;
    conv->input = rt_stage_operand(
        arena, instruction->operands[0]->shape,
        rt_order_features_last(hlo_get_ints(instruction, HLO_ATTR_CONV_INPUT_DIMS), order), type,
        scratch);
    conv->kernel = rt_stage_operand(
        arena, instruction->operands[1]->shape,
        order_taps_first(hlo_get_ints(instruction, HLO_ATTR_CONV_KERNEL_DIMS), order), type,
        scratch);
    conv->result = rt_stage_result(
        arena, instruction->shape,
        rt_order_features_last(hlo_get_ints(instruction, HLO_ATTR_CONV_OUTPUT_DIMS), order), type,
        scratch);
    conv->patches = rt_reserve_thread_scratch(scratch, setup->threads,
                                              conv->element_bytes * PATCH_ROWS * RT_PRODUCT_DEPTH);
    return rt_install_kernel(kernel, run_convolution, conv);
}
