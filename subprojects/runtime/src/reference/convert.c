/* A conversion widens to the source's work type, converts to the target's work type, and narrows.
 * Steps that are the identity are omitted. */
#include "reference/loops.h"

#include "tensor/element.h"

enum nx_type rt_get_work_type(enum nx_type type)
{
    bool wide = nx_types[type].bits > 32;
    switch (nx_types[type].class) {
    case NX_CLASS_SIGNED:
        return wide ? NX_S64 : NX_S32;
    case NX_CLASS_FLOAT:
        return wide ? NX_F64 : NX_F32;
    case NX_CLASS_COMPLEX:
        return NX_C128;
    default:
        return wide ? NX_U64 : NX_U32;
    }
}

enum nx_type rt_find_integer_type(enum nx_type_class class, unsigned bits)
{
    for (enum nx_type type = 0; type < NX_TYPE_COUNT; type++) {
        if (nx_types[type].class == class && nx_types[type].bits == bits)
            return type;
    }
    return NX_INVALID;
}

/* Returns the narrow type of a loop whose `self->state` points to its entry in nx_types. */
static enum nx_type get_narrow_type(const struct rt_elementwise *self)
{
    return (enum nx_type)((const struct nx_type_info *)self->state - nx_types);
}

static inline u16 f32_to_bf16(f32 value)
{
    u32 bits = f32_to_bits(value);
    return (u16)((isnan(value) ? bits | 0x400000 : bits + 0x7fff + ((bits >> 16) & 1)) >> 16);
}

/* The FPU scales subnormals: by a subtraction here, and by an addition in f32_to_f16(). */
static inline f32 f16_to_f32(u16 half)
{
    u32 rebased = ((u32)(half & 0x7fff) << 13) + (112U << 23);
    u32 exponent = half & 0x7c00;
    u32 subnormal = f32_to_bits(bits_to_f32(rebased + (1U << 23)) - 0x1p-14F);
    u32 magnitude = exponent == 0x7c00 ? rebased + (112U << 23) : rebased;
    return bits_to_f32((exponent == 0 ? subnormal : magnitude) | (u32)(half & 0x8000) << 16);
}

static inline u16 f32_to_f16(f32 value)
{
    f32 magnitude = fabsf(value);
    u32 bits = f32_to_bits(magnitude);
    u32 subnormal = f32_to_bits(magnitude + 0.5F) - f32_to_bits(0.5F);
    u32 normal = (bits - (112U << 23) + 0xfff + ((bits >> 13) & 1)) >> 13;
    u32 special = isnan(value) ? 0x7e00 : 0x7c00;
    u32 finite = magnitude < 0x1p-14F ? subnormal : normal;
    return (u16)((magnitude < 0x1p16F ? finite : special) | (f32_to_bits(value) >> 16 & 0x8000));
}

static inline s32 sign_extend(const struct rt_elementwise *self, u32 value)
{
    unsigned shift = 32 - nx_types[get_narrow_type(self)].bits;
    return (s32)(value << shift) >> shift;
}

static inline u32 zero_extend(const struct rt_elementwise *self, u32 value)
{
    return value & ((1U << nx_types[get_narrow_type(self)].bits) - 1);
}

RT_LOOP(widen_s8, int8_t, s32, 1, a)
RT_LOOP(widen_u8, u8, u32, 1, a)
RT_LOOP(widen_s16, int16_t, s32, 1, a)
RT_LOOP(widen_u16, u16, u32, 1, a)
RT_LOOP(widen_signed_bits, u8, s32, 1, sign_extend(self, a))
RT_LOOP(widen_unsigned_bits, u8, u32, 1, zero_extend(self, a))
RT_LOOP(widen_bf16, u16, u32, 1, (u32)a << 16)
RT_AVX2_CLONE
RT_LOOP(widen_f16, u16, f32, 1, f16_to_f32(a))
RT_LOOP(widen_by_table, u8, f32, 1, ((const f32 *)self->state)[a])
RT_LOOP(widen_c64, c64, c128, 1, a)

RT_LOOP(narrow_to_pred, u32, u8, 1, a != 0)
RT_LOOP(narrow_to_8, u32, u8, 1, a)
RT_LOOP(narrow_to_16, u32, u16, 1, a)
RT_LOOP(narrow_to_signed_bits, u32, u8, 1, sign_extend(self, a))
RT_LOOP(narrow_to_unsigned_bits, u32, u8, 1, zero_extend(self, a))
RT_AVX2_CLONE
RT_LOOP(narrow_to_bf16, f32, u16, 1, f32_to_bf16(a))
RT_AVX2_CLONE
RT_LOOP(narrow_to_f16, f32, u16, 1, f32_to_f16(a))
RT_LOOP(narrow_to_minifloat, f32, u8, 1, nx_float_encode(get_narrow_type(self), a))
RT_LOOP(narrow_to_c64, c128, c64, 1, a)

/* These convert directly, because converting through f32 would round twice. */
RT_LOOP(f64_to_half, f64, u16, 1, nx_float_encode(get_narrow_type(self), a))
RT_LOOP(f64_to_minifloat, f64, u8, 1, nx_float_encode(get_narrow_type(self), a))

static struct rt_elementwise make_widening_loop(struct nx_arena *arena, enum nx_type type)
{
    static rt_loop *const loops[NX_TYPE_COUNT] = {
        [NX_PRED] = widen_u8, [NX_S8] = widen_s8,     [NX_U8] = widen_u8,   [NX_S16] = widen_s16,
        [NX_U16] = widen_u16, [NX_BF16] = widen_bf16, [NX_F16] = widen_f16, [NX_C64] = widen_c64,
    };
    const struct nx_type_info *info = &nx_types[type];
    if (loops[type] || type == rt_get_work_type(type))
        return (struct rt_elementwise){loops[type], info};
    if (nx_is_integer(type)) {
        bool is_signed = info->class == NX_CLASS_SIGNED;
        return (struct rt_elementwise){is_signed ? widen_signed_bits : widen_unsigned_bits, info};
    }
    f32 *table = NX_NEW(arena, f32, UINT8_MAX + 1);
    for (u32 code = 0; code <= UINT8_MAX; code++)
        table[code] = (f32)nx_float_decode(type, code);
    return (struct rt_elementwise){widen_by_table, table};
}

static struct rt_elementwise get_narrowing_loop(enum nx_type type)
{
    static rt_loop *const loops[NX_TYPE_COUNT] = {
        [NX_PRED] = narrow_to_pred, [NX_S8] = narrow_to_8,    [NX_U8] = narrow_to_8,
        [NX_S16] = narrow_to_16,    [NX_U16] = narrow_to_16,  [NX_BF16] = narrow_to_bf16,
        [NX_F16] = narrow_to_f16,   [NX_C64] = narrow_to_c64,
    };
    const struct nx_type_info *info = &nx_types[type];
    if (loops[type] || type == rt_get_work_type(type))
        return (struct rt_elementwise){loops[type], info};
    if (nx_is_float(type))
        return (struct rt_elementwise){narrow_to_minifloat, info};
    bool is_signed = info->class == NX_CLASS_SIGNED;
    return (struct rt_elementwise){is_signed ? narrow_to_signed_bits : narrow_to_unsigned_bits,
                                   info};
}

/* Float to integer conversion truncates and saturates, and maps NaN to 0. */
#define SATURATE(To, value, low, high)                                                             \
    (isnan(value)                       ? 0                                                        \
     : (value) <= (typeof(value))(low)  ? (low)                                                    \
     : (value) >= (typeof(value))(high) ? (high)                                                   \
                                        : (To)(value))
#define WRAP(To, value, low, high) (value)
#define SATURATE_REAL(To, value, low, high) SATURATE(To, creal(value), low, high)

/* Defines the loops from one work type to each of them and to pred, and the table from_T. */
#define DEFINE_CONVERSIONS(T, TO_INTEGER)                                                          \
    RT_LOOP(T##_to_pred, T, u8, 1, a != 0)                                                         \
    RT_AVX2_CLONE                                                                                  \
    RT_LOOP(T##_to_s32, T, s32, 1, TO_INTEGER(s32, a, INT32_MIN, INT32_MAX))                       \
    RT_LOOP(T##_to_u32, T, u32, 1, TO_INTEGER(u32, a, 0, UINT32_MAX))                              \
    RT_LOOP(T##_to_s64, T, s64, 1, TO_INTEGER(s64, a, INT64_MIN, INT64_MAX))                       \
    RT_LOOP(T##_to_u64, T, u64, 1, TO_INTEGER(u64, a, 0, UINT64_MAX))                              \
    RT_LOOP(T##_to_f32, T, f32, 1, a)                                                              \
    RT_LOOP(T##_to_f64, T, f64, 1, a)                                                              \
    RT_LOOP(T##_to_c128, T, c128, 1, a)                                                            \
    static rt_loop *const from_##T[NX_TYPE_COUNT] = {                                              \
        [NX_PRED] = T##_to_pred, [NX_S32] = T##_to_s32,   [NX_U32] = T##_to_u32,                   \
        [NX_S64] = T##_to_s64,   [NX_U64] = T##_to_u64,   [NX_F32] = T##_to_f32,                   \
        [NX_F64] = T##_to_f64,   [NX_C128] = T##_to_c128,                                          \
    };

DEFINE_CONVERSIONS(s32, WRAP)
DEFINE_CONVERSIONS(u32, WRAP)
DEFINE_CONVERSIONS(s64, WRAP)
DEFINE_CONVERSIONS(u64, WRAP)
DEFINE_CONVERSIONS(f32, SATURATE)
DEFINE_CONVERSIONS(f64, SATURATE)
DEFINE_CONVERSIONS(c128, SATURATE_REAL)

static struct rt_elementwise get_conversion_loop(enum nx_type from, enum nx_type to)
{
    static rt_loop *const *const tables[NX_TYPE_COUNT] = {
        [NX_S32] = from_s32, [NX_U32] = from_u32, [NX_S64] = from_s64,   [NX_U64] = from_u64,
        [NX_F32] = from_f32, [NX_F64] = from_f64, [NX_C128] = from_c128,
    };
    return (struct rt_elementwise){.run = from == to ? nullptr : tables[from][to]};
}

static void clamp_to_range(const struct rt_elementwise *self, size_t count, void *result,
                           const void *const *operands)
{
    const struct nx_type_info *info = self->state;
    s32 low = info->class == NX_CLASS_SIGNED ? -(1 << (info->bits - 1)) : 0;
    s32 high = low + (1 << info->bits) - 1;
    const s32 *values = operands[0];
    RT_SIMD
    for (size_t i = 0; i < count; i++)
        ((s32 *)result)[i] = NX_MIN(NX_MAX(values[i], low), high);
}

static void copy_elements(const struct rt_elementwise *self, size_t count, void *result,
                          const void *const *operands)
{
    if (count > 0)
        memmove(result, operands[0], count * nx_types[get_narrow_type(self)].bytes);
}

/* Returns the pipeline that converts the work type `from` to `to`. */
static struct rt_pipeline plan_conversion(enum nx_type from, enum nx_type to)
{
    const struct nx_type_info *info = &nx_types[to];
    bool from_float = !nx_is_integer(from);
    struct rt_pipeline steps = {
        .arity = 1, .operand_bytes = nx_types[from].bytes, .result_bytes = info->bytes};
    if (to == NX_PRED) {
        steps.loop = get_conversion_loop(from, NX_PRED);
    } else if (from == NX_F64 && nx_is_float(to) && info->bits < 32) {
        steps.loop =
            (struct rt_elementwise){info->bytes == 1 ? f64_to_minifloat : f64_to_half, info};
    } else if (from_float && nx_is_integer(to) && info->bits < 32) {
        steps.before = get_conversion_loop(from, NX_S32);
        steps.loop = (struct rt_elementwise){clamp_to_range, info};
        steps.after = get_narrowing_loop(to);
    } else {
        steps.loop = get_conversion_loop(from, rt_get_work_type(to));
        steps.after = get_narrowing_loop(to);
    }
    return steps;
}

struct rt_elementwise rt_make_converter(struct nx_arena *arena, enum nx_type from, enum nx_type to)
{
    if (from == to)
        return (struct rt_elementwise){copy_elements, &nx_types[to]};
    return rt_make_pipeline(
        arena, (struct rt_pipeline){
                   .before = make_widening_loop(arena, from),
                   .loop = rt_make_pipeline(arena, plan_conversion(rt_get_work_type(from), to)),
                   .arity = 1,
                   .operand_bytes = nx_types[from].bytes,
                   .result_bytes = nx_types[to].bytes,
               });
}

struct rt_elementwise rt_make_converter_if_needed(struct nx_arena *arena, enum nx_type from,
                                                  enum nx_type to)
{
    return from == to ? (struct rt_elementwise){0} : rt_make_converter(arena, from, to);
}
