/* Vector-matrix product for a matrix that is 16-bit or needs rounding, as in token decoding. It is
 * memory-bound, so each element is widened in registers instead of in a separate pass. */
#include "vector/functions.h"

#include "base/number.h"

enum load_mode { BF16, F16, ROUND_MANTISSA, ROUND };
constexpr int BLOCK_ROWS = 8;
constexpr int BLOCK_COLUMNS = 4;

struct reader {
    const void *data;
    struct float_format format;
};

INLINE float load_element(const enum load_mode mode, const struct reader *b, ptrdiff_t offset)
{
    if (mode == BF16)
        return bits_to_float((uint32_t)((const uint16_t *)b->data)[offset] << 16);
    if (mode == F16)
        return f16_to_f32(((const uint16_t *)b->data)[offset]);
    float x = ((const float *)b->data)[offset];
    return mode == ROUND ? round_to_format(x, b->format)
                         : round_mantissa(x, b->format.dropped_bits);
}

/* Adds the products of `rows` rows of B, from offset `first` on, to `count` elements of `c`. */
INLINE void add_tile(const enum load_mode mode, const int rows, const struct reader *b,
                     const float *a, ptrdiff_t first, ptrdiff_t stride, float *restrict c,
                     ptrdiff_t count)
{
#pragma omp simd
    for (ptrdiff_t j = 0; j < count; j++) {
        float sum = 0;
        UNROLLED
        for (int r = 0; r < rows; r++)
            sum += a[r] * load_element(mode, b, first + r * stride + j);
        c[j] += sum;
    }
}

/* Like add_tile() for one cache line of each row. Two adjacent bf16 values widen with a shift and a
 * mask, which avoids a shuffle per load. */
INLINE void add_bf16_lines(const int rows, const uint16_t *b, const float *a, ptrdiff_t stride,
                           float *restrict c)
{
    static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
    typedef uint32_t bf16_pair [[gnu::aligned(2), gnu::may_alias]];
#pragma omp simd
    for (size_t j = 0; j < RT_CACHE_LINE / sizeof(bf16_pair); j++) {
        float even = 0, odd = 0;
        UNROLLED
        for (int r = 0; r < rows; r++) {
            uint32_t pair = ((const bf16_pair *)(b + r * stride))[j];
            even += a[r] * bits_to_float(pair << 16);
            odd += a[r] * bits_to_float(pair & 0xffff0000);
        }
        c[2 * j] += even;
        c[2 * j + 1] += odd;
    }
}

/* A row is too short a stream for the hardware prefetcher, so this prefetches along each row and on
 * into the next block of rows. That may be out of bounds, which is safe for a prefetch. */
INLINE void add_rows(const enum load_mode mode, const int rows, const struct reader *b,
                     const struct rt_row_product *p, ptrdiff_t first)
{
    constexpr int PREFETCH_LINES = 8;
    const ptrdiff_t size = mode == BF16 || mode == F16 ? sizeof(uint16_t) : sizeof(float);
    const ptrdiff_t stride = p->b_row, n = (ptrdiff_t)p->n, line = RT_CACHE_LINE / size;
    const ptrdiff_t start = first * stride, lines_end = n / line * line;
    float *c = p->c, a[BLOCK_ROWS];
    memcpy(a, p->a + first, rows * sizeof(float));
    for (ptrdiff_t j = 0; j < lines_end; j += line) {
        ptrdiff_t prefetch = j + NX_MIN(PREFETCH_LINES * line, lines_end);
        prefetch += start + (prefetch < lines_end ? 0 : rows * stride - lines_end);
        UNROLLED
        for (int r = 0; r < rows; r++)
            __builtin_prefetch(
                (const void *)((uintptr_t)b->data + (uintptr_t)((prefetch + r * stride) * size)));
        if (mode == BF16)
            add_bf16_lines(rows, (const uint16_t *)b->data + start + j, a, stride, c + j);
        else
            add_tile(mode, rows, b, a, start + j, stride, c + j, line);
    }
    add_tile(mode, rows, b, a, start + lines_end, stride, c + lines_end, n - lines_end);
}

/* Computes columns `first`, `first` + `step` and so on. They are far apart, so that successive
 * calls read a few long streams. A partial group is padded with copies of its first column. */
INLINE void add_columns(const enum load_mode mode, const struct reader *b,
                        const struct rt_row_product *p, size_t first, size_t step)
{
    ptrdiff_t starts[BLOCK_COLUMNS];
    for (size_t s = 0; s < BLOCK_COLUMNS; s++)
        starts[s] = (ptrdiff_t)(first + s * step < p->n ? first + s * step : first) * p->b_column;
    const float *a = p->a;
    float w = 0, x = 0, y = 0, z = 0;
#pragma omp simd reduction(+ : w, x, y, z)
    for (ptrdiff_t k = 0; k < (ptrdiff_t)p->k; k++) {
        w += a[k] * load_element(mode, b, starts[0] + k);
        x += a[k] * load_element(mode, b, starts[1] + k);
        y += a[k] * load_element(mode, b, starts[2] + k);
        z += a[k] * load_element(mode, b, starts[3] + k);
    }
    const float sums[BLOCK_COLUMNS] = {w, x, y, z};
    for (size_t s = 0; s < BLOCK_COLUMNS && first + s * step < p->n; s++)
        p->c[first + s * step] += sums[s];
}

INLINE void add_product(const enum load_mode mode, const struct rt_row_product *p)
{
    struct reader b = {.data = p->b};
    if (mode == ROUND || mode == ROUND_MANTISSA)
        b.format = make_float_format(p->rounding);
    if (p->b_column != 1) {
        for (size_t j = 0, step = nx_divide_up(p->n, BLOCK_COLUMNS); j < step; j++)
            add_columns(mode, &b, p, j, step);
        return;
    }
    ptrdiff_t k = 0;
    for (; k + BLOCK_ROWS <= (ptrdiff_t)p->k; k += BLOCK_ROWS)
        add_rows(mode, BLOCK_ROWS, &b, p, k);
    for (; k < (ptrdiff_t)p->k; k++)
        add_rows(mode, 1, &b, p, k);
}

rt_row_kernel RT_VARIANT(rt_add_row_product);

void RT_VARIANT(rt_add_row_product)(const struct rt_row_product *product)
{
    if (product->type == NX_BF16)
        add_product(BF16, product);
    else if (product->type == NX_F16)
        add_product(F16, product);
    else if (rt_rounds_only_mantissa(product->rounding))
        add_product(ROUND_MANTISSA, product);
    else
        add_product(ROUND, product);
}
