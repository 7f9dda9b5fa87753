#include "../unit.h"
#include "compiler/compiler.h"
#include "hlo/io.h"
#include "hlo/verify.h"
#include "runtime/runtime.h"

#include <string.h>

static struct nx_error error;

static struct hlo_module *parse_module(const char *text)
{
    struct hlo_module *module = hlo_read_text(
        test_arena, (struct nx_bytes){(const uint8_t *)text, strlen(text)}, "m", &error);
    ck_assert_msg(module && hlo_verify_module(module, nullptr, &error), "%s", error.message);
    return module;
}

static size_t assign_buffers(struct hlo_module *module, enum rt_allocator allocator)
{
    size_t bytes = 0;
    ck_assert_msg(rt_assign_buffers(module, allocator, &bytes, &error), "%s", error.message);
    return bytes;
}

static struct rt_program *load_program(const struct hlo_module *module)
{
    return rt_load_program(test_arena, module, &(struct rt_options){.reference = true}, &error);
}

static const char chain[] = "HloModule m ENTRY e { x = f32[256] parameter(0) a = f32[256] negate(x)"
                            " b = f32[256] negate(a) c = f32[256] negate(b) d = f32[256] negate(c)"
                            " ROOT r = f32[256] negate(d) }";

START_TEST(dead_buffers_are_reused)
{
    ck_assert_uint_eq(assign_buffers(parse_module(chain), RT_ALLOCATOR_COLORING), 2048);
    ck_assert_uint_eq(assign_buffers(parse_module(chain), RT_ALLOCATOR_LINEAR_SCAN), 2048);
}
END_TEST

START_TEST(only_linear_scan_splits_a_large_buffer)
{
    const char *text =
        "HloModule m ENTRY e { x = f32[256] parameter(0) a = f32[256] negate(x)"
        " b = f32[64] slice(a), slice={[0:64]} c = f32[64] negate(b)"
        " d = f32[64] abs(b) ROOT r = f32[192] concatenate(b, c, d), dimensions={0} }";
    ck_assert_uint_eq(assign_buffers(parse_module(text), RT_ALLOCATOR_LINEAR_SCAN), 1024 + 256);
    ck_assert_uint_eq(assign_buffers(parse_module(text), RT_ALLOCATOR_COLORING), 1024 + 512);
}
END_TEST

START_TEST(recorded_offsets_are_checked)
{
    static const struct {
        int64_t offsets[2];
        size_t count;
        const char *expected_message;
    } cases[] = {
        {{0}, 1, "overlaps"},
        {{960}, 1, "overlaps"},
        {{-1024}, 1, "misaligned or out-of-range"},
        {{1025}, 1, "misaligned or out-of-range"},
        {{1024, 2048}, 2, "is missing"},
        {{0}, 0, "is missing"},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        struct hlo_module *module = parse_module(chain);
        assign_buffers(module, RT_ALLOCATOR_COLORING);
        ck_assert_ptr_nonnull(load_program(module));
        hlo_set_ints(test_arena, module->entry->instructions.items[2], HLO_ATTR_BUFFER_OFFSETS,
                     (struct hlo_ints){cases[i].offsets, cases[i].count});
        ck_assert_ptr_null(load_program(module));
        ck_assert_msg(strstr(error.message, cases[i].expected_message), "%s", error.message);
    }
}
END_TEST

/* Runs three iterations of a loop over a counter and the arrays `a` and `b`, whose body ends with
 * `update`. Returns the arena size in bytes. */
static size_t run_loop(const char *update, int32_t *a, int32_t *b)
{
    const char *state = "(s32[], s32[64], s32[64])";
    struct hlo_module *module = parse_module(nx_format(
        test_arena,
        "HloModule m\n"
        "test { s = %s parameter(0) i = s32[] get-tuple-element(s), index=0 n = s32[] constant(3)"
        " ROOT r = pred[] compare(i, n), direction=LT }\n"
        "body { s = %s parameter(0) i = s32[] get-tuple-element(s), index=0"
        " a = s32[64] get-tuple-element(s), index=1 b = s32[64] get-tuple-element(s), index=2"
        " one = s32[] constant(1) nine = s32[1] constant({9}) j = s32[] add(i, one)"
        " %s ROOT r = %s tuple(j, x, y) }\n"
        "ENTRY e { a = s32[64] parameter(0) b = s32[64] parameter(1) z = s32[] constant(0)"
        " t = %s tuple(z, a, b) w = %s while(t), condition=test, body=body"
        " x = s32[64] get-tuple-element(w), index=1 y = s32[64] get-tuple-element(w), index=2"
        " ROOT r = (s32[64], s32[64]) tuple(x, y) }",
        state, state, update, state, state, state));
    size_t bytes = assign_buffers(module, RT_ALLOCATOR_LINEAR_SCAN);
    static const int32_t first[64] = {1, 1, 1, 1}, second[64] = {2, 2, 2, 2};
    struct rt_execution execution = {.inputs = (const void *[]){first, second},
                                     .outputs = (void *[]){a, b}};
    ck_assert(rt_execute_standalone(load_program(module), execution, &error));
    return bytes;
}

#define EXPECT_PREFIX(array, ...) ck_assert_mem_eq(array, ((int32_t[]){__VA_ARGS__}), 16)

START_TEST(loop_state_is_updated_in_place_only_when_that_is_safe)
{
    int32_t a[64], b[64];
    size_t in_place =
        run_loop("y = s32[64] copy(b) x = s32[64] dynamic-update-slice(a, nine, i)", a, b);
    EXPECT_PREFIX(a, 9, 9, 9, 1);
    EXPECT_PREFIX(b, 2, 2, 2, 2);
    ck_assert_uint_lt(in_place, sizeof a);

    run_loop("x = s32[64] dynamic-update-slice(a, nine, i) y = s32[64] add(a, b)", a, b);
    EXPECT_PREFIX(a, 9, 9, 9, 1);
    EXPECT_PREFIX(b, 21, 13, 5, 5);

    run_loop("x = s32[64] copy(b) y = s32[64] copy(a)", a, b);
    EXPECT_PREFIX(a, 2, 2, 2, 2);
    EXPECT_PREFIX(b, 1, 1, 1, 1);

    run_loop("x = s32[64] add(a, b) y = s32[64] copy(x)", a, b);
    EXPECT_PREFIX(a, 12, 12, 12, 12);
    EXPECT_PREFIX(b, 12, 12, 12, 12);
}
END_TEST

START_TEST(value_that_frees_no_buffer_is_scheduled_next_to_its_user)
{
    struct hlo_module *module = parse_module(
        "HloModule m ENTRY e { x = f32[256] parameter(0) i = f32[256] iota(), iota_dimension=0"
        " a = f32[256] negate(x) b = f32[256] abs(a) ROOT r = f32[256] add(b, i) }");
    ck_assert_uint_eq(assign_buffers(module, RT_ALLOCATOR_COLORING), 3072);
    compiler_schedule(module);
    ck_assert_uint_eq(assign_buffers(module, RT_ALLOCATOR_COLORING), 2048);
}
END_TEST

UNIT_TESTS(plan, dead_buffers_are_reused, only_linear_scan_splits_a_large_buffer,
           recorded_offsets_are_checked, loop_state_is_updated_in_place_only_when_that_is_safe,
           value_that_frees_no_buffer_is_scheduled_next_to_its_user)
