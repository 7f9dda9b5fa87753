#include "fixture.h"

const char reverse_model[] =
    "HloModule m ENTRY e { x = s32[1024] parameter(0) r = s32[1024] reverse(x), dimensions={0}"
    " one = s32[] constant(1) ones = s32[1024] broadcast(one), dimensions={}"
    " ROOT y = s32[1024] add(r, ones) }";

const char cache_update_model[] =
    "HloModule m, input_output_alias={ {}: (0, {}, may-alias) }\n"
    "ENTRY e { cache = s32[1024] parameter(0) index = s32[] parameter(1) v = s32[1] constant({-1})"
    " ROOT y = s32[1024] dynamic-update-slice(cache, v, index) }";

static void free_client(void *client)
{
    engine_client_free(client);
}

static void free_options(void *options)
{
    engine_options_free(options);
}

static void free_executable(void *executable)
{
    engine_executable_free(executable);
}

struct engine_client *create_client(struct engine_client_options options)
{
    struct nx_error error;
    struct engine_client *client = engine_client_new(&options, &error);
    ck_assert_msg(client, "%s", error.message);
    nx_arena_own(test_arena, free_client, client);
    return client;
}

struct engine_options *create_options(const char *flags)
{
    struct nx_error error;
    const char *line = nx_format(test_arena, "--target trn1 %s", flags);
    struct engine_options *options =
        engine_options_new(nx_split_string(test_arena, line, " "), &error);
    ck_assert_msg(options, "%s", error.message);
    nx_arena_own(test_arena, free_options, options);
    return options;
}

struct nx_bytes text_to_bytes(const char *text)
{
    return (struct nx_bytes){(const uint8_t *)text, strlen(text)};
}

struct engine_executable *compile_text(struct engine_client *client, const char *text,
                                       const char *flags)
{
    struct nx_error error;
    struct engine_executable *executable = engine_compile(client, text_to_bytes(text), "model",
                                                          create_options(flags), nullptr, &error);
    ck_assert_msg(executable, "%s", error.message);
    nx_arena_own(test_arena, free_executable, executable);
    return executable;
}

void fill_sequence(int32_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (int32_t)i;
}

struct engine_buffer *create_sequence_buffer(struct engine_client *client, size_t core_index)
{
    struct nx_error error;
    struct engine_buffer *buffer = engine_buffer_new(client, core_index, VECTOR_BYTES, &error);
    ck_assert_msg(buffer, "%s", error.message);
    fill_sequence(engine_get_buffer_data(buffer), LENGTH);
    return buffer;
}

bool is_reversed_sequence(const int32_t *values)
{
    for (size_t i = 0; i < LENGTH; i++)
        if (values[i] != (int32_t)(LENGTH - i))
            return false;
    return true;
}
