/* Tests the result of each search step, and its number of attempts. */
#include "mock_oracle.h"

#define ADDER "sum { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }\n"

static struct hlo_module *build_chain(size_t length)
{
    struct nx_text text = nx_text_new(test_arena);
    nx_text_add(&text, "HloModule m\nENTRY e { v0 = f32[] parameter(0)\n");
    for (size_t i = 1; i <= length; i++)
        nx_text_printf(&text, "v%zu = f32[] sine(v%zu)\n", i, i - 1);
    nx_text_add(&text, "}");
    return parse_module(text.data);
}

static const char *get_shape_text(struct shrink_result result, const char *name)
{
    return hlo_shape_to_text(test_arena, find_instruction(result.reduced, name)->shape);
}

START_TEST(attempt_count_is_logarithmic_in_size)
{
    const struct hlo_module *module = build_chain(4096);
    struct shrink_result reported_name =
        shrink_with_fault(module, (struct fault){split_names("v1234"), .reported_name = "v1234"});
    ck_assert_uint_eq(reported_name.attempt_count, 1);
    ck_assert_uint_eq(reported_name.instructions, 2);
    ck_assert_uint_le(
        shrink_with_fault(module, (struct fault){.required = split_names("v1234")}).attempt_count,
        13);
    ck_assert_uint_le(
        shrink_with_fault(module, (struct fault){split_names("v1234"), .producer = "v1233"})
            .attempt_count,
        17);
    ck_assert_uint_le(shrink_with_fault(module, (struct fault){.required = split_names("v7 v4000")})
                          .attempt_count,
                      29);
}
END_TEST

START_TEST(contiguous_range_costs_one_attempt_per_instruction)
{
    struct fault fault = {0};
    for (size_t i = 1000; i < 1040; i++)
        NX_PUSH(test_arena, &fault.required, nx_format(test_arena, "v%zu", i));
    struct shrink_result result = shrink_with_fault(build_chain(2048), fault);
    ck_assert_uint_eq(result.instructions, 41);
    ck_assert_uint_le(result.attempt_count, 40 + 30);
}
END_TEST

START_TEST(irreducible_failure_stops_early)
{
    struct fault fault = {0};
    for (size_t i = 1; i <= 400; i++)
        NX_PUSH(test_arena, &fault.required, nx_format(test_arena, "v%zu", i));
    ck_assert_uint_le(shrink_with_fault(build_chain(400), fault).attempt_count, 100);
}
END_TEST

START_TEST(misreported_instruction_is_removed)
{
    struct shrink_result result = shrink_with_fault(
        build_chain(100), (struct fault){split_names("v10"), .reported_name = "v90"});
    ck_assert_uint_eq(result.instructions, 2);
}
END_TEST

static const char loop[] =
    "HloModule m\n"
    "test { s = (s32[], f32[64], f32[32], f32[16]) parameter(0) n = s32[] get-tuple-element(s), "
    "index=0\n"
    "  k = s32[] constant(9) ROOT less = pred[] compare(n, k), direction=LT }\n"
    "step { p = (s32[], f32[64], f32[32], f32[16]) parameter(0) i = s32[] get-tuple-element(p), "
    "index=0\n"
    "  a = f32[64] get-tuple-element(p), index=1 b = f32[32] get-tuple-element(p), index=2\n"
    "  c = f32[16] get-tuple-element(p), index=3 j = s32[] add(i, i) d = f32[64] sine(a)\n"
    "  e = f32[32] cosine(b) bad = f32[32] tanh(e) f = f32[16] negate(c)\n"
    "  ROOT r = (s32[], f32[64], f32[32], f32[16]) tuple(j, d, bad, f) }\n"
    "ENTRY main { x = f32[64] parameter(0) y = f32[32] parameter(1) z = f32[16] parameter(2)\n"
    "  one = s32[] constant(1) t = (s32[], f32[64], f32[32], f32[16]) tuple(one, x, y, z)\n"
    "  w = (s32[], f32[64], f32[32], f32[16]) while(t), condition=test, body=step\n"
    "  ROOT out = f32[64] get-tuple-element(w), index=1 }";

START_TEST(loop_is_inlined_if_fault_persists)
{
    ck_assert_uint_eq(
        shrink_with_fault(parse_module(loop), (struct fault){.required = split_names("bad")})
            .instructions,
        3);
    ck_assert_uint_eq(
        shrink_with_fault(parse_module(loop), (struct fault){.required = split_names("less")})
            .reduced->computations.count,
        1);
    ck_assert_uint_le(shrink_with_fault(parse_module(loop),
                                        (struct fault){split_names("bad"), .reported_name = "bad"})
                          .attempt_count,
                      2);
}
END_TEST

START_TEST(required_loop_drops_unused_instructions_and_state)
{
    struct shrink_result result = shrink_with_fault(
        parse_module(loop), (struct fault){split_names("bad"), .needs_loop = true});
    ck_assert_str_eq(get_shape_text(result, "w"), "(f32[1])");
    ck_assert_uint_le(result.instructions, 8);
}
END_TEST

START_TEST(dimensions_shrink_as_far_as_the_fault_allows)
{
    static const char *const cases[][2] = {
        {"x = f32[8,4,30,30] parameter(0) k = f32[6,2,3,3] parameter(1) bad = f32[8,6,14,14] "
         "convolution(x, k), window={size=3x3 stride=2x2}, dim_labels=bf01_oi01->bf01, "
         "feature_group_count=2",
         "f32[1,2,1,1]"},
        {"x = f32[50,9] parameter(0) i = s32[7,1] parameter(1) bad = f32[7,9] gather(x, i), "
         "offset_dims={1}, "
         "collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,9}",
         "f32[1,1]"},
        {"x = f32[50,9] parameter(0) bad = f32[4,9] slice(x), slice={[3:7], [0:9]}", "f32[4,1]"},
        {"x = f32[5,9] parameter(0) z = f32[] constant(0) bad = f32[8,9] pad(x, z), "
         "padding=1_2x0_0",
         "f32[4,1]"},
        {"x = f32[6,20] parameter(0) bad = f32[6,4,5] reshape(x)", "f32[1,1,1]"},
        {"x = f32[6,20] parameter(0) k = f32[20] "
         "constant({0,1,2,3,4,5,6,7,8,9,0,1,2,3,4,5,6,7,8,9}) "
         "bad = f32[6] dot(x, k), lhs_contracting_dims={1}, rhs_contracting_dims={0}",
         "f32[1]"},
        {"x = f32[6,20] parameter(0) bad = f32[24,20] all-gather(x), dimensions={0}, "
         "replica_groups={{0,1,2,3}}",
         "f32[4,1]"},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        const char *text = nx_format(test_arena, "HloModule m\nENTRY e { %s }", cases[i][0]);
        struct shrink_result result =
            shrink_with_fault(parse_module(text), (struct fault){.required = split_names("bad")});
        ck_assert_str_eq(get_shape_text(result, "bad"), cases[i][1]);
        ck_assert_uint_eq(result.attempt_count, 1);
    }
    const char *text =
        "HloModule m\nENTRY e { x = f32[4096] parameter(0) bad = f32[4096] sine(x) }";
    ck_assert_str_eq(get_shape_text(shrink_with_fault(parse_module(text),
                                                      (struct fault){split_names("bad"),
                                                                     .min_element_count = 100}),
                                    "bad"),
                     "f32[128]");
}
END_TEST

START_TEST(long_operand_lists_are_truncated)
{
    const char *text =
        "HloModule m\n" ADDER "ENTRY e { x = f32[1] parameter(0) y = f32[2] parameter(1)\n"
        "z = f32[3] parameter(2) bad = (f32[1], f32[2], f32[3]) all-reduce(x, y, z), to_apply=sum, "
        "replica_groups={{0,1}} }";
    ck_assert_str_eq(
        get_shape_text(
            shrink_with_fault(parse_module(text), (struct fault){.required = split_names("bad")}),
            "bad"),
        "(f32[1], f32[1])");
}
END_TEST

START_TEST(aliases_are_remapped)
{
    const char *text =
        "HloModule m, input_output_alias={ {0}: (0, {}, may-alias), {1}: (1, {}, must-alias) }\n"
        "ENTRY e { x = f32[] parameter(0) y = f32[] parameter(1) a = f32[] sine(x) bad = f32[] "
        "tanh(y)\n"
        "ROOT t = (f32[], f32[]) tuple(a, bad) }";
    struct hlo_aliases aliases =
        shrink_with_fault(parse_module(text), (struct fault){.required = split_names("bad")})
            .reduced->aliases;
    ck_assert_uint_eq(aliases.count, 1);
    ck_assert(aliases.items[0].kind == HLO_MUST_ALIAS && aliases.items[0].parameter == 0);
    ck_assert(hlo_ints_equal(aliases.items[0].output_index, HLO_INTS(0)));
}
END_TEST

START_TEST(no_token_becomes_a_parameter)
{
    const char *text = "HloModule m\nENTRY e { x = f32[] parameter(0) t = token[] after-all()\n"
                       "a = token[] outfeed(x, t), outfeed_shape=f32[] bad = token[] outfeed(x, "
                       "a), outfeed_shape=f32[] }";
    struct shrink_result result =
        shrink_with_fault(parse_module(text), (struct fault){.required = split_names("bad")});
    ck_assert_int_eq(find_instruction(result.reduced, "bad")->operands[1]->opcode, HLO_AFTER_ALL);
}
END_TEST

UNIT_TESTS(search, attempt_count_is_logarithmic_in_size,
           contiguous_range_costs_one_attempt_per_instruction, irreducible_failure_stops_early,
           misreported_instruction_is_removed, loop_is_inlined_if_fault_persists,
           required_loop_drops_unused_instructions_and_state,
           dimensions_shrink_as_far_as_the_fault_allows, long_operand_lists_are_truncated,
           aliases_are_remapped, no_token_becomes_a_parameter)
