/* Parsing of HLO text, compared with hand-written expected values. */
#include "support.h"

static const struct hlo_instruction *parse_operation(const char *text)
{
    return parse_root(nx_format(test_arena, "x = f32[] parameter(0)\ny = f32[] %s", text));
}

START_TEST(reads_every_print_style)
{
    const struct hlo_module *short_style = read_valid_module(make_module_text(
        "a = f32[2] parameter(0), sharding={devices=[1,2]<=[2] last_tile_dim_replicate}\n"
        "ROOT b = f32[2] add(a, a)"));
    assert_same_module(
        short_style,
        read_valid_module(BYTES("HloModule m, entry_computation_layout={(f32[2]{0})->f32[2]}\n"
                                "ENTRY %main (a: f32[2]) -> f32[2] {\n"
                                "  %a = f32[2]{0:T(128)S(1)} parameter(0), sharding="
                                "{devices=[1,2]<=[2] last_tile_dim_replicate}\n"
                                "  ROOT %b = f32[2]{0} add(f32[2]{0} %a, /*index=1*/%a), "
                                "control-predecessors={%a}, origin=[\"]\", {1}]\n"
                                "}, execution_thread=\"main\"\n")),
        true);
}
END_TEST

START_TEST(sorts_definitions_topologically)
{
    const struct hlo_module *module =
        read_valid_module(BYTES("HloModule m\n"
                                "ENTRY main { ROOT c = f32[] call(b), to_apply=later\n"
                                "  b = f32[] negate(a)\n a = f32[] parameter(0) }\n"
                                "unused { u = f32[] parameter(0) }\n"
                                "later { p = f32[] parameter(0) }"));
    ck_assert_uint_eq(module->computations.count, 2);
    ck_assert_str_eq(module->computations.items[0]->name, "later");
    for (size_t i = 0; i < 3; i++)
        ck_assert_int_eq(module->entry->instructions.items[i]->name[0], "abc"[i]);
}
END_TEST

START_TEST(stores_callees_in_wire_order)
{
    const struct hlo_instruction *loop =
        parse_operation("while(x), condition=test { p = f32[] parameter(0) }, "
                        "body=%step (q: f32[]) -> f32[] { q = f32[] parameter(0) }");
    ck_assert_str_eq(loop->callees[0]->name, "step");
    ck_assert_str_eq(loop->callees[1]->name, "test");
}
END_TEST

START_TEST(reads_windows_and_labels)
{
    const struct hlo_instruction *conv =
        parse_operation("convolution(x, x), window={size=3x2 pad=-1_2x0_1 lhs_dilate=4x5}, "
                        "dim_labels=f01b_1io0->0b1f");
    assert_ints(conv, HLO_ATTR_WINDOW_STRIDE, HLO_INTS(1, 1));
    assert_ints(conv, HLO_ATTR_WINDOW_PAD_LOW, HLO_INTS(-1, 0));
    assert_ints(conv, HLO_ATTR_WINDOW_PAD_HIGH, HLO_INTS(2, 1));
    assert_ints(conv, HLO_ATTR_BASE_DILATION, HLO_INTS(4, 5));
    assert_ints(conv, HLO_ATTR_WINDOW_REVERSAL, HLO_INTS(0, 0));
    assert_ints(conv, HLO_ATTR_CONV_INPUT_DIMS, HLO_INTS(3, 0, 1, 2));
    assert_ints(conv, HLO_ATTR_CONV_KERNEL_DIMS, HLO_INTS(2, 1, 3, 0));
    assert_ints(conv, HLO_ATTR_CONV_OUTPUT_DIMS, HLO_INTS(1, 3, 0, 2));
    ck_assert_int_eq(hlo_get_int(conv, HLO_ATTR_BATCH_GROUPS), 1);
}
END_TEST

START_TEST(applies_xla_defaults)
{
    ck_assert_int_eq(hlo_get_int(parse_operation("topk(x), k=1"), HLO_ATTR_LARGEST), 1);
    ck_assert_int_eq(hlo_get_int(parse_operation("topk(x), k=1, largest=false"), HLO_ATTR_LARGEST),
                     0);
    ck_assert_int_eq(hlo_get_int(parse_operation("triangular-solve(x, x)"), HLO_ATTR_TRANSPOSE_A),
                     HLO_A_NO_TRANSPOSE);
    ck_assert_uint_eq(parse_operation("dot(x, x), algorithm=unset")->attribute_count, 0);
}
END_TEST

static void assert_groups(const char *text, struct hlo_ints ids, struct hlo_ints sizes)
{
    const struct hlo_instruction *instruction = parse_operation(
        nx_format(test_arena, "all-reduce(x), replica_groups=%s, channel_id=1", text));
    assert_ints(instruction, HLO_ATTR_REPLICA_IDS, ids);
    assert_ints(instruction, HLO_ATTR_REPLICA_GROUP_SIZES, sizes);
}

START_TEST(expands_replica_groups)
{
    assert_groups("{{2},{0,1}}", HLO_INTS(2, 0, 1), HLO_INTS(1, 2));
    assert_groups("[2,2]<=[4]", HLO_INTS(0, 1, 2, 3), HLO_INTS(2, 2));
    assert_groups("[3,2]<=[2,3]T(1,0)", HLO_INTS(0, 3, 1, 4, 2, 5), HLO_INTS(2, 2, 2));
    assert_groups("mesh['a'=2,'b'=3] {'a'}", HLO_INTS(0, 3, 1, 4, 2, 5), HLO_INTS(2, 2, 2));
    assert_groups("mesh['a'=4], device_ids=([2,2]T(1,0)) {'a':(2)2}", HLO_INTS(0, 2, 1, 3),
                  HLO_INTS(2, 2));
}
END_TEST

START_TEST(reads_strings)
{
    struct nx_bytes config =
        hlo_get_bytes(parse_operation("custom-call(x), backend_config=\"\\\"\\000\\x41\\n\\377\""),
                      HLO_ATTR_BACKEND_CONFIG);
    ck_assert_uint_eq(config.size, 5);
    ck_assert_mem_eq(config.data, "\"\0A\n\377", 5);
    ck_assert_str_eq(
        hlo_get_string(parse_operation("custom-call(x), backend_config={\"a\": {\"b\": \"}\"}}"),
                       HLO_ATTR_BACKEND_CONFIG),
        "{\"a\": {\"b\": \"}\"}}");
    ck_assert_str_eq(
        hlo_get_string(
            parse_operation("abs(x), frontend_attributes={a.b/c={1},auto_cast=\"none\"}"),
            HLO_ATTR_AUTO_CAST),
        "none");
}
END_TEST

START_TEST(skips_a_custom_calls_literal)
{
    const struct hlo_instruction *call =
        parse_operation("custom-call(x), literal=s32[2]{0} {1, 2}, custom_call_target=\"t\"");
    ck_assert_str_eq(hlo_get_string(call, HLO_ATTR_CUSTOM_CALL_TARGET), "t");
}
END_TEST

START_TEST(reads_constants_in_memory_representation)
{
    static const struct {
        const char *text, *bytes;
        size_t size;
    } cases[] = {
        {"pred[3] constant({true, 0, 1})", "\1\0\1", 3},
        {"s4[3] constant({1, -2, -8})", "\1\xfe\xf8", 3},
        {"u8[2,2]{0,1} constant({{1, 2}, {3, 4}})", "\1\2\3\4", 4},
        {"bf16[2] constant({1, -inf})", "\x80\x3f\x80\xff", 4},
        {"f16[] constant(-nan(0x5))", "\x05\xfc", 2},
        {"c64[] constant((1, -2e+0))", "\0\0\x80\x3f\0\0\0\xc0", 8},
        {"u64[] constant(18446744073709551615)", "\xff\xff\xff\xff\xff\xff\xff\xff", 8},
    };
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        const struct hlo_instruction *constant =
            parse_root(nx_format(test_arena, "c = %s", cases[i].text));
        ck_assert_mem_eq(constant->literal[0], cases[i].bytes, cases[i].size);
    }
}
END_TEST

START_TEST(leaves_elided_constants_null)
{
    ck_assert_ptr_null(parse_root("c = f32[1000000000] constant({...})")->literal);
    ck_assert_ptr_null(parse_root("c = (f32[], f32[99]) constant((1, {...}))")->literal);
}
END_TEST

START_TEST(marks_dynamic_shapes)
{
    const struct hlo_shape *shape =
        parse_root("p = (f32[<=4,2], f32[?], f32[3]) parameter(0)")->shape;
    ck_assert(shape->elements[0]->dynamic && shape->elements[1]->dynamic);
    ck_assert(!shape->elements[2]->dynamic);
    ck_assert_int_eq(shape->elements[0]->dims[0], 4);
}
END_TEST

static const char *read_frame_source(int frame)
{
    const char *text =
        nx_format(test_arena,
                  "HloModule m\nFileNames\n1 \"a.py\"\nFunctionNames\n1 \"f\"\n"
                  "FileLocations\n1 {file_name_id=1 line=7}\n2 {file_name_id=9 line=8}\n"
                  "StackFrames\n1 {file_location_id=1 parent_frame_id=2}\n"
                  "2 {file_location_id=2}\n3 {file_location_id=-1}\n"
                  "ENTRY e { p = f32[] parameter(0), metadata={stack_frame_id=%d} }",
                  frame);
    return read_valid_module(string_to_bytes(text))->entry->root->origin->source;
}

START_TEST(ignores_malformed_frames)
{
    ck_assert_str_eq(read_frame_source(1), "a.py:7");
    for (int frame = 2; frame <= 4; frame++)
        ck_assert_ptr_null(read_frame_source(frame));
}
END_TEST

START_TEST(reads_the_header)
{
    const struct hlo_module *module = read_valid_module(
        BYTES("HloModule m, replica_count=2, input_output_alias={ {0}: (3, {}, may-alias), "
              "{1}: 4 }, num_partitions=4, buffer_donor={ (5, {0}) }\n"
              "e { p = f32[] parameter(0) }"));
    ck_assert_int_eq(module->replica_count, 2);
    ck_assert_int_eq(module->partition_count, 4);
    const struct hlo_alias *aliases = module->aliases.items;
    ck_assert_uint_eq(module->aliases.count, 3);
    ck_assert(aliases[0].kind == HLO_MAY_ALIAS && aliases[0].parameter == 3);
    ck_assert(aliases[1].parameter == 4 && hlo_ints_equal(aliases[1].output_index, HLO_INTS(1)));
    ck_assert(aliases[2].kind == HLO_DONOR &&
              hlo_ints_equal(aliases[2].parameter_index, HLO_INTS(0)));
}
END_TEST

UNIT_TESTS(text, reads_every_print_style, sorts_definitions_topologically,
           stores_callees_in_wire_order, reads_windows_and_labels, applies_xla_defaults,
           expands_replica_groups, reads_strings, skips_a_custom_calls_literal,
           reads_constants_in_memory_representation, leaves_elided_constants_null,
           marks_dynamic_shapes, ignores_malformed_frames, reads_the_header)
