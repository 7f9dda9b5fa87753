/* QuantizeMX and __op$block_scaled_dot, on OCP's MXFP8 format: each block of 32 fp8 values shares a
 * power-of-two scale, stored as a biased exponent. The values are either unpacked, or packed four
 * to a u32 along the block dimension, least significant byte first. */
#include "lower/custom_call.h"

#include "base/json.h"
#include "base/number.h"
#include "hlo/blocks.h"
#include "hlo/reading.h"

#include <string.h>

constexpr int BLOCK_SIZE = 32;
constexpr int VALUES_PER_WORD = 4;
constexpr int F32_MANTISSA_BITS = 23;
constexpr int F32_BIAS = 127;

static const struct element_format {
    const char *name;
    enum nx_type type;
    int max_exponent;
    double max_value;
} element_formats[] = {
    {"float8_e5m2", NX_F8E5M2, 15, 57344},
    {"float8_e4m3fn", NX_F8E4M3FN, 8, 448},
};

static const struct element_format *find_element_format(const json_t *config, const char *key)
{
    const char *name = json_string_value(json_object_get(config, key));
    for (size_t i = 0; name && i < NX_COUNT(element_formats); i++)
        if (strcmp(element_formats[i].name, name) == 0)
            return &element_formats[i];
    return nullptr;
}

static const json_t *parse_json_config(const struct opt_call *call)
{
    struct nx_error ignored;
    return nx_json_parse(call->b->module->arena, opt_get_config(call), 0, "", &ignored);
}

/* Returns `default_value` if `value` is null, and INT64_MIN if it is not an integer. */
static int64_t get_json_integer(const json_t *value, int64_t default_value)
{
    return !value ? default_value : json_is_integer(value) ? json_integer_value(value) : INT64_MIN;
}

/* Whether `shape` has the dimensions `dims`, except for `size` at `dimension`. */
static bool has_resized_dims(const struct hlo_shape *shape, struct hlo_ints dims, size_t dimension,
                             int64_t size)
{
    for (size_t d = 0; shape->rank == dims.count && d < dims.count; d++)
        if (shape->dims[d] != (d == dimension ? size : dims.items[d]))
            return false;
    return shape->rank == dims.count;
}

static int64_t count_blocks(int64_t size)
{
    return (int64_t)nx_divide_up((size_t)size, BLOCK_SIZE);
}

static bool is_scale_shape(const struct hlo_shape *shape, struct hlo_ints dims, size_t dimension)
{
    return (shape->type == NX_F8E8M0FNU || shape->type == NX_U8) &&
           has_resized_dims(shape, dims, dimension, count_blocks(dims.items[dimension]));
}

static struct hlo_instruction *emit_bitcast_to(struct hlo_builder *b, struct hlo_instruction *x,
                                               enum nx_type type, struct hlo_ints dims)
{
    return x->shape->type == type ? x
                                  : HLO_EMIT(b, HLO_BITCAST_CONVERT,
                                             hlo_make_array_shape(b->module->arena, type, dims), x);
}

/* Multiplies each element of `x` by its block's entry of `factors`. */
static struct hlo_instruction *multiply_blocks(struct hlo_builder *b, struct hlo_instruction *x,
                                               struct hlo_instruction *factors, size_t dimension)
{
    struct hlo_block_layout layouts[HLO_MAX_RANK];
    for (size_t d = 0; d < x->shape->rank; d++)
        layouts[d] = (struct hlo_block_layout){.size = d == dimension ? BLOCK_SIZE : 1};
    return opt_emit_multiply(b, x,
                             hlo_emit_block_broadcast(b, factors, hlo_get_dims(x->shape), layouts));
}

/* ---- QuantizeMX ---- */

/* Returns the largest biased exponent of each block along dimension 1 of the rank-3 f32 `x`. */
static struct hlo_instruction *emit_block_exponents(struct hlo_builder *b,
                                                    struct hlo_instruction *x)
{
    struct nx_arena *arena = b->module->arena;
    int64_t outer = x->shape->dims[0], size = x->shape->dims[1], inner = x->shape->dims[2];
    int64_t block_count = count_blocks(size), padded_size = block_count * BLOCK_SIZE;
    struct hlo_instruction *zero = hlo_emit_scalar(b, NX_S32, 0);
    x = emit_bitcast_to(b, x, NX_S32, hlo_get_dims(x->shape));
    x = opt_emit_scalar_op(b, HLO_SHIFT_RIGHT_LOGICAL, x, F32_MANTISSA_BITS);
    x = opt_emit_scalar_op(b, HLO_AND, x, UINT8_MAX);
    if (padded_size > size) {
        x = HLO_EMIT(b, HLO_PAD,
                     hlo_make_array_shape(arena, NX_S32, HLO_INTS(outer, padded_size, inner)), x,
                     zero);
        hlo_set_ints(arena, x, HLO_ATTR_PAD_LOW, HLO_INTS(0, 0, 0));
        hlo_set_ints(arena, x, HLO_ATTR_PAD_HIGH, HLO_INTS(0, padded_size - size, 0));
        hlo_set_ints(arena, x, HLO_ATTR_PAD_INTERIOR, HLO_INTS(0, 0, 0));
    }
    x = hlo_emit_reshape(b, x, HLO_INTS(outer, block_count, BLOCK_SIZE, inner));
    return hlo_emit_reduce(b, HLO_MAXIMUM, x, zero, HLO_INTS(2));
}

/* Divides each block of the rank-3 `x` by its scale, and converts it with saturation. */
static struct hlo_instruction *quantize_blocks(struct hlo_builder *b, struct hlo_instruction *x,
                                               struct hlo_instruction *scales,
                                               const struct element_format *format)
{
    struct hlo_instruction *reciprocals =
        opt_emit_subtract(b, hlo_emit_splat(b, scales->shape, 2 * F32_BIAS), scales);
    reciprocals = opt_emit_scalar_op(b, HLO_SHIFT_LEFT, reciprocals, F32_MANTISSA_BITS);
    x = multiply_blocks(b, x, emit_bitcast_to(b, reciprocals, NX_F32, hlo_get_dims(scales->shape)),
                        1);
    x = opt_emit_scalar_op(b, HLO_MINIMUM, x, format->max_value);
    return hlo_emit_convert(b, opt_emit_scalar_op(b, HLO_MAXIMUM, x, -format->max_value),
                            format->type);
}

static struct hlo_instruction *pack_words(struct hlo_builder *b, struct hlo_instruction *x)
{
    int64_t outer = x->shape->dims[0], word_count = x->shape->dims[1] / VALUES_PER_WORD,
            inner = x->shape->dims[2];
    x = hlo_emit_reshape(b, x, HLO_INTS(outer, word_count, VALUES_PER_WORD, inner));
    x = hlo_emit_transpose(b, x, HLO_INTS(0, 1, 3, 2));
    return emit_bitcast_to(b, x, NX_U32, HLO_INTS(outer, word_count, inner));
}

static bool is_quantized_shape(const struct hlo_shape *shape, struct hlo_ints dims,
                               size_t dimension, enum nx_type element_type)
{
    int64_t size = dims.items[dimension];
    if (shape->type == NX_U32)
        return size % VALUES_PER_WORD == 0 &&
               has_resized_dims(shape, dims, dimension, size / VALUES_PER_WORD);
    return shape->type == element_type && hlo_ints_equal(hlo_get_dims(shape), dims);
}

struct hlo_instruction *opt_expand_quantize_mx(const struct opt_call *call)
{
    struct hlo_builder *b = call->b;
    struct hlo_instruction *x = call->instruction->operands[0];
    const struct hlo_shape *result = call->instruction->shape;
    struct hlo_ints dims = hlo_get_dims(x->shape);
    const json_t *config = parse_json_config(call);
    const struct element_format *format = find_element_format(config, "dtype");
    const char *method = json_string_value(json_object_get(config, "scale_method"));
    int64_t signed_dimension = get_json_integer(json_object_get(config, "dim"), 0);
    size_t dimension = (size_t)signed_dimension + (signed_dimension < 0 ? dims.count : 0);
    if (!format || (method && strcmp(method, "EMAX") != 0) || dimension >= dims.count ||
        get_json_integer(json_object_get(config, "block_size"), BLOCK_SIZE) != BLOCK_SIZE)
        return opt_reject_malformed_call(call,
                                         "JSON with the dtype float8_e5m2 or float8_e4m3fn, a dim "
                                         "in range, block_size 32 and scale_method EMAX");
    if (!nx_is_float(x->shape->type) || result->element_count != 2 ||
        !is_quantized_shape(result->elements[0], dims, dimension, format->type) ||
        !is_scale_shape(result->elements[1], dims, dimension))
        return opt_reject_malformed_call(call,
                                         "a float operand, and as results its values in dtype or "
                                         "packed in u32, and an f8e8m0fnu or u8 scale per block");

    struct hlo_extents extents = hlo_get_extents(dims, dimension);
    x = hlo_emit_reshape(b, hlo_emit_convert(b, x, NX_F32),
                         HLO_INTS(extents.outer, dims.items[dimension], extents.inner));
    struct hlo_instruction *scales =
        opt_emit_scalar_op(b, HLO_SUBTRACT, emit_block_exponents(b, x), format->max_exponent);
    scales = opt_emit_scalar_op(b, HLO_MAXIMUM, scales, 0);
    x = quantize_blocks(b, x, scales, format);
    if (result->elements[0]->type == NX_U32)
        x = pack_words(b, x);
    scales = emit_bitcast_to(b, hlo_emit_convert(b, scales, NX_U8), result->elements[1]->type,
                             hlo_get_dims(scales->shape));
    struct hlo_instruction *results[] = {
        hlo_emit_reshape(b, x, hlo_get_dims(result->elements[0])),
        hlo_emit_reshape(b, scales, hlo_get_dims(result->elements[1])),
    };
    return hlo_emit_tuple(b, results, NX_COUNT(results));
}

/* ---- __op$block_scaled_dot ---- */

struct factor {
    struct hlo_instruction *values; /* dequantized */
    hlo_int_list batch_dimensions;
    int64_t contracting_dimension;
};

static struct hlo_instruction *unpack_words(struct hlo_builder *b, struct hlo_instruction *x,
                                            size_t dimension, enum nx_type type)
{
    struct hlo_ints dims = hlo_get_dims(x->shape);
    struct hlo_extents extents = hlo_get_extents(dims, dimension);
    int64_t word_count = dims.items[dimension];
    int64_t *unpacked_dims =
        nx_copy_array(b->module->arena, dims.items, dims.count, sizeof *dims.items);
    unpacked_dims[dimension] *= VALUES_PER_WORD;
    x = hlo_emit_reshape(b, x, HLO_INTS(extents.outer, word_count, extents.inner));
    x = emit_bitcast_to(b, x, type,
                        HLO_INTS(extents.outer, word_count, extents.inner, VALUES_PER_WORD));
    x = hlo_emit_transpose(b, x, HLO_INTS(0, 1, 3, 2));
    return hlo_emit_reshape(b, x, (struct hlo_ints){unpacked_dims, dims.count});
}

/* Reads the dimension numbers of operand `index`. Returns false unless they are distinct and in
 * range. */
[[nodiscard]] static bool read_dimensions(const struct opt_call *call, const json_t *config,
                                          size_t index, struct factor *factor)
{
    const json_t *batch =
        json_object_get(config, index ? "rhs_batch_dimensions" : "lhs_batch_dimensions");
    const json_t *contracting = json_object_get(config, index ? "rhs_contracting_dimensions"
                                                              : "lhs_contracting_dimensions");
    int64_t rank = (int64_t)call->instruction->operands[index]->shape->rank;
    factor->contracting_dimension = get_json_integer(json_array_get(contracting, 0), rank - 1);
    for (size_t i = 0; i < json_array_size(batch); i++) {
        int64_t dimension = get_json_integer(json_array_get(batch, i), 0);
        if (dimension < 0 || dimension >= rank || dimension == factor->contracting_dimension ||
            hlo_ints_find(hlo_list_to_ints(&factor->batch_dimensions), dimension) >= 0)
            return false;
        NX_PUSH(call->b->module->arena, &factor->batch_dimensions, dimension);
    }
    return json_array_size(contracting) <= 1 && factor->contracting_dimension >= 0 &&
           factor->contracting_dimension < rank;
}

/* Returns operand `index` times its scales, in f32; or null if their shapes are invalid. */
static struct hlo_instruction *dequantize_operand(const struct opt_call *call, const json_t *config,
                                                  size_t index, size_t dimension)
{
    struct hlo_builder *b = call->b;
    struct hlo_instruction *x = call->instruction->operands[index],
                           *scales = call->instruction->operands[index + 2];
    const struct element_format *format = find_element_format(config, "element_dtype");
    if (x->shape->type == NX_U32 && format)
        x = unpack_words(b, x, dimension, format->type);
    if (!nx_is_float(x->shape->type) ||
        !is_scale_shape(scales->shape, hlo_get_dims(x->shape), dimension))
        return nullptr;
    scales = emit_bitcast_to(b, scales, NX_F8E8M0FNU, hlo_get_dims(scales->shape));
    return multiply_blocks(b, hlo_emit_convert(b, x, NX_F32), hlo_emit_convert(b, scales, NX_F32),
                           dimension);
}

static bool is_product_shape(struct nx_arena *arena, const struct hlo_shape *shape,
                             const struct factor factors[2])
{
    hlo_int_list shared_sizes[2] = {}, dims = {};
    for (size_t i = 0; i < 2; i++) {
        const struct hlo_shape *operand = factors[i].values->shape;
        struct hlo_ints batch = hlo_list_to_ints(&factors[i].batch_dimensions);
        for (size_t k = 0; k < batch.count; k++) {
            NX_PUSH(arena, &shared_sizes[i], operand->dims[batch.items[k]]);
            if (i == 0)
                NX_PUSH(arena, &dims, operand->dims[batch.items[k]]);
        }
        NX_PUSH(arena, &shared_sizes[i], operand->dims[factors[i].contracting_dimension]);
        for (int64_t d = 0; d < (int64_t)operand->rank; d++)
            if (d != factors[i].contracting_dimension && hlo_ints_find(batch, d) < 0)
                NX_PUSH(arena, &dims, operand->dims[d]);
    }
    return nx_is_float(shape->type) &&
           hlo_ints_equal(hlo_get_dims(shape), hlo_list_to_ints(&dims)) &&
           hlo_ints_equal(hlo_list_to_ints(&shared_sizes[0]), hlo_list_to_ints(&shared_sizes[1]));
}

struct hlo_instruction *opt_expand_block_scaled_dot(const struct opt_call *call)
{
    struct nx_arena *arena = call->b->module->arena;
    const struct hlo_shape *result = call->instruction->shape;
    const json_t *document = parse_json_config(call);
    const char *text = (const char *)opt_get_config(call).data;
    if (!document && opt_get_config(call).size > 0 && strcmp(text, "None") != 0)
        return opt_reject_malformed_call(call, "JSON or nothing as its backend_config");
    const json_t *config = json_object_get(document, "scaled_dot_backend_config");
    struct factor factors[2] = {};
    for (size_t i = 0; i < NX_COUNT(factors); i++) {
        if (!read_dimensions(call, config, i, &factors[i]))
            return opt_reject_malformed_call(
                call, "one contracting dimension and distinct batch dimensions, in range");
        factors[i].values =
            dequantize_operand(call, config, i, (size_t)factors[i].contracting_dimension);
        if (!factors[i].values)
            return opt_reject_malformed_call(
                call, "two fp8 operands, or u32 operands and an element_dtype, "
                      "then their scales: one f8e8m0fnu or u8 per 32 values");
    }
    if (!is_product_shape(arena, result, factors))
        return opt_reject_malformed_call(call, "equal batch and contracting sizes, and a float "
                                               "result with the dimensions of the product");
    struct hlo_instruction *dot =
        HLO_EMIT(call->b, HLO_DOT, hlo_change_element_type(arena, result, NX_F32),
                 factors[0].values, factors[1].values);
    hlo_set_ints(arena, dot, HLO_ATTR_LHS_BATCH, hlo_list_to_ints(&factors[0].batch_dimensions));
    hlo_set_ints(arena, dot, HLO_ATTR_RHS_BATCH, hlo_list_to_ints(&factors[1].batch_dimensions));
    hlo_set_ints(arena, dot, HLO_ATTR_LHS_CONTRACTING, HLO_INTS(factors[0].contracting_dimension));
    hlo_set_ints(arena, dot, HLO_ATTR_RHS_CONTRACTING, HLO_INTS(factors[1].contracting_dimension));
    return hlo_emit_convert(call->b, dot, result->type);
}
