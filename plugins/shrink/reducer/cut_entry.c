/* Retains any subset of the entry computation's instructions as a valid module. A removed operand
 * becomes a parameter, since a compiler would fold a constant. A value that loses its users becomes
 * an output, since a compiler would eliminate dead code. */
#include "edit.h"

#include <string.h>

static bool contains_token(const struct hlo_shape *shape)
{
    for (size_t i = 0; i < shape->element_count; i++)
        if (contains_token(shape->elements[i]))
            return true;
    return shape->type == NX_TOKEN;
}

/* XLA does not allow tokens in entry parameters, so they are created with after-all. */
static struct hlo_instruction *create_input(struct hlo_builder *b, const struct hlo_shape *shape)
{
    if (!contains_token(shape))
        return hlo_emit_parameter(b, shape);
    if (shape->type == NX_TOKEN)
        return hlo_emit_instruction(b, HLO_AFTER_ALL, shape, nullptr, 0);
    struct hlo_instruction **elements =
        NX_NEW(b->module->arena, struct hlo_instruction *, shape->element_count);
    for (size_t i = 0; i < shape->element_count; i++)
        elements[i] = create_input(b, shape->elements[i]);
    return hlo_emit_tuple(b, elements, shape->element_count);
}

/* The input inherits the sharding of `dropped`, unless that is manual. */
static struct hlo_instruction *create_replacement_input(struct hlo_builder *b,
                                                        const struct hlo_instruction *dropped)
{
    struct hlo_instruction *input = create_input(b, dropped->shape);
    struct nx_bytes sharding = hlo_get_bytes(dropped, HLO_ATTR_SHARDING);
    if (sharding.size > 0 && !strstr((const char *)sharding.data, "manual"))
        hlo_set_bytes(b->module->arena, input, HLO_ATTR_SHARDING, sharding.data, sharding.size);
    return input;
}

struct outputs {
    struct hlo_instruction **items;
    size_t count, capacity;
};

/* Returns the retained outputs in their original order, then the values that have lost every
 * user. */
static struct outputs collect_outputs(struct nx_arena *arena, const struct hlo_computation *entry,
                                      const bool *keep, struct hlo_instruction *const *clones)
{
    size_t count = entry->instructions.count;
    const struct hlo_instruction *tuple = find_result_tuple(entry);
    const size_t *old_uses = hlo_count_uses(arena, entry);
    bool *used = NX_NEW(arena, bool, count);
    struct outputs outputs = {0};
    for (size_t k = 0; k < (tuple ? tuple->operand_count : 1); k++) {
        size_t i = (tuple ? tuple->operands[k] : entry->root)->index;
        used[i] = true;
        if (keep[i])
            NX_PUSH(arena, &outputs, clones[i]);
    }
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; keep[i] && k < entry->instructions.items[i]->operand_count; k++)
            used[entry->instructions.items[i]->operands[k]->index] = true;
    for (size_t i = 0; i < count; i++)
        if (keep[i] && !used[i] && old_uses[i] > 0)
            NX_PUSH(arena, &outputs, clones[i]);
    /* Dead code does not become an output, unless there is no other output. */
    for (size_t i = count; i-- > 0 && outputs.count == 0;)
        if (keep[i])
            NX_PUSH(arena, &outputs, clones[i]);
    return outputs;
}

static void keep_parameters(struct hlo_computation *entry, const bool *keep)
{
    size_t retained_count = 0;
    for (size_t i = 0; i < entry->parameters.count; i++)
        if (keep[entry->parameters.items[i]->index])
            entry->parameters.items[retained_count++] = entry->parameters.items[i];
    entry->parameters.count = retained_count;
}

struct hlo_module *cut_entry(struct nx_arena *arena, const struct hlo_module *base,
                             const bool *requested)
{
    const struct hlo_computation *old = base->entry;
    const struct hlo_instruction *tuple = find_result_tuple(old);
    size_t count = old->instructions.count;
    bool *keep = nx_copy_array(arena, requested, count, sizeof *keep);
    if (tuple)
        keep[tuple->index] = false;
    mark_required_instructions(old, keep);

    struct hlo_module *module = hlo_module_clone(arena, base);
    struct hlo_computation *entry = module->entry;
    struct hlo_builder b = edit_create_builder(module, entry);
    struct hlo_instruction **clones = edit_detach_instructions(arena, entry);
    struct outputs outputs = collect_outputs(arena, old, keep, clones);
    if (outputs.count == 0)
        return nullptr;
    keep_parameters(entry, keep);

    struct hlo_instruction **inputs = NX_NEW(arena, struct hlo_instruction *, count);
    for (size_t i = 0; i < count; i++) {
        for (size_t k = 0; keep[i] && k < clones[i]->operand_count; k++) {
            const struct hlo_instruction *operand = old->instructions.items[i]->operands[k];
            if (keep[operand->index])
                continue;
            if (!inputs[operand->index])
                inputs[operand->index] = create_replacement_input(&b, operand);
            clones[i]->operands[k] = inputs[operand->index];
        }
        if (keep[i])
            hlo_append_instruction(arena, entry, clones[i]);
    }
    if (tuple) {
        edit_set_elements(arena, entry->root, outputs.items, outputs.count);
        hlo_append_instruction(arena, entry, entry->root);
    } else {
        entry->root = outputs.count == 1 ? outputs.items[0]
                                         : hlo_emit_tuple(&b, outputs.items, outputs.count);
    }
    edit_number_parameters(arena, entry);
    edit_update_interface(module, base, clones);
    return module;
}

struct hlo_module *extract_instruction(struct nx_arena *arena, const struct hlo_module *base,
                                       size_t computation, size_t instruction)
{
    struct hlo_module *clone = hlo_module_clone(arena, base);
    if (clone->entry->index != computation) {
        clone->entry = clone->computations.items[computation];
        edit_clear_interface(clone);
    }
    bool *keep = NX_NEW(arena, bool, clone->entry->instructions.count);
    keep[instruction] = true;
    struct hlo_module *module = cut_entry(arena, clone, keep);
    for (size_t i = 0; module && i < module->entry->parameters.count; i++)
        if (contains_token(module->entry->parameters.items[i]->shape))
            return nullptr;
    return module;
}
