/* reduce-precision and nxcc-round. Both round the mantissa by integer arithmetic on the float's
 * bits. reduce-precision flushes subnormals to zero; nxcc-round preserves them and may saturate. */
#include "reference/loops.h"

#include "tensor/element.h"

/* Rounding constants, as bit patterns of the storage type. */
struct reduction {
    unsigned shift;
    u64 half, has_shift;
    bool has_nan;                      /* false without mantissa bits; XLA then returns +inf */
    u64 infinity, overflow, underflow; /* valid magnitudes are in [underflow, overflow) */
};

static struct reduction plan_reduction(int stored_exponent, int stored_mantissa, int exponent,
                                       int mantissa)
{
    struct reduction plan = {
        .shift = mantissa < stored_mantissa ? (unsigned)(stored_mantissa - mantissa) : 0,
        .infinity = ((UINT64_C(1) << stored_exponent) - 1) << stored_mantissa,
    };
    plan.has_nan = mantissa > 0;
    plan.has_shift = plan.shift > 0;
    plan.half = plan.shift > 0 ? (UINT64_C(1) << (plan.shift - 1)) - 1 : 0;
    plan.overflow = plan.infinity;
    if (exponent < stored_exponent) {
        u64 stored_bias = (UINT64_C(1) << (stored_exponent - 1)) - 1;
        u64 bias = (UINT64_C(1) << (exponent - 1)) - 1;
        plan.overflow = (stored_bias + bias + 1) << stored_mantissa;
        plan.underflow = (stored_bias - bias + 1) << stored_mantissa;
    }
    return plan;
}

#define ROUND_BITS(T, plan, magnitude)                                                             \
    (T)((T)((magnitude) + (T)(plan).half +                                                         \
            (((magnitude) >> (plan).shift) & (T)(plan).has_shift)) >>                              \
        (plan).shift << (plan).shift)

#define REDUCE_PRECISION(T)                                                                        \
    static void reduce_##T(const struct rt_elementwise *self, size_t count, void *result,          \
                           const void *const *operands)                                            \
    {                                                                                              \
        const struct reduction plan = *(const struct reduction *)self->state;                      \
        const T *values = operands[0];                                                             \
        RT_SIMD                                                                                    \
        for (size_t i = 0; i < count; i++) {                                                       \
            T magnitude = values[i] & ((T) - 1 >> 1);                                              \
            T sign = values[i] ^ magnitude;                                                        \
            T rounded = ROUND_BITS(T, plan, magnitude);                                            \
            rounded = rounded >= (T)plan.overflow ? (T)plan.infinity : rounded;                    \
            rounded = rounded < (T)plan.underflow ? 0 : rounded;                                   \
            T nan = plan.has_nan ? values[i] : (T)plan.infinity;                                   \
            ((T *)result)[i] = magnitude > (T)plan.infinity ? nan : sign | rounded;                \
        }                                                                                          \
    }

REDUCE_PRECISION(u16)
REDUCE_PRECISION(u32)
REDUCE_PRECISION(u64)

constexpr int F32_EXPONENT_BITS = 8;
constexpr int F32_MANTISSA_BITS = 23;

struct rounding {
    struct reduction normal;
    f32 subnormal_limit, max_finite, overflow_value;
    f32 rounding_bias; /* its ULP is the smallest subnormal, so adding it rounds subnormals */
};

static void round_f32(const struct rt_elementwise *self, size_t count, void *result,
                      const void *const *operands)
{
    const struct rounding plan = *(const struct rounding *)self->state;
    const f32 *values = operands[0];
    RT_SIMD
    for (size_t i = 0; i < count; i++) {
        f32 magnitude = fabsf(values[i]);
        f32 normal = bits_to_f32(ROUND_BITS(u32, plan.normal, f32_to_bits(magnitude)));
        f32 rounded = magnitude < plan.subnormal_limit
                          ? magnitude + plan.rounding_bias - plan.rounding_bias
                          : normal;
        rounded = rounded > plan.max_finite ? plan.overflow_value : rounded;
        ((f32 *)result)[i] = isnan(magnitude) ? values[i] : copysignf(rounded, values[i]);
    }
}

RT_LOOP(round_f64, f64, f64, 1, nx_round_to(*(const struct nx_rounding *)self->state, a))

static enum nx_type prepare_round(struct nx_arena *arena, enum nx_type type,
                                  struct nx_rounding format, struct rt_elementwise *out)
{
    if (type == NX_F64 || format.exponent_bits > F32_EXPONENT_BITS ||
        format.mantissa_bits >= F32_MANTISSA_BITS || format.mantissa_bits == 0) {
        *out = (struct rt_elementwise){round_f64, nx_copy_array(arena, &format, 1, sizeof format)};
        return NX_F64;
    }
    struct rounding *plan = NX_NEW(arena, struct rounding, 1);
    plan->normal = plan_reduction(F32_EXPONENT_BITS, F32_MANTISSA_BITS, format.exponent_bits,
                                  format.mantissa_bits);
    plan->subnormal_limit = bits_to_f32((u32)plan->normal.underflow);
    plan->rounding_bias = ldexpf(plan->subnormal_limit, (int)plan->normal.shift);
    plan->overflow_value = (f32)nx_round_to(format, INFINITY);
    format.saturate = true;
    plan->max_finite = (f32)nx_round_to(format, INFINITY);
    *out = (struct rt_elementwise){round_f32, plan};
    return NX_F32;
}

enum nx_type rt_precision_prepare(struct nx_arena *arena, const struct hlo_instruction *instruction,
                                  struct rt_elementwise *out)
{
    enum nx_type type = instruction->shape->type;
    int exponent = (int)NX_MIN(hlo_get_int(instruction, HLO_ATTR_EXPONENT_BITS), 64);
    int mantissa = (int)NX_MIN(hlo_get_int(instruction, HLO_ATTR_MANTISSA_BITS), 64);
    if (instruction->opcode == HLO_NXCC_ROUND) {
        bool saturate = hlo_get_int(instruction, HLO_ATTR_SATURATE);
        return prepare_round(arena, type, (struct nx_rounding){exponent, mantissa, saturate}, out);
    }
    struct reduction *plan = NX_NEW(arena, struct reduction, 1);
    out->state = plan;
    if (type == NX_F64) {
        *plan = plan_reduction(11, 52, exponent, mantissa);
        out->run = reduce_u64;
        return NX_F64;
    }
    if (type == NX_F16) {
        *plan = plan_reduction(5, 10, exponent, mantissa);
        out->run = reduce_u16;
        return NX_F16;
    }
    *plan = plan_reduction(F32_EXPONENT_BITS, F32_MANTISSA_BITS, exponent, mantissa);
    out->run = reduce_u32;
    return NX_F32;
}
