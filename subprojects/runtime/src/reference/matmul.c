/* A strip of B, two vectors wide, is packed to stay in the L1 cache while it is multiplied by four
 * rows of A at a time, with the sums in registers. Each block of the depth is summed separately
 * before it is added to C, which reduces the rounding error of long sums. */
#include "reference/matmul.h"

#include "reference/loops.h"

constexpr int TILE_ROWS = 4;
constexpr int TILE_VECTORS = 2;
#define VECTOR_BYTES 32 /* gnu::vector_size rejects a constexpr variable */
constexpr int STRIP_BYTES = TILE_VECTORS * VECTOR_BYTES;

#define RT_UNROLL _Pragma("GCC unroll 4")

/* For products with too few rows to amortize packing. */
#define DEFINE_ROW_PRODUCT(T, ATTRIBUTES)                                                          \
    ATTRIBUTES static void add_rows_##T(const struct rt_matrices *p)                               \
    {                                                                                              \
        for (size_t row = 0; row < p->rows; row++) {                                               \
            const T *a = (const T *)p->a + row * p->a_pitch;                                       \
            for (size_t first = 0; first < p->depth; first += RT_PRODUCT_DEPTH) {                  \
                T sums[RT_PRODUCT_COLUMNS];                                                        \
                memset(sums, 0, p->columns * sizeof(T));                                           \
                for (size_t k = first; k < NX_MIN(p->depth, first + RT_PRODUCT_DEPTH); k++) {      \
                    const T *b = (const T *)p->b + k * p->b_pitch;                                 \
                    RT_SIMD                                                                        \
                    for (size_t j = 0; j < p->columns; j++)                                        \
                        sums[j] += a[k] * b[j];                                                    \
                }                                                                                  \
                for (size_t j = 0; j < p->columns; j++)                                            \
                    ((T *)p->c)[row * p->c_pitch + j] += sums[j];                                  \
            }                                                                                      \
        }                                                                                          \
    }

#define DEFINE_TILED_PRODUCT(T, ATTRIBUTES)                                                        \
    DEFINE_ROW_PRODUCT(T, ATTRIBUTES)                                                              \
    typedef T vector_##T [[gnu::vector_size(VECTOR_BYTES)]];                                       \
    /* A partial tile is padded with copies of the last row. */                                    \
    ATTRIBUTES static void add_strip_##T(const struct rt_matrices *p)                              \
    {                                                                                              \
        const vector_##T *strip = p->b;                                                            \
        for (size_t row = 0; row < p->rows; row += TILE_ROWS) {                                    \
            vector_##T sums[TILE_ROWS][TILE_VECTORS] = {{{0}}};                                    \
            const T *a[TILE_ROWS];                                                                 \
            RT_UNROLL                                                                              \
            for (size_t i = 0; i < TILE_ROWS; i++)                                                 \
                a[i] = (const T *)p->a + NX_MIN(row + i, p->rows - 1) * p->a_pitch;                \
            for (size_t k = 0; k < p->depth; k++) {                                                \
                RT_UNROLL                                                                          \
                for (size_t i = 0; i < TILE_ROWS; i++) {                                           \
                    sums[i][0] += a[i][k] * strip[TILE_VECTORS * k];                               \
                    sums[i][1] += a[i][k] * strip[TILE_VECTORS * k + 1];                           \
                }                                                                                  \
            }                                                                                      \
            T spilled[TILE_ROWS][STRIP_BYTES / sizeof(T)];                                         \
            memcpy(spilled, sums, sizeof sums);                                                    \
            for (size_t i = 0; i < NX_MIN(p->rows - row, TILE_ROWS); i++) {                        \
                T *c = (T *)p->c + (row + i) * p->c_pitch;                                         \
                RT_SIMD                                                                            \
                for (size_t j = 0; j < p->columns; j++)                                            \
                    c[j] += spilled[i][j];                                                         \
            }                                                                                      \
        }                                                                                          \
    }                                                                                              \
    static void add_product_##T(const struct rt_matrices *p)                                       \
    {                                                                                              \
        if (p->rows < TILE_ROWS)                                                                   \
            add_rows_##T(p);                                                                       \
        else                                                                                       \
            add_by_strips(p, sizeof(T), add_strip_##T);                                            \
    }

static void add_by_strips(const struct rt_matrices *product, size_t size,
                          void (*add_strip)(const struct rt_matrices *))
{
    alignas(64) char packed[RT_PRODUCT_DEPTH][STRIP_BYTES];
    size_t width = sizeof packed[0] / size;
    struct rt_matrices strip = *product;
    strip.b = packed;
    for (size_t first = 0; first < product->depth; first += RT_PRODUCT_DEPTH) {
        strip.depth = NX_MIN(product->depth - first, RT_PRODUCT_DEPTH);
        strip.a = (const char *)product->a + first * size;
        for (size_t column = 0; column < product->columns; column += width) {
            strip.columns = NX_MIN(product->columns - column, width);
            strip.c = (char *)product->c + column * size;
            if (strip.columns < width)
                memset(packed, 0, strip.depth * sizeof packed[0]);
            for (size_t k = 0; k < strip.depth; k++) {
                const char *b =
                    (const char *)product->b + ((first + k) * product->b_pitch + column) * size;
                if (strip.columns < width)
                    memcpy(packed[k], b, strip.columns * size);
                else
                    memcpy(packed[k], b, sizeof packed[k]);
            }
            add_strip(&strip);
        }
    }
}

DEFINE_TILED_PRODUCT(f32, RT_AVX2_CLONE)
DEFINE_TILED_PRODUCT(f64, RT_AVX2_CLONE)
DEFINE_TILED_PRODUCT(u32, RT_AVX2_CLONE)
DEFINE_ROW_PRODUCT(u64, )
DEFINE_ROW_PRODUCT(c128, )

/* Integer sums wrap, so signed types use the unsigned loops. */
struct rt_matmul rt_select_matmul(const struct hlo_instruction *instruction)
{
    enum nx_type work = rt_get_work_type(instruction->shape->type);
    if (work == NX_F32 && (instruction->operands[0]->shape->type == NX_F64 ||
                           instruction->operands[1]->shape->type == NX_F64))
        work = NX_F64;
    switch (work) {
    case NX_F32:
        return (struct rt_matmul){work, add_product_f32};
    case NX_F64:
        return (struct rt_matmul){work, add_product_f64};
    case NX_S32:
    case NX_U32:
        return (struct rt_matmul){work, add_product_u32};
    case NX_S64:
    case NX_U64:
        return (struct rt_matmul){work, add_rows_u64};
    default:
        return (struct rt_matmul){NX_C128, add_rows_c128};
    }
}

void rt_clear_product(const struct rt_matrices *product, size_t element_bytes)
{
    for (size_t row = 0; row < product->rows; row++)
        memset((char *)product->c + row * product->c_pitch * element_bytes, 0,
               product->columns * element_bytes);
}
