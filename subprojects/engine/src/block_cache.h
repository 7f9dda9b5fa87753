/* Host memory for buffers and workspaces. Large freed blocks are cached for reuse, so that a
 * repeated execution takes no page faults. All functions are thread-safe. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* Each power of two is divided into 1 << ENGINE_SIZE_CLASS_BITS size classes. */
constexpr unsigned ENGINE_SIZE_CLASS_BITS = 5;

/* Empty when zeroed, except for `limit_bytes`. */
struct engine_block_cache {
    uint64_t limit_bytes;
    _Atomic uint64_t cached_bytes;
    struct engine_block *all_blocks; /* the least recently freed first */
    struct engine_block *blocks_by_class[64 << ENGINE_SIZE_CLASS_BITS];
};

/* Returns `size` uninitialized bytes, aligned to 64. */
[[nodiscard]] void *engine_allocate_block(struct engine_block_cache *cache, size_t size,
                                          struct nx_error *error);
/* `size` is that of the allocation. `data` may be null. */
void engine_free_block(struct engine_block_cache *cache, void *data, size_t size);
void engine_clear_block_cache(struct engine_block_cache *cache);
