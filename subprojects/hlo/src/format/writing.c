#include "format/writing.h"

#include "base/hash.h"

#include <string.h>

struct hlo_names hlo_names_new(struct nx_arena *arena, size_t max_count)
{
    size_t count = 4;
    while (count < max_count + max_count / 2 + 1)
        count *= 2;
    return (struct hlo_names){arena, NX_NEW(arena, uint64_t, count), count - 1, 0};
}

/* Returns false if `name` is in use. Stores only hashes: a collision adds an unneeded suffix. */
static bool insert_name(struct hlo_names *names, struct nx_bytes name)
{
    uint64_t hash = nx_hash(0, name.data, name.size) | UINT64_C(1) << 63;
    size_t slot = hash & names->mask;
    for (; names->hashes[slot] != 0; slot = (slot + 1) & names->mask)
        if (names->hashes[slot] == hash)
            return false;
    names->hashes[slot] = hash;
    return true;
}

static struct nx_bytes append_suffix(struct nx_arena *arena, struct nx_bytes name, size_t number)
{
    size_t size = name.size + 2;
    for (size_t remainder = number; remainder >= 10; remainder /= 10)
        size++;
    uint8_t *text = memcpy(NX_NEW(arena, uint8_t, size + 1), name.data, name.size);
    text[name.size] = '.';
    for (size_t i = size - 1; i > name.size; i--, number /= 10)
        text[i] = (uint8_t)('0' + number % 10);
    return (struct nx_bytes){text, size};
}

struct nx_bytes hlo_make_unique_name(struct hlo_names *names, const char *name)
{
    struct nx_bytes requested = {(const uint8_t *)name, strlen(name)}, unique = requested;
    while (!insert_name(names, unique))
        unique = append_suffix(names->arena, requested, ++names->serial);
    return unique;
}

/* Returns the subshape at `index`, or NULL if `index` is out of range. */
static const struct hlo_shape *find_subshape(const struct hlo_shape *shape, struct hlo_ints index)
{
    for (size_t i = 0; shape && i < index.count; i++)
        shape = (uint64_t)index.items[i] < shape->element_count ? shape->elements[index.items[i]]
                                                                : nullptr;
    return shape;
}

static bool is_valid_alias(const struct hlo_computation *entry, const struct hlo_alias *alias)
{
    if ((uint64_t)alias->parameter >= entry->parameters.count)
        return false;
    const struct hlo_shape *input =
        find_subshape(entry->parameters.items[alias->parameter]->shape, alias->parameter_index);
    if (!input || alias->kind == HLO_DONOR)
        return input != nullptr;
    const struct hlo_shape *output = find_subshape(entry->root->shape, alias->output_index);
    return output && hlo_is_array(input) && hlo_is_array(output) &&
           hlo_get_shape_bytes(input) == hlo_get_shape_bytes(output);
}

struct hlo_aliases hlo_select_valid_aliases(struct nx_arena *arena, const struct hlo_module *module,
                                            bool select_donors)
{
    struct hlo_aliases valid = {0};
    for (size_t i = 0; i < module->aliases.count; i++) {
        const struct hlo_alias *alias = &module->aliases.items[i];
        if ((alias->kind == HLO_DONOR) == select_donors && is_valid_alias(module->entry, alias))
            NX_PUSH(arena, &valid, *alias);
    }
    return valid;
}

static const struct hlo_shape *get_instruction_shape(const struct hlo_computation *entry,
                                                     size_t index)
{
    return (index < entry->parameters.count ? entry->parameters.items[index] : entry->root)->shape;
}

static bool has_explicit_layout(const struct hlo_module *module, size_t index)
{
    const struct hlo_shape *entry_layout = module->entry_layout;
    return entry_layout && entry_layout->element_count == module->entry->parameters.count + 1 &&
           hlo_shape_equal(entry_layout->elements[index],
                           get_instruction_shape(module->entry, index));
}

const struct hlo_shape *hlo_get_boundary_shape(const struct hlo_module *module, size_t index)
{
    return has_explicit_layout(module, index) ? module->entry_layout->elements[index]
                                              : get_instruction_shape(module->entry, index);
}

bool hlo_is_entry_layout_valid(const struct hlo_module *module)
{
    for (size_t i = 0; module->entry_layout && i <= module->entry->parameters.count; i++)
        if (!has_explicit_layout(module, i))
            return false;
    return true;
}
