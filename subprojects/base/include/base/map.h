/* A hash table from byte strings to pointers, in an arena. */
#pragma once

#include "base/arena.h"

struct nx_map;

struct nx_map *nx_map_new(struct nx_arena *arena);
/* Returns the value of `key`, or NULL if it is absent. */
void *nx_map_get(const struct nx_map *map, const void *key, size_t key_size);
/* Returns the address of the value of `key`. If absent, inserts a copy of `key` with value NULL. */
void **nx_map_get_slot(struct nx_map *map, const void *key, size_t key_size);
