/* A list of name-value pairs, packed into one byte string so that an attribute can store it. */
#pragma once

#include "hlo/ir.h"

#include <string.h>

/* `name` and `value` are NUL-terminated. */
struct hlo_entry {
    struct nx_bytes name, value;
};

void hlo_entries_add(struct nx_text *entries, struct nx_bytes name, struct nx_bytes value);
/* Removes the first entry from `remaining`. Returns false if `remaining` is empty. */
bool hlo_read_next_entry(struct nx_bytes *remaining, struct hlo_entry *entry);
/* Returns `entries` sorted by name; the file formats do not preserve an order. */
struct nx_bytes hlo_sort_entries(struct nx_arena *arena, struct nx_bytes entries);
/* Sorts `entries` and stores them in the attribute `key`. */
void hlo_set_entries(struct nx_arena *arena, struct hlo_instruction *instruction,
                     enum hlo_attribute_key key, struct nx_bytes entries);

static inline struct nx_bytes hlo_string_to_bytes(const char *text)
{
    return (struct nx_bytes){(const uint8_t *)text, text ? strlen(text) : 0};
}

static inline struct nx_bytes hlo_text_to_bytes(const struct nx_text *text)
{
    return (struct nx_bytes){(const uint8_t *)text->data, text->size};
}
