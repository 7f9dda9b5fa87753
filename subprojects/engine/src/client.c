#include "client.h"

constexpr uint64_t DEFAULT_CACHE_LIMIT = 1 << 30;

struct client_creation {
    const struct engine_client_options *options;
    struct engine_client *client;
};

[[nodiscard]] static bool create_client(struct nx_arena *arena, void *context, struct nx_error *)
{
    struct client_creation *creation = context;
    const struct engine_client_options *options = creation->options;
    struct engine_client *client = NX_NEW(arena, struct engine_client, 1);
    client->arena = arena;
    client->thread_pool = rt_thread_pool_new(arena, options->thread_count);
    client->core_count = options->core_count ? options->core_count : 1;
    client->cores = NX_NEW(arena, struct engine_core, client->core_count);
    client->core_memory_limit =
        options->core_memory_limit ? options->core_memory_limit : UINT64_MAX;
    client->cache.limit_bytes = options->cache_limit ? options->cache_limit : DEFAULT_CACHE_LIMIT;
    creation->client = client;
    return true;
}

struct engine_client *engine_client_new(const struct engine_client_options *options,
                                        struct nx_error *error)
{
    struct client_creation creation = {.options = options};
    return nx_guard_and_retain(create_client, &creation, error) ? creation.client : nullptr;
}

void engine_client_free(struct engine_client *client)
{
    if (!client)
        return;
    engine_trim_cache(client);
    nx_arena_free(client->arena);
}

size_t engine_get_core_count(const struct engine_client *client)
{
    return client->core_count;
}

struct engine_memory_stats engine_get_memory_stats(const struct engine_client *client,
                                                   size_t core_index)
{
    const struct engine_core *core = &client->cores[core_index];
    return (struct engine_memory_stats){client->core_memory_limit, core->in_use_bytes,
                                        core->peak_bytes};
}

uint64_t engine_get_cached_bytes(const struct engine_client *client)
{
    return client->cache.cached_bytes;
}

void engine_trim_cache(struct engine_client *client)
{
    engine_clear_block_cache(&client->cache);
}

bool engine_charge_core(struct engine_client *client, size_t core_index, uint64_t bytes,
                        struct nx_error *error)
{
    if (core_index == ENGINE_NO_CORE)
        return true;
    if (core_index >= client->core_count)
        return nx_fail(error, "core index %zu is out of range: the core count is %zu", core_index,
                       client->core_count);
    if (bytes == 0)
        return true;
    struct engine_core *core = &client->cores[core_index];
    uint64_t in_use = core->in_use_bytes;
    do {
        if (bytes > client->core_memory_limit - in_use) {
            nx_fail(error, "out of memory on core %zu: cannot allocate %s with %s of %s in use",
                    core_index, nx_format_size(bytes).text, nx_format_size(in_use).text,
                    nx_format_size(client->core_memory_limit).text);
            error->kind = NX_ERROR_OUT_OF_MEMORY;
            return nx_set_hint(
                error, "free or donate buffers, use smaller shapes, or shard across more cores");
        }
    } while (!atomic_compare_exchange_weak(&core->in_use_bytes, &in_use, in_use + bytes));
    uint64_t peak = core->peak_bytes;
    while (peak < in_use + bytes &&
           !atomic_compare_exchange_weak(&core->peak_bytes, &peak, in_use + bytes)) {
    }
    return true;
}

void engine_credit_core(struct engine_client *client, size_t core_index, uint64_t bytes)
{
    if (core_index != ENGINE_NO_CORE && bytes)
        client->cores[core_index].in_use_bytes -= bytes;
}
