/* Allocation failures, leaks and the reuse of memory. The linker redirects the allocation functions
 * of nxcc's libraries to the wrappers below; see meson.build. */
#include "fixture.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

static thread_local size_t allocations_until_failure; /* 0 disables the injection */
/* libarchive may be linked statically. It aborts on some failures of malloc(), so only nx_alloc()
 * fails while this is set. */
static thread_local bool is_using_libarchive;
static thread_local size_t system_allocation_count;
static thread_local ptrdiff_t live_block_count;

static bool should_fail(void)
{
    return allocations_until_failure && --allocations_until_failure == 0;
}

static bool should_system_allocation_fail(void)
{
    return !is_using_libarchive && should_fail();
}

static void *record_allocation(void *block)
{
    system_allocation_count++;
    live_block_count += block != nullptr;
    return block;
}

/* NOLINTBEGIN(bugprone-reserved-identifier) */
#define DECLARE_WRAPPER(name) typeof(name) __real_##name, __wrap_##name
DECLARE_WRAPPER(nx_alloc);
DECLARE_WRAPPER(malloc);
DECLARE_WRAPPER(calloc);
DECLARE_WRAPPER(aligned_alloc);
DECLARE_WRAPPER(posix_memalign);
DECLARE_WRAPPER(realloc);
DECLARE_WRAPPER(strdup);
DECLARE_WRAPPER(free);

void *__wrap_nx_alloc(struct nx_arena *arena, size_t count, size_t size)
{
    return should_fail() ? __real_nx_alloc(arena, SIZE_MAX, 2)
                         : __real_nx_alloc(arena, count, size);
}

void *__wrap_malloc(size_t size)
{
    return should_system_allocation_fail() ? nullptr : record_allocation(__real_malloc(size));
}

void *__wrap_calloc(size_t count, size_t size)
{
    return should_system_allocation_fail() ? nullptr
                                           : record_allocation(__real_calloc(count, size));
}

void *__wrap_aligned_alloc(size_t alignment, size_t size)
{
    return should_system_allocation_fail()
               ? nullptr
               : record_allocation(__real_aligned_alloc(alignment, size));
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    if (should_system_allocation_fail() || __real_posix_memalign(block, alignment, size) != 0)
        return ENOMEM;
    record_allocation(*block);
    return 0;
}

/* Only libarchive calls these two, which are wrapped to balance its calls of free(). */
void *__wrap_realloc(void *block, size_t size)
{
    return block ? __real_realloc(block, size) : __wrap_malloc(size);
}

char *__wrap_strdup(const char *text)
{
    return record_allocation(__real_strdup(text));
}

void __wrap_free(void *block)
{
    live_block_count -= block != nullptr;
    __real_free(block);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* Executes reverse_model on a donated buffer, and then on overlapping pointers. */
[[nodiscard]] static bool execute_reverse_model(struct engine_client *client,
                                                const struct engine_executable *executable,
                                                struct nx_error *error)
{
    struct engine_execute_options options = {.core_indices = (size_t[]){0}, .core_count = 1};
    struct engine_buffer *input = engine_buffer_new(client, 0, VECTOR_BYTES, error),
                         *output = nullptr;
    if (!input)
        return false;
    fill_sequence(engine_get_buffer_data(input), LENGTH);
    int32_t values[LENGTH];
    fill_sequence(values, LENGTH);
    bool succeeded =
        engine_execute_buffers(executable, &input, (bool[]){true}, &output, &options, error) &&
        engine_execute(executable, (const void *[]){values}, (void *[]){values}, &options, error);
    if (succeeded &&
        !(is_reversed_sequence(values) && is_reversed_sequence(engine_get_buffer_data(output))))
        ck_abort_msg("the result of reverse_model is wrong");
    engine_buffer_free(input);
    engine_buffer_free(output);
    return succeeded;
}

/* Creates, uses and frees every type of object. */
[[nodiscard]] static bool run_lifecycle(struct nx_error *error)
{
    struct nx_string_list flags = {(const char *[]){"--target", "trn1"}, 2, 2};
    struct engine_client *client = engine_client_new(&(struct engine_client_options){}, error);
    struct engine_options *options = client ? engine_options_new(flags, error) : nullptr;
    struct engine_executable *compiled =
        options ? engine_compile(client, text_to_bytes(reverse_model), "m", options, nullptr, error)
                : nullptr;
    engine_options_free(options);
    is_using_libarchive = true;
    struct engine_buffer *neff = compiled ? engine_serialize(compiled, "1.0", error) : nullptr;
    struct engine_executable *loaded =
        neff ? engine_load(
                   client,
                   (struct nx_bytes){engine_get_buffer_data(neff), engine_get_buffer_size(neff)},
                   "m.neff", &(struct engine_load_options){}, error)
             : nullptr;
    is_using_libarchive = false;
    bool succeeded = loaded && execute_reverse_model(client, compiled, error) &&
                     execute_reverse_model(client, loaded, error);
    engine_buffer_free(neff);
    engine_executable_free(loaded);
    engine_executable_free(compiled);
    if (client && engine_get_memory_stats(client, 0).in_use_bytes != 0)
        ck_abort_msg("core 0 is still charged");
    engine_client_free(client);
    return succeeded;
}

START_TEST(every_allocation_failure_is_an_error_without_a_leak)
{
    size_t failing_index = 0;
    for (bool was_injected = true; was_injected;) {
        struct nx_error error = {};
        live_block_count = 0;
        allocations_until_failure = ++failing_index;
        bool succeeded = run_lifecycle(&error);
        was_injected = allocations_until_failure == 0;
        allocations_until_failure = 0;
        ptrdiff_t leaked_count = live_block_count;
        ck_assert_msg(succeeded || (was_injected && error.kind == NX_ERROR_OUT_OF_MEMORY),
                      "allocation %zu: %s", failing_index, error.message);
        ck_assert_msg(leaked_count == 0, "allocation %zu: %td blocks leaked", failing_index,
                      leaked_count);
    }
    ck_assert_uint_gt(failing_index, 100);
}
END_TEST

START_TEST(repeated_compiles_and_executions_use_constant_memory)
{
    struct engine_client *client = create_client((struct engine_client_options){});
    struct engine_options *options = create_options("");
    constexpr int WARMUP_CYCLES = 100;
    size_t initial_heap_bytes = 0;
    ptrdiff_t initial_block_count = 0;
    for (int cycle = 0; cycle < WARMUP_CYCLES + 10000; cycle++) {
        if (cycle == WARMUP_CYCLES) {
            initial_heap_bytes = mallinfo2().uordblks;
            initial_block_count = live_block_count;
        }
        struct nx_error error;
        struct engine_executable *executable =
            engine_compile(client, text_to_bytes(reverse_model), "m", options, nullptr, &error);
        if (!executable || !execute_reverse_model(client, executable, &error))
            ck_abort_msg("%s", error.message);
        engine_executable_free(executable);
    }
    ptrdiff_t leaked_count = live_block_count - initial_block_count;
    ck_assert_int_eq(leaked_count, 0);
    /* Covers other libraries too. The smallest leak in each cycle would add 320,000 bytes. */
    ck_assert_uint_lt(mallinfo2().uordblks, initial_heap_bytes + 100000);
}
END_TEST

START_TEST(freed_blocks_are_reused_within_the_cache_limit)
{
    constexpr size_t CACHE_LIMIT = 5 << 20;
    struct engine_client *client =
        create_client((struct engine_client_options){.cache_limit = CACHE_LIMIT});
    struct engine_executable *executable = compile_text(client, reverse_model, "-O0");
    struct nx_error error;
    int32_t values[LENGTH] = {};
    size_t allocation_counts[2];
    for (int i = 0; i < 2; i++) {
        system_allocation_count = 0;
        bool succeeded = engine_execute(executable, (const void *[]){values}, (void *[]){values},
                                        &(struct engine_execute_options){}, &error);
        allocation_counts[i] = system_allocation_count;
        ck_assert(succeeded);
    }
    ck_assert_uint_gt(allocation_counts[0], 0);
    ck_assert_uint_eq(allocation_counts[1], 0);

    for (size_t size = 1; size < 2 * CACHE_LIMIT; size += size / 4 + 1) {
        engine_buffer_free(engine_buffer_new(client, 0, size, &error));
        ck_assert_uint_le(engine_get_cached_bytes(client), CACHE_LIMIT);
    }
    ck_assert_uint_gt(engine_get_cached_bytes(client), 0);
    engine_trim_cache(client);
    ck_assert_uint_eq(engine_get_cached_bytes(client), 0);
}
END_TEST

UNIT_TESTS(memory, every_allocation_failure_is_an_error_without_a_leak,
           repeated_compiles_and_executions_use_constant_memory,
           freed_blocks_are_reused_within_the_cache_limit)
