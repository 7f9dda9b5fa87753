/* Error messages for malformed HLO text. */
#include "support.h"

#include <string.h>

START_TEST(reports_line_and_column)
{
    struct nx_error error =
        assert_rejected(make_module_text("\t/* é */ a = f32[] Absolute(a)"), "");
    ck_assert_str_eq(error.message, "m.hlo:3:20: unknown opcode 'Absolute'\n"
                                    "     /* é */ a = f32[] Absolute(a)\n"
                                    "                       ^");
    ck_assert_str_eq(assert_rejected(make_module_text("a = f32[] Negate(a)"), "").hint,
                     "did you mean 'negate'? If it is from a newer XLA, upgrade nxcc");
    assert_rejected(BYTES("HloModule m\r\n\r\nENTRY e {\r\n  a = ?\r\n}"),
                    "m.hlo:4:7: expected a shape");
}
END_TEST

START_TEST(truncates_a_long_line)
{
    struct nx_text body = nx_text_new(test_arena);
    nx_text_add(&body, "c = s32[2001] constant({");
    for (int i = 0; i < 2000; i++)
        nx_text_add(&body, i == 1000 ? "\x1b, " : "1, ");
    struct nx_error error =
        assert_rejected(make_module_text(body.data), "m.hlo:3:3025: expected a value of");
    const char *line = strchr(error.message, '\n') + 1, *caret_line = strchr(line, '\n') + 1;
    ck_assert_int_lt(caret_line - line, 160);
    ck_assert_mem_eq(line + (strchr(caret_line, '^') - caret_line), "\\x1b", 4);
}
END_TEST

START_TEST(reports_the_expected_token)
{
    static const char *const cases[][2] = {
        {"a = float32[] parameter(0)", ":3:5: expected an element type such as f32"},
        {"a = f32[2 parameter(0)", ":3:11: expected ',' or ']', found 'parameter'"},
        {"a = f32[-1] parameter(0)", ":3:5: dimension 0 is -1"},
        {"a = f32[2,3]{0,0} parameter(0)", "layout of f32[2,3] to name each of its 2"},
        {"a = f32[] parameter(99999999999999999999)", "expected a 64-bit integer"},
        {"a = f32[] parameter(0)\nb = f32[] parameter(2)", ":4:1: b is parameter 2"},
        {"a = f32[] abs(z)", ":3:15: no instruction in this computation is named 'z'"},
        {"a = f32[] parameter(0)\nb = f32[] abs(s32[] a)", "declared as s32[], but is defined as"},
        {"a = f32[] parameter(0)\na = f32[] abs(a)", ":4:1: this computation already has"},
        {"ROOT a = f32[] parameter(0)\nROOT b = f32[] abs(a)", ":4:1: expected one ROOT"},
        {"a = f32[] abs(b)\nb = f32[] abs(a)", ":3:1: instruction 'a' depends on itself"},
        {"a = f32[] call(), to_apply=main", ":2:7: computation 'main' calls itself"},
        {"a = f32[] call(), to_apply=other", ":3:28: no computation is named 'other'"},
        {"a = f32[] while(), condition=main", "to name each of its computations once"},
        {"a = f32[] call(), to_apply=f, to_apply=g", "to name each of its computations once"},
        {"a = pred[] compare()", "expected compare to have the attribute direction"},
        {"a = pred[] compare(), direction=LTE", "EQ, NE, LT, LE, GT or GE for direction, found"},
        {"a = f32[] reduce-window(), window={size=2x2 stride=1}", "stride to have 2 dimensions"},
        {"a = f32[] convolution(), dim_labels=bb0_oi0->bf0", "expected the labels b, f"},
        {"a = f32[] all-reduce(), replica_groups=[2,2]<=[5]", "to arrange their 4 ranks"},
        {"a = f32[] all-reduce(), replica_groups=[2,2]<=[2,2]T(1,1)", "each of their 2 axes once"},
        {"a = f32[] all-reduce(), replica_groups=mesh['a'=2] {'a','a'}", "separate axes"},
        {"a = f32[3] constant({1, 2})", ":3:26: expected 3 values along dimension 0 of f32[3]"},
        {"a = f32[1] constant({1, 2})", "of f32[1], found more"},
        {"a = s8[] constant(128)", "expected a value of type s8, found '128'"},
        {"a = u8[] constant(-1)", "expected a value of type u8"},
        {"a = s32[] constant(1.5)", "expected a value of type s32, found '1.5'"},
        {"a = pred[] constant(2)", "expected a value of type pred"},
        {"a = f32[] constant(1,5)", "expected ')', found ','"},
        {"a = f32[] parameter(0), metadata={op_name=\"x}", ":3:43: this string is never closed"},
        {"a = f32[] parameter(0) /* }", ":3:24: this comment is never closed"},
        {"", "expected an instruction, found '}'"},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++)
        assert_rejected(make_module_text(cases[i][0]), cases[i][1]);
    assert_rejected(BYTES("My model\nHloModule m"), "m.hlo:1:1: expected 'HloModule', found 'My'");
    assert_rejected(BYTES("ENTRY a { p = f32[] parameter(0) }\nENTRY b {"), "expected one ENTRY");
}
END_TEST

START_TEST(rejects_every_truncation)
{
    struct nx_bytes complete =
        make_module_text("c = f32[2] constant({1, 2}), metadata={op_name=\"c\"}\n"
                         "ROOT s = f32[1] slice(f32[2]{0} %c), slice={[0:1]}");
    for (size_t size = 1; size < complete.size - 1; size++)
        assert_rejected((struct nx_bytes){nx_copy_array(test_arena, complete.data, size, 1), size},
                        "m.hlo:");
}
END_TEST

UNIT_TESTS(text_errors, reports_line_and_column, truncates_a_long_line, reports_the_expected_token,
           rejects_every_truncation)
