#include "fixture.h"

#include <math.h>

static const struct opt_settings all_bf16 = {.level = 2, .precision.scope = OPT_CAST_ALL};

/* In bf16, adding 1000 loses every bit of a number below 1. The sines around that lose little. */
static const char *build_sine_chain(int before, int after)
{
    struct nx_text text = nx_text_new(test_arena);
    nx_text_add(&text, "ENTRY e { v0 = f32[64] parameter(0) k = f32[] constant(1000)\n"
                       "  big = f32[64] broadcast(k), dimensions={}\n");
    for (int i = 1; i <= before + 1 + after; i++)
        if (i == before + 1)
            nx_text_printf(&text,
                           "lossy_add = f32[64] add(v%d, big)\n"
                           "v%d = f32[64] subtract(lossy_add, big)\n",
                           i - 1, i);
        else
            nx_text_printf(&text, "v%d = f32[64] sine(v%d)\n", i, i - 1);
    nx_text_add(&text, "}");
    return text.data;
}

START_TEST(passes_within_the_tolerance)
{
    struct compare_report result =
        compare_with_reference(build_sine_chain(1, 1), all_bf16, (struct nx_tolerance){0, 1});
    ck_assert(result.passed);
    ck_assert_uint_eq(result.outputs[0].difference.count, 64);
    ck_assert_double_gt(result.outputs[0].difference.max_absolute, 0.5);
    ck_assert_double_eq(result.outputs[0].difference.norm_error, 1);
    ck_assert_ptr_null(result.first_mismatch.instruction);
}
END_TEST

START_TEST(finds_one_bad_cast_among_many)
{
    struct compare_report result = compare_with_reference(build_sine_chain(3, 200), all_bf16,
                                                          (struct nx_tolerance){0.05, 1e-3});
    ck_assert(!result.passed);
    /* The sum itself is still within 5%. */
    ck_assert_str_eq(result.first_mismatch.instruction->name, "v4");
    ck_assert_uint_ge(result.casts.count, 2);
    ck_assert_str_eq(result.casts.items[0].site.instruction->name, "lossy_add");
    ck_assert_str_eq(result.casts.items[0].format, "bf16");
    for (size_t i = 1; i < result.casts.count; i++)
        ck_assert_double_le(result.casts.items[i].error_ratio,
                            result.casts.items[i - 1].error_ratio);
}
END_TEST

START_TEST(traces_loop_iterations)
{
    /* In bf16 the sum stops increasing at 256. */
    const char *text =
        "body { p = (s32[], f32[]) parameter(0) i = s32[] get-tuple-element(p), index=0\n"
        "  x = f32[] get-tuple-element(p), index=1 one = s32[] constant(1) f = f32[] constant(1)\n"
        "  ni = s32[] add(i, one) total = f32[] add(x, f) ROOT t = (s32[], f32[]) tuple(ni, total) "
        "}\n"
        "more { p = (s32[], f32[]) parameter(0) i = s32[] get-tuple-element(p), index=0\n"
        "  n = s32[] constant(400) ROOT r = pred[] compare(i, n), direction=LT }\n"
        "ENTRY e { i = s32[] constant(0) x = f32[] constant(0) s = (s32[], f32[]) tuple(i, x)\n"
        "  ROOT w = (s32[], f32[]) while(s), condition=more, body=body }";
    struct compare_report result =
        compare_with_reference(text, all_bf16, (struct nx_tolerance){0.01, 0});
    ck_assert_uint_eq(result.outputs[0].difference.mismatch_count, 0);
    ck_assert_double_eq(result.outputs[1].difference.max_absolute, 144);
    ck_assert_str_eq(result.first_mismatch.instruction->name, "total");
    ck_assert_double_eq(result.first_difference.worst_reference, 259);
}
END_TEST

START_TEST(non_finite_values_must_match_by_index)
{
    const char *text = "ENTRY e { c = f32[4] constant({nan, inf, 1, 70000})\n"
                       "  ROOT n = f32[4] negate(c) }";
    struct nx_tolerance loose = {1e9, 1e9};
    ck_assert(compare_with_reference(text, all_bf16, loose).passed);
    struct opt_settings half = {.precision = {.scope = OPT_CAST_ALL, .format = OPT_FP16}};
    struct nx_difference difference =
        compare_with_reference(text, half, loose).outputs[0].difference;
    ck_assert_uint_eq(difference.mismatch_count, 1);
    ck_assert_uint_eq(difference.worst_index, 3);
    ck_assert(difference.worst_actual == -INFINITY);
}
END_TEST

START_TEST(names_a_value_that_runs_no_kernel)
{
    const char *text = "ENTRY e { x = f32[8] parameter(0) i = s32[] parameter(1)\n"
                       "  t = token[] after-all() rows = f32[2,4] reshape(x)\n"
                       "  ROOT r = (token[], s32[], f32[2,4]) tuple(t, i, rows) }";
    ck_assert_str_eq(compare_with_reference(text, all_bf16, (struct nx_tolerance){0})
                         .first_mismatch.instruction->name,
                     "rows");
}
END_TEST

UNIT_TESTS(golden, names_a_value_that_runs_no_kernel, passes_within_the_tolerance,
           finds_one_bad_cast_among_many, traces_loop_iterations,
           non_finite_values_must_match_by_index)
