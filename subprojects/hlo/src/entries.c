/* Packed lists of name-value pairs. Each string is encoded as its size, its bytes and a NUL. */
#include "hlo/entries.h"

#include "base/number.h"

#include <stdlib.h>
#include <string.h>

static void add_string(struct nx_text *entries, struct nx_bytes string)
{
    nx_text_add_bytes(entries, &string.size, sizeof string.size);
    nx_text_add_bytes(entries, string.size ? string.data : (const uint8_t *)"", string.size);
    nx_text_add_bytes(entries, "", 1);
}

void hlo_entries_add(struct nx_text *entries, struct nx_bytes name, struct nx_bytes value)
{
    add_string(entries, name);
    add_string(entries, value);
}

static struct nx_bytes read_string(struct nx_bytes *remaining)
{
    struct nx_bytes string = {remaining->data + sizeof string.size, 0};
    memcpy(&string.size, remaining->data, sizeof string.size);
    size_t consumed = sizeof string.size + string.size + 1;
    *remaining = (struct nx_bytes){remaining->data + consumed, remaining->size - consumed};
    return string;
}

bool hlo_read_next_entry(struct nx_bytes *remaining, struct hlo_entry *entry)
{
    if (remaining->size == 0)
        return false;
    entry->name = read_string(remaining);
    entry->value = read_string(remaining);
    return true;
}

static int compare_strings(struct nx_bytes a, struct nx_bytes b)
{
    int order = memcmp(a.data, b.data, NX_MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int compare_entries(const void *left, const void *right)
{
    const struct hlo_entry *a = left, *b = right;
    int order = compare_strings(a->name, b->name);
    return order ? order : compare_strings(a->value, b->value);
}

struct nx_bytes hlo_sort_entries(struct nx_arena *arena, struct nx_bytes entries)
{
    NX_LIST(struct hlo_entry) list = {0};
    struct nx_bytes remaining = entries;
    for (struct hlo_entry entry; hlo_read_next_entry(&remaining, &entry);)
        NX_PUSH(arena, &list, entry);
    if (list.count < 2)
        return entries;
    qsort(list.items, list.count, sizeof *list.items, compare_entries);
    struct nx_text sorted = nx_text_new(arena);
    for (size_t i = 0; i < list.count; i++)
        hlo_entries_add(&sorted, list.items[i].name, list.items[i].value);
    return hlo_text_to_bytes(&sorted);
}

void hlo_set_entries(struct nx_arena *arena, struct hlo_instruction *instruction,
                     enum hlo_attribute_key key, struct nx_bytes entries)
{
    entries = hlo_sort_entries(arena, entries);
    hlo_set_bytes(arena, instruction, key, entries.data, entries.size);
}
