#include "tensor/random.h"

#include "../unit.h"
#include "base/number.h"
#include "tensor/element.h"

#include <math.h>

constexpr int COUNT = 4000;

static void *generate_default(enum nx_type type, size_t count, uint64_t seed, uint64_t stream)
{
    void *data = nx_alloc(test_arena, count, nx_types[type].bytes);
    nx_random_fill(type, data, count, nx_get_default_distribution(type), seed, stream);
    return data;
}

static void assert_range(enum nx_type type, double low, double high, double tolerance)
{
    const void *data = generate_default(type, COUNT, 5, 0);
    double minimum = INFINITY, maximum = -INFINITY;
    for (size_t i = 0; i < COUNT; i++) {
        minimum = NX_MIN(minimum, nx_get_double(type, data, i));
        maximum = NX_MAX(maximum, nx_get_double(type, data, i));
    }
    ck_assert_msg(minimum >= low && minimum <= low + tolerance && maximum <= high &&
                      maximum >= high - tolerance,
                  "%s spans %g to %g", nx_types[type].name, minimum, maximum);
}

START_TEST(values_span_their_range)
{
    assert_range(NX_PRED, 0, 1, 0);
    assert_range(NX_S4, -8, 7, 0);
    assert_range(NX_S64, -10, 10, 0);
    assert_range(NX_U2, 0, 3, 0);
    assert_range(NX_U32, 0, 10, 0);
    assert_range(NX_F32, -1, 1, 0.01);
    assert_range(NX_BF16, -1, 1, 0.01);
}
END_TEST

/* The bounds reach the subnormals of f16, and its overflow to infinity. */
START_TEST(half_values_are_rounded_f32_values)
{
    constexpr int SAMPLE_COUNT = 50000;
    static const float bounds[] = {0x1p-22F, 0x1p-13F, 1, 70000};
    float *wide = NX_NEW(test_arena, float, SAMPLE_COUNT);
    uint16_t *narrow = NX_NEW(test_arena, uint16_t, SAMPLE_COUNT);
    for (size_t b = 0; b < 2 * NX_COUNT(bounds); b++) {
        enum nx_type type = b % 2 ? NX_BF16 : NX_F16;
        struct nx_distribution distribution = {NX_UNIFORM_REAL, -bounds[b / 2], bounds[b / 2], 0};
        nx_random_fill(NX_F32, wide, SAMPLE_COUNT, distribution, 5, 0);
        nx_random_fill(type, narrow, SAMPLE_COUNT, distribution, 5, 0);
        for (size_t i = 0; i < SAMPLE_COUNT; i++)
            if (narrow[i] != nx_float_encode(type, wide[i]))
                ck_abort_msg("%a as %s: got %#x", wide[i], nx_types[type].name, narrow[i]);
    }
}
END_TEST

/* Users store results that came from a seed. `expected` is from the algorithm written in Python. */
START_TEST(seeded_values_are_stable)
{
    static const int8_t expected[] = {0, 8, 4, -6, -2, -5, -9, -9};
    ck_assert_mem_eq(generate_default(NX_S8, NX_COUNT(expected), 42, 3), expected, sizeof expected);
}
END_TEST

UNIT_TESTS(random, values_span_their_range, half_values_are_rounded_f32_values,
           seeded_values_are_stable)
