#include "fixture.h"

#define STATE "(s32[], f32[4], f32[4], f32[4])"

/* Returns a module with a loop over (i, a, b, c). `body` reads those values, and defines na, nb and
 * nc. */
static const char *format_loop_module(int trip_count, const char *body, const char *root)
{
    return nx_format(
        test_arena,
        "body { one = s32[] constant(1) two = s32[] constant(2) step = s32[] subtract(two, one)\n"
        "  p = " STATE " parameter(0) i = s32[] get-tuple-element(p), index=0\n"
        "  a = f32[4] get-tuple-element(p), index=1 b = f32[4] get-tuple-element(p), index=2\n"
        "  c = f32[4] get-tuple-element(p), index=3 ni = s32[] add(i, step)\n"
        "  %s ROOT t = " STATE " tuple(ni, na, nb, nc) }\n"
        "more { p = " STATE " parameter(0) i = s32[] get-tuple-element(p), index=0\n"
        "  n = s32[] constant(%d) ROOT r = pred[] compare(i, n), direction=LT }\n"
        "ENTRY e { x = f32[4] parameter(0) y = f32[4] parameter(1) z = f32[4] parameter(2)\n"
        "  zero = s32[] constant(0) s = " STATE " tuple(zero, x, y, z)\n"
        "  w = " STATE " while(s), condition=more, body=body ROOT r = %s }",
        body, trip_count, root);
}

static const struct hlo_computation *get_loop_body(const struct hlo_module *module)
{
    return find_instruction(module, HLO_WHILE)->callees[0];
}

static size_t count_state_elements(const struct hlo_module *module)
{
    return find_instruction(module, HLO_WHILE)->shape->element_count;
}

#define READ_A "f32[4] get-tuple-element(w), index=1"
#define READ_ALL STATE " copy(w)"

START_TEST(hoists_invariants)
{
    const char *body = "e = f32[4] exponential(b) f = f32[4] multiply(e, c)\n"
                       "na = f32[4] add(a, f) nb = f32[4] copy(b) nc = f32[4] copy(c)";
    for (int trip_count = 0; trip_count < 4; trip_count += 3) {
        struct hlo_module *module =
            optimize_module(format_loop_module(trip_count, body, READ_ALL), "loops");
        ck_assert_uint_eq(count_in_computation(get_loop_body(module), HLO_EXPONENTIAL), 0);
        ck_assert_uint_eq(count_in_computation(module->entry, HLO_EXPONENTIAL), 1);
        ck_assert_uint_eq(count_state_elements(module), 4); /* i, a, the step and f */
    }
}
END_TEST

START_TEST(retains_swapped_state)
{
    const char *body = "e = f32[4] exponential(b)\n"
                       "na = f32[4] add(a, e) nb = f32[4] copy(c) nc = f32[4] copy(b)";
    struct hlo_module *module = optimize_module(format_loop_module(3, body, READ_A), "loops");
    ck_assert_uint_eq(count_in_computation(get_loop_body(module), HLO_EXPONENTIAL), 1);
    ck_assert_uint_eq(count_state_elements(module), 5);
}
END_TEST

START_TEST(a_hoisted_result_needs_an_iteration)
{
    const char *body = "na = f32[4] sine(b) nb = f32[4] copy(b) nc = f32[4] copy(c)";
    for (int trip_count = 0; trip_count < 2; trip_count++)
        ck_assert_uint_eq(
            count_in_computation(
                optimize_module(format_loop_module(trip_count, body, READ_A), "loops")->entry,
                HLO_SINE),
            1);
}
END_TEST

START_TEST(removes_dead_state)
{
    const char *body = "na = f32[4] add(a, a) nb = f32[4] sine(c) nc = f32[4] multiply(b, a)";
    struct hlo_module *module = optimize_module(format_loop_module(3, body, READ_A), "loops");
    ck_assert_uint_eq(count_opcode(module, HLO_SINE), 0);
    ck_assert_uint_eq(count_state_elements(module), 3);
    ck_assert_uint_eq(
        count_opcode(optimize_module(format_loop_module(3, body, READ_ALL), "loops"), HLO_SINE), 1);
}
END_TEST

START_TEST(does_not_hoist_rng_or_iota)
{
    const char *body = "l = f32[] constant(0) h = f32[] constant(1)\n"
                       "r = f32[4] rng(l, h), distribution=rng_uniform\n"
                       "k = f32[4] iota(), iota_dimension=0 kk = f32[4] multiply(k, k)\n"
                       "nb = f32[4] add(b, kk) na = f32[4] add(a, r) nc = f32[4] copy(c)";
    struct hlo_module *module = optimize_module(format_loop_module(3, body, READ_ALL), "loops");
    ck_assert_uint_eq(count_in_computation(get_loop_body(module), HLO_RNG), 1);
    ck_assert_uint_eq(count_in_computation(get_loop_body(module), HLO_MULTIPLY), 1);
}
END_TEST

UNIT_TESTS(loops, hoists_invariants, retains_swapped_state, a_hoisted_result_needs_an_iteration,
           removes_dead_state, does_not_hoist_rng_or_iota)
