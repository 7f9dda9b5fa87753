/* Sharded execution, donation and misuse. These tests also run under the sanitizers, which the
 * tests with JAX cannot. */
#include "fixture.h"

#include <string.h>

constexpr int32_t TYPE_S32 = 4;

/* Negates a 2x2 matrix. Each of two devices has one column, and donates it. */
static struct pjrt_executable *compile_negation()
{
    static char code[] = "HloModule m, input_output_alias={ {}: (0, {}, may-alias) }\n"
                         "ENTRY e { x = s32[2,2] parameter(0), sharding={devices=[1,2]0,1}\n"
                         "  ROOT y = s32[2,2] negate(x) }";
    static const uint8_t two_partitions[] = {0x1a, 2, 0x28, 2};
    struct pjrt_program program = {{sizeof program, nullptr}, code, strlen(code), "hlo", 3};
    struct pjrt_compile_args args = {.client = get_client(),
                                     .program = &program,
                                     .options = two_partitions,
                                     .options_size = sizeof two_partitions};
    CALL(CLIENT_COMPILE, &args);
    return args.executable;
}

static struct pjrt_buffer *create_column(int32_t device_id, int32_t top, int32_t bottom)
{
    struct pjrt_from_host_args args = {.client = get_client(),
                                       .data = (int32_t[]){top, bottom},
                                       .type = TYPE_S32,
                                       .dims = (int64_t[]){2, 1},
                                       .rank = 2,
                                       .device = get_device(device_id)};
    CALL(CLIENT_BUFFER_FROM_HOST_BUFFER, &args);
    return args.buffer;
}

static void assert_column(struct pjrt_buffer *buffer, int32_t top, int32_t bottom)
{
    int32_t values[2];
    struct pjrt_to_host_args args = {
        .buffer = buffer, .destination = values, .size = sizeof values};
    CALL(BUFFER_TO_HOST_BUFFER, &args);
    ck_assert_int_eq(values[0], top);
    ck_assert_int_eq(values[1], bottom);
}

static bool is_deleted(struct pjrt_buffer *buffer)
{
    struct pjrt_bool_args args = {.self.buffer = buffer};
    CALL(BUFFER_IS_DELETED, &args);
    return args.value;
}

static void destroy_columns(struct pjrt_buffer **columns)
{
    for (int i = 0; i < 2; i++) {
        struct pjrt_object_args args = {.self.buffer = columns[i]};
        CALL(BUFFER_DESTROY, &args);
    }
}

static int64_t get_bytes_in_use(int32_t device_id)
{
    struct pjrt_memory_stats_args args = {.device = get_device(device_id)};
    CALL(DEVICE_MEMORY_STATS, &args);
    return args.in_use_bytes;
}

static struct call_result negate_columns(struct pjrt_buffer **inputs, struct pjrt_buffer **outputs,
                                         const struct pjrt_execute_options *options)
{
    struct pjrt_execute_args args = {
        .executable = compile_negation(),
        .options = options,
        .arguments = (struct pjrt_buffer *const *[]){&inputs[0], &inputs[1]},
        .device_count = 2,
        .argument_count = 1,
        .outputs = (struct pjrt_buffer * *[]){&outputs[0], &outputs[1]},
    };
    struct call_result result = TRY_CALL(LOADED_EXECUTABLE_EXECUTE, &args);
    struct pjrt_object_args destruction = {.self.executable = args.executable};
    CALL(LOADED_EXECUTABLE_DESTROY, &destruction);
    return result;
}

START_TEST(donation_preserves_copy_of_shard)
{
    struct pjrt_buffer *x[] = {create_column(0, 1, 2), create_column(1, 3, 4)}, *y[2], *z[2];
    ck_assert_str_eq(negate_columns(x, y, nullptr).message, "");
    ck_assert(is_deleted(x[0]) && is_deleted(x[1]));
    struct pjrt_copy_args copy = {.self.buffer = y[1], .destination.device = get_device(0)};
    CALL(BUFFER_COPY_TO_DEVICE, &copy);
    ck_assert_str_eq(negate_columns(y, z, nullptr).message, "");
    assert_column(z[0], 1, 2);
    assert_column(z[1], 3, 4);
    assert_column(copy.copy, -3, -4);
    ck_assert_int_eq(get_bytes_in_use(0), 16);
    ck_assert_int_eq(get_bytes_in_use(1), 8);
    destroy_columns(x);
    destroy_columns(y);
    destroy_columns(z);
    destroy_columns((struct pjrt_buffer *[]){copy.copy, nullptr});
    ck_assert_int_eq(get_bytes_in_use(0) + get_bytes_in_use(1), 0);
}
END_TEST

START_TEST(keeps_non_donatable_argument)
{
    struct pjrt_buffer *x[] = {create_column(0, 1, 2), create_column(1, 3, 4)}, *y[2];
    struct pjrt_execute_options options = {.header = {sizeof options, nullptr},
                                           .non_donatable_indices = (int64_t[]){0},
                                           .non_donatable_count = 1};
    ck_assert_str_eq(negate_columns(x, y, &options).message, "");
    assert_column(x[1], 3, 4);
    assert_column(y[1], -3, -4);
    destroy_columns(x);
    destroy_columns(y);
}
END_TEST

START_TEST(rejects_deleted_argument_and_keeps_the_others)
{
    struct pjrt_buffer *x[] = {create_column(0, 1, 2), create_column(1, 3, 4)}, *y[2];
    struct pjrt_object_args deletion = {.self.buffer = x[1]};
    CALL(BUFFER_DELETE, &deletion);
    ck_assert_str_eq(negate_columns(x, y, nullptr).message,
                     "argument 0 of m: Buffer has been deleted or donated");
    assert_column(x[0], 1, 2);
    destroy_columns(x);
    ck_assert_int_eq(get_bytes_in_use(0) + get_bytes_in_use(1), 0);
}
END_TEST

UNIT_TESTS(execute, donation_preserves_copy_of_shard, keeps_non_donatable_argument,
           rejects_deleted_argument_and_keeps_the_others)
