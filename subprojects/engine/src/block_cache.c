#include "block_cache.h"

#include "admission.h"
#include "base/number.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <utlist.h>

constexpr size_t BLOCK_ALIGNMENT = 64;
constexpr size_t MIN_CACHED_BYTES = 4 << 10;
constexpr size_t HUGE_PAGE_BYTES = 2 << 20;

/* Stored in the first bytes of a cached block. */
struct engine_block {
    struct engine_block *prev, *next;             /* in `all_blocks` */
    struct engine_block *class_prev, *class_next; /* in `blocks_by_class` */
    size_t capacity;
};

/* Protects every cache. It is held across fork(), so a child finds the lists consistent. */
static pthread_mutex_t cache_mutex = PTHREAD_MUTEX_INITIALIZER;

static void lock_caches(void)
{
    pthread_mutex_lock(&cache_mutex);
}

static void unlock_caches(void)
{
    pthread_mutex_unlock(&cache_mutex);
}

[[gnu::constructor]] static void register_fork_handlers(void)
{
    pthread_atfork(lock_caches, unlock_caches, unlock_caches);
}

/* Returns log2 of the distance between the size classes around `size`. */
static unsigned get_class_shift(size_t size)
{
    return 63 - (unsigned)__builtin_clzll(size) - ENGINE_SIZE_CLASS_BITS;
}

static size_t get_capacity(size_t size)
{
    return size < MIN_CACHED_BYTES ? nx_round_up(NX_MAX(size, 1), BLOCK_ALIGNMENT)
                                   : nx_round_up(size, (size_t)1 << get_class_shift(size));
}

static struct engine_block **get_class_list(struct engine_block_cache *cache, size_t capacity)
{
    unsigned shift = get_class_shift(capacity);
    return &cache->blocks_by_class[(shift << ENGINE_SIZE_CLASS_BITS) + (capacity >> shift)];
}

/* The caller holds `cache_mutex`. */
static void remove_block(struct engine_block_cache *cache, struct engine_block *block)
{
    struct engine_block **class_list = get_class_list(cache, block->capacity);
    DL_DELETE(cache->all_blocks, block);
    DL_DELETE2(*class_list, block, class_prev, class_next);
    cache->cached_bytes -= block->capacity;
}

/* Frees the least recently used blocks until at most `max_bytes` are cached. The caller holds
 * `cache_mutex`. */
static void evict_blocks(struct engine_block_cache *cache, uint64_t max_bytes)
{
    while (cache->all_blocks && cache->cached_bytes > max_bytes) {
        struct engine_block *block = cache->all_blocks;
        remove_block(cache, block);
        free(block);
    }
}

void engine_clear_block_cache(struct engine_block_cache *cache)
{
    lock_caches();
    evict_blocks(cache, 0);
    unlock_caches();
}

[[nodiscard]] static void *find_cached_block(struct engine_block_cache *cache, size_t capacity)
{
    if (capacity < MIN_CACHED_BYTES)
        return nullptr;
    lock_caches();
    struct engine_block *block = *get_class_list(cache, capacity);
    if (block)
        remove_block(cache, block);
    unlock_caches();
    return block;
}

[[nodiscard]] static void *allocate_from_system(size_t size)
{
    if (size > engine_get_available_memory(size))
        return nullptr;
    size_t capacity = get_capacity(size);
    if (capacity < HUGE_PAGE_BYTES)
        return aligned_alloc(BLOCK_ALIGNMENT, capacity);
    void *data;
    if (posix_memalign(&data, HUGE_PAGE_BYTES, capacity) != 0)
        return nullptr;
    /* Huge pages reduce page faults and TLB misses. This is only advice, so failure is harmless. */
    madvise(data, size, MADV_HUGEPAGE);
    return data;
}

void *engine_allocate_block(struct engine_block_cache *cache, size_t size, struct nx_error *error)
{
    void *data = nullptr;
    if (size <= SIZE_MAX / 2) {
        data = find_cached_block(cache, get_capacity(size));
        if (!data)
            data = allocate_from_system(size);
        if (!data && cache->cached_bytes) {
            engine_clear_block_cache(cache);
            data = allocate_from_system(size);
        }
    }
    if (!data)
        engine_report_allocation_failure(size, error);
    return data;
}

void engine_free_block(struct engine_block_cache *cache, void *data, size_t size)
{
    if (!data)
        return;
    size_t capacity = get_capacity(size);
    if (capacity < MIN_CACHED_BYTES || capacity > cache->limit_bytes) {
        free(data);
        return;
    }
    struct engine_block *block = data, **class_list = get_class_list(cache, capacity);
    block->capacity = capacity;
    lock_caches();
    evict_blocks(cache, cache->limit_bytes - capacity);
    DL_APPEND(cache->all_blocks, block);
    DL_PREPEND2(*class_list, block, class_prev, class_next);
    cache->cached_bytes += capacity;
    unlock_caches();
}
