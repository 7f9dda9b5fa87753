/* Branch-free float functions, so that loops over them vectorize. libmvec is not used because its
 * exp and tanh fall back to scalar code for the large arguments that attention masks produce, and
 * because the other functions need GCC and a recent x86-64 glibc. The error of each is at most 3
 * ULP. */
#pragma once

#include "vector/variant.h"

#include <math.h>

constexpr int MANTISSA_BITS = 23;
constexpr int EXPONENT_BIAS = 127;
constexpr int EXP_UNDERFLOW_LIMIT = -104;
#define SIGN_BIT 0x80000000U
#define INFINITY_BITS 0x7f800000U

INLINE uint32_t float_to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

INLINE float bits_to_float(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE float make_power_of_two(int exponent)
{
    return bits_to_float((uint32_t)(exponent + EXPONENT_BIAS) << MANTISSA_BITS);
}

INLINE float apply_sign(float magnitude, float x)
{
    return bits_to_float(float_to_bits(magnitude) | (float_to_bits(x) & SIGN_BIT));
}

/* Propagates NaN, and orders -0 < +0. */
INLINE float compute_maximum(float a, float b)
{
    float first = a > b ? a : b, second = b > a ? b : a; /* differ only for zeros and NaNs */
    return __builtin_isunordered(a, b)
               ? a + b
               : bits_to_float(float_to_bits(first) & float_to_bits(second));
}

INLINE float compute_minimum(float a, float b)
{
    float first = a < b ? a : b, second = b < a ? b : a;
    return bits_to_float(float_to_bits(first) | float_to_bits(second));
}

/* With x = n ln 2 + r and |r| <= ln 2 / 2, returns exp(r) - 1 and stores n in the low bits of
 * `*n`. */
INLINE float compute_reduced_expm1(float x, uint32_t *n)
{
    const float shifter = 0x1.8p23F; /* adding it rounds to an integer */
    float shifted = x * 0x1.715476p0F + shifter, integer_part = shifted - shifter;
    float r = (x - integer_part * 0x1.62e4p-1F) - integer_part * 0x1.7f7d1cp-20F;
    *n = float_to_bits(shifted);
    /* A minimax fit of (exp(r) - 1 - r) / r^2. */
    float p = 0x1.6bec06p-10F;
    p = p * r + 0x1.122776p-7F;
    p = p * r + 0x1.555674p-5F;
    p = p * r + 0x1.5554bp-3F;
    p = p * r + 0x1.fffffep-2F;
    return p * r * r + r;
}

INLINE float compute_exp(float x)
{
    uint32_t n;
    float fraction = compute_reduced_expm1(x, &n) + 1;
    /* Adding to the exponent field, rather than multiplying, allows n = 128. For x < 0 the field is
     * biased by 64 and the result is scaled back, which rounds subnormal results correctly. */
    uint32_t bias = (float_to_bits(x) & SIGN_BIT) >> 2;
    float result = bits_to_float(float_to_bits(fraction) + (n << MANTISSA_BITS) + bias);
    result = x <= 88.72283F ? result : x + INFINITY;
    return (x < EXP_UNDERFLOW_LIMIT ? 0 : result) * bits_to_float(float_to_bits(1) - bias);
}

INLINE float compute_tanh(float x)
{
    /* For |x| > 9.1 the result rounds to 1. The comparison propagates NaN. */
    float magnitude = fabsf(x) > 9.1F ? 9.1F : fabsf(x);
    uint32_t n;
    float fraction = compute_reduced_expm1(2 * magnitude, &n);
    float scale = bits_to_float((n + EXPONENT_BIAS) << MANTISSA_BITS);
    float expm1_value = fraction * scale + (scale - 1);
    return apply_sign(expm1_value / (expm1_value + 2), x);
}

INLINE float compute_expm1(float x)
{
    uint32_t n;
    float fraction = compute_reduced_expm1(x < -20 ? -20 : x, &n);
    /* Computing at half scale allows n = 128. */
    float half = bits_to_float((n + EXPONENT_BIAS - 1) << MANTISSA_BITS);
    float result = 2 * (fraction * half + (half - 0.5F));
    result = x <= 88.72283F ? result : x + INFINITY;
    return fabsf(x) < 0x1p-30F ? x : result;
}

/* Evaluates a polynomial by Horner's method. `coefficients` starts with the highest degree. */
INLINE float evaluate_polynomial(float x, const float *coefficients, const int count)
{
    float sum = coefficients[0];
    UNROLLED
    for (int i = 1; i < count; i++)
        sum = sum * x + coefficients[i];
    return sum;
}

/* Computes log(x) from x = 2^n (1 + f) with |f| <= 1/3. `correction` is added before the large
 * terms. */
INLINE float compute_corrected_log(float x, float correction)
{
    static const float fit[] = {-0x1.09328p-3F,  0x1.1ed21cp-3F,  -0x1.f25d9ap-4F,
                                0x1.1ebe4p-3F,   -0x1.55a756p-3F, 0x1.99d1f4p-3F,
                                -0x1.fffe84p-3F, 0x1.555502p-2F,  -0.5F};
    bool subnormal = x < 0x1p-126F;
    uint32_t bits = float_to_bits(subnormal ? x * 0x1p23F : x);
    uint32_t exponent = (bits - float_to_bits(2.0F / 3)) & (SIGN_BIT | INFINITY_BITS);
    float n = (float)((int32_t)exponent >> MANTISSA_BITS) - (subnormal ? 23.0F : 0);
    float f = bits_to_float(bits - exponent) - 1;
    float result = n * 0x1.62e43p-1F + (f + (evaluate_polynomial(f, fit, 9) * f * f + correction));
    result = x < INFINITY ? result : x;
    result = x == 0 ? -INFINITY : result;
    return x < 0 ? NAN : result;
}

INLINE float compute_log(float x)
{
    return compute_corrected_log(x, 0);
}

/* Computes log1p(x). The rounding error of 1 + x is compensated with a first-order term. */
INLINE float compute_log1p(float x)
{
    float sum = 1 + x;
    return x == 0 ? x : compute_corrected_log(sum, (x - (sum - 1)) / sum);
}

INLINE float compute_erf(float x)
{
    /* Minimax fits of erf(x) / x - 1 in x^2 for x < 1, and of log erfc(x) in x - 1 for x <= 4. */
    static const float small_fit[] = {0x1.496968p-14F, -0x1.a3f6bap-11F, 0x1.5405a8p-8F,
                                      -0x1.b7f90cp-6F, 0x1.ce2cf8p-4F,   -0x1.81273ep-2F,
                                      0x1.06eba8p-3F};
    static const float large_fit[] = {0x1.43723ep-13F, -0x1.c136c2p-10F, 0x1.3f776p-7F,
                                      -0x1.535992p-5F, -0x1.afaf7p-1F,   -0x1.51c9ap+1F,
                                      -0x1.d97fcp+0F};
    float magnitude = fabsf(x) > 4 ? 4 : fabsf(x);
    uint32_t n;
    float fraction =
        compute_reduced_expm1(evaluate_polynomial(magnitude - 1, large_fit, 7), &n) + 1;
    float large = 1 - bits_to_float(float_to_bits(fraction) + (n << MANTISSA_BITS));
    float small = evaluate_polynomial(magnitude * magnitude, small_fit, 7) * magnitude + magnitude;
    return apply_sign(magnitude >= 1 ? large : small, x);
}

/* Rounds off the low `dropped_bits` bits, to nearest even. A carry increments the exponent. */
INLINE uint32_t round_bits(uint32_t bits, int dropped_bits)
{
    uint32_t unit = 1U << dropped_bits;
    return (bits + (unit / 2 - 1) + ((bits >> dropped_bits) & 1)) & -unit;
}

struct float_format {
    int dropped_bits;
    float smallest_normal, shifter; /* `shifter` is 2^dropped_bits */
    float limit;                    /* larger magnitudes are clamped to this */
    float scale_up, scale_down;     /* map overflow of the format to overflow of f32, and back */
};

INLINE struct float_format make_float_format(struct nx_rounding rounding)
{
    int bias = (1 << (rounding.exponent_bits - 1)) - 1;
    int dropped_bits = MANTISSA_BITS - rounding.mantissa_bits;
    float max_significand = rounding.saturate ? 2 - make_power_of_two(-rounding.mantissa_bits) : 2;
    return (struct float_format){dropped_bits,
                                 make_power_of_two(1 - bias),
                                 make_power_of_two(dropped_bits),
                                 max_significand * make_power_of_two(bias),
                                 make_power_of_two(EXPONENT_BIAS - bias),
                                 make_power_of_two(bias - EXPONENT_BIAS)};
}

/* Rounds `x` to a non-saturating format that has the 8 exponent bits of f32. */
INLINE float round_mantissa(float x, int dropped_bits)
{
    return isnan(x) ? x : bits_to_float(round_bits(float_to_bits(x), dropped_bits));
}

/* Rounds `x` to a format with fewer exponent bits than f32, subnormals included, by adding a power
 * of two whose ULP equals the format's ULP at that magnitude. The comparisons propagate NaN. */
INLINE float round_to_format(float x, struct float_format format)
{
    float magnitude = format.limit < fabsf(x) ? format.limit : fabsf(x);
    float power = bits_to_float(float_to_bits(magnitude) & INFINITY_BITS);
    float rounding_bias =
        (power > format.smallest_normal ? power : format.smallest_normal) * format.shifter;
    float rounded =
        ((magnitude + rounding_bias) - rounding_bias) * format.scale_up * format.scale_down;
    return apply_sign(rounded, x);
}

constexpr int HALF_DROPPED_BITS = 13;
constexpr int HALF_INFINITY = 0x7c00;
constexpr int HALF_NAN = 0x7e00;
constexpr int HALF_SIGN = 0x8000;

/* Scaling by 2^112 converts between the f16 and f32 exponent biases, subnormals included. */
INLINE float f16_to_f32(uint16_t half)
{
    uint32_t magnitude = (uint32_t)(half & ~HALF_SIGN) << HALF_DROPPED_BITS;
    uint32_t finite = float_to_bits(bits_to_float(magnitude) * 0x1p112F);
    uint32_t bits =
        magnitude >= HALF_INFINITY << HALF_DROPPED_BITS ? magnitude | INFINITY_BITS : finite;
    return bits_to_float(bits | (uint32_t)(half & HALF_SIGN) << 16);
}

INLINE uint16_t f32_to_f16(float x)
{
    float rounded =
        round_to_format(fabsf(x), make_float_format((struct nx_rounding){5, 10, false}));
    uint32_t bits = float_to_bits(rounded * 0x1p-112F) >> HALF_DROPPED_BITS;
    bits = isnan(x) ? HALF_NAN : bits > HALF_INFINITY ? HALF_INFINITY : bits;
    return (uint16_t)(bits | (float_to_bits(x) >> 16 & HALF_SIGN));
}

INLINE uint16_t f32_to_bf16(float x)
{
    constexpr int QUIET = 0x400000;
    return (uint16_t)((isnan(x) ? (float_to_bits(x) & (SIGN_BIT | INFINITY_BITS)) | QUIET
                                : round_bits(float_to_bits(x), 16)) >>
                      16);
}

/* A c64 is passed as its 64 bits. As in the reference kernels, its arithmetic uses f64. */
INLINE double get_real(uint64_t z)
{
    return bits_to_float((uint32_t)z);
}

INLINE double get_imaginary(uint64_t z)
{
    return bits_to_float((uint32_t)(z >> 32));
}

INLINE uint64_t multiply_complex(uint64_t x, uint64_t y)
{
    double real = get_real(x) * get_real(y) - get_imaginary(x) * get_imaginary(y);
    double imaginary = get_real(x) * get_imaginary(y) + get_imaginary(x) * get_real(y);
    return float_to_bits((float)real) | (uint64_t)float_to_bits((float)imaginary) << 32;
}

/* Returns infinity if either part is infinite, even if the other is NaN. */
INLINE double compute_modulus(double real, double imaginary)
{
    double length = sqrt(real * real + imaginary * imaginary);
    return ((fabs(real) == INFINITY) | (fabs(imaginary) == INFINITY)) ? INFINITY : length;
}
