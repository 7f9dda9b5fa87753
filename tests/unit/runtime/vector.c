#include "variants.h"

#include <math.h>
#include <string.h>

constexpr int SAMPLE_COUNT = (1 << 18) + 5;

static uint32_t float_to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Returns floats over the full range. Indices that are multiples of 4 hold every bf16 value, each
 * followed by a rounding tie; the others have arbitrary low bits. */
static const float *make_samples(void)
{
    uint32_t *bits = NX_NEW(test_arena, uint32_t, SAMPLE_COUNT);
    for (uint32_t i = 0; i < SAMPLE_COUNT; i++)
        bits[i] = (i / 4) << 16 | (i % 4 == 0   ? 0
                                   : i % 4 == 1 ? 0x8000
                                   : i % 4 == 2 ? (i * 7 & 15) << 12
                                                : (i * 2654435761U) >> 16);
    return (const float *)bits;
}

static void *run_map(int variant_index, enum rt_map_id map, const void *input,
                     struct nx_rounding rounding)
{
    static float output[SAMPLE_COUNT];
    get_variant(variant_index)
        ->maps[map](SAMPLE_COUNT, output, &input, &(struct rt_map_options){0, rounding});
    return output;
}

static void expect_same(float x, double actual, double expected)
{
    if (isnan(expected) ? !isnan(actual)
                        : actual != expected || signbit(actual) != signbit(expected))
        ck_abort_msg("input %a: got %a, expected %a", x, actual, expected);
}

static double compute_logistic(double x)
{
    return 1 / (1 + exp(-x));
}

START_TEST(functions_are_accurate_over_the_full_range)
{
    static const struct {
        enum rt_map_id map;
        double (*exact)(double);
        double ulps;
    } functions[] = {
        {RT_MAP_EXP, exp, 3}, {RT_MAP_TANH, tanh, 3},   {RT_MAP_LOGISTIC, compute_logistic, 4},
        {RT_MAP_LOG, log, 3}, {RT_MAP_LOG1P, log1p, 3}, {RT_MAP_EXPM1, expm1, 3},
        {RT_MAP_ERF, erf, 3}, {RT_MAP_SIN, sin, 4},     {RT_MAP_COS, cos, 4},
    };
    const float *xs = make_samples();
    for (int v = 0; v < count_variants(); v++) {
        for (size_t f = 0; f < NX_COUNT(functions); f++) {
            const float *actual = run_map(v, functions[f].map, xs, (struct nx_rounding){0});
            for (size_t i = 0; i < SAMPLE_COUNT; i++) {
                double exact = functions[f].exact(xs[i]);
                float nearest = fabsf((float)exact);
                double tolerance = functions[f].ulps * (nextafterf(nearest, INFINITY) - nearest);
                /* At every optimization level, logistic is 0 when exp(-x) overflows. */
                if (functions[f].map == RT_MAP_LOGISTIC && isinf(expf(-xs[i])))
                    exact = 0;
                if (!isfinite(nearest))
                    expect_same(xs[i], actual[i], (float)exact);
                else if (!(fabs(actual[i] - exact) <= tolerance))
                    ck_abort_msg("function %zu at %a: got %a, expected %a", f, xs[i], actual[i],
                                 exact);
            }
        }
    }
}
END_TEST

START_TEST(rounding_is_exact)
{
    static const struct nx_rounding formats[] = {
        {8, 7, false}, {8, 10, false}, {5, 10, false}, {4, 3, true}, {5, 2, true}, {7, 22, false},
    };
    const float *xs = make_samples();
    for (int v = 0; v < count_variants(); v++) {
        for (size_t f = 0; f < NX_COUNT(formats); f++) {
            const float *actual = run_map(v, RT_MAP_ROUND, xs, formats[f]);
            for (size_t i = 0; i < SAMPLE_COUNT; i++)
                expect_same(xs[i], actual[i], nx_round_to(formats[f], xs[i]));
        }
    }
}
END_TEST

START_TEST(f16_and_bf16_convert_exactly)
{
    const float *xs = make_samples();
    uint16_t *patterns = NX_NEW(test_arena, uint16_t, SAMPLE_COUNT);
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        patterns[i] = (uint16_t)i;
    for (int v = 0; v < 2 * count_variants(); v++) {
        enum nx_type type = v % 2 ? NX_BF16 : NX_F16;
        const uint16_t *narrow =
            run_map(v / 2, v % 2 ? RT_MAP_TO_BF16 : RT_MAP_TO_F16, xs, (struct nx_rounding){0});
        for (size_t i = 0; i < SAMPLE_COUNT; i++)
            expect_same(xs[i], nx_float_decode(type, narrow[i]),
                        nx_float_decode(type, nx_float_encode(type, xs[i])));
        const float *wide = run_map(v / 2, v % 2 ? RT_MAP_FROM_BF16 : RT_MAP_FROM_F16, patterns,
                                    (struct nx_rounding){0});
        for (size_t i = 0; i <= UINT16_MAX; i++)
            expect_same(patterns[i], wide[i], nx_float_decode(type, patterns[i]));
    }
}
END_TEST

START_TEST(min_and_max_propagate_nan_and_order_zeros)
{
    constexpr int WIDTH = 37;
    static const float cases[][4] = {
        /* a, b, maximum, minimum */
        {1, -2, 1, -2},     {-0.0F, 0, 0, -0.0F}, {0, -0.0F, 0, -0.0F},
        {NAN, 1, NAN, NAN}, {1, -NAN, NAN, NAN},  {-INFINITY, INFINITY, INFINITY, -INFINITY},
    };
    for (int v = 0; v < count_variants(); v++) {
        for (size_t c = 0; c < 2 * NX_COUNT(cases); c++) {
            const float *test_case = cases[c / 2], expected = test_case[2 + c % 2];
            float row[WIDTH], actual[WIDTH];
            for (size_t i = 0; i < WIDTH; i++)
                row[i] = test_case[0];
            get_variant(v)->maps[c % 2 ? RT_MAP_MINIMUM : RT_MAP_MAXIMUM](
                WIDTH, actual, (const void *[]){row, &test_case[1]},
                &(struct rt_map_options){.scalars = 2});
            expect_same(test_case[0], actual[0], expected);
            expect_same(test_case[0], actual[WIDTH - 1], expected);
            row[c * 3] = test_case[1];
            get_variant(v)->folds[c % 2 ? RT_FOLD_MINIMUM : RT_FOLD_MAXIMUM](1, WIDTH, actual, row,
                                                                             row[1]);
            expect_same(test_case[0], actual[0], expected);
        }
    }
}
END_TEST

START_TEST(results_do_not_depend_on_element_index)
{
    constexpr int COUNT = 45;
    for (int v = 0; v < count_variants(); v++) {
        for (enum rt_map_id map = RT_MAP_SQRT; map <= RT_MAP_COS; map++) {
            for (int step = 1; step < 50; step++) {
                float values[COUNT];
                for (size_t i = 0; i < COUNT; i++)
                    values[i] = 0.173F * (float)step;
                get_variant(v)->maps[map](COUNT, values, (const void *[]){values}, nullptr);
                ck_assert_uint_eq(float_to_bits(values[0]), float_to_bits(values[COUNT - 1]));
            }
        }
    }
}
END_TEST

UNIT_TESTS(vector, functions_are_accurate_over_the_full_range, rounding_is_exact,
           f16_and_bf16_convert_exactly, min_and_max_propagate_nan_and_order_zeros,
           results_do_not_depend_on_element_index)
