/* GEMM microkernels. A strip of C, STRIP_HEIGHT rows by two vectors, stays in registers during the
 * loop over k. Row counts are constants after inlining, so the arrays below are also in
 * registers. */
#include "vector/variant.h"

#include "base/number.h"
#include "strided.h"

[[gnu::noinline]] static void store_part(float *out, size_t width, f32_vector left,
                                         f32_vector right, bool accumulate)
{
    float values[PANEL_WIDTH];
    store_vector(values, left);
    store_vector(values + LANES, right);
    for (size_t j = 0; j < width; j++)
        out[j] = accumulate ? out[j] + values[j] : values[j];
}

INLINE void prefetch_lines(struct rt_lookahead *prefetch)
{
    for (size_t line = 0; line < prefetch->lines_per_step && prefetch->runs; line++) {
        __builtin_prefetch(prefetch->run + prefetch->offset, 0, 2);
        prefetch->offset += RT_CACHE_LINE;
        if (prefetch->offset >= prefetch->bytes && --prefetch->runs) {
            prefetch->run += prefetch->stride;
            prefetch->offset = 0;
        }
    }
}

/* Multiplies `width` columns of one panel, which occupy `vectors` (1 or 2) vectors. */
INLINE void multiply_tile(const size_t rows, const size_t vectors, const struct rt_product *p,
                          const float *as, const float *bs, float *c, size_t width)
{
    const ptrdiff_t a_row = p->a.row, a_step = p->a.column, b_step = p->b.row;
    const uintptr_t b_prefetch_bytes = (uintptr_t)p->b_prefetch_bytes;
    if (p->lookahead)
        prefetch_lines(p->lookahead);
    f32_vector sums[STRIP_HEIGHT][2];
    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        sums[r][0] = sums[r][1] = (f32_vector){0};
        __builtin_prefetch(c + (ptrdiff_t)r * p->c_row, 1);
    }
#pragma GCC unroll 4
    for (size_t k = p->k; k > 0; k--, as += a_step, bs += b_step) {
        f32_vector left = load_vector(bs), right = vectors > 1 ? load_vector(bs + LANES) : left;
        for (size_t j = 0; rows <= RT_MAX_PREFETCH_ROWS && j < PANEL_WIDTH;
             j += RT_CACHE_LINE / sizeof *bs)
            __builtin_prefetch((const void *)((uintptr_t)(bs + j) + b_prefetch_bytes), 0, 2);
        UNROLLED
        for (size_t r = 0; r < rows; r++) {
            f32_vector factor = splat_float(as[(ptrdiff_t)r * a_row]);
            sums[r][0] += factor * left;
            if (vectors > 1)
                sums[r][1] += factor * right;
        }
    }

    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        float *out = c + (ptrdiff_t)r * p->c_row;
        if (width < vectors * LANES) {
            store_part(out, width, sums[r][0], sums[r][1], p->accumulate);
            continue;
        }
        UNROLLED
        for (size_t v = 0; v < vectors; v++)
            store_vector(out + v * LANES,
                         p->accumulate ? sums[r][v] + load_vector(out + v * LANES) : sums[r][v]);
    }
}

INLINE void multiply_strip(const size_t rows, const struct rt_product *p, const float *a, float *c)
{
    const float *panel = p->b.data;
    size_t j = 0;
    for (; j + LANES < p->n; j += PANEL_WIDTH, panel += p->b.column)
        multiply_tile(rows, 2, p, a, panel, c + j, NX_MIN(PANEL_WIDTH, p->n - j));
    if (j < p->n)
        multiply_tile(rows, 1, p, a, panel, c + j, p->n - j);
}

static void multiply_panels(const struct rt_product *product)
{
    const struct rt_product p = *product;
    for (size_t i = 0, rows; i < p.m; i += rows) {
        /* Two medium strips are faster than one full strip and one very short strip. */
        size_t remaining = p.m - i;
        rows = remaining <= STRIP_HEIGHT      ? remaining
               : remaining < STRIP_HEIGHT + 4 ? (remaining + 1) / 2
                                              : STRIP_HEIGHT;
        const float *a = p.a.data + (ptrdiff_t)i * p.a.row;
        float *c = p.c + (ptrdiff_t)i * p.c_row;
        /* clang-format off */
        switch (rows) {
        case 1: multiply_strip(1, &p, a, c); break;
        case 2: multiply_strip(2, &p, a, c); break;
        case 3: multiply_strip(3, &p, a, c); break;
        case 4: multiply_strip(4, &p, a, c); break;
        case 5: multiply_strip(5, &p, a, c); break;
        default: multiply_strip(STRIP_HEIGHT, &p, a, c);
        }
        /* clang-format on */
    }
}

constexpr int DOT_ROWS = 3;
constexpr int DOT_COLUMNS = 4;

[[gnu::noinline]] static float compute_short_dot(const float *a, const float *b, size_t count)
{
    float sum = 0;
    for (size_t k = 0; k < count; k++)
        sum += a[k] * b[k];
    return sum;
}

/* Computes `rows` by `columns` dot products together, so that each load is reused. */
INLINE void compute_dot_block(const size_t rows, const size_t columns, const struct rt_product *p,
                              size_t i, size_t j)
{
    const float *a = p->a.data + (ptrdiff_t)i * p->a.row,
                *b = p->b.data + (ptrdiff_t)j * p->b.column;
    f32_vector sums[DOT_ROWS][DOT_COLUMNS] = {{{0}}};
    size_t block_end = p->k / LANES * LANES;
    for (size_t k = 0; k < block_end; k += LANES) {
        UNROLLED
        for (size_t s = 0; s < columns; s++) {
            f32_vector column = load_vector(b + (ptrdiff_t)s * p->b.column + k);
            UNROLLED
            for (size_t r = 0; r < rows; r++)
                sums[r][s] += load_vector(a + (ptrdiff_t)r * p->a.row + k) * column;
        }
    }
    UNROLLED
    for (size_t r = 0; r < rows; r++) {
        float *out = p->c + (ptrdiff_t)(i + r) * p->c_row + j;
        UNROLLED
        for (size_t s = 0; s < columns; s++) {
            float sum = sum_lanes(sums[r][s]);
            if (block_end < p->k)
                sum +=
                    compute_short_dot(a + (ptrdiff_t)r * p->a.row + block_end,
                                      b + (ptrdiff_t)s * p->b.column + block_end, p->k - block_end);
            out[s] = p->accumulate ? out[s] + sum : sum;
        }
    }
}

INLINE void compute_dot_columns(const size_t columns, const struct rt_product *p, size_t j)
{
    size_t i = 0;
    for (; i + DOT_ROWS <= p->m; i += DOT_ROWS)
        compute_dot_block(DOT_ROWS, columns, p, i, j);
    if (p->m - i == 2)
        compute_dot_block(2, columns, p, i, j);
    if (p->m - i == 1)
        compute_dot_block(1, columns, p, i, j);
}

static void multiply_along_k(const struct rt_product *product)
{
    const struct rt_product p = *product;
    size_t j = 0;
    for (; j + DOT_COLUMNS <= p.n; j += DOT_COLUMNS)
        compute_dot_columns(DOT_COLUMNS, &p, j);
    for (; j < p.n; j++)
        compute_dot_columns(1, &p, j);
}

/* Packs rows [first, k) of one panel element by element, zero-padded after `width` columns. */
static void pack_edge(struct rt_block source, size_t first, size_t k, size_t width, float *panel)
{
    for (size_t i = first; i < k; i++) {
        float *row = panel + i * PANEL_WIDTH;
        store_vector(row, (f32_vector){0});
        store_vector(row + LANES, (f32_vector){0});
        for (size_t j = 0; j < width; j++)
            row[j] = source.data[(ptrdiff_t)i * source.row + (ptrdiff_t)j * source.column];
    }
}

static void pack_rows(struct rt_block source, size_t k, size_t panel_count, float *panels,
                      size_t panel_stride)
{
    /* Rows are on different pages, and the hardware prefetcher does not cross pages. */
    constexpr int PREFETCH_ROWS = 4;
    for (size_t i = 0; i < k; i++) {
        const float *from = source.data + (ptrdiff_t)i * source.row;
        const float *prefetch = i + PREFETCH_ROWS < k ? from + PREFETCH_ROWS * source.row : from;
        for (size_t j = 0; j < panel_count; j++) {
            __builtin_prefetch(prefetch + j * PANEL_WIDTH);
            store_vector(panels + j * panel_stride + i * PANEL_WIDTH,
                         load_vector(from + j * PANEL_WIDTH));
            store_vector(panels + j * panel_stride + i * PANEL_WIDTH + LANES,
                         load_vector(from + j * PANEL_WIDTH + LANES));
        }
    }
}

static void pack_columns(struct rt_block source, size_t k, float *panel)
{
    size_t block_end = k / RT_TRANSPOSE_SIZE * RT_TRANSPOSE_SIZE;
    for (size_t j = 0; j < PANEL_WIDTH; j += RT_TRANSPOSE_SIZE)
        for (size_t i = 0; i < block_end; i += RT_TRANSPOSE_SIZE)
            rt_transpose_4x4(panel + i * PANEL_WIDTH + j, PANEL_WIDTH,
                             source.data + (ptrdiff_t)j * source.column + i, source.column);
    pack_edge(source, block_end, k, PANEL_WIDTH, panel);
}

static void pack_panels(struct rt_block source, size_t k, size_t n, float *panels,
                        size_t panel_stride)
{
    size_t packed_count = source.column == 1 ? n / PANEL_WIDTH : 0;
    pack_rows(source, k, packed_count, panels, panel_stride);
    for (size_t j = packed_count * PANEL_WIDTH; j < n; j += PANEL_WIDTH) {
        struct rt_block part = {source.data + (ptrdiff_t)j * source.column, source.row,
                                source.column};
        if (j + PANEL_WIDTH <= n)
            pack_columns(part, k, panels + j / PANEL_WIDTH * panel_stride);
        else
            pack_edge(part, 0, k, n - j, panels + j / PANEL_WIDTH * panel_stride);
    }
}

const struct rt_matrix_kernels RT_VARIANT(rt_matrix) = {
    PANEL_WIDTH, STRIP_HEIGHT, multiply_panels, multiply_along_k, pack_panels,
};
