/* Cache blocking for GEMM. If A has many rows, B is packed block by block into panels that stay in
 * the L2 cache. If it has few, packing would cost as much as multiplying, so B is read in place, in
 * memory order. */
#include "fast/gemm.h"

#include "base/number.h"

#include <float.h>
#include <math.h>
#include <string.h>

constexpr int BLOCK_K = 256;
constexpr int BLOCK_N = 256;
constexpr int BLOCK_M = 48;
constexpr int MAX_STREAMED_M = 16;
constexpr int MAX_DOT_M = 9;
constexpr int BUFFER_FLOATS = 16 << 10;
constexpr int STREAMED_ROWS = 16;
constexpr int MAX_PANEL_WIDTH = 32;

struct scratch {
    float a[BUFFER_FLOATS], b[BUFFER_FLOATS];
    float panels[BLOCK_N * (BLOCK_K + 1)];
};

static_assert(sizeof(struct scratch) <= RT_GEMM_SCRATCH_BYTES,
              "struct scratch exceeds RT_GEMM_SCRATCH_BYTES");

bool rt_matrix_has_contiguous_axis(const struct rt_matrix *matrix, size_t rows, size_t columns)
{
    return matrix->row == 1 || matrix->column == 1 || rows == 1 || columns == 1;
}

bool rt_matrix_is_unrounded_f32(const struct rt_matrix *matrix)
{
    return matrix->type == NX_F32 && matrix->rounding.exponent_bits == 0;
}

struct rt_matrix rt_get_submatrix(struct rt_matrix matrix, size_t i, size_t j)
{
    ptrdiff_t elements = (ptrdiff_t)i * matrix.row + (ptrdiff_t)j * matrix.column;
    matrix.data = (const char *)matrix.data + elements * (ptrdiff_t)nx_types[matrix.type].bytes;
    return matrix;
}

static struct rt_matrix transpose_matrix(struct rt_matrix matrix)
{
    ptrdiff_t row = matrix.row;
    matrix.row = matrix.column;
    matrix.column = row;
    return matrix;
}

size_t rt_gemm_get_cost(const struct rt_gemm *g)
{
    /* Assumes two vector multiplications per cycle, and about half a vector loaded per cycle. */
    double m = (double)g->m, n = (double)g->n, cost = (m * n / 2 + 2 * (m + n)) * (double)g->k;
    return (size_t)NX_MIN(cost, 0x1p48);
}

struct rt_gemm rt_gemm_transpose(const struct rt_gemm *g)
{
    return (struct rt_gemm){
        g->n,
        g->m,
        g->k,
        transpose_matrix(g->b),
        transpose_matrix(g->a),
        transpose_matrix(g->c),
        g->vectors,
        nullptr,
        g->is_block,
    };
}

/* The stride of a dimension of size 1 is arbitrary: set it to 1 only if the other stride is not
 * 1. */
static void normalize_strides(struct rt_matrix *matrix, size_t rows, size_t columns)
{
    if (rows == 1)
        matrix->row = matrix->column != 1;
    if (columns == 1)
        matrix->column = matrix->row != 1;
}

static void widen_to_f32(const struct rt_gemm *g, const struct rt_matrix *matrix, const void *from,
                         size_t count, float *to)
{
    rt_map *const *maps = g->vectors->maps;
    struct rt_map_options options = {.rounding = matrix->rounding};
    if (matrix->type != NX_F32) {
        maps[matrix->type == NX_BF16 ? RT_MAP_FROM_BF16 : RT_MAP_FROM_F16](count, to, &from,
                                                                           &options);
        from = to;
    }
    if (matrix->rounding.exponent_bits)
        maps[RT_MAP_ROUND](count, to, &from, &options);
    else if (from != to)
        memcpy(to, from, count * sizeof(float));
}

/* Copies a block of `matrix` to `buffer` as dense f32, with the same contiguous dimension. */
static struct rt_block copy_block(const struct rt_gemm *g, struct rt_matrix matrix, size_t rows,
                                  size_t columns, float *buffer)
{
    constexpr int PREFETCH_BYTES = 8192;
    constexpr int CHUNK_SIZE = 256;
    bool along_rows = matrix.column == 1;
    if (!along_rows)
        matrix = transpose_matrix(matrix);
    size_t runs = along_rows ? rows : columns, run = along_rows ? columns : rows;
    size_t size = nx_types[matrix.type].bytes;
    struct rt_block block = along_rows ? (struct rt_block){buffer, (ptrdiff_t)run, 1}
                                       : (struct rt_block){buffer, 1, (ptrdiff_t)run};
    if (matrix.row == (ptrdiff_t)run) {
        widen_to_f32(g, &matrix, matrix.data, runs * run, buffer);
        return block;
    }
    /* Runs are on different pages, so later runs are prefetched while this one is widened. The
     * addresses may be in the caller's next block or out of bounds, which is safe for a
     * prefetch. */
    ptrdiff_t prefetch = (ptrdiff_t)(nx_divide_up(PREFETCH_BYTES, run * size) * size) * matrix.row;
    for (size_t i = 0; i < runs; i++) {
        for (size_t j = 0; j < run; j += CHUNK_SIZE) {
            const void *from = rt_get_submatrix(matrix, i, j).data;
            size_t count = NX_MIN(CHUNK_SIZE, run - j);
            for (size_t byte = 0; byte < count * size; byte += RT_CACHE_LINE)
                __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)prefetch + byte));
            widen_to_f32(g, &matrix, from, count, buffer + i * run + j);
        }
    }
    return block;
}

static struct rt_block stage_block(const struct rt_gemm *g, struct rt_matrix matrix, size_t rows,
                                   size_t columns, float *buffer)
{
    if (rt_matrix_is_unrounded_f32(&matrix))
        return (struct rt_block){matrix.data, matrix.row, matrix.column};
    return copy_block(g, matrix, rows, columns, buffer);
}

static struct rt_product make_product(const struct rt_gemm *g, size_t i, size_t j, size_t p)
{
    return (struct rt_product){
        .c = (float *)rt_get_submatrix(g->c, i, j).data,
        .c_row = g->c.row,
        .accumulate = p > 0,
    };
}

/* Includes one padding row, so that the panels map to different cache sets. */
static size_t get_panel_stride(const struct rt_gemm *g, size_t k)
{
    return (k + 1) * g->vectors->matrix->panel_width;
}

static void pack_block(const struct rt_gemm *g, struct rt_matrix b, size_t k, size_t n,
                       float *panels, float *buffer)
{
    const struct rt_matrix_kernels *kernels = g->vectors->matrix;
    size_t width = kernels->panel_width, stride = get_panel_stride(g, k);
    /* A block that needs widening passes through `buffer` in slices along its contiguous
     * dimension. */
    bool is_plain_f32 = rt_matrix_is_unrounded_f32(&b);
    size_t slice_k = is_plain_f32 || b.column != 1 ? k : STREAMED_ROWS;
    size_t slice_n = is_plain_f32 || b.column == 1 ? n : width;
    for (size_t p = 0; p < k; p += slice_k) {
        for (size_t j = 0; j < n; j += slice_n) {
            size_t rows = NX_MIN(slice_k, k - p), columns = NX_MIN(slice_n, n - j);
            kernels->pack(stage_block(g, rt_get_submatrix(b, p, j), rows, columns, buffer), rows,
                          columns, panels + j / width * stride + p * width, stride);
        }
    }
}

/* Columns [j, j + n) and rows [p, p + k) of B. */
struct block {
    size_t j, n, p, k;
};

/* Returns a block size that splits `size` into equal blocks of at most `max_size`, so that there is
 * no short remainder. */
static size_t get_block_size(size_t size, size_t max_size, size_t multiple)
{
    size_t blocks = size > max_size ? (size - 1) / max_size + 1 : 1;
    return nx_round_up(nx_divide_up(size, blocks), multiple);
}

/* Blocks are ordered along k, then along n. After the last block, `n` is 0. */
static struct block get_block(const struct rt_gemm *g, size_t j, size_t p)
{
    size_t block_n = get_block_size(g->n, BLOCK_N, g->vectors->matrix->panel_width);
    size_t block_k = get_block_size(g->k, BLOCK_K, 1);
    if (p == g->k) {
        j += block_n;
        p = 0;
    }
    return (struct block){j, j < g->n ? NX_MIN(block_n, g->n - j) : 0, p,
                          NX_MIN(block_k, g->k - p)};
}

static size_t count_block_floats(const struct rt_gemm *g, struct block block)
{
    return nx_divide_up(block.n, g->vectors->matrix->panel_width) * get_panel_stride(g, block.k);
}

size_t rt_gemm_get_packed_bytes(const struct rt_gemm *g)
{
    size_t rows = g->k + nx_divide_up(g->k, get_block_size(g->k, BLOCK_K, 1));
    return nx_round_up(g->n, MAX_PANEL_WIDTH) * rows * sizeof(float);
}

static struct rt_lookahead plan_prefetch(const struct rt_gemm *g, struct block current,
                                         struct block next)
{
    constexpr int MAX_LINES_PER_STEP = 24;
    if (next.n == 0)
        return (struct rt_lookahead){0};
    const struct rt_matrix_kernels *kernels = g->vectors->matrix;
    bool along_rows = g->b.column == 1;
    size_t size = nx_types[g->b.type].bytes;
    struct rt_lookahead prefetch = {
        .run = rt_get_submatrix(g->b, next.p, next.j).data,
        .stride = (along_rows ? g->b.row : g->b.column) * (ptrdiff_t)size,
        .runs = along_rows ? next.k : next.n,
        .bytes = (along_rows ? next.n : next.k) * size,
    };
    size_t steps =
        nx_divide_up(g->m, kernels->strip_height) * nx_divide_up(current.n, kernels->panel_width);
    size_t lines = prefetch.runs * nx_divide_up(prefetch.bytes, RT_CACHE_LINE);
    prefetch.lines_per_step = NX_MIN(nx_divide_up(lines, steps), MAX_LINES_PER_STEP);
    return prefetch;
}

static bool is_finite_block(const struct rt_gemm *g, struct block block, const float *panels)
{
    size_t width = g->vectors->matrix->panel_width;
    int has_nonfinite = 0;
    for (size_t j = 0; j < block.n; j += width, panels += get_panel_stride(g, block.k)) {
#pragma omp simd reduction(| : has_nonfinite)
        for (size_t i = 0; i < block.k * width; i++)
            has_nonfinite |= !(fabsf(panels[i]) <= FLT_MAX);
    }
    return !has_nonfinite;
}

/* Clips `block` to the bounds in `packed`. Zero columns of A are skipped only if B is finite,
 * because 0 * infinity is NaN. */
static struct block clip_block(const struct rt_packed *packed, struct block block)
{
    if (packed && packed->required_n)
        block.n = NX_MIN(block.n, packed->required_n - NX_MIN(packed->required_n, block.j));
    if (packed && packed->nonzero_k && packed->is_finite)
        block.k = NX_MIN(block.k, packed->nonzero_k - NX_MIN(packed->nonzero_k, block.p));
    return block;
}

static void multiply_block(const struct rt_gemm *g, struct block full_block, const float *panels,
                           struct rt_lookahead *lookahead, float *buffer)
{
    const struct rt_matrix_kernels *kernels = g->vectors->matrix;
    struct block block = clip_block(g->packed, full_block);
    if (block.n == 0 || block.k == 0)
        return;
    /* A is copied if its column stride is large, since every step along k would miss the cache. */
    bool in_place = rt_matrix_is_unrounded_f32(&g->a) && g->a.column <= BLOCK_M && g->a.column >= 0;
    for (size_t i = 0, m; i < g->m; i += m) {
        m = in_place || g->m - i < BLOCK_M + kernels->strip_height ? g->m - i : BLOCK_M;
        struct rt_product product = make_product(g, i, block.j, block.p);
        product.m = m;
        product.n = block.n;
        product.k = block.k;
        product.a = (in_place ? stage_block : copy_block)(g, rt_get_submatrix(g->a, i, block.p), m,
                                                          block.k, buffer);
        product.b = (struct rt_block){panels, (ptrdiff_t)kernels->panel_width,
                                      (ptrdiff_t)get_panel_stride(g, full_block.k)};
        product.lookahead = lookahead;
        kernels->multiply_panels(&product);
    }
}

static void multiply_packed(const struct rt_gemm *g, struct scratch *scratch)
{
    bool is_packed = g->packed && g->packed->source == g->b.data;
    bool checks_finite = !is_packed && g->packed && g->packed->nonzero_k;
    float *panels = g->packed ? g->packed->panels : scratch->panels;
    if (checks_finite)
        g->packed->is_finite = true;
    for (struct block block = get_block(g, 0, 0), next; block.n; block = next) {
        next = get_block(g, block.j, block.p + block.k);
        struct rt_lookahead lookahead = plan_prefetch(g, block, next);
        if (!is_packed)
            pack_block(g, rt_get_submatrix(g->b, block.p, block.j), block.k, block.n, panels,
                       scratch->b);
        if (checks_finite && !is_finite_block(g, block, panels))
            g->packed->is_finite = false;
        multiply_block(g, block, panels, is_packed ? nullptr : &lookahead, scratch->a);
        panels += g->packed ? count_block_floats(g, block) : 0;
    }
    if (g->packed)
        g->packed->source = g->b.data;
}

static struct rt_gemm slice_columns(const struct rt_gemm *g, size_t j, size_t n)
{
    struct rt_gemm part = *g;
    part.n = n;
    part.packed = nullptr;
    part.b = rt_get_submatrix(g->b, 0, j);
    part.c = rt_get_submatrix(g->c, 0, j);
    return part;
}

/* For B contiguous along n: accumulates a few rows of B at a time into C, which stays in cache. */
static void multiply_streamed(const struct rt_gemm *g, const struct rt_gemm *full_gemm,
                              struct scratch *scratch)
{
    constexpr int C_FLOATS = 4096;
    constexpr int WIDENED_COLUMNS = 512;
    constexpr int WIDENED_FLOATS = 4096;
    constexpr int CACHED_BYTES = 512 << 10;
    constexpr int CACHED_ROWS = 256;
    const struct rt_matrix_kernels *kernels = g->vectors->matrix;
    size_t width = kernels->panel_width, full_columns = g->n / width * width;
    bool is_plain_f32 = rt_matrix_is_unrounded_f32(&g->b);
    size_t block_n =
        get_block_size(full_columns, is_plain_f32 ? C_FLOATS / g->m : WIDENED_COLUMNS, width);
    /* Main memory sustains only a limited number of row streams; the cache has no such limit. */
    bool cached = g->k * full_gemm->n * sizeof(float) <= CACHED_BYTES && full_gemm->m > 1;
    /* With very few rows of A, the next rows of B are prefetched, and count toward that limit. */
    bool prefetches = is_plain_f32 && !cached && full_gemm->m <= RT_MAX_PREFETCH_ROWS;
    size_t max_k = cached ? CACHED_ROWS : prefetches ? STREAMED_ROWS / 2 : STREAMED_ROWS;
    size_t widened_n = nx_round_up(NX_MIN(full_gemm->n, WIDENED_COLUMNS), width);
    size_t block_k = is_plain_f32 ? max_k : NX_MIN(WIDENED_FLOATS / widened_n, CACHED_ROWS);
    for (size_t j = 0; j < full_columns; j += block_n) {
        for (size_t p = 0; p < g->k; p += block_k) {
            struct rt_product product = make_product(g, 0, j, p);
            product.m = g->m;
            product.n = NX_MIN(block_n, full_columns - j);
            product.k = NX_MIN(block_k, g->k - p);
            product.a = stage_block(g, rt_get_submatrix(g->a, 0, p), g->m, product.k, scratch->a);
            product.b =
                stage_block(g, rt_get_submatrix(g->b, p, j), product.k, product.n, scratch->b);
            product.b.column = (ptrdiff_t)width;
            product.b_prefetch_bytes =
                prefetches ? (ptrdiff_t)(block_k * sizeof(float)) * g->b.row : 0;
            kernels->multiply_panels(&product);
        }
    }
    if (full_columns < g->n) {
        struct rt_gemm remainder = slice_columns(g, full_columns, g->n - full_columns);
        multiply_packed(&remainder, scratch);
    }
}

/* For A and B both contiguous along k: each element of C is a dot product. */
static void multiply_runs(const struct rt_gemm *g, struct scratch *scratch)
{
    constexpr int WIDENED_K = 1024;
    constexpr int WIDENED_FLOATS = 4096;
    constexpr int GROUP = 4;
    bool is_plain_f32 = rt_matrix_is_unrounded_f32(&g->a) && rt_matrix_is_unrounded_f32(&g->b);
    size_t block_k = is_plain_f32 ? g->k : get_block_size(g->k, WIDENED_K, MAX_PANEL_WIDTH);
    size_t block_n = is_plain_f32 ? g->n : WIDENED_FLOATS / block_k / GROUP * GROUP;
    for (size_t p = 0; p < g->k; p += block_k) {
        size_t k = NX_MIN(block_k, g->k - p);
        struct rt_block a = stage_block(g, rt_get_submatrix(g->a, 0, p), g->m, k, scratch->a);
        for (size_t j = 0; j < g->n; j += block_n) {
            struct rt_product product = make_product(g, 0, j, p);
            product.m = g->m;
            product.n = NX_MIN(block_n, g->n - j);
            product.k = k;
            product.a = a;
            product.b = stage_block(g, rt_get_submatrix(g->b, p, j), k, product.n, scratch->b);
            g->vectors->matrix->multiply_along_k(&product);
        }
    }
}

/* For A with one row, and B that needs either widening or rounding. */
static void multiply_row(const struct rt_gemm *g, struct scratch *scratch)
{
    constexpr int BLOCK = 4096; /* elements of A or C, whichever is reused */
    float *c = memset((float *)g->c.data, 0, g->n * sizeof(float));
    for (size_t p = 0; p < g->k; p += BLOCK) {
        struct rt_row_product product = {
            .k = NX_MIN(BLOCK, g->k - p),
            .b_row = g->b.row,
            .b_column = g->b.column,
            .type = g->b.type,
            .rounding = g->b.rounding,
        };
        product.a = copy_block(g, rt_get_submatrix(g->a, 0, p), 1, product.k, scratch->a).data;
        for (size_t j = 0; j < g->n; j += BLOCK) {
            product.n = NX_MIN(BLOCK, g->n - j);
            product.b = rt_get_submatrix(g->b, p, j).data;
            product.c = c + j;
            g->vectors->add_row_product(&product);
        }
    }
}

/* Returns partition `part` of `parts`. Splits by columns if there are enough, because with a split
 * by rows each partition would pack all of B. */
static struct rt_gemm get_partition(const struct rt_gemm *g, size_t part, size_t parts)
{
    constexpr int MIN_PARTITION_COLUMNS = 64;
    const struct rt_matrix_kernels *kernels = g->vectors->matrix;
    bool by_columns = g->n >= g->m || g->n >= parts * MIN_PARTITION_COLUMNS;
    size_t size = by_columns ? g->n : g->m;
    size_t unit = by_columns ? kernels->panel_width : kernels->strip_height;
    size_t units = nx_divide_up(size, unit), begin = units * part / parts * unit;
    size_t count = NX_MIN(units * (part + 1) / parts * unit, size) - begin;
    if (by_columns)
        return slice_columns(g, begin, count);
    struct rt_gemm partition = *g;
    partition.m = count;
    partition.a = rt_get_submatrix(g->a, begin, 0);
    partition.c = rt_get_submatrix(g->c, begin, 0);
    return partition;
}

void rt_gemm_run(const struct rt_gemm *gemm, size_t part, size_t parts, void *scratch)
{
    struct rt_gemm g = *gemm;
    /* The kernels write along the rows of C. */
    if (g.n == 1 ? g.c.row == 1 : g.c.column != 1)
        g = rt_gemm_transpose(&g);
    normalize_strides(&g.a, g.m, g.k);
    normalize_strides(&g.b, g.k, g.n);
    struct rt_gemm partition = parts > 1 ? get_partition(&g, part, parts) : g;
    if (partition.m == 0 || partition.n == 0)
        return;
    /* Each method has its own summation order, so it is selected from the full product, not from
     * the partition. */
    size_t rows = g.is_block ? SIZE_MAX : g.m;
    if (rows == 1 && (g.b.type != NX_F32) != (g.b.rounding.exponent_bits != 0))
        multiply_row(&partition, scratch);
    else if (rows <= MAX_STREAMED_M && g.b.column == 1 && g.n >= g.vectors->matrix->panel_width)
        multiply_streamed(&partition, &g, scratch);
    else if (rows <= MAX_DOT_M && g.a.column == 1 && g.b.row == 1 && g.b.column != 1)
        multiply_runs(&partition, scratch);
    else
        multiply_packed(&partition, scratch);
}
