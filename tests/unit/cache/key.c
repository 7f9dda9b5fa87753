/* The hash of a model excludes its source locations, and nothing else. */
#include "vendor/cache_key.h"

#include "../unit.h"

#include <string.h>

#define BYTES(text) ((struct nx_bytes){(const uint8_t *)(text), sizeof(text) - 1})

static const char *hash_model(struct nx_bytes model)
{
    return cache_key_from_model(test_arena, model)->parts.items[0].value;
}

/* Sets each byte to every other value. Only a byte between < and > may leave the hash unchanged,
 * and some change in each such range must. The two delimiters are not part of the model. */
static void check_every_byte(struct nx_bytes marked)
{
    uint8_t *bytes = NX_NEW(test_arena, uint8_t, marked.size);
    int *location_by_byte = NX_NEW(test_arena, int, marked.size), location_count = 0, location = 0;
    size_t size = 0;
    for (size_t i = 0; i < marked.size; i++) {
        if (marked.data[i] == '<' || marked.data[i] == '>') {
            location = marked.data[i] == '<' ? ++location_count : 0;
            continue;
        }
        location_by_byte[size] = location;
        bytes[size++] = marked.data[i];
    }
    const char *original_hash = hash_model((struct nx_bytes){bytes, size});
    bool *is_ignored = NX_NEW(test_arena, bool, location_count + 1);
    for (size_t offset = 0; offset < size; offset++) {
        for (int change = 1; change < 256; change++) {
            bytes[offset] ^= change;
            is_ignored[location_by_byte[offset]] |=
                strcmp(hash_model((struct nx_bytes){bytes, size}), original_hash) == 0;
            bytes[offset] ^= change;
        }
        ck_assert_msg(!is_ignored[0], "byte %zu does not affect the hash", offset);
    }
    for (location = 1; location <= location_count; location++)
        ck_assert_msg(is_ignored[location], "location %d affects the hash", location);
}

START_TEST(proto_hash_ignores_only_locations)
{
    /* name; computation {instruction {opcode, metadata {op_name, file, line, unknown}, unknown}};
     * stack frames */
    check_every_byte(
        BYTES("\x0a\x01m\x1a\x16\x12\x14\x12\x01o\x3a\x0b\x12\x01n<\x1a\x01p><\x20\x07>"
              "\xf8\x01\x01\xf8\x7f\x81\x01<\x8a\x01\x01s>"));
}
END_TEST

START_TEST(hlo_text_hash_ignores_only_locations)
{
    check_every_byte(
        BYTES("HloModule m\nFileNames\n<1 \"a\"\n>\nx = f(), c=\" metadata={source_line=1}\","
              " metadata={op_name=\"n\"< source_file=\"f\">< source_line=7>} // \"\n"));
}
END_TEST

START_TEST(mlir_text_hash_ignores_only_locations)
{
    check_every_byte(BYTES("func.func @f() {a = \"s\" : i32} loc(\"n\"(<\"f\":1:2 to :3>))"));
}
END_TEST

START_TEST(call_with_unknown_files_is_uncacheable)
{
    const struct nx_bytes models[] = {
        BYTES("HloModule m\nx = custom-call(), custom_call_target=\"AwsNeuronCustomOp\""),
        BYTES("func.func @f() { stablehlo.custom_call @AwsNeuronCustomNativeKernel() }"),
        BYTES("\x01 AwsNeuronCustomNativeKernel"),
        BYTES("\x1a\x19\x12\x17\x12\x01o\xe2\x01\x11"
              "AwsNeuronCustomOp"),
    };
    for (size_t i = 0; i < NX_COUNT(models); i++)
        ck_assert_ptr_nonnull(cache_key_from_model(test_arena, models[i])->bypass_message);
}
END_TEST

UNIT_TESTS(key, proto_hash_ignores_only_locations, hlo_text_hash_ignores_only_locations,
           mlir_text_hash_ignores_only_locations, call_with_unknown_files_is_uncacheable)
