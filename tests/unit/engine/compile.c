/* Creating executables, and reading their properties. */
#include "fixture.h"
#include "hlo/io.h"

static struct nx_error error;

static struct nx_bytes serialize_executable(const struct engine_executable *executable)
{
    struct engine_buffer *buffer = engine_serialize(executable, "1.0", &error);
    ck_assert_msg(buffer, "%s", error.message);
    size_t size = engine_get_buffer_size(buffer);
    struct nx_bytes neff = {nx_copy_array(test_arena, engine_get_buffer_data(buffer), size, 1),
                            size};
    engine_buffer_free(buffer);
    return neff;
}

START_TEST(serialized_executable_loads_from_temporary_bytes)
{
    struct engine_client *client = create_client((struct engine_client_options){});
    struct nx_bytes neff = serialize_executable(compile_text(client, reverse_model, ""));
    for (int round = 0; round < 2; round++) {
        struct engine_executable *loaded =
            engine_load(client, neff, "a.neff", &(struct engine_load_options){}, &error);
        ck_assert_msg(loaded, "%s", error.message);
        memset((void *)neff.data, 0, neff.size);
        int32_t input[LENGTH], output[LENGTH];
        fill_sequence(input, LENGTH);
        ck_assert(engine_execute(loaded, (const void *[]){input}, (void *[]){output},
                                 &(struct engine_execute_options){}, &error));
        ck_assert(is_reversed_sequence(output));
        neff = serialize_executable(loaded);
        engine_executable_free(loaded);
    }
    struct engine_load_options options = {.aliases = {&(struct engine_alias){1, 0}, 1}};
    ck_assert_ptr_null(engine_load(client, neff, "a.neff", &options, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "alias 0 is out of range"));
}
END_TEST

START_TEST(imported_module_compiles_like_its_text_and_is_unchanged)
{
    struct engine_client *client = create_client((struct engine_client_options){});
    struct hlo_module *module =
        hlo_read_text(test_arena, text_to_bytes(reverse_model), "m", &error);
    struct nx_bytes before = hlo_write_text(test_arena, module);
    struct engine_executable *executable =
        engine_compile_module(client, module, create_options(""), nullptr, &error);
    ck_assert_msg(executable, "%s", error.message);
    ck_assert_mem_eq(hlo_write_text(test_arena, module).data, before.data, before.size);
    struct nx_bytes actual = serialize_executable(executable);
    struct nx_bytes expected = serialize_executable(compile_text(client, reverse_model, ""));
    ck_assert_uint_eq(actual.size, expected.size);
    ck_assert_mem_eq(actual.data, expected.data, actual.size);
    engine_executable_free(executable);
}
END_TEST

START_TEST(program_reports_signature_aliases_findings_and_memory)
{
    const char *model =
        "HloModule m, input_output_alias={ {1}: (1, {1}, may-alias) }, buffer_donor={ (0, {}) }\n"
        "ENTRY e { x = f32[8] parameter(0) p = (token[], f32[4]) parameter(1)"
        " y = f32[4] get-tuple-element(p), index=1 n = f32[4] negate(y)"
        " s = f32[8] erf(x), metadata={source_file=\"f.py\" source_line=7}"
        " ROOT r = (f32[8], f32[4]) tuple(s, n) }";
    struct engine_client *client = create_client((struct engine_client_options){});
    const struct engine_program *program =
        engine_get_program(compile_text(client, model, "--compiler-version 2.16"));
    ck_assert_uint_eq(program->signature.inputs.count, 2);
    ck_assert_uint_eq(program->memory.input_bytes, 48);
    ck_assert_uint_eq(program->memory.output_bytes, 48);
    const struct engine_alias expected[] = {{1, 1}, {0, ENGINE_NO_OUTPUT}};
    ck_assert_uint_eq(program->aliases.count, 2);
    ck_assert_mem_eq(program->aliases.items, expected, sizeof expected);
    ck_assert_uint_ge(program->finding_count, 1);
    ck_assert_str_eq(program->findings[0].rule, "erf-refused");
    ck_assert_str_eq(program->findings[0].sites[0].source, "f.py:7");
    program = engine_get_program(
        compile_text(client, model, "--compiler-version 2.16 --internal-suppress-error"));
    ck_assert_uint_eq(program->finding_count, 0);
}
END_TEST

START_TEST(invalid_flags_and_models_are_errors)
{
    ck_assert_ptr_null(
        engine_options_new(nx_split_string(test_arena, "--target trn99", " "), &error));
    ck_assert_ptr_nonnull(strstr(error.message, "trn99"));
    struct engine_client *client = create_client((struct engine_client_options){});
    struct engine_options *options = create_options("--internal-max-instruction-limit 2");
    ck_assert_ptr_null(
        engine_compile(client, text_to_bytes(reverse_model), "m", options, nullptr, &error));
    ck_assert_str_eq(error.code, "NCC_EVRF007");
    ck_assert_ptr_null(engine_compile(client, text_to_bytes("HloModule m ENTRY {"), "broken.hlo",
                                      options, nullptr, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "broken.hlo"));
}
END_TEST

UNIT_TESTS(compile, serialized_executable_loads_from_temporary_bytes,
           imported_module_compiles_like_its_text_and_is_unchanged,
           program_reports_signature_aliases_findings_and_memory,
           invalid_flags_and_models_are_errors)
