/* Overlap, donation, core accounts, random state and observers. */
#include "fixture.h"

#include <stdlib.h>

static struct nx_error error;
static const struct engine_execute_options default_options;
static const struct engine_execute_options core_zero_options = {.core_indices = (const size_t[]){0},
                                                                .core_count = 1};

#define TWO_INPUTS "ENTRY e { a = s32[64] parameter(0) b = s32[64] parameter(1) "
#define TWO_OUTPUTS(first, second) " ROOT r = (s32[64], s32[64]) tuple(" #first ", " #second ") }"
#define LOOP_STATE "(s32[], s32[64], s32[64])"

/* Each model has two inputs and two outputs of 64 elements, on each rank. */
static const char *const overlap_models[] = {
    "HloModule m " TWO_INPUTS TWO_OUTPUTS(a, b),
    "HloModule m " TWO_INPUTS TWO_OUTPUTS(b, a),
    "HloModule m " TWO_INPUTS
    "x = s32[64] reverse(a), dimensions={0} y = s32[64] add(a, b)" TWO_OUTPUTS(x, y),
    "HloModule m " TWO_INPUTS "x = s32[64] multiply(a, b)" TWO_OUTPUTS(x, x),
    "HloModule m " TWO_INPUTS "i = s32[] constant(5) v = s32[8] slice(b), slice={[1:9]}"
    " x = s32[64] dynamic-update-slice(a, v, i) y = s32[64] subtract(x, b)" TWO_OUTPUTS(x, y),
    "HloModule m " TWO_INPUTS
    "i = s32[] constant(0) x = s32[64] dynamic-update-slice(a, b, i)" TWO_OUTPUTS(x, a),
    "HloModule m\n"
    "test { s = " LOOP_STATE " parameter(0) i = s32[] get-tuple-element(s), index=0"
    " n = s32[] constant(21) ROOT r = pred[] compare(i, n), direction=LT }\n"
    "body { s = " LOOP_STATE " parameter(0) i = s32[] get-tuple-element(s), index=0"
    " a = s32[64] get-tuple-element(s), index=1 b = s32[64] get-tuple-element(s), index=2"
    " one = s32[] constant(1) j = s32[] add(i, one) v = s32[1] dynamic-slice(b, j), "
    "dynamic_slice_sizes={1}"
    " x = s32[64] dynamic-update-slice(a, v, i) y = s32[64] reverse(b), dimensions={0}"
    " ROOT r = " LOOP_STATE " tuple(j, x, y) }\n" TWO_INPUTS "z = s32[] constant(0)"
    " t = " LOOP_STATE " tuple(z, a, b) w = " LOOP_STATE " while(t), condition=test, body=body"
    " x = s32[64] get-tuple-element(w), index=1 y = s32[64] get-tuple-element(w), "
    "index=2" TWO_OUTPUTS(x, y),
    "HloModule m, replica_count=2\n"
    "sum { a = s32[] parameter(0) b = s32[] parameter(1) ROOT c = s32[] add(a, b) }\n" TWO_INPUTS
    "x = s32[64] all-reduce(a), replica_groups={}, to_apply=sum y = s32[64] add(b, x)" TWO_OUTPUTS(
        x, y),
};

/* Places inputs and outputs at random offsets in one array, and compares with disjoint outputs. */
static void check_random_overlap(const struct engine_executable *executable, unsigned *seed)
{
    constexpr size_t MAX_ARRAYS = 4;
    size_t count = 2 * engine_get_program(executable)->rank_count;
    int32_t memory[(MAX_ARRAYS + 2) * 64], expected[MAX_ARRAYS][64];
    fill_sequence(memory, NX_COUNT(memory));
    const void *inputs[MAX_ARRAYS];
    void *outputs[MAX_ARRAYS], *expected_outputs[MAX_ARRAYS];
    size_t rotation = (size_t)rand_r(seed);
    for (size_t i = 0; i < count; i++) {
        inputs[i] = memory + 64 * ((size_t)rand_r(seed) % (count + 1)) + (rand_r(seed) % 4 ? 0 : 7);
        outputs[i] = memory + 64 * ((i + rotation) % (count + 1));
        expected_outputs[i] = expected[i];
    }
    ck_assert(engine_execute(executable, inputs, expected_outputs, &default_options, &error));
    ck_assert(engine_execute(executable, inputs, outputs, &default_options, &error));
    for (size_t i = 0; i < count; i++)
        ck_assert_mem_eq(outputs[i], expected[i], sizeof expected[i]);
}

START_TEST(outputs_that_overlap_inputs_are_correct)
{
    struct engine_client *client = create_client((struct engine_client_options){});
    unsigned seed = 1;
    for (size_t i = 0; i < 2 * NX_COUNT(overlap_models); i++) {
        struct engine_executable *executable =
            compile_text(client, overlap_models[i / 2], i % 2 ? "-O2" : "-O0");
        for (int trial = 0; trial < 200; trial++)
            check_random_overlap(executable, &seed);
    }
}
END_TEST

START_TEST(outputs_that_overlap_each_other_are_rejected)
{
    struct engine_executable *executable =
        compile_text(create_client((struct engine_client_options){}), overlap_models[0], "");
    int32_t input[64] = {}, output[128];
    ck_assert(!engine_execute(executable, (const void *[]){input, input},
                              (void *[]){output, output + 63}, &default_options, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "outputs 0 and 1 overlap"));
}
END_TEST

START_TEST(donated_cache_is_updated_in_place)
{
    struct engine_client *client = create_client((struct engine_client_options){});
    struct engine_executable *executable = compile_text(client, cache_update_model, "");
    struct engine_buffer *cache = create_sequence_buffer(client, 0), *updated;
    struct engine_buffer *index = engine_buffer_new(client, 0, sizeof(int32_t), &error);
    const int32_t *values = engine_get_buffer_data(cache);
    *(int32_t *)engine_get_buffer_data(index) = 2;
    struct engine_buffer *inputs[] = {cache, index};
    ck_assert(engine_execute_buffers(executable, inputs, (bool[]){true, false}, &updated,
                                     &core_zero_options, &error));
    ck_assert_ptr_eq(engine_get_buffer_data(updated), values);
    ck_assert_mem_eq(values, ((int32_t[]){0, 1, -1, 3}), 4 * sizeof(int32_t));
    ck_assert_ptr_null(engine_get_buffer_data(cache));
    /* The cache, the index and the model's one constant. */
    ck_assert_uint_eq(engine_get_memory_stats(client, 0).peak_bytes,
                      VECTOR_BYTES + 2 * sizeof(int32_t));

    struct engine_buffer *output;
    ck_assert(
        !engine_execute_buffers(executable, inputs, nullptr, &output, &core_zero_options, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "input 0 was deleted or donated"));
    inputs[0] = index;
    ck_assert(
        !engine_execute_buffers(executable, inputs, nullptr, &output, &core_zero_options, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "has 4 bytes, expected 4096"));
    engine_buffer_free(cache);
    engine_buffer_free(index);
    engine_buffer_free(updated);
    ck_assert_uint_eq(engine_get_memory_stats(client, 0).in_use_bytes, 0);
}
END_TEST

START_TEST(buffer_that_is_donated_twice_has_one_successor)
{
    const char *model =
        "HloModule m ENTRY e { a = s32[1024] parameter(0) b = s32[1024] parameter(1)"
        " x = s32[1024] add(a, b) ROOT r = (s32[1024], s32[1024]) tuple(a, x) }";
    struct engine_client *client = create_client((struct engine_client_options){});
    struct engine_buffer *input = create_sequence_buffer(client, 0), *outputs[2];
    ck_assert(engine_execute_buffers(compile_text(client, model, ""),
                                     (struct engine_buffer *[]){input, input}, (bool[]){true, true},
                                     outputs, &core_zero_options, &error));
    ck_assert_uint_eq(engine_get_memory_stats(client, 0).in_use_bytes, 2 * VECTOR_BYTES);
    engine_buffer_free(input);
    for (int i = 0; i < 2; i++) {
        ck_assert_int_eq(((int32_t *)engine_get_buffer_data(outputs[i]))[9], 9 * (i + 1));
        engine_buffer_free(outputs[i]);
    }
}
END_TEST

START_TEST(core_limit_rejects_outputs_unless_an_input_is_donated)
{
    struct engine_client *client = create_client(
        (struct engine_client_options){.core_count = 2, .core_memory_limit = VECTOR_BYTES});
    struct engine_executable *executable =
        compile_text(client,
                     "HloModule m ENTRY e { x = s32[1024] parameter(0) ROOT y = s32[1024] "
                     "reverse(x), dimensions={0} }",
                     "");
    struct engine_buffer *input = create_sequence_buffer(client, 0), *output;
    ck_assert(
        !engine_execute_buffers(executable, &input, nullptr, &output, &core_zero_options, &error));
    ck_assert_int_eq(error.kind, NX_ERROR_OUT_OF_MEMORY);
    ck_assert_ptr_null(output);
    ck_assert(engine_execute_buffers(executable, &input, (bool[]){true}, &output,
                                     &core_zero_options, &error));
    for (size_t i = 0; i < LENGTH; i++)
        ck_assert_int_eq(((int32_t *)engine_get_buffer_data(output))[i], LENGTH - 1 - i);
    engine_buffer_free(create_sequence_buffer(client, 1));
    ck_assert_ptr_null(engine_buffer_new(client, 1, SIZE_MAX, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "out of memory on core 1"));
    ck_assert_ptr_null(engine_buffer_new(client, 2, 1, &error));
    ck_assert_ptr_nonnull(strstr(error.message, "out of range"));
    engine_buffer_free(input);
    engine_buffer_free(output);
}
END_TEST

START_TEST(random_state_belongs_to_the_caller_and_advances)
{
    const char *model = "HloModule m ENTRY e { a = f32[] constant(0) b = f32[] constant(1)"
                        " ROOT r = f32[16] rng(a, b), distribution=rng_uniform }";
    struct engine_executable *executable =
        compile_text(create_client((struct engine_client_options){}), model, "");
    float values[3][16];
    struct engine_execute_options options = {.random_state = (uint64_t[2]){}};
    for (int i = 0; i < 3; i++)
        ck_assert(engine_execute(executable, nullptr, (void *[]){values[i]},
                                 i < 2 ? &options : &default_options, &error));
    ck_assert_mem_ne(values[0], values[1], sizeof values[0]);
    ck_assert_mem_eq(values[0], values[2], sizeof values[0]);
}
END_TEST

static void count_step(void *count, const struct hlo_instruction *, void *const *, uint64_t,
                       uint64_t)
{
    ++*(size_t *)count;
}

START_TEST(observer_sees_only_its_own_execution)
{
    struct engine_executable *executable =
        compile_text(create_client((struct engine_client_options){}), reverse_model, "-O0");
    size_t step_count = 0;
    struct engine_execute_options options = {
        .observer = &(struct rt_observer){.step = count_step, .context = &step_count}};
    int32_t values[LENGTH] = {};
    ck_assert(
        engine_execute(executable, (const void *[]){values}, (void *[]){values}, &options, &error));
    ck_assert(engine_execute(executable, (const void *[]){values}, (void *[]){values},
                             &default_options, &error));
    ck_assert_uint_eq(step_count, 3);
}
END_TEST

UNIT_TESTS(execute, outputs_that_overlap_inputs_are_correct,
           outputs_that_overlap_each_other_are_rejected, donated_cache_is_updated_in_place,
           buffer_that_is_donated_twice_has_one_successor,
           core_limit_rejects_outputs_unless_an_input_is_donated,
           random_state_belongs_to_the_caller_and_advances, observer_sees_only_its_own_execution)
