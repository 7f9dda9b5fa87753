/* The operands are small integers, so every sum is exact and independent of the summation order. */
#include "fast/gemm.h"
#include "variants.h"

static uint32_t random_state = 1;

static size_t draw_random_index(size_t bound)
{
    random_state = random_state * 1664525 + 1013904223;
    return (random_state >> 8) % bound;
}

/* Returns a row- or column-major matrix, optionally with padded strides, in a buffer that ends at
 * its last element. */
static struct rt_matrix make_random_matrix(struct nx_arena *arena, size_t rows, size_t columns,
                                           enum nx_type type)
{
    bool by_rows = draw_random_index(2);
    ptrdiff_t stride = (ptrdiff_t)((by_rows ? columns : rows) + 3 * draw_random_index(2));
    struct rt_matrix matrix = {nullptr, by_rows ? stride : 1, by_rows ? 1 : stride, type, {0}};
    size_t count = (rows - 1) * (size_t)matrix.row + (columns - 1) * (size_t)matrix.column + 1;
    void *data = nx_alloc(arena, count, nx_types[type].bytes);
    for (size_t i = 0; i < count; i++)
        nx_set_double(type, data, i, (double)draw_random_index(41) - 20);
    matrix.data = data;
    return matrix;
}

static struct rt_matrix make_random_operand(struct nx_arena *arena, size_t rows, size_t columns)
{
    static const enum nx_type types[] = {NX_F32, NX_F32, NX_F32, NX_BF16, NX_F16};
    struct rt_matrix matrix =
        make_random_matrix(arena, rows, columns, types[draw_random_index(NX_COUNT(types))]);
    if (draw_random_index(5) == 0)
        matrix.rounding = (struct nx_rounding){4, 3, true}; /* which changes 17 and 19 */
    return matrix;
}

static float *to_dense_array(struct nx_arena *arena, struct rt_matrix matrix, size_t rows,
                             size_t columns)
{
    float *values = NX_NEW(arena, float, rows *columns);
    for (size_t i = 0; i < rows * columns; i++) {
        double value =
            nx_get_double(matrix.type, rt_get_submatrix(matrix, i / columns, i % columns).data, 0);
        values[i] =
            (float)(matrix.rounding.exponent_bits ? nx_round_to(matrix.rounding, value) : value);
    }
    return values;
}

static void check_product(struct nx_arena *arena, size_t m, size_t n, size_t k, void *scratch)
{
    struct rt_gemm g = {
        .m = m, .n = n, .k = k, .vectors = get_variant((int)draw_random_index(count_variants()))};
    g.a = make_random_operand(arena, m, k);
    g.b = make_random_operand(arena, k, n);
    g.c = make_random_matrix(arena, m, n, NX_F32);
    for (size_t part = 0, parts = 1 + draw_random_index(3); part < parts; part++)
        rt_gemm_run(&g, part, parts, scratch);

    const float *a = to_dense_array(arena, g.a, m, k), *b = to_dense_array(arena, g.b, k, n);
    const float *c = to_dense_array(arena, g.c, m, n);
    for (size_t i = 0; i < m * n; i++) {
        float sum = 0;
        for (size_t p = 0; p < k; p++)
            sum += a[i / n * k + p] * b[p * n + i % n];
        if (c[i] != sum)
            ck_abort_msg("%zu x %zu x %zu on %s: element %zu is %g, expected %g", m, n, k,
                         g.vectors->name, i, c[i], sum);
    }
}

/* Division by 3 makes the values inexact, so a change in summation order changes the result. */
static void check_partitions(struct nx_arena *arena, size_t m, size_t n, size_t k, void *scratch)
{
    struct rt_gemm g = {
        .m = m, .n = n, .k = k, .vectors = get_variant((int)draw_random_index(count_variants()))};
    g.a = make_random_matrix(arena, m, k, NX_F32);
    g.b = make_random_operand(arena, k, n);
    g.c = make_random_matrix(arena, m, n, NX_F32);
    for (size_t i = 0; i < m * k; i++)
        *(float *)rt_get_submatrix(g.a, i / k, i % k).data /= 3;
    rt_gemm_run(&g, 0, 1, scratch);
    const float *expected = to_dense_array(arena, g.c, m, n);
    for (size_t part = 0, parts = 2 + draw_random_index(15); part < parts; part++)
        rt_gemm_run(&g, part, parts, scratch);
    if (memcmp(expected, to_dense_array(arena, g.c, m, n), m * n * sizeof(float)) != 0)
        ck_abort_msg("%zu x %zu x %zu on %s: the result depends on the partition count", m, n, k,
                     g.vectors->name);
}

static void check_sizes(void (*check)(struct nx_arena *, size_t, size_t, size_t, void *))
{
    static const size_t sizes[] = {1,  1,  2,  3,  5,  7,   8,   9,    13,
                                   16, 17, 33, 53, 64, 130, 259, 1100, 4200};
    void *scratch = nx_try_alloc(test_arena, RT_GEMM_SCRATCH_BYTES);
    for (int checked = 0; checked < 1500;) {
        size_t m = sizes[draw_random_index(NX_COUNT(sizes))],
               n = sizes[draw_random_index(NX_COUNT(sizes))];
        size_t k = sizes[draw_random_index(NX_COUNT(sizes))];
        if (m * n * k > 4000000 || m * n + n * k + k * m > 120000)
            continue;
        struct nx_arena *arena = nx_arena_new(test_arena);
        check(arena, m, n, k, scratch);
        nx_arena_free(arena);
        checked++;
    }
}

START_TEST(products_are_correct_for_all_layouts_and_block_sizes)
{
    check_sizes(check_product);
}
END_TEST

START_TEST(results_are_bit_identical_for_any_thread_count)
{
    check_sizes(check_partitions);
}
END_TEST

UNIT_TESTS(gemm, products_are_correct_for_all_layouts_and_block_sizes,
           results_are_bit_identical_for_any_thread_count)
