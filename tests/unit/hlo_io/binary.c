/* Decoding of binary HLO from old and new producers, and the errors for corrupt files. */
#include "proto.h"

static const struct hlo_instruction *read_instruction(const char *opcode, struct nx_bytes shape,
                                                      struct nx_bytes extra_fields)
{
    return read_valid_module(encode_module(encode_instruction(opcode, shape, extra_fields)))
        ->entry->root;
}

static struct nx_bytes encode_array_shape(enum nx_type type, struct nx_bytes packed_dims)
{
    return JOIN(encode_integer(2, nx_types[type].xla_number), encode_field(3, packed_dims));
}

static const void *const *read_literal(struct nx_bytes shape, struct nx_bytes values)
{
    return read_instruction("constant", shape, MESSAGE(8, encode_field(1, shape), values))->literal;
}

START_TEST(looks_up_wide_ids_in_any_order)
{
    int64_t base = INT64_C(7) << 32;
    const struct hlo_module *module = read_valid_module(encode_module(JOIN(
        encode_instruction("subtract", SCALAR,
                           JOIN(encode_integer(35, base + 9), encode_integer(36, -1),
                                encode_field(36, encode_varint(base)))),
        encode_instruction("parameter", SCALAR, JOIN(encode_integer(35, -1), encode_integer(9, 1))),
        encode_instruction("parameter", SCALAR, encode_integer(35, base)),
        encode_integer(6, base + 9))));
    const struct hlo_instruction *root = module->entry->root;
    ck_assert_uint_eq(root->index, 2);
    ck_assert_ptr_eq(root->operands[0], module->entry->parameters.items[1]);
    ck_assert_ptr_eq(root->operands[1], module->entry->parameters.items[0]);
}
END_TEST

START_TEST(unwraps_wrapper_messages)
{
    struct nx_bytes module = encode_module(encode_instruction("parameter", SCALAR, EMPTY));
    struct nx_bytes proto = JOIN(encode_field(1, module), encode_field(3, BYTES("assignment")));
    struct nx_bytes wrappers[] = {
        proto,
        JOIN(encode_field(1, proto), encode_field(2, EMPTY),
             encode_field(4, BYTES("Host"))), /* HloSnapshot */
        JOIN(encode_field(1, module), encode_field(2, EMPTY),
             encode_integer(3, 1)), /* HloUnoptimizedSnapshot */
    };
    for (size_t i = 0; i < NX_COUNT(wrappers); i++)
        assert_same_module(read_valid_module(module), read_valid_module(wrappers[i]), true);
}
END_TEST

START_TEST(is_not_detected_as_text)
{
    struct nx_bytes body = encode_field(3, encode_instruction("parameter", SCALAR, EMPTY));
    ck_assert_str_eq(read_valid_module(JOIN(encode_field(1, BYTES("HloModule")), body))->name,
                     "HloModule");
    ck_assert_str_eq(read_valid_module(body)->name, "module");
}
END_TEST

START_TEST(skips_inapplicable_and_reserved_fields)
{
    struct nx_bytes ignored_fields =
        JOIN(encode_integer(50, 1), encode_integer(58, 1), encode_field(68, EMPTY),
             encode_field(4, BYTES("retired")), encode_integer(500, 0), encode_integer(26, -1));
    ck_assert_uint_eq(read_instruction("abs", SCALAR, ignored_fields)->attribute_count, 0);
    ck_assert_int_eq(
        hlo_get_int(read_instruction("convolution", SCALAR, EMPTY), HLO_ATTR_FEATURE_GROUPS), 1);
}
END_TEST

START_TEST(reads_each_form_of_replica_groups)
{
    struct nx_bytes first = encode_field(1, BYTES("\0\2")), second = encode_field(1, BYTES("\1\3"));
    struct nx_bytes iota = JOIN(encode_integer(1, 2), encode_integer(2, 2),
                                encode_field(3, BYTES("\2\2")), encode_field(4, BYTES("\1\0")));
    struct nx_bytes axis = encode_field(1, encode_integer(2, 2));
    struct nx_bytes forms[] = {
        JOIN(encode_field(49, first), encode_field(49, second)),
        MESSAGE(87, encode_field(1, first), encode_field(1, second)),
        encode_field(87, encode_field(2, iota)),
        encode_field(92, iota),
        MESSAGE(93, MESSAGE(1, axis, axis), encode_field(2, EMPTY)),
    };
    for (size_t i = 0; i < NX_COUNT(forms); i++) {
        const struct hlo_instruction *collective = read_instruction("all-reduce", SCALAR, forms[i]);
        assert_ints(collective, HLO_ATTR_REPLICA_IDS, HLO_INTS(0, 2, 1, 3));
        assert_ints(collective, HLO_ATTR_REPLICA_GROUP_SIZES, HLO_INTS(2, 2));
    }
}
END_TEST

START_TEST(preserves_a_pair_of_zeros)
{
    assert_ints(read_instruction("collective-permute", SCALAR, encode_field(52, EMPTY)),
                HLO_ATTR_SOURCE_TARGET_PAIRS, HLO_INTS(0, 0));
}
END_TEST

START_TEST(reads_constants_in_memory_representation)
{
    ck_assert_mem_eq(*read_literal(encode_array_shape(NX_S4, BYTES("\3")),
                                   encode_field(21, BYTES("\x01\x0e\x03"))),
                     "\x01\xfe\x03", 3);
    ck_assert_mem_eq(
        *read_literal(encode_array_shape(NX_PRED, BYTES("\2")), encode_field(2, BYTES("\x07\0"))),
        "\1\0", 2);
    const int32_t *unpacked = *read_literal(encode_array_shape(NX_S32, BYTES("\2")),
                                            JOIN(encode_integer(4, -5), encode_integer(4, 300)));
    ck_assert(unpacked[0] == -5 && unpacked[1] == 300);
    const float *floats =
        *read_literal(encode_array_shape(NX_F32, BYTES("\2")),
                      JOIN(BYTES("\x45\0\0\x80\x3f"), encode_field(8, BYTES("\0\0\0\xc0"))));
    ck_assert(floats[0] == 1 && floats[1] == -2);
}
END_TEST

START_TEST(applies_the_literal_layout)
{
    struct nx_bytes shape = encode_array_shape(NX_U8, BYTES("\2\3"));
    struct nx_bytes columns = JOIN(shape, encode_field(5, encode_field(1, BYTES("\0\1"))));
    struct nx_bytes values =
        MESSAGE(8, encode_field(1, columns), encode_field(3, BYTES("\1\4\2\5\3\6")));
    ck_assert_mem_eq(*read_instruction("constant", shape, values)->literal, "\1\2\3\4\5\6", 6);
}
END_TEST

START_TEST(leaves_missing_constants_null)
{
    ck_assert_ptr_null(read_instruction("constant", SCALAR, EMPTY)->literal);
    ck_assert_ptr_null(read_literal(encode_array_shape(NX_F32, encode_varint(1 << 30)), EMPTY));
    ck_assert_ptr_nonnull(read_literal(encode_array_shape(NX_F32, BYTES("\0")), EMPTY));
}
END_TEST

START_TEST(marks_dynamic_shapes)
{
    struct nx_bytes bounded =
        JOIN(encode_array_shape(NX_F32, BYTES("\2\3")), encode_field(6, BYTES("\0\1")));
    ck_assert(read_instruction("parameter", bounded, EMPTY)->shape->dynamic);
    ck_assert(read_instruction("parameter",
                               encode_array_shape(NX_F32, encode_varint(UINT64_C(1) << 63)), EMPTY)
                  ->shape->dynamic);
}
END_TEST

static const char *read_source(struct nx_bytes frames)
{
    struct nx_bytes module = encode_module(
        encode_instruction("parameter", SCALAR, encode_field(7, encode_integer(15, 1))));
    return read_valid_module(JOIN(module, encode_field(17, frames)))->entry->root->origin->source;
}

START_TEST(ignores_malformed_frames)
{
    struct nx_bytes locations = JOIN(encode_field(1, BYTES("a.py")),
                                     MESSAGE(3, encode_integer(1, 1), encode_integer(3, 7)));
    struct nx_bytes self_parent = MESSAGE(4, encode_integer(1, 1), encode_integer(2, 1));
    ck_assert_str_eq(read_source(JOIN(locations, self_parent)), "a.py:7");
    ck_assert_ptr_null(read_source(JOIN(locations, encode_field(4, encode_integer(1, 2)))));
    ck_assert_ptr_null(read_source(BYTES("\xff")));
}
END_TEST

static void assert_instruction_rejected(const char *opcode, struct nx_bytes shape,
                                        struct nx_bytes extra_fields, const char *expected)
{
    assert_rejected(encode_module(encode_instruction(opcode, shape, extra_fields)), expected);
}

START_TEST(reports_the_expected_value)
{
    assert_instruction_rejected("neg t", SCALAR, EMPTY,
                                "m.hlo: byte 11: instruction 'neg t': unknown opcode");
    assert_instruction_rejected("abs", encode_integer(2, 999), EMPTY,
                                "byte 25: expected one of XLA's element types");
    assert_instruction_rejected("abs", SCALAR, encode_integer(36, 4),
                                "operand 0 of 'abs' has id 4");
    assert_instruction_rejected("abs", SCALAR, encode_integer(36, 0), "'abs' depends on itself");
    assert_instruction_rejected("abs", SCALAR, encode_integer(35, 1),
                                "the root of 'main' has id 0");
    assert_instruction_rejected("abs", SCALAR, encode_field(35, EMPTY),
                                "expected an integer in field 35");
    assert_instruction_rejected("abs", SCALAR, BYTES("\x07"),
                                "byte 27: expected a protobuf field of an instruction");
    assert_instruction_rejected("call", SCALAR, encode_integer(38, 0), "'main' calls itself");
    assert_instruction_rejected("call", SCALAR, encode_integer(38, 2), "'call' calls id 2");
    assert_instruction_rejected("compare", SCALAR, EMPTY, "GT or GE for direction");
    assert_instruction_rejected("rng", SCALAR, encode_integer(23, 9),
                                "for distribution, found number 9");
    assert_instruction_rejected("constant", SCALAR, encode_field(8, encode_field(8, BYTES("abc"))),
                                "expected 4 bytes for a");
    assert_instruction_rejected("constant", SCALAR,
                                encode_field(8, encode_field(1, encode_integer(2, 4))),
                                "found one of s32[]");
    struct nx_bytes default_id = encode_instruction("abs", SCALAR, EMPTY);
    assert_rejected(encode_module(JOIN(default_id, default_id)), "found two with id 0");
    assert_rejected(JOIN(encode_module(default_id), encode_integer(6, 3)), "the entry has id 3");
}
END_TEST

START_TEST(rejects_every_truncation)
{
    struct nx_bytes complete = encode_module(encode_instruction("parameter", SCALAR, EMPTY));
    for (size_t size = 1; size < complete.size; size++)
        assert_rejected((struct nx_bytes){nx_copy_array(test_arena, complete.data, size, 1), size},
                        "m.hlo");
    complete.size--;
    ck_assert_str_eq(assert_rejected(complete,
                                     "m.hlo: byte 3: expected 34 bytes for field 3 of the "
                                     "module, found only 33")
                         .hint,
                     "the file seems to be truncated; copy or export it again");
}
END_TEST

UNIT_TESTS(binary, looks_up_wide_ids_in_any_order, unwraps_wrapper_messages,
           is_not_detected_as_text, skips_inapplicable_and_reserved_fields,
           reads_each_form_of_replica_groups, preserves_a_pair_of_zeros,
           reads_constants_in_memory_representation, applies_the_literal_layout,
           leaves_missing_constants_null, marks_dynamic_shapes, ignores_malformed_frames,
           reports_the_expected_value, rejects_every_truncation)
