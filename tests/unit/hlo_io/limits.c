/* Tests each limit just above its value, and at its value where that is cheap. */
#include "proto.h"

static const char *repeat_text(const char *text, size_t count)
{
    struct nx_text out = nx_text_new(test_arena);
    for (size_t i = 0; i < count; i++)
        nx_text_add(&out, text);
    return out.data;
}

static struct nx_bytes make_parameter_module(const char *shape)
{
    return make_module_text(nx_format(test_arena, "p = %s parameter(0)", shape));
}

static struct nx_bytes make_module_with_rank(size_t rank)
{
    return make_parameter_module(nx_format(test_arena, "f32[%s1]", repeat_text("1,", rank - 1)));
}

START_TEST(bounds_rank_and_size)
{
    read_valid_module(make_module_with_rank(HLO_MAX_RANK));
    assert_rejected(make_module_with_rank(HLO_MAX_RANK + 1), "the limit on rank");
    read_valid_module(make_parameter_module("u8[1125899906842624]"));
    assert_rejected(make_parameter_module("u8[1125899906842625]"), "larger than the limit");
    assert_rejected(make_parameter_module("f32[4294967296,4294967296]"), "larger than the limit");
    assert_rejected(make_module_text("c = f32[1000000000000] constant({1})"),
                    "too short to hold them");
}
END_TEST

static struct nx_bytes make_nested_text(size_t depth)
{
    return make_parameter_module(
        nx_format(test_arena, "%sf32[]%s", repeat_text("(", depth), repeat_text(")", depth)));
}

static struct nx_bytes make_nested_binary(size_t depth)
{
    struct nx_bytes shape = SCALAR;
    for (size_t i = 0; i < depth; i++)
        shape = JOIN(encode_integer(2, nx_types[NX_TUPLE].xla_number), encode_field(4, shape));
    return encode_module(encode_instruction("parameter", shape, EMPTY));
}

START_TEST(bounds_nesting)
{
    read_valid_module(make_nested_text(HLO_MAX_TUPLE_DEPTH));
    read_valid_module(make_nested_binary(HLO_MAX_TUPLE_DEPTH));
    assert_rejected(make_nested_text(HLO_MAX_TUPLE_DEPTH + 1), "tuples are nested more than");
    assert_rejected(make_nested_binary(HLO_MAX_TUPLE_DEPTH + 1), "tuples are nested more than");
    assert_rejected(make_nested_text(1000000), "tuples are nested more than");
    assert_rejected(
        make_module_text(nx_format(test_arena, "a = %s", repeat_text("f32[] abs(", 100000))),
        "definitions are nested more than");
    assert_rejected(make_module_text(repeat_text("a = f32[] call(), to_apply={", 100000)),
                    "definitions are nested more than");
}
END_TEST

static struct nx_bytes make_call_chain(size_t length)
{
    struct nx_text text = nx_text_new(test_arena);
    nx_text_add(&text, "HloModule m\nENTRY ");
    for (size_t i = 1; i < length; i++)
        nx_text_printf(&text, "c%zu { r = f32[] call(), to_apply=c%zu }\n", i, i + 1);
    nx_text_printf(&text, "c%zu { r = f32[] constant(1) }\n", length);
    return string_to_bytes(text.data);
}

START_TEST(bounds_call_depth)
{
    read_valid_module(make_call_chain(HLO_MAX_CALL_DEPTH));
    assert_rejected(make_call_chain(HLO_MAX_CALL_DEPTH + 1),
                    "calls from 'c1' are nested more than");
    assert_rejected(make_call_chain(100000), "are nested more than");
}
END_TEST

START_TEST(bounds_replica_groups)
{
    assert_rejected(
        make_module_text("a = f32[] all-reduce(), replica_groups=[2,1073741824]<=[2147483648]"),
        "ranks, which is the limit");
    assert_rejected(BYTES("HloModule m, replica_count=4294967296, num_partitions=4294967296"),
                    "ranks, the limit");

    struct nx_bytes iota_groups =
        MESSAGE(92, encode_integer(1, 1), encode_integer(2, HLO_MAX_RANKS),
                encode_integer(3, HLO_MAX_RANKS));
    struct nx_bytes instructions = EMPTY;
    for (int id = 0; id < 100; id++)
        instructions =
            JOIN(instructions, encode_instruction("all-reduce", SCALAR,
                                                  JOIN(encode_integer(35, id), iota_groups)));
    assert_rejected(encode_module(instructions), "the replica groups expand to more than");
}
END_TEST

START_TEST(bounds_the_merging_of_repeated_fields)
{
    struct nx_text windows = nx_text_new(test_arena);
    struct nx_bytes window = encode_field(15, encode_field(1, encode_integer(1, 2)));
    for (int i = 0; i < 5000; i++)
        nx_text_add_bytes(&windows, window.data, window.size);
    assert_rejected(encode_module(encode_instruction("abs", SCALAR, string_to_bytes(windows.data))),
                    "found malformed data");
}
END_TEST

START_TEST(reads_a_million_instructions_listed_backwards)
{
    constexpr int LENGTH = 1000000;
    struct nx_text text = nx_text_new(test_arena);
    nx_text_add(&text, "HloModule m\nENTRY e {\nROOT ");
    for (int i = LENGTH - 1; i > 0; i--)
        nx_text_printf(&text, "v%d = f32[] abs(v%d)\n", i, i - 1);
    nx_text_add(&text, "v0 = f32[] parameter(0)\n}");
    const struct hlo_module *module = read_valid_module(string_to_bytes(text.data));
    ck_assert_uint_eq(module->entry->root->index, LENGTH - 1);
    assert_same_module(module, read_valid_module(hlo_write_binary(test_arena, module)), true);
}
END_TEST

UNIT_TESTS(limits, bounds_rank_and_size, bounds_nesting, bounds_call_depth, bounds_replica_groups,
           bounds_the_merging_of_repeated_fields, reads_a_million_instructions_listed_backwards)
