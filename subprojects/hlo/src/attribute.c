#include "hlo/ir.h"

#include <string.h>

struct nx_bytes hlo_get_bytes(const struct hlo_instruction *instruction, enum hlo_attribute_key key)
{
    /* The value of an absent attribute: aligned zeros, valid in every form. */
    static const int64_t absent;
    for (size_t i = 0; i < instruction->attribute_count; i++)
        if (instruction->attributes[i].key == key)
            return instruction->attributes[i].value;
    return (struct nx_bytes){(const uint8_t *)&absent, 0};
}

const char *hlo_get_string(const struct hlo_instruction *instruction, enum hlo_attribute_key key)
{
    return (const char *)hlo_get_bytes(instruction, key).data;
}

struct hlo_ints hlo_get_ints(const struct hlo_instruction *instruction, enum hlo_attribute_key key)
{
    struct nx_bytes value = hlo_get_bytes(instruction, key);
    return (struct hlo_ints){(const int64_t *)value.data, value.size / sizeof(int64_t)};
}

int64_t hlo_get_int(const struct hlo_instruction *instruction, enum hlo_attribute_key key)
{
    return hlo_get_ints(instruction, key).items[0];
}

double hlo_get_real(const struct hlo_instruction *instruction, enum hlo_attribute_key key)
{
    double value;
    memcpy(&value, hlo_get_bytes(instruction, key).data, sizeof value);
    return value;
}

void hlo_set_bytes(struct nx_arena *arena, struct hlo_instruction *instruction,
                   enum hlo_attribute_key key, const void *bytes, size_t size)
{
    if (size == 0 && hlo_get_bytes(instruction, key).size == 0)
        return;
    const struct hlo_attribute *old = instruction->attributes;
    size_t old_count = instruction->attribute_count, old_index = 0, count = 0;

    /* The value follows the list in the same allocation. */
    struct hlo_attribute *list = nx_alloc(arena, (old_count + 1) * sizeof *list + size + 1, 1);
    for (; old_index < old_count && old[old_index].key < key; old_index++)
        list[count++] = old[old_index];
    if (size)
        list[count++] =
            (struct hlo_attribute){key, {memcpy(list + old_count + 1, bytes, size), size}};
    for (; old_index < old_count; old_index++)
        if (old[old_index].key != key)
            list[count++] = old[old_index];
    instruction->attributes = list;
    instruction->attribute_count = count;
}

void hlo_set_ints(struct nx_arena *arena, struct hlo_instruction *instruction,
                  enum hlo_attribute_key key, struct hlo_ints value)
{
    hlo_set_bytes(arena, instruction, key, value.items, value.count * sizeof(int64_t));
}

void hlo_set_int(struct nx_arena *arena, struct hlo_instruction *instruction,
                 enum hlo_attribute_key key, int64_t value)
{
    hlo_set_bytes(arena, instruction, key, &value, value ? sizeof value : 0);
}

void hlo_set_real(struct nx_arena *arena, struct hlo_instruction *instruction,
                  enum hlo_attribute_key key, double value)
{
    hlo_set_bytes(arena, instruction, key, &value, value != 0 ? sizeof value : 0);
}
