/* The loops of compare and select. */
#include "reference/loops.h"

#define IDENTITY(value) (value)

/* Defines the six comparisons of KEY(a) with KEY(b), and the table of them called `name`. */
#define DEFINE_COMPARISONS(name, T, KEY)                                                           \
    RT_LOOP(name##_eq, T, u8, 2, KEY(a) == KEY(b))                                                 \
    RT_LOOP(name##_ne, T, u8, 2, KEY(a) != KEY(b))                                                 \
    RT_LOOP(name##_lt, T, u8, 2, KEY(a) < KEY(b))                                                  \
    RT_LOOP(name##_le, T, u8, 2, KEY(a) <= KEY(b))                                                 \
    RT_LOOP(name##_gt, T, u8, 2, KEY(a) > KEY(b))                                                  \
    RT_LOOP(name##_ge, T, u8, 2, KEY(a) >= KEY(b))                                                 \
    static rt_loop *const name[] = {                                                               \
        [HLO_EQ] = name##_eq, [HLO_NE] = name##_ne, [HLO_LT] = name##_lt,                          \
        [HLO_LE] = name##_le, [HLO_GT] = name##_gt, [HLO_GE] = name##_ge,                          \
    };

DEFINE_COMPARISONS(compare_s32, s32, IDENTITY)
DEFINE_COMPARISONS(compare_u32, u32, IDENTITY)
DEFINE_COMPARISONS(compare_s64, s64, IDENTITY)
DEFINE_COMPARISONS(compare_u64, u64, IDENTITY)
DEFINE_COMPARISONS(compare_f32, f32, IDENTITY)
DEFINE_COMPARISONS(compare_f64, f64, IDENTITY)
DEFINE_COMPARISONS(compare_total_f32, f32, get_total_order_key_f32)
DEFINE_COMPARISONS(compare_total_f64, f64, get_total_order_key_f64)
RT_LOOP(compare_c128_eq, c128, u8, 2, a == b)
RT_LOOP(compare_c128_ne, c128, u8, 2, a != b)

rt_loop *rt_find_compare_loop(enum hlo_direction direction, bool total_order, enum nx_type type)
{
    switch (type) {
    case NX_S32:
        return compare_s32[direction];
    case NX_U32:
        return compare_u32[direction];
    case NX_S64:
        return compare_s64[direction];
    case NX_U64:
        return compare_u64[direction];
    case NX_F32:
        return total_order ? compare_total_f32[direction] : compare_f32[direction];
    case NX_F64:
        return total_order ? compare_total_f64[direction] : compare_f64[direction];
    case NX_C128:
        return direction == HLO_EQ   ? compare_c128_eq
               : direction == HLO_NE ? compare_c128_ne
                                     : nullptr;
    default:
        return nullptr;
    }
}

#define DEFINE_SELECT(T)                                                                           \
    static void select_##T(const struct rt_elementwise *, size_t count, void *result,              \
                           const void *const *operands)                                            \
    {                                                                                              \
        const u8 *predicate = operands[0];                                                         \
        const T *on_true = operands[1], *on_false = operands[2];                                   \
        RT_SIMD                                                                                    \
        for (size_t i = 0; i < count; i++) {                                                       \
            T a = on_true[i], b = on_false[i];                                                     \
            ((T *)result)[i] = predicate[i] ? a : b;                                               \
        }                                                                                          \
    }

DEFINE_SELECT(u8)
DEFINE_SELECT(u16)
DEFINE_SELECT(u32)
DEFINE_SELECT(u64)
DEFINE_SELECT(c64)
DEFINE_SELECT(c128)

rt_loop *rt_get_select_loop(enum nx_type type)
{
    switch (nx_types[type].bytes) {
    case 1:
        return select_u8;
    case 2:
        return select_u16;
    case 4:
        return select_u32;
    case 8:
        return type == NX_C64 ? select_c64 : select_u64;
    default:
        return select_c128;
    }
}
