/* Both writers round-trip a module, and its text and binary forms parse to the same IR. */
#include "support.h"

#include "hlo/verify.h"

#include <glob.h>
#include <string.h>

#define FUZZ_CASES TESTS_DIR "/fuzz/cases/"

static struct hlo_module *read_file(const char *path)
{
    struct nx_error error;
    struct hlo_module *module = read_model_path(test_arena, path, &error);
    ck_assert_msg(module && hlo_verify_module(module, nullptr, &error), "%s", error.message);
    return module;
}

static void assert_round_trips(const struct hlo_module *module)
{
    assert_same_module(module, read_valid_module(hlo_write_binary(test_arena, module)), true);
    assert_same_module(module, read_valid_module(hlo_write_text(test_arena, module)), false);
}

static void mark_attributes(const struct hlo_module *module, bool *used)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            for (size_t k = 0; k < computation->instructions.items[i]->attribute_count; k++)
                used[computation->instructions.items[i]->attributes[k].key] = true;
    }
}

/* A new IR attribute fails this test until it has an attribute spec and one of the files uses
 * it. */
START_TEST(preserves_every_attribute)
{
    const struct hlo_module *module = read_file(FUZZ_CASES "hlo_text/every_attribute.txt");
    bool used[HLO_ATTRIBUTE_COUNT] = {[HLO_ATTR_SHARDING_MESSAGE] = true}; /* not in text */
    const struct hlo_module *annotated = read_file(FUZZ_CASES "hlo_text/annotated.txt");
    mark_attributes(module, used);
    mark_attributes(annotated, used);
    assert_round_trips(annotated);
    for (int key = 0; key < HLO_ATTRIBUTE_COUNT; key++)
        ck_assert_msg(used[key], "neither file uses attribute %d", key);
    assert_round_trips(module);
}
END_TEST

START_TEST(preserves_every_kind_of_literal)
{
    assert_round_trips(read_file(FUZZ_CASES "hlo_text/every_literal.txt"));
}
END_TEST

START_TEST(preserves_every_bit_pattern)
{
    uint16_t *patterns = NX_NEW(test_arena, uint16_t, 1 << 16);
    for (enum nx_type type = 0; type < NX_TYPE_COUNT; type++) {
        if (!nx_is_float(type) || nx_types[type].bits > 16)
            continue;
        size_t count = (size_t)1 << nx_types[type].bits, width = nx_types[type].bytes;
        for (size_t i = 0; i < count; i++)
            memcpy((char *)patterns + i * width, &i, width);
        struct hlo_module *module = read_valid_module(make_module_text(
            nx_format(test_arena, "c = %s[%zu] constant({...})", nx_types[type].name, count)));
        module->entry->root->literal = (const void *[]){patterns};
        assert_round_trips(module);
    }
}
END_TEST

START_TEST(preserves_every_opcode)
{
    struct hlo_module *module =
        read_valid_module(make_module_text("p = f32[] parameter(0)\nr = f32[] abs(p)"));
    for (enum hlo_opcode opcode = 0; opcode < HLO_OPCODE_COUNT; opcode++) {
        if (opcode == HLO_PARAMETER || opcode == HLO_RNG)
            continue; /* these opcodes have required attributes */
        module->entry->root->opcode = opcode;
        ck_assert_int_eq(
            read_valid_module(hlo_write_binary(test_arena, module))->entry->root->opcode, opcode);
    }
}
END_TEST

START_TEST(handles_duplicate_and_invalid_names)
{
    struct hlo_module *module = read_valid_module(
        make_module_text("a = f32[] parameter(0)\nb = f32[] abs(a)\nc = f32[] abs(b)\n"
                         "d = f32[] add(a, c)\ne = f32[] add(b, d)"));
    static const char *const names[] = {"x", "x", "x.1", "x", "a b\n%"};
    for (size_t i = 0; i < NX_COUNT(names); i++)
        module->entry->instructions.items[i]->name = names[i];
    assert_round_trips(module);
}
END_TEST

START_TEST(stores_a_file_name_once)
{
    struct nx_bytes bytes = hlo_write_program(
        test_arena, read_valid_module(make_module_text(
                        "a = f32[] parameter(0), metadata={source_file=\"net.py\" source_line=1}\n"
                        "b = f32[] abs(a), metadata={source_file=\"net.py\" source_line=2}")));
    const uint8_t *first = memmem(bytes.data, bytes.size, "net.py", 6);
    ck_assert_ptr_nonnull(first);
    ck_assert_ptr_null(
        memmem(first + 1, (size_t)(bytes.data + bytes.size - first - 1), "net.py", 6));
}
END_TEST

START_TEST(propagates_a_source_without_writing_it)
{
    const struct hlo_module *module = read_valid_module(
        BYTES("inner { p = f32[] parameter(0)\n q = f32[] abs(p), metadata={op_name=\"abs\"} }\n"
              "outer { p = f32[] parameter(0)\n q = f32[] call(p), to_apply=inner }\n"
              "e { p = f32[] parameter(0)\n q = f32[] call(p), to_apply=outer,\n"
              "  metadata={source_file=\"net.py\" source_line=7} }"));
    const struct hlo_origin *origin = module->computations.items[0]->root->origin;
    ck_assert_str_eq(origin->source, "net.py:7");
    ck_assert_str_eq(origin->op_name, "abs");
    const char *text = (const char *)hlo_write_text(test_arena, module).data;
    ck_assert_ptr_null(strstr(strstr(text, "source_file") + 1, "source_file"));
    assert_round_trips(module);
}
END_TEST

/* XLA prints no metadata that has only a stack frame. */
static void drop_unprinted_origins(const struct hlo_module *module)
{
    static const struct hlo_origin none;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            struct hlo_instruction *instruction = computation->instructions.items[i];
            if (!instruction->origin->op_name && !instruction->origin->op_type)
                instruction->origin = &none;
        }
    }
}

START_TEST(reads_both_corpus_formats_identically)
{
    glob_t binaries;
    ck_assert_int_eq(glob(TESTS_DIR "/conformance/*/*/model.hlo", 0, nullptr, &binaries), 0);
    for (size_t i = 0; i < binaries.gl_pathc; i++) {
        const char *path = binaries.gl_pathv[i];
        const struct hlo_module *module = read_file(path);
        assert_round_trips(module);
        drop_unprinted_origins(module);
        const struct hlo_module *text =
            read_file(nx_format(test_arena, "%.*stxt", (int)strlen(path) - 3, path));
        drop_unprinted_origins(text);
        assert_same_module(module, text, true);
    }
    globfree(&binaries);
}
END_TEST

UNIT_TESTS(round_trip, propagates_a_source_without_writing_it, preserves_every_attribute,
           preserves_every_kind_of_literal, preserves_every_bit_pattern, preserves_every_opcode,
           handles_duplicate_and_invalid_names, stores_a_file_name_once,
           reads_both_corpus_formats_identically)
