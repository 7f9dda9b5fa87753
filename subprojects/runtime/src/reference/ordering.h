/* Sorting by keys: unsigned integers whose order is that of the values. */
#pragma once

#include "reference/loops.h"

struct rt_sort_entry {
    u64 key;
    size_t index;
};

/* Returns a loop that converts values of a non-complex `type` to u64 keys. Without `total_order`,
 * -0 equals +0. */
struct rt_elementwise rt_make_key_encoder(struct nx_arena *arena, enum nx_type type,
                                          bool total_order, bool descending);

/* Both sorts are stable, and need a `scratch` array of `count` entries. */
void rt_sort_by_key(struct rt_sort_entry *entries, struct rt_sort_entry *scratch, size_t count);
/* Produces a permutation of `entries` even if `less` is not a strict weak order. */
void rt_sort_by_comparator(struct rt_sort_entry *entries, struct rt_sort_entry *scratch,
                           size_t count, bool (*less)(void *context, size_t a, size_t b),
                           void *context);

/* One key of a lexicographic comparator. */
struct rt_sort_key {
    struct hlo_instruction *value; /* a function of the comparator's even parameters */
    bool total_order, descending;
};

constexpr int RT_MAX_SORT_KEYS = 8;

/* Fills `keys`, most significant first. Returns the key count, or 0 if `comparator` is not a
 * lexicographic comparison of keys. */
size_t rt_find_sort_keys(const struct hlo_computation *comparator, struct rt_sort_key *keys);
