/* Updates a module's aliases, layouts and settings, which refer to parameters and outputs by index,
 * after an edit changes those indices. */
#include "edit.h"

#include "hlo/frontend.h"
#include "hlo/signature.h"

#include <string.h>

/* New indices, indexed by old index; -1 if removed. */
struct index_mapping {
    int64_t *parameters, *outputs;
    size_t parameter_count, output_count;
    bool has_changes;
};

static int64_t match_index(const struct hlo_instruction *instruction,
                           struct hlo_instruction *const *list, size_t from, size_t count)
{
    return from < count && list[from] == instruction ? (int64_t)from : -1;
}

/* Both lists preserve their order, and new elements follow the old ones. */
static struct index_mapping compute_index_mapping(const struct hlo_module *module,
                                                  const struct hlo_module *base,
                                                  struct hlo_instruction *const *clones)
{
    const struct hlo_computation *old = base->entry, *new = module->entry;
    bool has_tuple_root = old->root->opcode == HLO_TUPLE && new->root == clones[old->root->index];
    struct index_mapping mapping = {.parameter_count = old->parameters.count,
                                    .output_count = has_tuple_root ? old->root->operand_count : 0};
    mapping.parameters = NX_NEW(module->arena, int64_t, mapping.parameter_count);
    mapping.outputs = NX_NEW(module->arena, int64_t, mapping.output_count);
    size_t parameters = 0, outputs = 0;
    for (size_t k = 0; k < mapping.parameter_count; k++) {
        mapping.parameters[k] =
            match_index(clones[old->parameters.items[k]->index], new->parameters.items, parameters,
                        new->parameters.count);
        parameters += mapping.parameters[k] >= 0;
    }
    for (size_t k = 0; k < mapping.output_count; k++) {
        mapping.outputs[k] = match_index(clones[old->root->operands[k]->index], new->root->operands,
                                         outputs, new->root->operand_count);
        outputs += mapping.outputs[k] >= 0;
    }
    mapping.has_changes = parameters != old->parameters.count ||
                          parameters != new->parameters.count || outputs != mapping.output_count ||
                          new->root != clones[old->root->index] ||
                          !hlo_shape_equal(old->root->shape, new->root->shape);
    return mapping;
}

static int64_t map_index(const int64_t *positions, size_t count, int64_t old)
{
    return old >= 0 && (size_t)old < count ? positions[old] : -1;
}

static void remap_aliases(struct hlo_module *module, const struct index_mapping *mapping,
                          bool same_root)
{
    struct hlo_aliases old = module->aliases;
    module->aliases = (struct hlo_aliases){0};
    for (size_t i = 0; i < old.count; i++) {
        struct hlo_alias alias = old.items[i];
        alias.parameter = map_index(mapping->parameters, mapping->parameter_count, alias.parameter);
        bool has_output = alias.kind == HLO_DONOR || same_root;
        if (alias.kind != HLO_DONOR && mapping->output_count > 0 && alias.output_index.count > 0) {
            int64_t *path = nx_copy_array(module->arena, alias.output_index.items,
                                          alias.output_index.count, sizeof *path);
            path[0] = map_index(mapping->outputs, mapping->output_count, path[0]);
            alias.output_index.items = path;
            has_output = path[0] >= 0;
        }
        if (alias.parameter >= 0 && has_output)
            NX_PUSH(module->arena, &module->aliases, alias);
    }
}

/* Replaces each of the new `shapes` with its `declared` shape, which has the layout, if they are
 * otherwise equal. */
static void copy_layouts(const struct hlo_shape **shapes, const struct hlo_shape *const *declared,
                         const int64_t *positions, size_t count)
{
    for (size_t k = 0; k < count; k++)
        if (positions[k] >= 0 && hlo_shape_equal(shapes[positions[k]], declared[k]))
            shapes[positions[k]] = declared[k];
}

static void remap_layouts(struct hlo_module *module, const struct index_mapping *mapping)
{
    const struct hlo_shape *old = module->entry_layout;
    const struct hlo_computation *entry = module->entry;
    size_t count = entry->parameters.count;
    module->entry_layout = nullptr;
    if (!old || old->element_count != mapping->parameter_count + 1)
        return;
    const struct hlo_shape **shapes = NX_NEW(module->arena, const struct hlo_shape *, count + 1);
    for (size_t k = 0; k < count; k++)
        shapes[k] = entry->parameters.items[k]->shape;
    copy_layouts(shapes, old->elements, mapping->parameters, mapping->parameter_count);
    const struct hlo_shape *result = entry->root->shape,
                           *declared = old->elements[mapping->parameter_count];
    if (mapping->output_count > 0 && declared->element_count == mapping->output_count) {
        const struct hlo_shape **outputs =
            nx_copy_array(module->arena, result->elements, result->element_count, sizeof(void *));
        copy_layouts(outputs, declared->elements, mapping->outputs, mapping->output_count);
        result = hlo_make_tuple_shape(module->arena, outputs, result->element_count);
    }
    shapes[count] = result;
    module->entry_layout = hlo_make_tuple_shape(module->arena, shapes, count + 1);
}

static struct nx_bytes filter_entries(struct nx_arena *arena, struct nx_bytes entries,
                                      bool (*predicate)(const char *name))
{
    struct nx_text retained = nx_text_new(arena);
    for (struct hlo_entry entry; hlo_read_next_entry(&entries, &entry);)
        if (predicate((const char *)entry.name.data))
            hlo_entries_add(&retained, entry.name, entry.value);
    return hlo_text_to_bytes(&retained);
}

static bool is_interface_independent(const char *name)
{
    return !strstr(name, HLO_OUTPUT_LABEL) && !strstr(name, "xla.sdy.tuple_") &&
           !strstr(name, "allow_spmd_sharding_propagation");
}

static void drop_positional_settings(struct hlo_module *module)
{
    module->binary_settings =
        (struct nx_bytes){0}; /* mainly the shardings of parameters and outputs */
    module->frontend = filter_entries(module->arena, module->frontend, is_interface_independent);
    module->text_settings =
        filter_entries(module->arena, module->text_settings, is_interface_independent);
}

void edit_clear_interface(struct hlo_module *module)
{
    module->aliases = (struct hlo_aliases){0};
    module->entry_layout = nullptr;
    drop_positional_settings(module);
}

void edit_update_interface(struct hlo_module *module, const struct hlo_module *base,
                           struct hlo_instruction *const *clones)
{
    struct index_mapping mapping = compute_index_mapping(module, base, clones);
    if (!mapping.has_changes)
        return;
    const struct hlo_instruction *old_root = base->entry->root;
    remap_aliases(module, &mapping,
                  old_root->opcode != HLO_TUPLE && module->entry->root == clones[old_root->index]);
    remap_layouts(module, &mapping);
    drop_positional_settings(module);
}

static bool is_non_sharding_key(const char *name)
{
    return strcmp(name, "xla.sdy.sharding") != 0;
}

void edit_set_shape(struct nx_arena *arena, struct hlo_instruction *instruction,
                    const struct hlo_shape *shape)
{
    static const enum hlo_attribute_key by_element[] = {
        HLO_ATTR_NEFF_INPUT_NAMES, HLO_ATTR_NEFF_OUTPUT_NAMES, HLO_ATTR_SHARDING,
        HLO_ATTR_SHARDING_MESSAGE, HLO_ATTR_PARAMETER_REPLICATION};
    instruction->shape = shape;
    for (size_t i = 0; i < NX_COUNT(by_element); i++)
        hlo_set_bytes(arena, instruction, by_element[i], nullptr, 0);
    hlo_set_entries(
        arena, instruction, HLO_ATTR_FRONTEND,
        filter_entries(arena, hlo_get_bytes(instruction, HLO_ATTR_FRONTEND), is_non_sharding_key));
}
