/* Tests trip counts through the FLOPs of a loop whose body computes one exponential. */
#include "../unit.h"
#include "hlo/io.h"
#include "hlo/verify.h"
#include "target/cost.h"

#include <string.h>

constexpr int UNKNOWN = -1;

#define STATE "(s32[], s32[], f32[])"
#define UNPACK                                                                                     \
    "s = " STATE " parameter(0)\n i = s32[] get-tuple-element(s), index=0\n"                       \
    "n = s32[] get-tuple-element(s), index=1\n x = f32[] get-tuple-element(s), index=2\n"          \
    "three = s32[] constant(3)\n ten = s32[] constant(10)\n most = s32[] constant(2147483647)\n"

/* The state is (i, n, x), and n starts at 10. */
static int64_t count_trips(const char *start, const char *condition, const char *next_i,
                           const char *next_n)
{
    const char *text = nx_format(
        test_arena,
        "HloModule m\n"
        "test { " UNPACK "ROOT r = pred[] compare%s }\n"
        "body { " UNPACK "j = s32[] %s\n y = f32[] exponential(x)\n"
        "  ROOT r = " STATE " tuple(j, %s, y) }\n"
        "ENTRY main { x = f32[] parameter(0)\n i = s32[] %s\n n = s32[] constant(10)\n"
        "  s = " STATE " tuple(i, n, x)\n ROOT w = " STATE " while(s), condition=test, body=body }",
        condition, next_i, next_n, start);
    struct nx_error error = {0};
    struct hlo_module *module = hlo_read_text(
        test_arena, (struct nx_bytes){(const uint8_t *)text, strlen(text)}, "loop", &error);
    ck_assert_msg(module && hlo_verify_module(module, nullptr, &error), "%s", error.message);

    struct target_cost cost = target_estimate_cost(test_arena, module, &(struct target_options){0});
    for (size_t i = 0; i < cost.opcodes.count; i++)
        if (cost.opcodes.items[i].opcode == HLO_EXPONENTIAL)
            return cost.uncounted_loops ? UNKNOWN : (int64_t)cost.opcodes.items[i].flops;
    return 0;
}

START_TEST(counted_loops)
{
    ck_assert_int_eq(count_trips("constant(1)", "(i, ten), direction=LT", "add(i, three)", "n"), 3);
    ck_assert_int_eq(count_trips("constant(1)", "(i, ten), direction=LE", "add(three, i)", "n"), 4);
    ck_assert_int_eq(count_trips("constant(1)", "(n, i), direction=GT", "add(i, three)", "n"), 3);
    ck_assert_int_eq(count_trips("constant(1)", "(i, n), direction=NE", "add(i, three)", "n"), 3);
    ck_assert_int_eq(count_trips("constant(40)", "(i, three), direction=GE", "subtract(i, n)", "n"),
                     4);
    ck_assert_int_eq(count_trips("constant(12)", "(i, ten), direction=LT", "add(i, three)", "n"),
                     0);
}
END_TEST

START_TEST(loops_with_unknown_trip_count)
{
    const char *below_n = "(i, n), direction=LT";
    ck_assert_int_eq(count_trips("constant(1)", "(i, most), direction=LE", "add(i, three)", "n"),
                     UNKNOWN);
    ck_assert_int_eq(count_trips("parameter(1)", below_n, "add(i, three)", "n"), UNKNOWN);
    ck_assert_int_eq(count_trips("constant(1)", below_n, "add(i, three)", "i"), UNKNOWN);
    ck_assert_int_eq(count_trips("constant(1)", below_n, "multiply(i, three)", "n"), UNKNOWN);
    ck_assert_int_eq(count_trips("constant(1)", below_n, "subtract(i, three)", "n"), UNKNOWN);
    ck_assert_int_eq(count_trips("constant(1)", below_n, "subtract(three, i)", "n"), UNKNOWN);
    ck_assert_int_eq(count_trips("constant(0)", "(i, n), direction=NE", "add(i, three)", "n"),
                     UNKNOWN);
}
END_TEST

UNIT_TESTS(loops, counted_loops, loops_with_unknown_trip_count)
