#include "base/map.h"

#include "base/hash.h"

#include <string.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)nx_hash(0, key, size))
#define uthash_malloc(size) nx_alloc(map->arena, size, 1)
#define uthash_free(pointer, size) ((void)0)
#include <uthash.h>

struct entry {
    UT_hash_handle hh;
    void *value;
    char key[];
};

struct nx_map {
    struct nx_arena *arena;
    struct entry *entries;
};

struct nx_map *nx_map_new(struct nx_arena *arena)
{
    struct nx_map *map = NX_NEW(arena, struct nx_map, 1);
    map->arena = arena;
    return map;
}

void *nx_map_get(const struct nx_map *map, const void *key, size_t key_size)
{
    struct entry *entry;
    HASH_FIND(hh, map->entries, key_size ? key : "", key_size, entry);
    return entry ? entry->value : nullptr;
}

void **nx_map_get_slot(struct nx_map *map, const void *key, size_t key_size)
{
    if (key_size == 0)
        key = "";
    unsigned hash;
    struct entry *entry;
    HASH_VALUE(key, key_size, hash);
    HASH_FIND_BYHASHVALUE(hh, map->entries, key, key_size, hash, entry);
    if (!entry) {
        entry = nx_alloc(map->arena, sizeof *entry + key_size, 1);
        memcpy(entry->key, key, key_size);
        HASH_ADD_KEYPTR_BYHASHVALUE(hh, map->entries, entry->key, key_size, hash, entry);
    }
    return &entry->value;
}
