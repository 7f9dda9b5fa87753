/* What executing on pointers and executing on buffers share. */
#pragma once

#include "executable.h"

/* Memory for the duration of one call: on the stack if it fits, else a block of the client's cache.
 * It needs no initialization. */
struct engine_scratch {
    void *block;
    size_t size;
    alignas(64) char stack_bytes[2048];
};

[[nodiscard]] static inline void *engine_acquire_scratch(struct engine_client *client,
                                                         struct engine_scratch *scratch,
                                                         size_t size, struct nx_error *error)
{
    scratch->size = size;
    scratch->block = nullptr;
    if (size <= sizeof scratch->stack_bytes)
        return scratch->stack_bytes;
    return scratch->block = engine_allocate_block(&client->cache, size, error);
}

static inline void engine_release_scratch(struct engine_client *client,
                                          struct engine_scratch *scratch)
{
    engine_free_block(&client->cache, scratch->block, scratch->size);
}

enum engine_execution_result {
    ENGINE_REJECTED, /* no kernel ran, so no memory was written */
    ENGINE_FAILED,
    ENGINE_SUCCEEDED,
};

/* Implements engine_execute(). */
[[nodiscard]] enum engine_execution_result
engine_execute_pointers(const struct engine_executable *executable, const void *const *inputs,
                        void *const *outputs, const struct engine_execute_options *options,
                        struct nx_error *error);
