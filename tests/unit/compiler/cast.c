/* Where auto-cast inserts roundings. test_precision.py checks the values against
 * NumPy. */
#include "fixture.h"

static size_t count_roundings(const char *text, struct opt_precision precision)
{
    return count_opcode(compile_module(text, (struct opt_settings){.precision = precision}),
                        HLO_NXCC_ROUND);
}

static const struct opt_precision all = {.scope = OPT_CAST_ALL};
static const struct opt_precision matmult = {.scope = OPT_CAST_MATMULT};

#define DOT "lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"

START_TEST(rounds_a_value_once_for_all_its_uses)
{
    const char *text = "ENTRY e { x = f32[4,4] parameter(0) a = f32[4,4] dot(x, x), " DOT
                       "  ROOT b = f32[4,4] dot(a, x), " DOT "}";
    ck_assert_uint_eq(count_roundings(text, matmult), 2);
    ck_assert_uint_eq(count_roundings(text, all), 3);
    ck_assert_uint_eq(count_roundings(text, (struct opt_precision){.format = OPT_FP16}), 0);
}
END_TEST

START_TEST(does_not_round_data_movement)
{
    const char *text = "ENTRY e { x = f32[4,4] parameter(0) z = f32[] constant(0)\n"
                       "  t = f32[4,4] transpose(x), dimensions={1,0} r = f32[16] reshape(t)\n"
                       "  b = f32[16] broadcast(z), dimensions={} m = f32[16] maximum(r, b)\n"
                       "  ROOT s = f32[2] slice(m), slice={[0:2]} }";
    ck_assert_uint_eq(count_roundings(text, all), 1);
    struct opt_precision lossy = {.scope = OPT_CAST_ALL, .lossy_transposes = true};
    ck_assert_uint_eq(count_roundings(text, lossy), 1);
}
END_TEST

START_TEST(does_not_round_representable_values)
{
    const char *text = "ENTRY e { h = bf16[4,4] parameter(0) x = f32[4,4] convert(h)\n"
                       "  ROOT d = f32[4,4] dot(x, x), " DOT "}";
    ck_assert_uint_eq(count_roundings(text, matmult), 0);
    struct opt_precision half = {.scope = OPT_CAST_MATMULT, .format = OPT_FP16};
    ck_assert_uint_eq(count_roundings(text, half), 1);
}
END_TEST

START_TEST(rounds_the_rows_of_a_table_rather_than_the_table)
{
    struct hlo_module *module =
        compile_module("ENTRY e { x = f32[1000,4] parameter(0)\n"
                       "  ROOT s = f32[1,4] slice(x), slice={[7:8], [0:4]} }",
                       (struct opt_settings){.precision = all});
    ck_assert_uint_eq(count_opcode(module, HLO_NXCC_ROUND), 1);
    ck_assert_uint_eq(hlo_count_elements(find_instruction(module, HLO_NXCC_ROUND)->shape), 4);
}
END_TEST

START_TEST(does_not_cast_combiners)
{
    struct hlo_module *module =
        compile_module(ADDER "ENTRY e { x = f32[8] parameter(0) z = f32[] constant(0)\n"
                             "  ROOT r = f32[] reduce(x, z), dimensions={0}, to_apply=sum }",
                       (struct opt_settings){.precision = all});
    ck_assert_uint_eq(count_in_computation(module->entry, HLO_NXCC_ROUND), 2);
    ck_assert_uint_eq(count_opcode(module, HLO_NXCC_ROUND), 2);
}
END_TEST

START_TEST(an_exempt_call_exempts_its_body)
{
    const char *text = "f { p = f32[4] parameter(0) ROOT q = f32[4] sqrt(p) }\n"
                       "ENTRY e { x = f32[4] parameter(0) ROOT c = f32[4] call(x), to_apply=f,\n"
                       "  frontend_attributes={auto_cast=\"none\"} }";
    ck_assert_uint_eq(count_roundings(text, all), 0);
}
END_TEST

UNIT_TESTS(cast, rounds_a_value_once_for_all_its_uses, does_not_round_data_movement,
           does_not_round_representable_values, rounds_the_rows_of_a_table_rather_than_the_table,
           does_not_cast_combiners, an_exempt_call_exempts_its_body)
