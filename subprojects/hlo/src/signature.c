#include "hlo/signature.h"

#include "base/map.h"
#include "hlo/frontend.h"

#include <stdlib.h>
#include <string.h>

/* `names` is a comma-separated list. Leaves beyond its end are named `name_prefix` and an index. */
static void add_io_specs(struct nx_arena *arena, struct hlo_io_specs *specs,
                         const char *name_prefix, const struct hlo_shape *shape, const char *names)
{
    const struct hlo_shape *const *leaves = hlo_get_leaf_shapes(arena, &shape);
    for (size_t i = 0; i < shape->leaf_count; i++) {
        if (!hlo_is_array(leaves[i]))
            continue;
        size_t length = strcspn(names, ",");
        const char *name = length ? nx_strndup(arena, names, length)
                                  : nx_format(arena, "%s%zu", name_prefix, specs->count);
        names += length + (names[length] == ',');
        NX_PUSH(arena, specs, (struct hlo_io_spec){name, leaves[i], nullptr});
    }
}

/* JAX sets op_name to the argument name. torch-xla sets it to the producing operation. */
static const char *get_parameter_label(struct nx_arena *arena, const struct hlo_origin *origin)
{
    if (!origin->op_name || origin->op_type || strstr(origin->op_name, "xla__device_data"))
        return nullptr;
    /* Some JAX releases escape the quotes in op_name. */
    char *label = nx_strdup(arena, origin->op_name), *end = label;
    for (const char *cursor = origin->op_name; *cursor; cursor++)
        if (cursor[0] != '\\' || (cursor[1] != '\'' && cursor[1] != '"'))
            *end++ = *cursor;
    *end = '\0';
    return label;
}

/* Labels the `inputs` from index `first` on, which are the leaves of `parameter`. */
static void label_inputs(struct nx_arena *arena, struct hlo_io_specs *inputs, size_t first,
                         const struct hlo_instruction *parameter)
{
    const char *label = get_parameter_label(arena, parameter->origin);
    for (size_t i = first; label && i < inputs->count; i++)
        inputs->items[i].label = hlo_is_array(parameter->shape)
                                     ? label
                                     : nx_format(arena, "%.200s[%zu]", label, i - first);
}

static void label_outputs(struct hlo_io_specs *outputs, struct nx_bytes frontend)
{
    size_t length = strlen(HLO_OUTPUT_LABEL);
    for (struct hlo_entry entry; hlo_read_next_entry(&frontend, &entry);) {
        const char *name = (const char *)entry.name.data;
        if (!nx_starts_with(name, HLO_OUTPUT_LABEL))
            continue;
        size_t number = strtoul(name + length, nullptr, 10);
        if (number < outputs->count && entry.value.size > 0)
            outputs->items[number].label = (const char *)entry.value.data;
    }
}

void hlo_set_output_labels(struct hlo_module *module, const char *const *labels, size_t count)
{
    struct nx_text entries = nx_text_new(module->arena);
    for (size_t i = 0; i < count; i++)
        if (labels[i] && *labels[i])
            hlo_entries_add(
                &entries, hlo_string_to_bytes(nx_format(module->arena, HLO_OUTPUT_LABEL "%zu", i)),
                hlo_string_to_bytes(labels[i]));
    hlo_add_module_frontend_attributes(module, hlo_text_to_bytes(&entries));
}

/* A NEFF records sizes by name, so inputs and outputs of different shapes need distinct names. */
static void rename_conflicts(struct nx_arena *arena, struct hlo_io_specs *specs,
                             struct nx_map *specs_by_name)
{
    for (size_t i = 0; i < specs->count; i++) {
        struct hlo_io_spec *spec = &specs->items[i];
        void **first = nx_map_get_slot(specs_by_name, spec->name, strlen(spec->name));
        while (*first && !hlo_shape_equal(((struct hlo_io_spec *)*first)->shape, spec->shape)) {
            spec->name = nx_format(arena, "%s_%zu", spec->name, i);
            first = nx_map_get_slot(specs_by_name, spec->name, strlen(spec->name));
        }
        *first = spec;
    }
}

struct hlo_signature hlo_get_signature(struct nx_arena *arena, const struct hlo_module *module)
{
    struct hlo_signature signature = {0};
    const struct hlo_computation *entry = module->entry;
    for (size_t i = 0; i < entry->parameters.count; i++) {
        const struct hlo_instruction *parameter = entry->parameters.items[i];
        size_t first = signature.inputs.count;
        add_io_specs(arena, &signature.inputs, "input", parameter->shape,
                     hlo_get_string(parameter, HLO_ATTR_NEFF_INPUT_NAMES));
        label_inputs(arena, &signature.inputs, first, parameter);
    }
    add_io_specs(arena, &signature.outputs, "output", entry->root->shape,
                 hlo_get_string(entry->root, HLO_ATTR_NEFF_OUTPUT_NAMES));
    label_outputs(&signature.outputs, module->frontend);
    struct nx_arena *scratch = nx_arena_new(arena);
    struct nx_map *specs_by_name = nx_map_new(scratch);
    rename_conflicts(arena, &signature.inputs, specs_by_name);
    rename_conflicts(arena, &signature.outputs, specs_by_name);
    nx_arena_free(scratch);
    return signature;
}
