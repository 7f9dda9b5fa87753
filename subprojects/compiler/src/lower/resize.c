/* Resizing of NHWC images, and its gradient, as torch-xla defines them. Nearest-neighbor upsampling
 * by integer factors is a broadcast, and its gradient is a sum. Other cases gather, or scatter,
 * along each axis. */
#include "lower/custom_call.h"

#include <string.h>

enum image_axis { BATCH, HEIGHT, WIDTH, CHANNELS, RANK };

/* The two digits of backend_config are align_corners and half_pixel_centers. */
enum sampling { TOP_LEFT, HALF_PIXEL, ALIGN_CORNERS };
static const char *const sampling_digits[] = {"00", "01", "10"};

struct resize {
    struct hlo_builder *b;
    enum sampling sampling;
    const int64_t *source, *resized; /* dimensions, in the forward direction */
};

[[nodiscard]] static bool parse_sampling(const struct opt_call *call, enum sampling *sampling)
{
    struct nx_bytes config = opt_get_config(call);
    for (size_t i = 0; i < NX_COUNT(sampling_digits); i++) {
        if (config.size == 2 && memcmp(config.data, sampling_digits[i], 2) == 0) {
            *sampling = (enum sampling)i;
            return true;
        }
    }
    return false;
}

static bool is_image(const struct hlo_shape *shape)
{
    return shape->rank == RANK && shape->dims[HEIGHT] > 0 && shape->dims[WIDTH] > 0 &&
           (nx_is_float(shape->type) || nx_is_integer(shape->type));
}

[[nodiscard]] static bool parse_resize(const struct opt_call *call, const struct hlo_shape *source,
                                       const struct hlo_shape *resized, struct resize *resize)
{
    *resize = (struct resize){.b = call->b, .source = source->dims, .resized = resized->dims};
    if (is_image(source) && is_image(resized) && source->dims[BATCH] == resized->dims[BATCH] &&
        source->dims[CHANNELS] == resized->dims[CHANNELS] &&
        parse_sampling(call, &resize->sampling))
        return true;
    opt_reject_malformed_call(call,
                              "NHWC arrays that differ only in height and width, and one of the "
                              "configurations \"00\", \"01\" and \"10\"");
    return false;
}

/* Returns true if every source pixel maps to a block of the same size. Sets `split` to the resized
 * dimensions with the block height and width as separate dimensions. */
static bool is_block_upsampling(const struct resize *resize, int64_t split[RANK + 2])
{
    const int64_t *from = resize->source;
    const int64_t *to = resize->resized;
    const int64_t dims[] = {from[BATCH],
                            from[HEIGHT],
                            to[HEIGHT] / from[HEIGHT],
                            from[WIDTH],
                            to[WIDTH] / from[WIDTH],
                            from[CHANNELS]};
    memcpy(split, dims, sizeof dims);
    return resize->sampling != ALIGN_CORNERS && to[HEIGHT] % from[HEIGHT] == 0 &&
           to[WIDTH] % from[WIDTH] == 0;
}

/* Emits the source index (i * step + start) / divisor of each resized index i. */
static struct hlo_instruction *emit_source_indices(const struct resize *resize, int axis)
{
    struct hlo_builder *b = resize->b;
    bool corners = resize->sampling == ALIGN_CORNERS && resize->resized[axis] > 1;
    double from = (double)(resize->source[axis] - corners);
    double to = (double)(resize->resized[axis] - corners);
    double start = resize->sampling == HALF_PIXEL ? from : 0;
    struct hlo_instruction *i = opt_emit_iota(b, NX_S64, HLO_INTS(resize->resized[axis]), 0);
    i = opt_emit_scalar_op(b, HLO_ADD, opt_emit_scalar_op(b, HLO_MULTIPLY, i, 2 * from),
                           corners ? to : start);
    return opt_emit_scalar_op(b, HLO_DIVIDE, i, 2 * to);
}

static const struct hlo_shape *
replace_dimension(struct nx_arena *arena, const struct hlo_shape *shape, int axis, int64_t length)
{
    int64_t dims[RANK];
    memcpy(dims, shape->dims, sizeof dims);
    dims[axis] = length;
    return hlo_make_array_shape(arena, shape->type, (struct hlo_ints){dims, RANK});
}

static void set_index_attributes(struct nx_arena *arena, struct hlo_instruction *instruction,
                                 int axis)
{
    int64_t buffer[HLO_MAX_RANK];
    hlo_set_ints(arena, instruction, HLO_ATTR_WINDOW_DIMS,
                 opt_list_other_dimensions(RANK, axis, buffer));
    hlo_set_ints(arena, instruction, HLO_ATTR_COLLAPSED_DIMS, HLO_INTS(axis));
    hlo_set_ints(arena, instruction, HLO_ATTR_INDEX_MAP, HLO_INTS(axis));
    hlo_set_int(arena, instruction, HLO_ATTR_INDEX_VECTOR_DIM, 1);
}

static struct hlo_instruction *gather_axis(const struct resize *resize, struct hlo_instruction *x,
                                           int axis, struct hlo_instruction *indices)
{
    struct nx_arena *arena = resize->b->module->arena;
    struct hlo_instruction *gather =
        HLO_EMIT(resize->b, HLO_GATHER,
                 replace_dimension(arena, x->shape, axis, resize->resized[axis]), x, indices);
    set_index_attributes(arena, gather, axis);
    hlo_set_ints(arena, gather, HLO_ATTR_SLICE_SIZES,
                 hlo_get_dims(replace_dimension(arena, x->shape, axis, 1)));
    return gather;
}

static struct hlo_instruction *scatter_axis(const struct resize *resize, struct hlo_instruction *x,
                                            int axis, struct hlo_instruction *indices)
{
    struct hlo_builder *b = resize->b;
    struct nx_arena *arena = b->module->arena;
    const struct hlo_shape *shape = replace_dimension(arena, x->shape, axis, resize->source[axis]);
    struct hlo_instruction *zeros = hlo_emit_splat(b, shape, 0);
    struct hlo_instruction *scatter = HLO_EMIT(b, HLO_SCATTER, shape, zeros, indices, x);
    set_index_attributes(arena, scatter, axis);
    hlo_set_callee(arena, scatter, hlo_build_binary_combiner(b, HLO_ADD, shape->type));
    return scatter;
}

/* Returns the axis to resize first, so that the intermediate is no larger than both the operand and
 * the result. */
static int choose_first_axis(const struct hlo_instruction *call)
{
    return call->shape->dims[HEIGHT] < call->operands[0]->shape->dims[HEIGHT] ? HEIGHT : WIDTH;
}

struct hlo_instruction *opt_expand_resize_nearest(const struct opt_call *call)
{
    struct hlo_builder *b = call->b;
    const struct hlo_shape *shape = call->instruction->shape;
    struct hlo_instruction *x = call->instruction->operands[0];
    struct resize resize;
    if (!parse_resize(call, x->shape, shape, &resize))
        return nullptr;
    int64_t split[RANK + 2];
    if (is_block_upsampling(&resize, split)) {
        x = hlo_emit_broadcast(b, x, (struct hlo_ints){split, RANK + 2}, HLO_INTS(0, 1, 3, 5));
        x = hlo_emit_reshape(b, x, hlo_get_dims(shape));
    } else {
        int axis = choose_first_axis(call->instruction);
        for (int i = 0; i < 2; i++, axis = HEIGHT + WIDTH - axis)
            x = gather_axis(&resize, x, axis, emit_source_indices(&resize, axis));
    }
    return hlo_emit_convert(b, x, shape->type);
}

struct hlo_instruction *opt_expand_resize_nearest_grad(const struct opt_call *call)
{
    struct hlo_builder *b = call->b;
    const struct hlo_shape *shape = call->instruction->shape;
    struct hlo_instruction *x = call->instruction->operands[0];
    struct resize resize;
    if (!parse_resize(call, shape, x->shape, &resize))
        return nullptr;
    if (nx_is_float(x->shape->type))
        x = opt_widen_operand(call, 0);
    int64_t split[RANK + 2];
    if (is_block_upsampling(&resize, split)) {
        x = opt_emit_sum(b, hlo_emit_reshape(b, x, (struct hlo_ints){split, RANK + 2}),
                         HLO_INTS(2, 4));
    } else {
        int axis = choose_first_axis(call->instruction);
        for (int i = 0; i < 2; i++, axis = HEIGHT + WIDTH - axis)
            x = scatter_axis(&resize, x, axis, emit_source_indices(&resize, axis));
    }
    return hlo_emit_convert(b, x, shape->type);
}

/* For each resized index, the two adjacent source indices and their weights. */
struct neighbors {
    struct hlo_instruction *indices[2], *weights[2];
};

static struct neighbors emit_neighbors(const struct resize *resize, int axis, enum nx_type type)
{
    struct hlo_builder *b = resize->b;
    bool corners = resize->sampling == ALIGN_CORNERS && resize->resized[axis] > 1;
    double from = (double)(resize->source[axis] - corners), last = (double)resize->source[axis] - 1;
    double to = (double)(resize->resized[axis] - corners), unit = 2 * to;
    /* The exact source coordinate, in multiples of 1 / `unit`. */
    struct hlo_instruction *coordinate =
        opt_emit_iota(b, NX_S64, HLO_INTS(resize->resized[axis]), 0);
    coordinate =
        opt_emit_scalar_op(b, HLO_ADD, opt_emit_scalar_op(b, HLO_MULTIPLY, coordinate, 2 * from),
                           resize->sampling == HALF_PIXEL ? from - to : 0);
    coordinate = opt_emit_scalar_op(b, HLO_MINIMUM,
                                    opt_emit_scalar_op(b, HLO_MAXIMUM, coordinate, 0), last * unit);

    struct neighbors pair;
    pair.indices[0] = opt_emit_scalar_op(b, HLO_DIVIDE, coordinate, unit);
    pair.indices[1] = opt_emit_scalar_op(b, HLO_MINIMUM,
                                         opt_emit_scalar_op(b, HLO_ADD, pair.indices[0], 1), last);
    pair.weights[1] = opt_emit_scalar_op(
        b, HLO_DIVIDE,
        hlo_emit_convert(b, opt_emit_scalar_op(b, HLO_REMAINDER, coordinate, unit), type), unit);
    pair.weights[0] =
        opt_emit_scalar_op(b, HLO_ADD, hlo_emit_unary(b, HLO_NEGATE, pair.weights[1]), 1);
    return pair;
}

static struct hlo_instruction *apply_weights(struct hlo_builder *b, struct hlo_instruction *x,
                                             struct hlo_instruction *weights, int axis)
{
    return opt_emit_multiply(
        b, x, hlo_emit_broadcast(b, weights, hlo_get_dims(x->shape), HLO_INTS(axis)));
}

static struct hlo_instruction *resize_bilinear(const struct opt_call *call, bool gradient)
{
    struct hlo_builder *b = call->b;
    const struct hlo_shape *from = call->instruction->operands[0]->shape,
                           *to = call->instruction->shape;
    struct resize resize;
    if (!parse_resize(call, gradient ? to : from, gradient ? from : to, &resize))
        return nullptr;
    struct hlo_instruction *x = opt_widen_operand(call, 0);
    for (int i = 0, axis = choose_first_axis(call->instruction); i < 2;
         i++, axis = HEIGHT + WIDTH - axis) {
        struct neighbors pair = emit_neighbors(&resize, axis, x->shape->type);
        struct hlo_instruction *terms[2];
        for (size_t k = 0; k < 2; k++)
            terms[k] = gradient ? scatter_axis(&resize, apply_weights(b, x, pair.weights[k], axis),
                                               axis, pair.indices[k])
                                : apply_weights(b, gather_axis(&resize, x, axis, pair.indices[k]),
                                                pair.weights[k], axis);
        x = opt_emit_add(b, terms[0], terms[1]);
    }
    return hlo_emit_convert(b, x, to->type);
}

struct hlo_instruction *opt_expand_resize_bilinear(const struct opt_call *call)
{
    return resize_bilinear(call, false);
}

struct hlo_instruction *opt_expand_resize_bilinear_grad(const struct opt_call *call)
{
    return resize_bilinear(call, true);
}
