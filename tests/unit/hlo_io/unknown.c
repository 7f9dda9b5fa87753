/* Unknown attributes and fields are preserved and reported; ignorable ones are discarded. */
#include "proto.h"

#include "hlo/unknown.h"

#include <string.h>

static const char *format_unknown_attributes(const struct hlo_module *module)
{
    return nx_join_strings(test_arena, hlo_list_unknown_attributes(test_arena, module->entry->root),
                           ", ");
}

static void assert_unknown(struct nx_bytes file, const char *expected)
{
    const struct hlo_module *module = read_valid_module(file);
    ck_assert_str_eq(format_unknown_attributes(module), expected);
    ck_assert_str_eq(
        format_unknown_attributes(read_valid_module(hlo_write_binary(test_arena, module))),
        expected);
    ck_assert_str_eq(
        format_unknown_attributes(read_valid_module(hlo_write_text(test_arena, module))), expected);
    struct nx_error error;
    ck_assert_int_eq(hlo_check_attributes(module, &error), *expected == '\0');
}

static struct nx_bytes encode_module_with_fields(const char *opcode, struct nx_bytes fields)
{
    return encode_module(encode_instruction(opcode, SCALAR, fields));
}

START_TEST(names_unknown_attributes)
{
    assert_unknown(make_module_text("p = f32[] parameter(0), zeta={a, \"}\"}, alpha=1"),
                   "the attribute 'alpha', the attribute 'zeta'");
    assert_unknown(
        make_module_text("p = f32[] parameter(0), sharding={replicated}, statistics={a=1}"), "");
    /* An attribute that is ignorable on one opcode is still unknown on another. */
    assert_unknown(make_module_text("p = f32[] parameter(0), inferred_dimension=0"),
                   "the attribute 'inferred_dimension'");
}
END_TEST

START_TEST(names_unknown_fields_at_any_depth)
{
    assert_unknown(encode_module_with_fields(
                       "abs", JOIN(encode_integer(500, 7), encode_field(2000, BYTES("x")))),
                   "field 2000, field 500");
    assert_unknown(
        encode_module_with_fields("reduce-window", MESSAGE(15, MESSAGE(1, encode_integer(9, 1)))),
        "field 15.1.9");
    assert_unknown(encode_module_with_fields("abs", MESSAGE(98, MESSAGE(1, encode_integer(1, 2)))),
                   "field 98");
    assert_unknown(encode_module_with_fields(
                       "abs", JOIN(encode_field(98, EMPTY), MESSAGE(82, encode_integer(1, 1)))),
                   "");
}
END_TEST

START_TEST(round_trips_an_unknown_field)
{
    struct nx_bytes novel = encode_field(300, BYTES("novel"));
    const struct hlo_module *module = read_valid_module(encode_module_with_fields("abs", novel));
    struct nx_bytes written =
        hlo_write_binary(test_arena, read_valid_module(hlo_write_text(test_arena, module)));
    ck_assert_ptr_nonnull(memmem(written.data, written.size, novel.data, novel.size));
    /* Text cannot use the field_N syntax to set a known field. */
    assert_unknown(make_module_text("p = f32[] parameter(0), field_9=\"0:05\", field_35=\"0:09\""),
                   "field 35, field 9");
}
END_TEST

START_TEST(preserves_unknown_opcodes_and_types)
{
    const struct hlo_module *module = read_valid_module(
        encode_module(encode_instruction("novel-op", encode_integer(2, 99), EMPTY)));
    const struct hlo_module *reparsed = read_valid_module(hlo_write_text(test_arena, module));
    struct nx_bytes written = hlo_write_binary(test_arena, reparsed), type = encode_integer(2, 99);
    ck_assert_ptr_nonnull(memmem(written.data, written.size, type.data, type.size));
    const struct hlo_instruction *root = read_valid_module(written)->entry->root;
    ck_assert_str_eq(hlo_get_opcode_name(root), "novel-op");
    ck_assert_str_eq(hlo_find_unknown_type(root->shape), "type99");
}
END_TEST

START_TEST(reads_a_backend_config_from_its_payload)
{
    struct nx_bytes payloads =
        JOIN(encode_field(22, BYTES("zero")), encode_field(22, BYTES("one")));
    struct {
        struct nx_bytes payload;
        const char *config;
    } cases[] = {{encode_integer(2, 0), "zero"},
                 {encode_integer(2, 1), "one"},
                 {encode_field(1, BYTES("own")), "own"}};
    for (size_t i = 0; i < NX_COUNT(cases); i++) {
        const struct hlo_module *module = read_valid_module(
            JOIN(encode_module_with_fields("custom-call", encode_field(99, cases[i].payload)),
                 payloads));
        ck_assert_str_eq(hlo_get_string(module->entry->root, HLO_ATTR_BACKEND_CONFIG),
                         cases[i].config);
    }
    assert_rejected(
        JOIN(encode_module_with_fields("custom-call", encode_field(99, encode_integer(2, 2))),
             payloads),
        "payload 2, but the module has 2");
}
END_TEST

UNIT_TESTS(unknown, preserves_unknown_opcodes_and_types, names_unknown_attributes,
           names_unknown_fields_at_any_depth, round_trips_an_unknown_field,
           reads_a_backend_config_from_its_payload)
