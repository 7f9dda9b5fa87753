/* Growable arrays in an arena. A zeroed list is empty. */
#pragma once

#include "base/arena.h"

#define NX_COUNT(array) (sizeof(array) / sizeof((array)[0]))

#define NX_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

[[gnu::returns_nonnull]] void *nx_list_grow(struct nx_arena *arena, void *items, size_t *capacity,
                                            size_t item_size);

/* Variadic, so that the item can be a compound literal. */
#define NX_PUSH(arena, list, ...)                                                                  \
    do {                                                                                           \
        typeof(list) list_ = (list);                                                               \
        typeof(*list_->items) item_ = (__VA_ARGS__);                                               \
        if (list_->count == list_->capacity)                                                       \
            list_->items = nx_list_grow(arena, list_->items, &list_->capacity, sizeof item_);      \
        list_->items[list_->count++] = item_;                                                      \
    } while (0)
