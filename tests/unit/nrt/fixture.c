#include "fixture.h"

#include "engine/engine.h"

#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

const char step_model[] = "HloModule step\n"
                          "ENTRY main {\n"
                          "  x = s32[64] parameter(0)\n"
                          "  y = s32[64] parameter(1)\n"
                          "  reversed = s32[64] reverse(x), dimensions={0}\n"
                          "  ROOT sum = s32[64] add(reversed, y)\n"
                          "}\n";

static int saved_stderr;

void start_log_capture(void)
{
    int fd = memfd_create("log", 0);
    saved_stderr = dup(STDERR_FILENO);
    dup2(fd, STDERR_FILENO);
    close(fd);
}

const char *stop_log_capture(void)
{
    constexpr size_t capacity = 4096;
    char *text = NX_NEW(test_arena, char, capacity + 1);
    ssize_t size = pread(STDERR_FILENO, text, capacity, 0);
    dup2(saved_stderr, STDERR_FILENO);
    close(saved_stderr);
    ck_assert_int_ge(size, 0);
    return text;
}

static void close_runtime(void *)
{
    nrt_close();
}

void init_runtime(void)
{
    ASSERT_OK(nrt_init(NRT_FRAMEWORK_NONE, "", ""));
    nx_arena_own(test_arena, close_runtime, nullptr);
}

struct nx_bytes compile_neff(const char *text)
{
    struct nx_error error = {};
    struct engine_client *client = engine_client_new(&(struct engine_client_options){}, &error);
    struct engine_options *options =
        engine_options_new(nx_split_string(test_arena, "--target trn2", " "), &error);
    struct engine_executable *executable =
        engine_compile(client, (struct nx_bytes){(const uint8_t *)text, strlen(text)}, "model",
                       options, nullptr, &error);
    ck_assert_msg(executable, "%s", error.message);
    struct engine_buffer *buffer = engine_serialize(executable, "test", &error);
    size_t size = engine_get_buffer_size(buffer);
    struct nx_bytes neff = {nx_copy_array(test_arena, engine_get_buffer_data(buffer), size, 1),
                            size};
    engine_buffer_free(buffer);
    engine_executable_free(executable);
    engine_options_free(options);
    engine_client_free(client);
    return neff;
}

static void unload_model(void *model)
{
    ASSERT_OK(nrt_unload(model));
}

struct nrt_model *load_text(const char *text, int core_index)
{
    struct nx_bytes neff = compile_neff(text);
    struct nrt_model *model;
    ASSERT_OK(nrt_load(neff.data, neff.size, core_index, 1, &model));
    /* Clients free the NEFF after loading it. */
    memset((void *)neff.data, 0xff, neff.size);
    nx_arena_own(test_arena, unload_model, model);
    return model;
}

static void free_tensor(void *tensor)
{
    nrt_tensor_free(&(struct nrt_tensor *){tensor});
}

struct nrt_tensor *create_tensor(size_t size, const void *data)
{
    struct nrt_tensor *tensor;
    ASSERT_OK(nrt_tensor_allocate(NRT_PLACEMENT_DEVICE, 0, size, "weights", &tensor));
    nx_arena_own(test_arena, free_tensor, tensor);
    if (data)
        ASSERT_OK(nrt_tensor_write(tensor, data, 0, size));
    return tensor;
}

struct nrt_tensor *create_slice(struct nrt_tensor *source, size_t offset, size_t size)
{
    struct nrt_tensor *slice;
    ASSERT_OK(nrt_tensor_allocate_slice(source, offset, size, nullptr, &slice));
    nx_arena_own(test_arena, free_tensor, slice);
    return slice;
}

static void destroy_set(void *set)
{
    nrt_destroy_tensor_set(&(struct nrt_tensor_set *){set});
}

struct nrt_tensor_set *create_set(const char *prefix, struct nrt_tensor *const *tensors)
{
    struct nrt_tensor_set *set;
    ASSERT_OK(nrt_allocate_tensor_set(&set));
    nx_arena_own(test_arena, destroy_set, set);
    for (size_t i = 0; tensors[i]; i++)
        ASSERT_OK(nrt_add_tensor_to_tensor_set(set, nx_format(test_arena, "%s%zu", prefix, i),
                                               tensors[i]));
    return set;
}

const int32_t *make_sequence(void)
{
    int32_t *values = NX_NEW(test_arena, int32_t, LENGTH);
    for (size_t i = 0; i < LENGTH; i++)
        values[i] = (int32_t)i;
    return values;
}

size_t get_used_bytes(uint32_t core_index)
{
    struct nrt_memory_stats stats;
    ASSERT_OK(nrt_get_vnc_memory_stats(core_index, &stats, sizeof stats, nullptr));
    return stats.used_bytes;
}

void wait_for_request(uint64_t sequence_id)
{
    int event_fd = eventfd(0, 0);
    eventfd_t count = 0;
    bool is_completed = false;
    ASSERT_OK(nrta_event_register_seq_id_completion(sequence_id, event_fd));
    ck_assert_int_eq(eventfd_read(event_fd, &count), 0);
    ASSERT_OK(nrta_is_completed(sequence_id, &is_completed));
    ck_assert(count == 1 && is_completed);
    close(event_fd);
}
