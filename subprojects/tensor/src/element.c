/* Every narrow float is handled by one table-driven codec. A magnitude is rounded while it is still
 * the integer bits of a double, so there is one rounding and no dependence on the FPU's mode. */
#include "tensor/element.h"

#include <math.h>
#include <string.h>

constexpr int DOUBLE_MANTISSA_BITS = 52;
constexpr int DOUBLE_BIAS = 1023;
constexpr int DOUBLE_EXPONENT_BITS = 11;

/* The encoding of infinities and NaNs. */
enum specials {
    IEEE,          /* the maximum exponent encodes infinity or NaN */
    ALL_ONES,      /* one NaN for each sign; no infinity */
    NEGATIVE_ZERO, /* that code is the only NaN; no infinity */
    FINITE,        /* no infinity or NaN */
};

struct format {
    int exponent_bits, mantissa_bits, bias;
    enum specials specials;
};

/* f8e8m0fnu, with no sign, zero or mantissa, has its own functions. */
static const struct format formats[NX_TYPE_COUNT] = {
    [NX_F4E2M1FN] = {2, 1, 1, FINITE},
    [NX_F6E2M3FN] = {2, 3, 1, FINITE},
    [NX_F6E3M2FN] = {3, 2, 3, FINITE},
    [NX_F8E3M4] = {3, 4, 3, IEEE},
    [NX_F8E4M3] = {4, 3, 7, IEEE},
    [NX_F8E4M3FN] = {4, 3, 7, ALL_ONES},
    [NX_F8E4M3FNUZ] = {4, 3, 8, NEGATIVE_ZERO},
    [NX_F8E4M3B11FNUZ] = {4, 3, 11, NEGATIVE_ZERO},
    [NX_F8E5M2] = {5, 2, 15, IEEE},
    [NX_F8E5M2FNUZ] = {5, 2, 16, NEGATIVE_ZERO},
    [NX_BF16] = {8, 7, 127, IEEE},
    [NX_F16] = {5, 10, 15, IEEE},
};

static uint64_t make_bit_mask(int count)
{
    return (UINT64_C(1) << count) - 1;
}

static uint64_t double_to_bits(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static double bits_to_double(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* The code of the largest finite magnitude. */
static uint64_t get_max_finite_code(struct format format)
{
    uint64_t max_code = make_bit_mask(format.exponent_bits + format.mantissa_bits);
    if (format.specials == IEEE)
        return max_code - (UINT64_C(1) << format.mantissa_bits);
    return format.specials == ALL_ONES ? max_code - 1 : max_code;
}

static uint64_t shift_to_nearest_even(uint64_t value, int shift)
{
    if (shift == 0)
        return value;
    if (shift > 63)
        return 0;
    return (value + make_bit_mask(shift - 1) + ((value >> shift) & 1)) >> shift;
}

/* Returns the code nearest to |value|, as if the exponent field were unbounded. */
static uint64_t round_to_code(struct format format, double value)
{
    uint64_t bits = double_to_bits(fabs(value));
    int biased_exponent = (int)(bits >> DOUBLE_MANTISSA_BITS);
    uint64_t significand = bits & make_bit_mask(DOUBLE_MANTISSA_BITS);
    if (biased_exponent > 0)
        significand |= UINT64_C(1) << DOUBLE_MANTISSA_BITS;
    int exponent = (biased_exponent > 0 ? biased_exponent : 1) - DOUBLE_BIAS + format.bias;
    int shift = DOUBLE_MANTISSA_BITS - format.mantissa_bits;
    if (exponent < 1)
        return shift_to_nearest_even(significand, shift + 1 - exponent);
    /* The leading one of the significand adds the missing 1 to the exponent. */
    return shift_to_nearest_even(((uint64_t)(exponent - 1) << DOUBLE_MANTISSA_BITS) + significand,
                                 shift);
}

static double decode_magnitude(struct format format, uint64_t code)
{
    if (code >> format.mantissa_bits == 0)
        return ldexp((double)code, 1 - format.bias - format.mantissa_bits);
    return bits_to_double((code << (DOUBLE_MANTISSA_BITS - format.mantissa_bits)) +
                          ((uint64_t)(DOUBLE_BIAS - format.bias) << DOUBLE_MANTISSA_BITS));
}

constexpr int POWER_OF_TWO_BIAS = 127;
constexpr int POWER_OF_TWO_NAN = 0xff;

static double decode_power_of_two(uint32_t bits)
{
    return bits == POWER_OF_TWO_NAN ? NAN : ldexp(1, (int)bits - POWER_OF_TWO_BIAS);
}

/* Every significand is 1, so none is even: ties round up. Code 0 occupies the position of IEEE's
 * zero and subnormals, so any value above it rounds up. */
static uint32_t encode_power_of_two(double value)
{
    if (!(value > 0))
        return POWER_OF_TWO_NAN;
    if (value < 0x1p-126)
        return value > 0x1p-127;
    uint64_t biased_exponent =
        (double_to_bits(value) + (UINT64_C(1) << (DOUBLE_MANTISSA_BITS - 1))) >>
        DOUBLE_MANTISSA_BITS;
    uint64_t code = biased_exponent - (DOUBLE_BIAS - POWER_OF_TWO_BIAS);
    return code < POWER_OF_TWO_NAN ? (uint32_t)code : POWER_OF_TWO_NAN;
}

double nx_float_decode(enum nx_type type, uint32_t bits)
{
    if (type == NX_F8E8M0FNU)
        return decode_power_of_two(bits & 0xff);
    struct format format = formats[type];
    int width = format.exponent_bits + format.mantissa_bits;
    bool negative = (bits >> width) & 1;
    uint64_t code = bits & make_bit_mask(width);
    uint64_t largest = get_max_finite_code(format);
    double magnitude;
    if (code > largest)
        magnitude = format.specials == IEEE && code == largest + 1 ? INFINITY : NAN;
    else if (format.specials == NEGATIVE_ZERO && negative && code == 0)
        magnitude = NAN;
    else
        magnitude = decode_magnitude(format, code);
    return negative ? -magnitude : magnitude;
}

uint32_t nx_float_encode(enum nx_type type, double value)
{
    if (type == NX_F8E8M0FNU)
        return encode_power_of_two(value);
    struct format format = formats[type];
    uint32_t sign_bit = 1U << (format.exponent_bits + format.mantissa_bits);
    uint32_t sign = signbit(value) ? sign_bit : 0;
    uint32_t largest = (uint32_t)get_max_finite_code(format);
    uint64_t code = round_to_code(format, value);
    if (code <= largest)
        return format.specials == NEGATIVE_ZERO && code == 0 ? 0 : sign | (uint32_t)code;
    switch (format.specials) {
    case IEEE:
        return sign | (largest + 1) | (isnan(value) ? 1U << (format.mantissa_bits - 1) : 0);
    case ALL_ONES:
        return sign | (largest + 1);
    case NEGATIVE_ZERO:
        return sign_bit;
    default:
        return isnan(value) ? sign ^ sign_bit : sign | largest;
    }
}

double nx_round_to(struct nx_rounding rounding, double value)
{
    if (isnan(value))
        return value;
    struct format format = {
        .exponent_bits = rounding.exponent_bits < DOUBLE_EXPONENT_BITS ? rounding.exponent_bits
                                                                       : DOUBLE_EXPONENT_BITS,
        .mantissa_bits = rounding.mantissa_bits < DOUBLE_MANTISSA_BITS ? rounding.mantissa_bits
                                                                       : DOUBLE_MANTISSA_BITS,
        .specials = IEEE,
    };
    format.bias = (int)make_bit_mask(format.exponent_bits - 1);
    uint64_t code = round_to_code(format, value);
    uint64_t largest = get_max_finite_code(format);
    if (code > largest && !rounding.saturate)
        return copysign(INFINITY, value);
    return copysign(decode_magnitude(format, code < largest ? code : largest), value);
}

/* Uses memcpy() because `data` may be misaligned. */
static uint64_t get_bits(enum nx_type type, const void *data, size_t index)
{
    size_t bytes = nx_types[type].bytes;
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * bytes, bytes);
    return bits;
}

static void set_bits(enum nx_type type, void *data, size_t index, uint64_t bits)
{
    size_t bytes = nx_types[type].bytes;
    memcpy((char *)data + index * bytes, &bits, bytes);
}

/* Truncates `bits` to the width of `type`, and sign-extends the result if `type` is signed. */
static int64_t wrap_to_type(enum nx_type type, uint64_t bits)
{
    unsigned unused = 64 - nx_types[type].bits;
    if (nx_types[type].class == NX_CLASS_SIGNED)
        return (int64_t)(bits << unused) >> unused;
    return (int64_t)(bits << unused >> unused);
}

int64_t nx_get_integer(enum nx_type type, const void *data, size_t index)
{
    return wrap_to_type(type, get_bits(type, data, index));
}

void nx_set_integer(enum nx_type type, void *data, size_t index, int64_t value)
{
    set_bits(type, data, index, type == NX_PRED ? value != 0 : (uint64_t)wrap_to_type(type, value));
}

double nx_get_double(enum nx_type type, const void *data, size_t index)
{
    uint64_t bits = get_bits(type, data, index);
    if (type == NX_F64)
        return bits_to_double(bits);
    if (type == NX_F32) {
        float value;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    if (nx_is_float(type))
        return nx_float_decode(type, (uint32_t)bits);
    return type == NX_U64 ? (double)bits : (double)wrap_to_type(type, bits);
}

static uint64_t saturate_to_type(enum nx_type type, double value)
{
    bool is_signed = nx_types[type].class == NX_CLASS_SIGNED;
    int digits = (int)nx_types[type].bits - is_signed;
    uint64_t largest = digits == 64 ? UINT64_MAX : make_bit_mask(digits);
    double limit = ldexp(1, digits);
    if (isnan(value))
        return 0;
    if (value >= limit)
        return largest;
    if (!is_signed)
        return value > 0 ? (uint64_t)value : 0;
    return value <= -limit ? ~largest : (uint64_t)(int64_t)value;
}

void nx_set_double(enum nx_type type, void *data, size_t index, double value)
{
    if (type == NX_F64) {
        set_bits(type, data, index, double_to_bits(value));
    } else if (type == NX_F32) {
        float narrow = (float)value;
        memcpy((char *)data + index * sizeof narrow, &narrow, sizeof narrow);
    } else if (nx_is_float(type)) {
        set_bits(type, data, index, nx_float_encode(type, value));
    } else {
        set_bits(type, data, index, type == NX_PRED ? value != 0 : saturate_to_type(type, value));
    }
}
