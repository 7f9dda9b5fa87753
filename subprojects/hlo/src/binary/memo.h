/* A fixed-size, direct-mapped cache of decoded or encoded values. A module repeats a few shapes,
 * origins and attribute sets many times, so most are converted once and then shared. A colliding
 * key evicts the previous entry of its slot. */
#pragma once

#include "base/hash.h"
#include "base/text.h"

#include <string.h>

struct memo_slot {
    struct nx_bytes key;
    const void *value;
    size_t size; /* the size of `value`, if the caller needs it */
};

struct memo {
    struct memo_slot *slots;
    size_t mask;
};

static inline struct memo memo_new(struct nx_arena *arena, size_t instruction_count)
{
    size_t count = 16;
    while (count < instruction_count / 4 && count < 4096)
        count *= 2;
    return (struct memo){NX_NEW(arena, struct memo_slot, count), count - 1};
}

/* Returns the slot for `key`; its value is NULL on a miss. `key` must outlive `memo`, or the caller
 * must store a persistent copy in the slot. */
static inline struct memo_slot *memo_find_by_content(struct memo memo, struct nx_bytes key)
{
    struct memo_slot *slot = &memo.slots[nx_hash(0, key.data, key.size) & memo.mask];
    if (slot->key.size != key.size || (key.size && memcmp(slot->key.data, key.data, key.size) != 0))
        *slot = (struct memo_slot){.key = key};
    return slot;
}

/* Returns the slot for the immutable `object`, keyed by its address and `number`. */
static inline struct memo_slot *memo_find_by_address(struct memo memo, const void *object,
                                                     size_t number)
{
    struct memo_slot *slot = &memo.slots[nx_hash_integer(number, (uintptr_t)object) & memo.mask];
    if (slot->key.data != object || slot->key.size != number)
        *slot = (struct memo_slot){.key = {object, number}};
    return slot;
}

/* Accessors for a memo whose values are encoded bytes. */
static inline struct nx_bytes memo_get_bytes(const struct memo_slot *slot)
{
    return (struct nx_bytes){slot->value, slot->size};
}

static inline struct nx_bytes memo_store_bytes(struct memo_slot *slot, struct nx_bytes bytes)
{
    slot->value = bytes.data;
    slot->size = bytes.size;
    return bytes;
}
