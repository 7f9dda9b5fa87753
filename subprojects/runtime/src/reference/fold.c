#include "reference/fold.h"

#include "reference/loops.h"

/* A long run is reduced into this many interleaved partial totals. The count is independent of the
 * vector width, so that the summation order is the same on every machine. */
constexpr int PARTIAL_COUNT = 32;

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
#define BITS_AND(a, b) ((a) & (b))
#define BITS_OR(a, b) ((a) | (b))
#define BITS_XOR(a, b) ((a) ^ (b))

/* Defines the rt_reducer called `name`. */
#define DEFINE_REDUCER(name, T, Total, TOTAL_TYPE, COMBINE, ATTRIBUTES)                            \
    ATTRIBUTES static void name##_reduce_columns(void *totals, size_t count, const void *values,   \
                                                 ptrdiff_t stride, size_t rows,                    \
                                                 ptrdiff_t row_stride)                             \
    {                                                                                              \
        Total *total = totals;                                                                     \
        ptrdiff_t row = 0;                                                                         \
        /* Unrolling by four rows preserves the order and saves loads and stores of totals. */     \
        for (; stride == 1 && row + 4 <= (ptrdiff_t)rows; row += 4) {                              \
            const T *x = (const T *)values + row * row_stride;                                     \
            RT_SIMD                                                                                \
            for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++) {                                     \
                Total subtotal = COMBINE(total[i], x[i]);                                          \
                subtotal = COMBINE(subtotal, x[i + row_stride]);                                   \
                subtotal = COMBINE(subtotal, x[i + 2 * row_stride]);                               \
                total[i] = COMBINE(subtotal, x[i + 3 * row_stride]);                               \
            }                                                                                      \
        }                                                                                          \
        for (; row < (ptrdiff_t)rows; row++) {                                                     \
            const T *x = (const T *)values + row * row_stride;                                     \
            if (stride == 1) {                                                                     \
                RT_SIMD                                                                            \
                for (size_t i = 0; i < count; i++)                                                 \
                    total[i] = COMBINE(total[i], x[i]);                                            \
            } else {                                                                               \
                RT_SIMD                                                                            \
                for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)                                   \
                    total[i] = COMBINE(total[i], x[i * stride]);                                   \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    static void name##_reduce_row(void *total, size_t count, const void *values)                   \
    {                                                                                              \
        const T *x = values;                                                                       \
        Total result = *(Total *)total;                                                            \
        size_t rows = count / PARTIAL_COUNT;                                                       \
        if (rows > 0) {                                                                            \
            Total partial[PARTIAL_COUNT];                                                          \
            for (size_t i = 0; i < PARTIAL_COUNT; i++)                                             \
                partial[i] = x[i];                                                                 \
            name##_reduce_columns(partial, PARTIAL_COUNT, x + PARTIAL_COUNT, 1, rows - 1,          \
                                  PARTIAL_COUNT);                                                  \
            name##_reduce_columns(partial, count % PARTIAL_COUNT, x + rows * PARTIAL_COUNT, 1, 1,  \
                                  0);                                                              \
            for (size_t half = PARTIAL_COUNT / 2; half > 0; half /= 2) {                           \
                RT_SIMD                                                                            \
                for (size_t i = 0; i < half; i++)                                                  \
                    partial[i] = COMBINE(partial[i], partial[half + i]);                           \
            }                                                                                      \
            result = COMBINE(result, partial[0]);                                                  \
        } else {                                                                                   \
            for (size_t i = 0; i < count; i++)                                                     \
                result = COMBINE(result, x[i]);                                                    \
        }                                                                                          \
        *(Total *)total = result;                                                                  \
    }                                                                                              \
    static void name##_scan_row(void *totals, size_t count, const void *values)                    \
    {                                                                                              \
        Total *total = totals;                                                                     \
        const T *x = values;                                                                       \
        for (size_t i = 0; i < count; i++)                                                         \
            total[i + 1] = COMBINE(total[i], x[i]);                                                \
    }                                                                                              \
    static const struct rt_reducer name = {TOTAL_TYPE, name##_reduce_columns, name##_reduce_row,   \
                                           name##_scan_row};

/* X(opcode, work type, its C type, the total's C type, the total's type, operation, attributes).
 * Signed integers use the unsigned loops where the result bits are identical. */
#define FOLDS(X)                                                                                   \
    X(ADD, NX_F32, f32, f64, NX_F64, SUM, RT_AVX2_CLONE)                                           \
    X(MAXIMUM, NX_F32, f32, f32, NX_F32, maximum_f32, RT_AVX2_CLONE)                               \
    X(MINIMUM, NX_F32, f32, f32, NX_F32, minimum_f32, RT_AVX2_CLONE)                               \
    X(MULTIPLY, NX_F32, f32, f32, NX_F32, PRODUCT, )                                               \
    X(ADD, NX_F64, f64, f64, NX_F64, SUM, )                                                        \
    X(MAXIMUM, NX_F64, f64, f64, NX_F64, maximum_f64, )                                            \
    X(MINIMUM, NX_F64, f64, f64, NX_F64, minimum_f64, )                                            \
    X(ADD, NX_C128, c128, c128, NX_C128, SUM, )                                                    \
    X(ADD, NX_U32, u32, u32, NX_U32, SUM, )                                                        \
    X(AND, NX_U32, u32, u32, NX_U32, BITS_AND, )                                                   \
    X(OR, NX_U32, u32, u32, NX_U32, BITS_OR, )                                                     \
    X(XOR, NX_U32, u32, u32, NX_U32, BITS_XOR, )                                                   \
    X(MAXIMUM, NX_S32, s32, s32, NX_S32, NX_MAX, )                                                 \
    X(MINIMUM, NX_S32, s32, s32, NX_S32, NX_MIN, )                                                 \
    X(ADD, NX_U64, u64, u64, NX_U64, SUM, )

#define DEFINE_ENTRY(opcode, WORK_TYPE, T, ...) DEFINE_REDUCER(fold_##opcode##_##T, T, __VA_ARGS__)
FOLDS(DEFINE_ENTRY)

static const struct rt_reducer *find_reducer(enum hlo_opcode requested, enum nx_type type)
{
#define MATCH(opcode, WORK_TYPE, T, ...)                                                           \
    if (requested == HLO_##opcode && type == (WORK_TYPE))                                          \
        return &fold_##opcode##_##T;
    FOLDS(MATCH)
    return nullptr;
}

const struct rt_reducer *rt_find_reducer(enum hlo_opcode opcode, enum nx_type work_type)
{
    bool ignores_sign = opcode != HLO_MAXIMUM && opcode != HLO_MINIMUM;
    if (ignores_sign && nx_is_integer(work_type))
        work_type = rt_find_integer_type(NX_CLASS_UNSIGNED, nx_types[work_type].bits);
    return find_reducer(opcode, work_type);
}
