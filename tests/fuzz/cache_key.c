/* Hashes a model for the cache, and reads the same bytes as a stored key. */
#include "vendor/cache_key.h"
#include "fuzz.h"

#include <stdlib.h>
#include <string.h>

[[nodiscard]] static bool check_key_round_trip(struct nx_arena *arena, void *context,
                                               struct nx_error *)
{
    const struct nx_bytes *input = context;
    cache_parts_compare(arena, cache_parts_read(arena, *input), (struct cache_parts){0});
    struct cache_key *key = cache_key_from_model(arena, *input);
    cache_key_finish(key, "1", "");
    if (cache_parts_compare(arena, key->parts, cache_parts_read(arena, key->bytes)).count != 0)
        abort();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_error error = {0};
    (void)nx_run_guarded(check_key_round_trip, &(struct nx_bytes){data, size}, &error);
    return 0;
}
