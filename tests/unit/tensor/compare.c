#include "tensor/compare.h"

#include "unit.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct nx_tolerance percent = {0.01, 1e-5};

START_TEST(the_tolerance_scales_by_the_largest_finite_reference)
{
    float reference[] = {-100, 0, INFINITY}, near[] = {-100, 1, INFINITY};
    ck_assert_uint_eq(nx_compare_tensors(NX_F32, near, reference, 3, percent).mismatch_count, 0);
    float far[] = {-100, 2, INFINITY};
    struct nx_difference d = nx_compare_tensors(NX_F32, far, reference, 3, percent);
    ck_assert_uint_eq(d.mismatch_count, 1);
    ck_assert_uint_eq(d.worst_index, 1);
    ck_assert_double_eq_tol(d.error_ratio, 2, 1e-4);
}
END_TEST

START_TEST(cosine_and_norm_hold_at_any_magnitude)
{
    for (int exponent = -300; exponent <= 300; exponent += 100) {
        double unit = pow(10, exponent);
        double reference[] = {3 * unit, 4 * unit}, actual[] = {4 * unit, 3 * unit};
        struct nx_difference d = nx_compare_tensors(NX_F64, actual, reference, 2, percent);
        ck_assert_double_eq_tol(d.cosine, 24.0 / 25, 1e-12);
        ck_assert_double_eq_tol(d.norm_error, sqrt(2) / 5, 1e-12);
    }
}
END_TEST

START_TEST(nans_and_infinities_are_counted_and_never_an_error_of_zero)
{
    float reference[] = {1, 2, -INFINITY, NAN}, actual[] = {1, NAN, INFINITY, NAN};
    struct nx_difference d = nx_compare_tensors(NX_F32, actual, reference, 4, percent);
    ck_assert_str_eq(nx_format_difference(test_arena, &d),
                     "2 NaN and 1 infinite, where the reference has 1 NaN and 1 infinite; the "
                     "other 1 match exactly; 2 of 4 outside tolerance; element 1 is nan, "
                     "expected 2");
    d = nx_compare_tensors(NX_F32, actual + 1, actual + 1, 3, percent);
    ck_assert_str_eq(nx_format_difference(test_arena, &d),
                     "2 NaN and 1 infinite, as in the reference; no finite number to compare; "
                     "within tolerance");
}
END_TEST

START_TEST(integers_have_no_relative_tolerance)
{
    int64_t reference[] = {INT64_MAX, 50000, INT64_MIN},
            actual[] = {INT64_MAX - 1, 50001, INT64_MIN};
    ck_assert_uint_eq(nx_compare_tensors(NX_S64, actual, reference, 3, percent).mismatch_count, 2);
    ck_assert_uint_eq(nx_compare_tensors(NX_S64, actual, reference, 3, (struct nx_tolerance){0, 1})
                          .mismatch_count,
                      0);
}
END_TEST

START_TEST(cosine_is_undefined_for_a_zero_vector)
{
    float zeros[] = {0, 0}, one[] = {0, 1};
    struct nx_difference d = nx_compare_tensors(NX_C64, one, zeros, 1, percent);
    ck_assert_uint_eq(d.worst_index, 0);
    ck_assert_ptr_nonnull(
        strstr(nx_format_difference(test_arena, &d), "the reference is all zeros"));
    d = nx_compare_tensors(NX_C64, zeros, one, 1, percent);
    ck_assert_ptr_nonnull(strstr(nx_format_difference(test_arena, &d), "the result is all zeros"));
}
END_TEST

static double draw_uniform(unsigned short seed[3], double low, double high)
{
    return low + (high - low) * erand48(seed);
}

/* Each case has data of a random scale, and masks of a random magnitude, sign and density that
 * replace the data or are added to it. Rounding errors must pass, and one error of twice the
 * unmasked data's tolerance must fail. */
START_TEST(masks_hide_no_error_and_fail_no_rounding)
{
    constexpr int COUNT = 400;
    unsigned short seed[3] = {1, 2, 3};
    for (int iteration = 0; iteration < 2000; iteration++) {
        double mask = iteration % 5 ? -pow(10, draw_uniform(seed, 4, 38)) : -1e4;
        mask = iteration % 7 ? mask : -mask;
        double scale = pow(10, draw_uniform(seed, -2, 3)), density = draw_uniform(seed, 0.01, 0.9);
        bool is_additive = iteration % 2, has_two_masks = iteration % 3 == 0;
        float reference[COUNT], actual[COUNT];
        for (size_t i = 0; i < COUNT; i++) {
            double value = i == 0 ? scale : draw_uniform(seed, -scale, scale);
            if (i == 2 || (i > 2 && erand48(seed) < density))
                value = mask * (has_two_masks && i % 2 ? 2 : 1) + (is_additive ? value : 0);
            reference[i] = (float)value;
            actual[i] = (float)(value + fmax(fabs(value), scale) * draw_uniform(seed, -1, 1) / 256);
        }
        ck_assert_msg(
            nx_compare_tensors(NX_F32, actual, reference, COUNT, percent).mismatch_count == 0,
            "trial %d: rounding errors fail", iteration);
        actual[1] = (float)(reference[1] + 2 * (percent.relative * scale + percent.absolute));
        struct nx_difference d = nx_compare_tensors(NX_F32, actual, reference, COUNT, percent);
        ck_assert_msg(d.mismatch_count == 1 && d.worst_index == 1,
                      "trial %d: mask %g hides an error at scale %g", iteration, mask, scale);
    }
}
END_TEST

UNIT_TESTS(compare, masks_hide_no_error_and_fail_no_rounding,
           the_tolerance_scales_by_the_largest_finite_reference,
           cosine_and_norm_hold_at_any_magnitude,
           nans_and_infinities_are_counted_and_never_an_error_of_zero,
           integers_have_no_relative_tolerance, cosine_is_undefined_for_a_zero_vector)
