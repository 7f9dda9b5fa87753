/* Converts dots and convolutions to f32, which the fast kernels require. A degenerate dot becomes
 * elementwise operations. */
#include "simplify/simplify.h"

static bool is_representable_in_f32(const struct hlo_instruction *x)
{
    return nx_is_float(x->shape->type) && nx_types[x->shape->type].bits <= 32;
}

static struct hlo_ints get_batch_dims(const struct hlo_instruction *dot, size_t side)
{
    return hlo_get_ints(dot, side ? HLO_ATTR_RHS_BATCH : HLO_ATTR_LHS_BATCH);
}

static struct hlo_ints get_contracting_dims(const struct hlo_instruction *dot, size_t side)
{
    return hlo_get_ints(dot, side ? HLO_ATTR_RHS_CONTRACTING : HLO_ATTR_LHS_CONTRACTING);
}

static size_t multiply_dimensions(const struct hlo_shape *shape, struct hlo_ints dims)
{
    size_t size = 1;
    for (size_t i = 0; i < dims.count; i++)
        size *= (size_t)shape->dims[dims.items[i]];
    return size;
}

/* Returns true for a batched dot with contraction size 1, or with one result per batch. einsum
 * emits such dots. */
static bool is_degenerate(const struct hlo_instruction *dot)
{
    const struct hlo_shape *left = dot->operands[0]->shape;
    size_t batch_count = multiply_dimensions(left, get_batch_dims(dot, 0));
    return dot->shape->rank + get_contracting_dims(dot, 0).count <= HLO_MAX_RANK &&
           batch_count > 1 &&
           (multiply_dimensions(left, get_contracting_dims(dot, 0)) == 1 ||
            hlo_count_elements(dot->shape) == batch_count);
}

/* Broadcasts both operands to the result dimensions followed by the contracting dimensions,
 * multiplies them, and reduces. */
static struct hlo_instruction *multiply_and_sum(struct hlo_builder *b,
                                                const struct hlo_instruction *dot)
{
    struct nx_arena *arena = b->module->arena;
    size_t rank = dot->shape->rank, count = get_contracting_dims(dot, 0).count;
    int64_t dims[HLO_MAX_RANK], reduced_dims[HLO_MAX_RANK],
        next = (int64_t)get_batch_dims(dot, 0).count;
    for (size_t d = 0; d < rank + count; d++)
        dims[d] = d < rank
                      ? dot->shape->dims[d]
                      : dot->operands[0]->shape->dims[get_contracting_dims(dot, 0).items[d - rank]];
    const struct hlo_shape *shape =
        hlo_make_array_shape(arena, NX_F32, (struct hlo_ints){dims, rank + count});
    struct hlo_instruction *factors[2];
    for (size_t side = 0; side < 2; side++) {
        int64_t dimension_map[HLO_MAX_RANK];
        size_t operand_rank = dot->operands[side]->shape->rank;
        for (int64_t d = 0; d < (int64_t)operand_rank; d++) {
            int batch = hlo_ints_find(get_batch_dims(dot, side), d),
                sum = hlo_ints_find(get_contracting_dims(dot, side), d);
            dimension_map[d] = batch >= 0 ? batch : sum >= 0 ? (int64_t)rank + sum : next++;
        }
        factors[side] = opt_emit_broadcast(b, dot->operands[side], shape,
                                           (struct hlo_ints){dimension_map, operand_rank});
    }
    struct hlo_instruction *terms = opt_emit_simplified(b, HLO_MULTIPLY, shape, factors, 2),
                           *zero = hlo_emit_scalar(b, NX_F32, 0);
    if (hlo_count_elements(shape) == hlo_count_elements(dot->shape)) {
        /* A dot accumulates from +0, so its result is never -0. */
        terms = opt_emit_simplified(
            b, HLO_ADD, shape, (struct hlo_instruction *[]){terms, opt_emit_splat(b, zero, shape)},
            2);
        return opt_emit_reshape(b, terms, hlo_get_dims(dot->shape));
    }
    for (size_t i = 0; i < count; i++)
        reduced_dims[i] = (int64_t)(rank + i);
    return hlo_emit_reduce(b, HLO_ADD, terms, zero, (struct hlo_ints){reduced_dims, count});
}

/* Returns the s8 or u8 value that `x` is or widens, or NULL. */
static struct hlo_instruction *find_int8_source(struct hlo_instruction *x)
{
    if (x->opcode == HLO_CONVERT && x->shape->type == NX_S32)
        x = x->operands[0];
    return x->shape->type == NX_S8 || x->shape->type == NX_U8 ? x : nullptr;
}

static struct hlo_instruction *slice_axis(struct hlo_builder *b, struct hlo_instruction *x,
                                          int64_t axis, int64_t start, int64_t size)
{
    int64_t dims[HLO_MAX_RANK], strides[HLO_MAX_RANK], stride = 1;
    for (size_t d = x->shape->rank; d-- > 0; stride *= x->shape->dims[d]) {
        dims[d] = (int64_t)d == axis ? size : x->shape->dims[d];
        strides[d] = stride;
    }
    struct hlo_view view;
    hlo_init_view(&view, start * strides[axis]);
    for (size_t d = 0; d < x->shape->rank; d++)
        hlo_view_add_axis(&view, dims[d], strides[d]);
    struct hlo_ints slice_dims = {dims, x->shape->rank};
    return opt_emit_view(b, x, &view,
                         hlo_make_array_shape(b->module->arena, x->shape->type, slice_dims));
}

/* f32 sums products of 8-bit integers exactly up to 2^24, so a quantized dot is split into f32 dots
 * over chunks of its contracting dimension. The conversion is profitable only if each element is
 * reused. */
static struct hlo_instruction *simplify_int8_dot(struct hlo_builder *b, struct hlo_instruction *dot)
{
    constexpr int MAX_EXACT_F32_INTEGER = 1 << 24;
    constexpr int MAX_CHUNKS = 64;
    constexpr int MIN_REUSE_COUNT = 8;
    struct hlo_instruction *bytes[2];
    int64_t chunk_size = MAX_EXACT_F32_INTEGER,
            size =
                (int64_t)multiply_dimensions(dot->operands[0]->shape, get_contracting_dims(dot, 0));
    for (size_t side = 0; side < 2; side++) {
        bytes[side] = find_int8_source(dot->operands[side]);
        if (!bytes[side] || get_contracting_dims(dot, side).count != 1 ||
            hlo_count_elements(bytes[side]->shape) == 0 ||
            hlo_count_elements(dot->shape) <
                MIN_REUSE_COUNT * (hlo_count_elements(bytes[side]->shape) / (size_t)size))
            return dot;
        chunk_size /= bytes[side]->shape->type == NX_S8 ? 128 : 256;
    }
    if (size > MAX_CHUNKS * chunk_size)
        return dot;
    struct hlo_instruction *sum = nullptr;
    for (int64_t start = 0; start < size; start += chunk_size) {
        struct hlo_instruction *wide = opt_clone_with_shape(
            b, dot, hlo_change_element_type(b->module->arena, dot->shape, NX_F32));
        for (size_t side = 0; side < 2; side++) {
            struct hlo_instruction *x =
                slice_axis(b, bytes[side], get_contracting_dims(dot, side).items[0], start,
                           NX_MIN(chunk_size, size - start));
            wide->operands[side] = opt_emit_convert(b, x, NX_F32);
        }
        struct hlo_instruction *term = opt_emit_convert(b, opt_append_simplified(b, wide), NX_S32);
        sum = sum ? hlo_emit_binary(b, HLO_ADD, sum, term) : term;
    }
    return sum;
}

struct hlo_instruction *opt_simplify_product(struct hlo_builder *b, struct hlo_instruction *product)
{
    if (product->opcode == HLO_DOT && product->shape->type == NX_S32)
        return simplify_int8_dot(b, product);
    if (!is_representable_in_f32(product) || !is_representable_in_f32(product->operands[0]) ||
        !is_representable_in_f32(product->operands[1]))
        return product;
    for (size_t k = 0; k < 2; k++)
        product->operands[k] = opt_emit_convert(b, product->operands[k], NX_F32);
    if (product->opcode == HLO_DOT && is_degenerate(product))
        return opt_emit_convert(b, multiply_and_sum(b, product), product->shape->type);
    if (product->shape->type == NX_F32)
        return product;
    struct hlo_instruction *wide = opt_clone_with_shape(
        b, product, hlo_change_element_type(b->module->arena, product->shape, NX_F32));
    hlo_append_instruction(b->module->arena, b->computation, wide);
    return opt_emit_convert(b, wide, product->shape->type);
}
