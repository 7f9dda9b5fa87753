/* The typed inner loops of rt_elementwise. Arithmetic is implemented only for the work types;
 * other types are widened to a work type one block at a time. */
#pragma once

#include "reference/elementwise.h"
#include "reference/reference.h"

#include <complex.h>
#include <math.h>

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int32_t s32;
typedef int64_t s64;
typedef float f32;
typedef double f64;
typedef float _Complex c64;
typedef double _Complex c128;

typedef void rt_loop(const struct rt_elementwise *self, size_t count, void *result,
                     const void *const *operands);

/* Defines a rt_loop that stores an expression of a, b and c, the first `arity` operands. */
#define RT_LOOP(name, In, Out, arity, expression)                                                  \
    static void name([[maybe_unused]] const struct rt_elementwise *self, size_t count,             \
                     void *result, const void *const *operands)                                    \
    {                                                                                              \
        const In *x = operands[0], *y = operands[(arity) / 2], *z = operands[(arity) - 1];         \
        RT_SIMD                                                                                    \
        for (size_t i = 0; i < count; i++) {                                                       \
            [[maybe_unused]] In a = x[i], b = y[i], c = z[i];                                      \
            ((Out *)result)[i] = (Out)(expression);                                                \
        }                                                                                          \
    }

/* Defines T_to_bits(), bits_to_T(), and the IEEE maximum and minimum, which propagate NaN and order
 * -0 < +0. For operands that compare equal, the two comparisons select different operands, and a
 * bitwise OR or AND of those yields the correct sign. */
#define RT_FLOAT_HELPERS(T, Bits)                                                                  \
    static inline Bits T##_to_bits(T value)                                                        \
    {                                                                                              \
        Bits bits;                                                                                 \
        memcpy(&bits, &value, sizeof bits);                                                        \
        return bits;                                                                               \
    }                                                                                              \
    static inline T bits_to_##T(Bits bits)                                                         \
    {                                                                                              \
        T value;                                                                                   \
        memcpy(&value, &bits, sizeof value);                                                       \
        return value;                                                                              \
    }                                                                                              \
    static inline T minimum_##T(T a, T b)                                                          \
    {                                                                                              \
        T merged = bits_to_##T(T##_to_bits(a < b ? a : b) | T##_to_bits(b < a ? b : a));           \
        return isunordered(a, b) ? a + b : merged;                                                 \
    }                                                                                              \
    static inline T maximum_##T(T a, T b)                                                          \
    {                                                                                              \
        T merged = bits_to_##T(T##_to_bits(a > b ? a : b) & T##_to_bits(b > a ? b : a));           \
        return isunordered(a, b) ? a + b : merged;                                                 \
    }

RT_FLOAT_HELPERS(f32, u32)
RT_FLOAT_HELPERS(f64, u64)

/* Returns an unsigned key in the order -NaN, -inf, ..., -0, +0, ..., +inf, +NaN. */
static inline u32 get_total_order_key_f32(f32 value)
{
    u32 bits = f32_to_bits(value);
    return bits ^ (-(bits >> 31) | UINT32_C(1) << 31);
}

static inline u64 get_total_order_key_f64(f64 value)
{
    u64 bits = f64_to_bits(value);
    return bits ^ (-(bits >> 63) | UINT64_C(1) << 63);
}

/* Computes (ac - bd) + (ad + bc)i, as XLA does. C's `*` also recovers infinities from NaN
 * results. */
static inline c128 rt_multiply_complex(c128 a, c128 b)
{
    return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
                             creal(a) * cimag(b) + cimag(a) * creal(b));
}

/* Returns the work type that represents every value of `type`: s32, u32, s64, u64, f32, f64 or
 * c128. */
enum nx_type rt_get_work_type(enum nx_type type);
/* Returns the integer type of `class` with `bits` bits, or NX_INVALID. */
enum nx_type rt_find_integer_type(enum nx_type_class class, unsigned bits);

/* `type` is a work type or pred. Returns NULL if the operation is not defined for `type`. */
rt_loop *rt_find_arithmetic_loop(enum hlo_opcode opcode, enum nx_type type);
rt_loop *rt_find_compare_loop(enum hlo_direction direction, bool total_order, enum nx_type type);
/* `type` may be any element type. */
rt_loop *rt_get_select_loop(enum nx_type type);

/* Fills `out` for reduce-precision or nxcc-round. Returns the element type of the loop. */
enum nx_type rt_precision_prepare(struct nx_arena *arena, const struct hlo_instruction *instruction,
                                  struct rt_elementwise *out);

/* A loop with the conversion `before` on each operand and `after` on the result. A conversion whose
 * `run` is NULL is skipped. */
struct rt_pipeline {
    struct rt_elementwise before, loop, after;
    size_t arity, operand_bytes, result_bytes;
};

struct rt_elementwise rt_make_pipeline(struct nx_arena *arena, struct rt_pipeline pipeline);

/* Returns a loop that implements XLA's convert for any two element types. */
struct rt_elementwise rt_make_converter(struct nx_arena *arena, enum nx_type from, enum nx_type to);
/* Like rt_make_converter(), but `run` is NULL if `from` equals `to`. */
struct rt_elementwise rt_make_converter_if_needed(struct nx_arena *arena, enum nx_type from,
                                                  enum nx_type to);

static inline void rt_convert_elements(const struct rt_elementwise *converter, size_t count,
                                       void *to, const void *from)
{
    converter->run(converter, count, to, &from);
}
