/* Stores frontend attributes as entries, except those that have a key in `hlo_attribute_specs`. */
#include "hlo/frontend.h"

#include "format/attribute_specs.h"

static const char *find_value(struct nx_bytes entries, const char *name)
{
    for (struct hlo_entry entry; hlo_read_next_entry(&entries, &entry);)
        if (hlo_bytes_equal_string(entry.name, name))
            return (const char *)entry.value.data;
    return nullptr;
}

const char *hlo_get_frontend_attribute(const struct hlo_instruction *instruction, const char *name)
{
    return find_value(hlo_get_bytes(instruction, HLO_ATTR_FRONTEND), name);
}

const char *hlo_get_module_frontend_attribute(const struct hlo_module *module, const char *name)
{
    return find_value(module->frontend, name);
}

static struct nx_text copy_entries(struct nx_arena *arena, struct nx_bytes entries)
{
    struct nx_text copy = nx_text_new(arena);
    if (entries.size > 0)
        nx_text_add_bytes(&copy, entries.data, entries.size);
    return copy;
}

void hlo_add_frontend_attributes(struct nx_arena *arena, struct hlo_instruction *instruction,
                                 struct nx_bytes entries)
{
    struct nx_text others = {0};
    for (struct hlo_entry entry; hlo_read_next_entry(&entries, &entry);) {
        const struct hlo_attribute_spec *spec =
            hlo_find_attribute_spec(entry.name, instruction->opcode, true);
        if (spec && entry.value.size > 0) {
            hlo_set_bytes(arena, instruction, spec->key, entry.value.data, entry.value.size);
            continue;
        }
        if (!others.arena)
            others = copy_entries(arena, hlo_get_bytes(instruction, HLO_ATTR_FRONTEND));
        hlo_entries_add(&others, entry.name, entry.value);
    }
    if (others.arena)
        hlo_set_entries(arena, instruction, HLO_ATTR_FRONTEND, hlo_text_to_bytes(&others));
}

void hlo_add_module_frontend_attributes(struct hlo_module *module, struct nx_bytes entries)
{
    if (entries.size == 0)
        return;
    struct nx_text merged = copy_entries(module->arena, module->frontend);
    nx_text_add_bytes(&merged, entries.data, entries.size);
    module->frontend = hlo_sort_entries(module->arena, hlo_text_to_bytes(&merged));
}

struct nx_bytes hlo_list_frontend_attributes(struct nx_arena *arena,
                                             const struct hlo_instruction *instruction)
{
    struct nx_text merged = copy_entries(arena, hlo_get_bytes(instruction, HLO_ATTR_FRONTEND));
    for (size_t i = hlo_attribute_spec_count;
         hlo_attribute_specs[--i].syntax == HLO_SYNTAX_FRONTEND;) {
        const struct hlo_attribute_spec *spec = &hlo_attribute_specs[i];
        struct nx_bytes value = hlo_get_bytes(instruction, spec->key);
        if (spec->name && value.size > 0)
            hlo_entries_add(&merged, hlo_string_to_bytes(spec->name), value);
    }
    return hlo_sort_entries(arena, hlo_text_to_bytes(&merged));
}
