/* Elementwise kernels: simple loops, which the compiler vectorises for this instruction set. */
#include "vector/functions.h"

#ifdef __F16C__
#include <immintrin.h>
#endif

#if RT_HAVE_LIBMVEC
/* glibc declares its vector functions only under -ffast-math, which breaks NaN handling. */
#define VECTOR_FUNCTION(name) [[gnu::simd("notinbranch"), gnu::const]] float name(float)
/* NOLINTBEGIN(readability-redundant-declaration) */
VECTOR_FUNCTION(sinf);
VECTOR_FUNCTION(cosf);
/* NOLINTEND(readability-redundant-declaration) */
#endif

#define FOR_EACH(statement)                                                                        \
    _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                         \
    {                                                                                              \
        statement;                                                                                 \
    }

#define MAP(name)                                                                                  \
    static void name(size_t count, void *result, const void *const *operands,                      \
                     [[maybe_unused]] const struct rt_map_options *options)

#define UNARY(name, to, from, expression)                                                          \
    MAP(name)                                                                                      \
    {                                                                                              \
        to *out = result;                                                                          \
        const from *xs = operands[0];                                                              \
        FOR_EACH(from x = xs[i]; out[i] = (to)(expression))                                        \
    }

#define BINARY(name, to, from, expression)                                                         \
    MAP(name)                                                                                      \
    {                                                                                              \
        to *out = result;                                                                          \
        const from *xs = operands[0], *ys = operands[1];                                           \
        if (options->scalars == 0) {                                                               \
            FOR_EACH(from x = xs[i]; from y = ys[i]; out[i] = (to)(expression))                    \
        } else if (options->scalars == 1) {                                                        \
            from x = xs[0];                                                                        \
            FOR_EACH(from y = ys[i]; out[i] = (to)(expression))                                    \
        } else {                                                                                   \
            from y = ys[0];                                                                        \
            FOR_EACH(from x = xs[i]; out[i] = (to)(expression))                                    \
        }                                                                                          \
    }

/* A scalar remainder loop could round differently and would be slow, so these functions always
 * process full blocks. */
constexpr int BLOCK_SIZE = 16;

#define FUNCTION(name, expression)                                                                 \
    [[gnu::noinline]] static void name##_blocks(size_t blocks, float *out, const float *xs)        \
    {                                                                                              \
        size_t count = blocks * BLOCK_SIZE;                                                        \
        FOR_EACH(float x = xs[i]; out[i] = (expression))                                           \
    }                                                                                              \
    MAP(name)                                                                                      \
    {                                                                                              \
        apply_in_blocks(name##_blocks, count, result, operands[0]);                                \
    }

static void apply_in_blocks(void (*function)(size_t, float *, const float *), size_t count,
                            float *out, const float *xs)
{
    size_t block_end = count / BLOCK_SIZE * BLOCK_SIZE;
    function(count / BLOCK_SIZE, out, xs);
    if (block_end == count)
        return;
    float last[BLOCK_SIZE];
    for (size_t i = 0; i < BLOCK_SIZE; i++)
        last[i] = xs[block_end + i < count ? block_end + i : block_end];
    function(1, last, last);
    memcpy(out + block_end, last, (count - block_end) * sizeof(float));
}

FUNCTION(map_exp_dense, compute_exp(x))

INLINE bool is_block_underflow(const float *xs)
{
    int has_nonzero = 0;
#pragma omp simd reduction(| : has_nonzero)
    for (size_t i = 0; i < 2 * BLOCK_SIZE; i++)
        has_nonzero |= !(xs[i] < EXP_UNDERFLOW_LIMIT);
    return !has_nonzero;
}

/* Masked attention rows end in many elements whose exp underflows to zero; those are skipped. */
MAP(map_exp)
{
    const float *xs = operands[0];
    size_t prefix_length = count;
    while (prefix_length >= 2 * BLOCK_SIZE &&
           is_block_underflow(xs + prefix_length - 2 * BLOCK_SIZE))
        prefix_length -= 2 * BLOCK_SIZE;
    if (prefix_length < count)
        memset((float *)result + prefix_length, 0, (count - prefix_length) * sizeof(float));
    map_exp_dense(prefix_length, result, operands, options);
}

/* clang-format off */
BINARY(map_add, float, float, x + y)
BINARY(map_subtract, float, float, x - y)
BINARY(map_multiply, float, float, x * y)
BINARY(map_divide, float, float, x / y)
BINARY(map_maximum, float, float, compute_maximum(x, y))
BINARY(map_minimum, float, float, compute_minimum(x, y))
UNARY(map_negate, float, float, -x)
UNARY(map_abs, float, float, fabsf(x))
UNARY(map_sqrt, float, float, sqrtf(x))
UNARY(map_rsqrt, float, float, 1 / sqrtf(x))

FUNCTION(map_tanh, compute_tanh(x))
FUNCTION(map_logistic, 1 / (1 + compute_exp(-x)))
FUNCTION(map_log, compute_log(x))
FUNCTION(map_log1p, compute_log1p(x))
FUNCTION(map_expm1, compute_expm1(x))
FUNCTION(map_erf, compute_erf(x))
FUNCTION(map_sin, sinf(x))
FUNCTION(map_cos, cosf(x))

UNARY(widen_bf16, float, uint16_t, bits_to_float((uint32_t)x << 16))
UNARY(s32_to_f32, float, int32_t, x)
UNARY(s8_to_f32, float, int8_t, x)
UNARY(u8_to_f32, float, uint8_t, x)
UNARY(narrow_bf16, uint16_t, float, f32_to_bf16(x))

BINARY(add_u32, uint32_t, uint32_t, x + y)
BINARY(subtract_u32, uint32_t, uint32_t, x - y)
BINARY(multiply_u32, uint32_t, uint32_t, x * y)
BINARY(and_u32, uint32_t, uint32_t, x & y)
BINARY(or_u32, uint32_t, uint32_t, x | y)
BINARY(xor_u32, uint32_t, uint32_t, x ^ y)
BINARY(shift_left_u32, uint32_t, uint32_t, y < 32 ? x << y : 0)
BINARY(shift_right_u32, uint32_t, uint32_t, y < 32 ? x >> y : 0)
BINARY(add_u64, uint64_t, uint64_t, x + y)
BINARY(shift_right_u64, uint64_t, uint64_t, y < 64 ? x >> y : 0)
UNARY(u64_to_u32, uint32_t, uint64_t, x)

UNARY(map_c64_abs, float, uint64_t, compute_modulus(get_real(x), get_imaginary(x)))
BINARY(multiply_c64, uint64_t, uint64_t, multiply_complex(x, y))
UNARY(map_c64_real, float, uint64_t, get_real(x))
UNARY(map_c64_imag, float, uint64_t, get_imaginary(x))

#define COMPARISONS(type)                                                                          \
    BINARY(type##_eq, uint8_t, type, x == y)                                                       \
    BINARY(type##_ne, uint8_t, type, x != y)                                                       \
    BINARY(type##_lt, uint8_t, type, x < y)                                                        \
    BINARY(type##_le, uint8_t, type, x <= y)                                                       \
    BINARY(type##_gt, uint8_t, type, x > y)                                                        \
    BINARY(type##_ge, uint8_t, type, x >= y)
#define COMPARISON_LIST(type) type##_eq, type##_ne, type##_lt, type##_le, type##_gt, type##_ge
COMPARISONS(float)
COMPARISONS(int32_t)
/* clang-format on */

/* The compiler does not generate F16C instructions, so intrinsics convert each full group of
 * eight. */
#ifdef __F16C__
#define LOAD_AS_F16(xs) _mm256_cvtps_ph(_mm256_loadu_ps(xs), _MM_FROUND_TO_NEAREST_INT)
#define WITH_F16C(statement)                                                                       \
    for (; count >= 8; count -= 8, xs += 8, out += 8) {                                            \
        statement;                                                                                 \
    }
#else
#define WITH_F16C(statement)                                                                       \
    {                                                                                              \
    }
#endif

MAP(widen_f16)
{
    float *out = result;
    const uint16_t *xs = operands[0];
    WITH_F16C(_mm256_storeu_ps(out, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i_u *)xs))))
    FOR_EACH(out[i] = f16_to_f32(xs[i]))
}

MAP(narrow_f16)
{
    uint16_t *out = result;
    const float *xs = operands[0];
    WITH_F16C(_mm_storeu_si128((__m128i_u *)out, LOAD_AS_F16(xs)))
    FOR_EACH(out[i] = f32_to_f16(xs[i]))
}

MAP(round_values)
{
    float *out = result;
    const float *xs = operands[0];
    struct float_format format = make_float_format(options->rounding);
    if (rt_rounds_only_mantissa(options->rounding)) {
        FOR_EACH(out[i] = round_mantissa(xs[i], format.dropped_bits))
        return;
    }
    struct nx_rounding to = options->rounding;
    if (to.exponent_bits == 5 && to.mantissa_bits == 10 && !to.saturate)
        WITH_F16C(_mm256_storeu_ps(out, _mm256_cvtph_ps(LOAD_AS_F16(xs))))
    FOR_EACH(out[i] = round_to_format(xs[i], format))
}

MAP(select_32)
{
    uint32_t *out = result;
    const uint8_t *predicate = operands[0];
    const uint32_t *xs = operands[1], *ys = operands[2];
    uint32_t x0 = xs[0], y0 = ys[0];
#if defined(__AVX2__) && LANES == 8
    /* The compiler would widen the predicates with three instructions; this uses one. */
    uint32_t repeated[2][LANES];
    for (size_t i = 0; i < LANES; i++) {
        repeated[0][i] = x0;
        repeated[1][i] = y0;
    }
    size_t x_step = options->scalars & 2 ? 0 : LANES, y_step = options->scalars & 4 ? 0 : LANES;
    xs = x_step ? xs : repeated[0];
    ys = y_step ? ys : repeated[1];
    for (; count >= LANES;
         count -= LANES, predicate += LANES, xs += x_step, ys += y_step, out += LANES) {
        __m256i flags = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i_u *)predicate));
        __m256 is_true = (__m256)_mm256_sub_epi32(_mm256_setzero_si256(), flags);
        store_vector((float *)out, _mm256_blendv_ps(load_vector((const float *)ys),
                                                    load_vector((const float *)xs), is_true));
    }
#endif
    switch (options->scalars >> 1) {
    case 0:
        FOR_EACH(uint32_t x = xs[i]; uint32_t y = ys[i]; out[i] = predicate[i] ? x : y)
        break;
    case 1:
        FOR_EACH(uint32_t y = ys[i]; out[i] = predicate[i] ? x0 : y)
        break;
    case 2:
        FOR_EACH(uint32_t x = xs[i]; out[i] = predicate[i] ? x : y0)
        break;
    default:
        FOR_EACH(out[i] = predicate[i] ? x0 : y0)
    }
}

rt_map *const RT_VARIANT(rt_maps)[RT_MAP_COUNT] = {
    [RT_MAP_ADD] = map_add,
    [RT_MAP_SUBTRACT] = map_subtract,
    [RT_MAP_MULTIPLY] = map_multiply,
    [RT_MAP_DIVIDE] = map_divide,
    [RT_MAP_MAXIMUM] = map_maximum,
    [RT_MAP_MINIMUM] = map_minimum,
    [RT_MAP_NEGATE] = map_negate,
    [RT_MAP_ABS] = map_abs,
    [RT_MAP_SQRT] = map_sqrt,
    [RT_MAP_RSQRT] = map_rsqrt,
    [RT_MAP_EXP] = map_exp,
    [RT_MAP_TANH] = map_tanh,
    [RT_MAP_LOGISTIC] = map_logistic,
    [RT_MAP_LOG] = map_log,
    [RT_MAP_LOG1P] = map_log1p,
    [RT_MAP_EXPM1] = map_expm1,
    [RT_MAP_ERF] = map_erf,
    [RT_MAP_SIN] = map_sin,
    [RT_MAP_COS] = map_cos,
    [RT_MAP_ROUND] = round_values,
    [RT_MAP_FROM_BF16] = widen_bf16,
    [RT_MAP_FROM_F16] = widen_f16,
    [RT_MAP_FROM_S32] = s32_to_f32,
    [RT_MAP_FROM_S8] = s8_to_f32,
    [RT_MAP_FROM_U8] = u8_to_f32,
    [RT_MAP_TO_BF16] = narrow_bf16,
    [RT_MAP_TO_F16] = narrow_f16,
    [RT_MAP_SELECT_32] = select_32,
    [RT_MAP_C64_ABS] = map_c64_abs,
    [RT_MAP_C64_MULTIPLY] = multiply_c64,
    [RT_MAP_C64_REAL] = map_c64_real,
    [RT_MAP_C64_IMAG] = map_c64_imag,
    [RT_MAP_LONG_ADD] = add_u64,
    [RT_MAP_LONG_SHIFT_RIGHT] = shift_right_u64,
    [RT_MAP_LONG_TO_INT] = u64_to_u32,
    [RT_MAP_INT_ADD] = add_u32,
    [RT_MAP_INT_SUBTRACT] = subtract_u32,
    [RT_MAP_INT_MULTIPLY] = multiply_u32,
    [RT_MAP_INT_AND] = and_u32,
    [RT_MAP_INT_OR] = or_u32,
    [RT_MAP_INT_XOR] = xor_u32,
    [RT_MAP_INT_SHIFT_LEFT] = shift_left_u32,
    [RT_MAP_INT_SHIFT_RIGHT] = shift_right_u32,
    [RT_MAP_COMPARE] = COMPARISON_LIST(float),
    [RT_MAP_COMPARE_S32] = COMPARISON_LIST(int32_t),
};
