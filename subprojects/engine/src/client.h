/* A client's state, and the memory accounts of its cores. */
#pragma once

#include "block_cache.h"
#include "engine/engine.h"

struct engine_core {
    _Atomic uint64_t in_use_bytes, peak_bytes;
};

struct engine_client {
    struct nx_arena *arena;
    struct rt_thread_pool *thread_pool;
    struct engine_core *cores;
    size_t core_count;
    uint64_t core_memory_limit;
    struct engine_block_cache cache;
};
