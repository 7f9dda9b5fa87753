/* Runs a chain of cheap maps on a block that stays in registers. A single map is limited by its
 * stores; a chain stores only the values that are used outside it. */
#include "vector/functions.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

constexpr int BLOCK_VECTORS = 8;
constexpr int BLOCK_SIZE = BLOCK_VECTORS * LANES;

typedef uint32_t u32_vector [[gnu::vector_size(4 * LANES)]];

INLINE uint32_t load_bits(const void *address)
{
    uint32_t bits;
    memcpy(&bits, address, sizeof bits);
    return bits;
}

INLINE u32_vector select_bits(u32_vector mask, u32_vector on_true, u32_vector on_false)
{
    return (mask & on_true) | (~mask & on_false);
}

/* Vector forms of `a < b ? a : b` and `a > b ? a : b`; C has no conditional operator for
 * vectors. */
#if defined(__AVX512F__)
#define X86(name) _mm512_##name
#define F32_TO_F16(x) _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)
#elif defined(__AVX2__) && LANES == 8
#define X86(name) _mm256_##name
#define F32_TO_F16(x) _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT)
#elif defined(__SSE2__) && LANES == 4
#define X86(name) _mm_##name
#endif

#ifdef X86
#define min_ps_vector X86(min_ps)
#define max_ps_vector X86(max_ps)
#define sqrt_vector X86(sqrt_ps)
#else
#define min_ps_vector(a, b)                                                                        \
    ((f32_vector)select_bits((u32_vector)((a) < (b)), (u32_vector)(a), (u32_vector)(b)))
#define max_ps_vector(a, b)                                                                        \
    ((f32_vector)select_bits((u32_vector)((a) > (b)), (u32_vector)(a), (u32_vector)(b)))

INLINE f32_vector sqrt_vector(f32_vector x)
{
    for (int i = 0; i < LANES; i++)
        x[i] = sqrtf(x[i]);
    return x;
}
#endif

/* Vector versions of the scalar functions in functions.h. */
INLINE f32_vector compute_minima(f32_vector a, f32_vector b)
{
    return (f32_vector)((u32_vector)min_ps_vector(a, b) | (u32_vector)min_ps_vector(b, a));
}

INLINE f32_vector compute_maxima(f32_vector a, f32_vector b)
{
    return -compute_minima(-a, -b);
}

enum rounding_constant { SMALLEST_NORMAL, SHIFTER, LIMIT, SCALE_UP, SCALE_DOWN };

INLINE f32_vector round_vector(f32_vector x, const float *format, const bool overflows)
{
    f32_vector magnitude =
        min_ps_vector(splat_float(format[LIMIT]), (f32_vector)((u32_vector)x & ~SIGN_BIT));
    f32_vector power = (f32_vector)((u32_vector)magnitude & INFINITY_BITS);
    f32_vector rounding_bias =
        max_ps_vector(power, splat_float(format[SMALLEST_NORMAL])) * format[SHIFTER];
    f32_vector result = (magnitude + rounding_bias) - rounding_bias;
    if (overflows)
        result = result * format[SCALE_UP] * format[SCALE_DOWN];
    return (f32_vector)((u32_vector)result | ((u32_vector)x & SIGN_BIT));
}

INLINE f32_vector round_mantissas(f32_vector x, const int dropped_bits)
{
    uint32_t unit = 1U << dropped_bits;
    u32_vector bits = (u32_vector)x,
               result = (bits + (unit / 2 - 1) + (bits >> dropped_bits & 1)) & -unit;
    return (f32_vector)select_bits((u32_vector)(x != x), bits,
                                   result); /* NOLINT(misc-redundant-expression) */
}

INLINE f32_vector round_to_f16(f32_vector x, [[maybe_unused]] const float *format)
{
#ifdef F32_TO_F16
    return X86(cvtph_ps)(F32_TO_F16(x));
#else
    return round_vector(x, format, true);
#endif
}

/* A `count` of 32 or more yields 0. */
#define SHIFT(x, direction, count)                                                                 \
    (((u32_vector)(x)direction((count) & 31)) & ((count) < 32 ? ~0U : 0))

INLINE void run_threefry_round(f32_vector *accumulator, const float *x, float *sum, uint32_t r,
                               uint32_t s, const bool in_range)
{
    UNROLLED
    for (int i = 0; i < BLOCK_VECTORS; i++) {
        u32_vector y = (u32_vector)accumulator[i],
                   total = (u32_vector)load_vector(x + i * LANES) + y;
        store_vector(sum + i * LANES, (f32_vector)total);
        accumulator[i] =
            (f32_vector)(total ^ (in_range ? y << r | y >> s : SHIFT(y, <<, r) | SHIFT(y, >>, s)));
    }
}

/* X(map, expression of a and b). Non-commutative maps also have a form with swapped operands. */
/* clang-format off */
#define COMMUTATIVE(X) \
    X(ADD, a + b) X(MULTIPLY, (a * b)) X(MAXIMUM, compute_maxima(a, b)) \
    X(MINIMUM, compute_minima(a, b)) \
    X(INT_ADD, (u32_vector)a + (u32_vector)b) X(INT_MULTIPLY, (u32_vector)a * (u32_vector)b) \
    X(INT_AND, (u32_vector)a & (u32_vector)b) X(INT_OR, (u32_vector)a | (u32_vector)b) \
    X(INT_XOR, (u32_vector)a ^ (u32_vector)b)
#define NONCOMMUTATIVE(X) X(SUBTRACT, a - b) X(DIVIDE, a / b) \
    X(INT_SUBTRACT, (u32_vector)a - (u32_vector)b)
#define BY_SCALAR(X) \
    X(INT_SHIFT_LEFT, SHIFT(a, <<, scalar)) X(INT_SHIFT_RIGHT, SHIFT(a, >>, scalar))
#define UNARY(X) \
    X(NEGATE, -a) X(ABS, (u32_vector)a & ~SIGN_BIT) X(SQUARE, (a * a)) X(SQRT, sqrt_vector(a)) \
    X(TO_BF16, round_mantissas(a, 16)) X(TO_F16, round_to_f16(a, link->rounding)) \
    X(TO_SATURATING, round_vector(a, link->rounding, false))

/* A map's forms are in the order of enum rt_link_form. */
#define FORMS(name, ...) CODE(name##_LEFT) CODE(name##_RIGHT) \
    CODE(name##_LEFT_OF_SCALAR) CODE(name##_RIGHT_OF_SCALAR)
#define ONE_FORM(name, ...) CODE(name)
#define CODES CODE(LOAD) CODE(STORE) CODE(END) CODE(THREEFRY) CODE(HORNER) \
    COMMUTATIVE(FORMS) NONCOMMUTATIVE(FORMS) BY_SCALAR(ONE_FORM) UNARY(ONE_FORM)
#define CODE(name) name,
enum link_code { CODES };
#undef CODE

/* Threaded dispatch: a switch in a loop would cost as much as a link itself. */
#define DISPATCH(next) link = (next); array = (float *)values[link->value]; goto *labels[link->code]
#define FOR_EACH_VECTOR(first, second, expression) \
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++) { \
        [[maybe_unused]] const uint32_t scalar = load_bits(array); \
        [[maybe_unused]] f32_vector a = (first), b = (second); \
        accumulator[i] = (f32_vector)(expression); \
    } \
    DISPATCH(link + 1);
/* Broadcast as integers: float arithmetic would quiet the bit pattern of a signaling NaN. */
#define SCALAR ((f32_vector)((u32_vector){0} + scalar))
#define ARRAY load_vector(array + offset + i * LANES)
#define COMMUTATIVE_CODE(name, expression) \
    name##_LEFT: name##_RIGHT: FOR_EACH_VECTOR(accumulator[i], ARRAY, expression) \
    name##_LEFT_OF_SCALAR: \
    name##_RIGHT_OF_SCALAR: FOR_EACH_VECTOR(accumulator[i], SCALAR, expression)
#define NONCOMMUTATIVE_CODE(name, expression) \
    name##_LEFT: FOR_EACH_VECTOR(accumulator[i], ARRAY, expression) \
    name##_RIGHT: FOR_EACH_VECTOR(ARRAY, accumulator[i], expression) \
    name##_LEFT_OF_SCALAR: FOR_EACH_VECTOR(accumulator[i], SCALAR, expression) \
    name##_RIGHT_OF_SCALAR: FOR_EACH_VECTOR(SCALAR, accumulator[i], expression)
#define SINGLE_CODE(name, expression) \
    name: FOR_EACH_VECTOR(accumulator[i], accumulator[i], expression)

static void run_chain(const struct rt_link *links, const void *const *values, size_t count)
{
#define CODE(name) &&name,
    static const void *const labels[] = {CODES};
    f32_vector accumulator[BLOCK_VECTORS] = {{0}};
    const struct rt_link *link;
    float *array;
    size_t offset = 0;
    DISPATCH(links);

    COMMUTATIVE(COMMUTATIVE_CODE) NONCOMMUTATIVE(NONCOMMUTATIVE_CODE)
    BY_SCALAR(SINGLE_CODE) UNARY(SINGLE_CODE)
LOAD:
    FOR_EACH_VECTOR(ARRAY, accumulator[i], a)
STORE:
    UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++)
        store_vector(array + offset + i * LANES, accumulator[i]);
    DISPATCH(link + 1);
THREEFRY:
    do {
        const float *x = (const float *)values[link[0].value] + offset;
        float *sum = (float *)values[link[1].value] + offset;
        uint32_t r = load_bits(values[link[2].value]), s = load_bits(values[link[3].value]);
        if ((r | s) < 32)
            run_threefry_round(accumulator, x, sum, r, s, true);
        else
            run_threefry_round(accumulator, x, sum, r, s, false);
        link += 4;
    } while (link->code == THREEFRY);
    DISPATCH(link);
HORNER:
    do {
        const uint32_t scalar = load_bits(values[link[1].value]);
        array = (float *)values[link->value];
        UNROLLED for (int i = 0; i < BLOCK_VECTORS; i++)
            accumulator[i] = accumulator[i] * ARRAY + SCALAR;
        link += 2;
    } while (link->code == HORNER);
    DISPATCH(link);
END:
    offset += BLOCK_SIZE;
    if (offset < count) {
        DISPATCH(links);
    }
}
/* clang-format on */

constexpr int NO_CODE = -1;

static int get_rounding_code(struct nx_rounding to, struct rt_link *link)
{
    struct float_format f = make_float_format(to);
    memcpy(link->rounding,
           (float[]){f.smallest_normal, f.shifter, f.limit, f.scale_up, f.scale_down},
           sizeof link->rounding);
    if (to.saturate)
        return TO_SATURATING;
    if (to.exponent_bits == 5 && to.mantissa_bits == 10)
        return TO_F16;
    return to.exponent_bits == 8 && to.mantissa_bits == 7 ? TO_BF16 : NO_CODE;
}

static int get_binary_code(enum rt_map_id map, enum rt_link_form form)
{
#define X(name, ...)                                                                               \
    if (map == RT_MAP_##name)                                                                      \
        return name##_LEFT + (int)form - RT_LINK_LEFT;
    COMMUTATIVE(X);
    NONCOMMUTATIVE(X);
#undef X
#define X(name, ...)                                                                               \
    if (map == RT_MAP_##name && form == RT_LINK_LEFT_OF_SCALAR)                                    \
        return name;
    BY_SCALAR(X);
#undef X
    return NO_CODE;
}

static bool make_link(enum rt_map_id map, enum rt_link_form form, struct nx_rounding rounding,
                      struct rt_link *link)
{
    if (form < RT_LINK_UNARY)
        link->code = LOAD + (int)form - RT_LINK_LOAD;
    else if (form != RT_LINK_UNARY)
        link->code = get_binary_code(map, form);
    else if (map == RT_MAP_SQRT)
        link->code = SQRT;
    else if (map == RT_MAP_ROUND)
        link->code = get_rounding_code(rounding, link);
    else
        link->code = map == RT_MAP_NEGATE     ? NEGATE
                     : map == RT_MAP_ABS      ? ABS
                     : map == RT_MAP_MULTIPLY ? SQUARE
                                              : NO_CODE;
    return link->code != NO_CODE;
}

/* Fuses a multiplication by an array and a following addition of a scalar into one HORNER step. */
static void fuse_horner_steps(struct rt_link *links)
{
    for (struct rt_link *link = links; link->code != END; link++)
        if ((link->code == MULTIPLY_LEFT || link->code == MULTIPLY_RIGHT) &&
            (link[1].code == ADD_LEFT_OF_SCALAR || link[1].code == ADD_RIGHT_OF_SCALAR))
            link->code = HORNER;
}

const struct rt_chain_kernels RT_VARIANT(rt_chain) = {BLOCK_SIZE, make_link, fuse_horner_steps,
                                                      run_chain};
