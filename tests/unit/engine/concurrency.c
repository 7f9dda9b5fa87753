/* Threads, fork() and cancellation. */
#include "fixture.h"

#include <dirent.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __SANITIZE_THREAD__
/* By default, ThreadSanitizer ends a forked child that starts a thread. */
const char *__tsan_default_options(void);
[[gnu::no_sanitize("thread")]] const char *__tsan_default_options(void)
{
    return "die_after_fork=0";
}
#endif

constexpr size_t THREAD_COUNT = 8;
constexpr size_t LARGE_LENGTH = 1 << 17;

/* x -> 2 * reverse(x), on enough elements that the kernels use the thread pool. */
static const char large_model[] = "HloModule m ENTRY e { x = s32[131072] parameter(0)"
                                  " r = s32[131072] reverse(x), dimensions={0}"
                                  " ROOT y = s32[131072] add(r, r) }";

static bool execute_large_model(struct engine_client *client,
                                const struct engine_executable *executable, int32_t offset)
{
    struct nx_error error;
    struct engine_buffer *input =
        engine_buffer_new(client, 0, LARGE_LENGTH * sizeof(int32_t), &error);
    struct engine_buffer *output;
    int32_t *values = engine_get_buffer_data(input);
    for (size_t i = 0; i < LARGE_LENGTH; i++)
        values[LARGE_LENGTH - 1 - i] = (int32_t)i + offset;
    struct engine_execute_options options = {.core_indices = (size_t[]){0}, .core_count = 1};
    bool is_correct =
        engine_execute_buffers(executable, &input, (bool[]){offset % 2}, &output, &options, &error);
    values = is_correct ? engine_get_buffer_data(output) : nullptr;
    for (size_t i = 0; is_correct && i < LARGE_LENGTH; i++)
        is_correct = values[i] == 2 * ((int32_t)i + offset);
    engine_buffer_free(input);
    engine_buffer_free(output);
    return is_correct;
}

struct shared_state {
    struct engine_client *client;
    struct engine_options *options;
    const struct engine_executable *executables[2];
    atomic_int next_offset, failure_count;
};

static void *compile_and_execute(void *context)
{
    struct shared_state *shared = context;
    struct nx_error error;
    struct engine_executable *own = engine_compile(shared->client, text_to_bytes(large_model), "m",
                                                   shared->options, nullptr, &error);
    struct engine_buffer *neff = engine_serialize(shared->executables[0], "1.0", &error);
    shared->failure_count += !own || !neff || !execute_large_model(shared->client, own, 0);
    engine_buffer_free(neff);
    engine_executable_free(own);
    for (int i = 0; i < 12; i++)
        shared->failure_count +=
            !execute_large_model(shared->client, shared->executables[i % 2], shared->next_offset++);
    return nullptr;
}

START_TEST(threads_share_a_client_options_and_executables)
{
    struct engine_client *client = create_client((struct engine_client_options){.thread_count = 4});
    struct shared_state shared = {.client = client,
                                  .options =
                                      create_options("--internal-suppress-error=NCC_EVRF001"),
                                  .executables = {compile_text(client, large_model, "-O0"),
                                                  compile_text(client, large_model, "-O2")}};
    pthread_t threads[THREAD_COUNT];
    for (size_t i = 0; i < THREAD_COUNT; i++)
        ck_assert_int_eq(pthread_create(&threads[i], nullptr, compile_and_execute, &shared), 0);
    for (size_t i = 0; i < THREAD_COUNT; i++)
        pthread_join(threads[i], nullptr);
    ck_assert_int_eq(shared.failure_count, 0);
    ck_assert_uint_eq(engine_get_memory_stats(client, 0).in_use_bytes, 0);
}
END_TEST

static size_t count_process_threads(void)
{
    DIR *directory = opendir("/proc/self/task");
    size_t count = 0;
    for (struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

START_TEST(forked_child_starts_its_own_workers)
{
    struct engine_client *client = create_client((struct engine_client_options){.thread_count = 2});
    struct engine_executable *executable = compile_text(client, large_model, "-O0");
    ck_assert(execute_large_model(client, executable, 0));
    for (int should_execute = 0; should_execute < 2; should_execute++) {
#ifdef __SANITIZE_THREAD__
        /* ThreadSanitizer aborts if a new thread reuses the stack of a thread of the parent. */
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, 64 << 20);
        pthread_setattr_default_np(&attributes);
#endif
        pid_t child = fork();
        if (child == 0) {
            size_t initial_count = count_process_threads();
            bool passed = !should_execute || (execute_large_model(client, executable, 1) &&
                                              count_process_threads() > initial_count);
            nx_arena_free(test_arena);
            _exit(!passed);
        }
        int status;
        ck_assert_int_eq(waitpid(child, &status, 0), child);
        ck_assert_int_eq(status, 0);
    }
    ck_assert(execute_large_model(client, executable, 2));
}
END_TEST

struct cancellation {
    atomic_bool has_started, flag;
};

static void record_start(void *context, const char *, const char *)
{
    ((struct cancellation *)context)->has_started = true;
}

static void *cancel_after_start(void *context)
{
    struct cancellation *cancellation = context;
    while (!cancellation->has_started)
        sched_yield();
    usleep(1000);
    cancellation->flag = true;
    return nullptr;
}

#define INFINITE_LOOP(header, body)                                                                \
    "HloModule m" header "\n"                                                                      \
    "max { a = s32[] parameter(0) b = s32[] parameter(1) ROOT c = s32[] maximum(a, b) }\n"         \
    "test { x = s32[] parameter(0) n = s32[] constant(5) ROOT r = pred[] compare(x, n), "          \
    "direction=LT }\n"                                                                             \
    "body { x = s32[] parameter(0) ROOT y = s32[] " body " }\n"                                    \
    "ENTRY e { x = s32[] parameter(0) n = s32[] negate(x) ROOT w = s32[] while(n), "               \
    "condition=test, body=body }"

START_TEST(cancellation_ends_an_infinite_loop)
{
    static const char *const models[] = {
        INFINITE_LOOP("", "negate(x)"),
        INFINITE_LOOP(", replica_count=2", "all-reduce(x), replica_groups={}, to_apply=max"),
    };
    struct engine_client *client = create_client((struct engine_client_options){.thread_count = 2});
    for (size_t i = 0; i < 2 * NX_COUNT(models); i++) {
        struct engine_executable *executable =
            compile_text(client, models[i / 2], i % 2 ? "-O2" : "-O0");
        struct cancellation cancellation = {};
        struct engine_execute_options options = {
            .cancel_flag = &cancellation.flag,
            .activity = &(struct nx_activity){.on_item = record_start, .context = &cancellation}};
        pthread_t thread;
        ck_assert_int_eq(pthread_create(&thread, nullptr, cancel_after_start, &cancellation), 0);
        int32_t input = 1, results[2];
        const void *inputs[] = {&input, &input};
        void *outputs[] = {&results[0], &results[1]};
        struct nx_error error;
        ck_assert(!engine_execute(executable, inputs, outputs, &options, &error));
        ck_assert_int_eq(error.kind, NX_ERROR_CANCELLED);
        pthread_join(thread, nullptr);

        input = -7;
        cancellation.flag = false;
        ck_assert(engine_execute(executable, inputs, outputs, &options, &error));
        ck_assert_int_eq(results[0], 7);
    }
}
END_TEST

UNIT_TESTS(concurrency, threads_share_a_client_options_and_executables,
           forked_child_starts_its_own_workers, cancellation_ends_an_infinite_loop)
