/* Each elementwise opcode is an entry in the X-macro list of its type class: X(opcode, operand
 * type, result type, arity, expression). Each list expands to the loops and to a lookup switch. */
#include "reference/loops.h"

#include <string.h>
#include <tgmath.h>

#define BIT_WIDTH(T) (8 * sizeof(T))

/* Signed integers also use these loops where the bits are identical: sums, products and bit
 * operations. */
#define UNSIGNED_OPERATIONS(X, T)                                                                  \
    X(ABS, T, T, 1, a)                                                                             \
    X(ADD, T, T, 2, a + b)                                                                         \
    X(AND, T, T, 2, (a & b))                                                                       \
    X(COUNT_LEADING_ZEROS, T, T, 1, get_declared_width(self) - get_bit_length(a))                  \
    X(DIVIDE, T, T, 2, b == 0 ? (T) - 1 : a / b)                                                   \
    X(MULHI, T, T, 2, (unsigned __int128)a *b >> get_declared_width(self))                         \
    X(MULTIPLY, T, T, 2, (a * b))                                                                  \
    X(NEGATE, T, T, 1, -a)                                                                         \
    X(NOT, T, T, 1, ~a)                                                                            \
    X(OR, T, T, 2, a | b)                                                                          \
    X(POPCNT, T, T, 1, __builtin_popcountll(a))                                                    \
    X(POWER, T, T, 2, compute_unsigned_power(a, b))                                                \
    X(REMAINDER, T, T, 2, b == 0 ? a : a % b)                                                      \
    X(SHIFT_LEFT, T, T, 2, b < BIT_WIDTH(T) ? a << b : 0)                                          \
    X(SHIFT_RIGHT_LOGICAL, T, T, 2, b < BIT_WIDTH(T) ? a >> b : 0)                                 \
    X(SIGN, T, T, 1, a != 0)                                                                       \
    X(SUBTRACT, T, T, 2, a - b)                                                                    \
    X(XOR, T, T, 2, a ^ b)                                                                         \
    INTEGER_BOUNDS(X, T)

#define SIGNED_OPERATIONS(X, T, U)                                                                 \
    X(ABS, T, T, 1, a < 0 ? -(U)a : (U)a)                                                          \
    X(DIVIDE, T, T, 2, b == 0 ? -1 : b == -1 ? (T)(0 - (U)a) : a / b)                              \
    X(MULHI, T, T, 2, (__int128)a *b >> get_declared_width(self))                                  \
    X(POWER, T, T, 2, compute_signed_power(a, b))                                                  \
    X(REMAINDER, T, T, 2, b == 0 ? a : b == -1 ? 0 : a % b)                                        \
    X(SHIFT_RIGHT_ARITHMETIC, T, T, 2, a >> NX_MIN((U)b, (U)BIT_WIDTH(T) - 1))                     \
    X(SIGN, T, T, 1, (a > 0) - (a < 0))                                                            \
    INTEGER_BOUNDS(X, T)

#define INTEGER_BOUNDS(X, T)                                                                       \
    X(CLAMP, T, T, 3, NX_MIN(NX_MAX(a, b), c))                                                     \
    X(MAXIMUM, T, T, 2, NX_MAX(a, b))                                                              \
    X(MINIMUM, T, T, 2, NX_MIN(a, b))

#define PRED_OPERATIONS(X)                                                                         \
    X(AND, u8, u8, 2, (a & b))                                                                     \
    X(NOT, u8, u8, 1, a ^ 1)                                                                       \
    X(OR, u8, u8, 2, a | b)                                                                        \
    X(XOR, u8, u8, 2, a ^ b)

#define REAL_AND_COMPLEX_OPERATIONS(X, T)                                                          \
    X(ACOS, T, T, 1, acos(a))                                                                      \
    X(ACOSH, T, T, 1, acosh(a))                                                                    \
    X(ADD, T, T, 2, a + b)                                                                         \
    X(ASIN, T, T, 1, asin(a))                                                                      \
    X(ASINH, T, T, 1, asinh(a))                                                                    \
    X(ATAN, T, T, 1, atan(a))                                                                      \
    X(ATANH, T, T, 1, atanh(a))                                                                    \
    X(COSH, T, T, 1, cosh(a))                                                                      \
    X(COSINE, T, T, 1, cos(a))                                                                     \
    X(DIVIDE, T, T, 2, a / b)                                                                      \
    X(EXPONENTIAL, T, T, 1, exp(a))                                                                \
    X(LOG, T, T, 1, log(a))                                                                        \
    X(LOGISTIC, T, T, 1, 1 / (1 + exp(-a)))                                                        \
    X(NEGATE, T, T, 1, -a)                                                                         \
    X(RSQRT, T, T, 1, 1 / sqrt(a))                                                                 \
    X(SINE, T, T, 1, sin(a))                                                                       \
    X(SINH, T, T, 1, sinh(a))                                                                      \
    X(SQRT, T, T, 1, sqrt(a))                                                                      \
    X(SUBTRACT, T, T, 2, a - b)                                                                    \
    X(TAN, T, T, 1, tan(a))                                                                        \
    X(TANH, T, T, 1, tanh(a))

#define FLOAT_OPERATIONS(X, T, Complex)                                                            \
    REAL_AND_COMPLEX_OPERATIONS(X, T)                                                              \
    X(ABS, T, T, 1, fabs(a))                                                                       \
    X(ATAN2, T, T, 2, atan2(a, b))                                                                 \
    X(CBRT, T, T, 1, cbrt(a))                                                                      \
    X(CEIL, T, T, 1, ceil(a))                                                                      \
    X(CLAMP, T, T, 3, minimum_##T(maximum_##T(a, b), c))                                           \
    X(COMPLEX, T, Complex, 2, __builtin_complex(a, b))                                             \
    X(ERF, T, T, 1, erf(a))                                                                        \
    X(EXP2, T, T, 1, exp2(a))                                                                      \
    X(EXPONENTIAL_MINUS_ONE, T, T, 1, expm1(a))                                                    \
    X(FLOOR, T, T, 1, floor(a))                                                                    \
    X(FMA, T, T, 3, get_declared_width(self) < 32 ? compute_odd_fma(a, b, c) : fma(a, b, c))       \
    X(IMAG, T, T, 1, 0)                                                                            \
    X(IS_FINITE, T, u8, 1, fabs(a) < (T)INFINITY)                                                  \
    X(LOG_PLUS_ONE, T, T, 1, log1p(a))                                                             \
    X(LOG2, T, T, 1, log2(a))                                                                      \
    X(MAXIMUM, T, T, 2, maximum_##T(a, b))                                                         \
    X(MINIMUM, T, T, 2, minimum_##T(a, b))                                                         \
    X(MULTIPLY, T, T, 2, (a * b))                                                                  \
    X(POWER, T, T, 2, pow(a, b))                                                                   \
    X(REAL, T, T, 1, a)                                                                            \
    X(REMAINDER, T, T, 2, fmod(a, b))                                                              \
    X(ROUND_NEAREST_AFZ, T, T, 1, round(a))                                                        \
    X(ROUND_NEAREST_EVEN, T, T, 1, rint(a))                                                        \
    X(SIGN, T, T, 1, a > 0 ? 1 : a < 0 ? -1 : a)

#define COMPLEX_OPERATIONS(X, T)                                                                   \
    REAL_AND_COMPLEX_OPERATIONS(X, T)                                                              \
    X(ABS, T, f64, 1, cabs(a))                                                                     \
    X(ATAN2, T, T, 2, compute_complex_atan2(a, b))                                                 \
    X(CLAMP, T, T, 3, compute_complex_minimum(compute_complex_maximum(a, b), c))                   \
    X(EXP2, T, T, 1, cexp(a *M_LN2))                                                               \
    X(EXPONENTIAL_MINUS_ONE, T, T, 1, compute_complex_expm1(a))                                    \
    X(IMAG, T, f64, 1, cimag(a))                                                                   \
    X(LOG_PLUS_ONE, T, T, 1, compute_complex_log1p(a))                                             \
    X(LOG2, T, T, 1, clog(a) / M_LN2)                                                              \
    X(MAXIMUM, T, T, 2, compute_complex_maximum(a, b))                                             \
    X(MINIMUM, T, T, 2, compute_complex_minimum(a, b))                                             \
    X(MULTIPLY, T, T, 2, rt_multiply_complex(a, b))                                                \
    X(POWER, T, T, 2, compute_complex_power(a, b))                                                 \
    X(REAL, T, f64, 1, creal(a))                                                                   \
    X(SIGN, T, T, 1, a == 0 ? 0 : a / cabs(a))

/* Returns the bit width of the element type before widening. */
static unsigned get_declared_width(const struct rt_elementwise *self)
{
    return ((const struct nx_type_info *)self->state)->bits;
}

/* Returns a * b + c, for operands narrower than f32, rounded to odd. Converting that to the narrow
 * type gives the same result as rounding the exact value once. */
static f32 compute_odd_fma(f64 a, f64 b, f64 c)
{
    f64 product = a * b, sum = product + c, rounded_c = sum - product;
    f32 result = (f32)sum;
    f64 residual = (sum - result) + ((product - (sum - rounded_c)) + (c - rounded_c));
    u32 bits;
    memcpy(&bits, &result, sizeof bits);
    if (!isfinite(result) || residual == 0 || bits % 2 == 1)
        return result;
    return nextafterf(result, residual > 0 ? INFINITY : -INFINITY);
}

static unsigned get_bit_length(u64 value)
{
    return value == 0 ? 0 : 64 - (unsigned)__builtin_clzll(value);
}

static u64 compute_unsigned_power(u64 base, u64 exponent)
{
    u64 result = 1;
    for (; exponent != 0; exponent >>= 1, base *= base) {
        if (exponent & 1)
            result *= base;
    }
    return result;
}

static u64 compute_signed_power(s64 base, s64 exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    return compute_unsigned_power((u64)base, (u64)exponent);
}

/* Compares lexicographically: by real part, then by imaginary part. */
static bool is_complex_greater(c128 a, c128 b)
{
    return creal(a) > creal(b) || (creal(a) == creal(b) && cimag(a) > cimag(b));
}

static c128 compute_complex_maximum(c128 a, c128 b)
{
    return is_complex_greater(a, b) ? a : b;
}

static c128 compute_complex_minimum(c128 a, c128 b)
{
    return is_complex_greater(b, a) ? a : b;
}

static c128 compute_complex_atan2(c128 y, c128 x)
{
    return -I * clog((x + I * y) / csqrt(x * x + y * y));
}

/* For `z` near zero, expm1 and log1p avoid the cancellation in forming 1 + z. */
static c128 compute_complex_expm1(c128 z)
{
    if (!(cabs(z) < 1))
        return cexp(z) - 1;
    return 2 * cexp(z / 2) * csinh(z / 2);
}

static c128 compute_complex_log1p(c128 z)
{
    f64 x = creal(z);
    f64 y = cimag(z);
    if (!(cabs(z) < 0.5))
        return clog(1 + z);
    return __builtin_complex(log1p(x * (2 + x) + y * y) / 2, atan2(y, 1 + x));
}

static c128 compute_complex_power(c128 base, c128 exponent)
{
    if (exponent == 0 || base == 1)
        return 1;
    if (base == 0 && cimag(exponent) == 0 && creal(exponent) > 0)
        return 0;
    return cpow(base, exponent);
}

#define DEFINE_LOOP(opcode, In, Out, arity, expression)                                            \
    RT_LOOP(loop_##opcode##_##In, In, Out, arity, expression)
#define DEFINE_AVX2_LOOP(...) RT_AVX2_CLONE DEFINE_LOOP(__VA_ARGS__)
#define LOOP_CASE(opcode, In, ...)                                                                 \
    case HLO_##opcode:                                                                             \
        return loop_##opcode##_##In;

/* Defines a list's loops, and find_NAME() to look them up. */
#define DEFINE_LOOPS(name, DEFINER, LIST, ...)                                                     \
    LIST(DEFINER, ##__VA_ARGS__)                                                                   \
    static rt_loop *find_##name(enum hlo_opcode opcode)                                            \
    {                                                                                              \
        switch (opcode) {                                                                          \
            LIST(LOOP_CASE, ##__VA_ARGS__)                                                         \
        default:                                                                                   \
            return nullptr;                                                                        \
        }                                                                                          \
    }

/* Baseline x86-64 has no vector instructions for rounding or for shifts by a vector. */
DEFINE_LOOPS(pred, DEFINE_LOOP, PRED_OPERATIONS)
DEFINE_LOOPS(u32, DEFINE_AVX2_LOOP, UNSIGNED_OPERATIONS, u32)
DEFINE_LOOPS(u64, DEFINE_LOOP, UNSIGNED_OPERATIONS, u64)
DEFINE_LOOPS(s32, DEFINE_AVX2_LOOP, SIGNED_OPERATIONS, s32, u32)
DEFINE_LOOPS(s64, DEFINE_LOOP, SIGNED_OPERATIONS, s64, u64)
DEFINE_LOOPS(f32, DEFINE_AVX2_LOOP, FLOAT_OPERATIONS, f32, c64)
DEFINE_LOOPS(f64, DEFINE_LOOP, FLOAT_OPERATIONS, f64, c128)
DEFINE_LOOPS(c128, DEFINE_LOOP, COMPLEX_OPERATIONS, c128)

rt_loop *rt_find_arithmetic_loop(enum hlo_opcode opcode, enum nx_type type)
{
    switch (type) {
    case NX_PRED:
        return find_pred(opcode);
    case NX_U32:
        return find_u32(opcode);
    case NX_U64:
        return find_u64(opcode);
    case NX_S32:
        return find_s32(opcode) ? find_s32(opcode) : find_u32(opcode);
    case NX_S64:
        return find_s64(opcode) ? find_s64(opcode) : find_u64(opcode);
    case NX_F32:
        return find_f32(opcode);
    case NX_F64:
        return find_f64(opcode);
    case NX_C128:
        return find_c128(opcode);
    default:
        return nullptr;
    }
}
