#include "fixture.h"

START_TEST(merges_equal_values)
{
    struct hlo_module *module = optimize_module(
        "ENTRY e { x = f32[2] parameter(0) y = f32[2] parameter(1)\n"
        "  c = f32[2] constant({1, 2}) d = f32[2] constant({1, 2})\n"
        "  a = f32[2] add(x, c) b = f32[2] add(d, x)\n"
        "  p = f32[2] subtract(a, y) q = f32[2] subtract(y, b) r = f32[2] subtract(b, y)\n"
        "  ROOT t = (f32[2], f32[2], f32[2]) tuple(p, q, r) }",
        "cse");
    ck_assert_uint_eq(count_opcode(module, HLO_CONSTANT), 1);
    ck_assert_uint_eq(count_opcode(module, HLO_ADD), 1);
    ck_assert_uint_eq(count_opcode(module, HLO_SUBTRACT), 2);
}
END_TEST

START_TEST(does_not_merge_distinct_or_side_effecting_values)
{
    struct hlo_module *module = optimize_module(
        "noise { l = f32[] constant(0) h = f32[] constant(1) p = f32[] parameter(0)\n"
        "  ROOT r = f32[] rng(l, h), distribution=rng_uniform }\n"
        "ENTRY e { x = f32[2] parameter(0) z = f32[] constant(0) n = f32[] constant(-0)\n"
        "  a = f32[1] slice(x), slice={[0:1]} b = f32[1] slice(x), slice={[1:2]}\n"
        "  r = f32[] rng(z, n), distribution=rng_normal s = f32[] rng(z, n), "
        "distribution=rng_normal\n"
        "  u = f32[2] map(x), dimensions={0}, to_apply=noise\n"
        "  v = f32[2] map(x), dimensions={0}, to_apply=noise\n"
        "  ROOT t = (f32[1], f32[1], f32[], f32[], f32[2], f32[2]) tuple(a, b, r, s, u, v) }",
        "cse");
    ck_assert_uint_eq(module->entry->instructions.count, 10);
}
END_TEST

START_TEST(merges_reductions_with_equal_combiners)
{
    struct hlo_module *module = optimize_module(
        ADDER
        "plus { p = f32[] parameter(0) q = f32[] parameter(1) ROOT r = f32[] add(p, q) }\n"
        "most { p = f32[] parameter(0) q = f32[] parameter(1) ROOT r = f32[] maximum(p, q) }\n"
        "ENTRY e { x = f32[8] parameter(0) z = f32[] constant(0)\n"
        "  a = f32[] reduce(x, z), dimensions={0}, to_apply=sum\n"
        "  b = f32[] reduce(x, z), dimensions={0}, to_apply=plus\n"
        "  c = f32[] reduce(x, z), dimensions={0}, to_apply=most\n"
        "  ROOT t = (f32[], f32[], f32[]) tuple(a, b, c) }",
        "combiners cse");
    ck_assert_uint_eq(count_opcode(module, HLO_REDUCE), 2);
    ck_assert_uint_eq(module->computations.count, 3);
}
END_TEST

START_TEST(folds_chains_of_small_constants)
{
    struct hlo_module *module = optimize_module(
        ADDER "ENTRY e { c = f32[2,2] constant({{1, 2}, {3, 4}}) z = f32[] constant(0)\n"
              "  t = f32[2,2] transpose(c), dimensions={1,0} m = f32[2,2] multiply(c, t)\n"
              "  r = f32[4] reshape(m)\n"
              "  ROOT s = f32[] reduce(r, z), dimensions={0}, to_apply=sum }",
        "fold");
    ck_assert_uint_eq(module->entry->instructions.count, 1);
    ck_assert_float_eq(*(const float *)module->entry->root->literal[0], 29);
}
END_TEST

START_TEST(folds_splats_without_materialising_them)
{
    struct hlo_module *module = optimize_module(
        "ENTRY e { c = f32[1] constant({9}) b = f32[1,5000] broadcast(c), dimensions={0}\n"
        "  r = f32[50,100] reshape(b) s = f32[50,100] sqrt(r)\n"
        "  ROOT i = s32[50,100] convert(s) }",
        "fold");
    ck_assert_uint_eq(module->entry->instructions.count, 2);
    ck_assert_int_eq(module->entry->root->opcode, HLO_BROADCAST);
    ck_assert_int_eq(*(const int32_t *)find_instruction(module, HLO_CONSTANT)->literal[0], 3);
}
END_TEST

START_TEST(does_not_fold_into_large_constants)
{
    struct hlo_module *module = optimize_module(
        "ENTRY e { c = f32[2] constant({1, 2}) z = f32[] constant(0)\n"
        "  p = f32[5002] pad(c, z), padding=0_5000 i = f32[5002] iota(), iota_dimension=0\n"
        "  ROOT a = f32[5002] add(p, i) }",
        "fold");
    ck_assert_uint_eq(module->entry->instructions.count, 5);
}
END_TEST

UNIT_TESTS(optimize, merges_equal_values, does_not_merge_distinct_or_side_effecting_values,
           merges_reductions_with_equal_combiners, folds_chains_of_small_constants,
           folds_splats_without_materialising_them, does_not_fold_into_large_constants)
