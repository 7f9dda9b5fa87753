#include "subgraph.h"

#include "shrink/reducer/edit.h"

/* ---- Values ---- */

void add_leaf_values(struct nx_arena *arena, const struct hlo_instruction *instruction,
                     struct values *values)
{
    const struct hlo_shape *const *leaves = hlo_get_leaf_shapes(arena, &instruction->shape);
    for (size_t leaf = 0; leaf < instruction->shape->leaf_count; leaf++)
        if (hlo_is_array(leaves[leaf]))
            NX_PUSH(arena, values, (struct value){instruction, leaf});
}

/* Returns the element of `tuple` that contains `*leaf`, and makes `*leaf` relative to it. */
static size_t find_element(const struct hlo_shape *tuple, size_t *leaf)
{
    size_t element = 0;
    while (*leaf >= tuple->elements[element]->leaf_count)
        *leaf -= tuple->elements[element++]->leaf_count;
    return element;
}

struct value find_producer(struct value value)
{
    while (value.instruction->opcode == HLO_TUPLE)
        value.instruction =
            value.instruction->operands[find_element(value.instruction->shape, &value.leaf)];
    return value;
}

static struct hlo_instruction *emit_leaf(struct hlo_builder *b, struct hlo_instruction *instruction,
                                         size_t leaf)
{
    while (instruction->shape->type == NX_TUPLE)
        instruction =
            hlo_emit_tuple_element(b, instruction, find_element(instruction->shape, &leaf));
    return instruction;
}

/* Makes `values` the result of the builder's computation. `clones` is indexed like the base. */
static void emit_result(struct hlo_builder *b, struct hlo_instruction *const *clones,
                        struct values values)
{
    struct hlo_instruction **results =
        NX_NEW(b->module->arena, struct hlo_instruction *, values.count);
    for (size_t i = 0; i < values.count; i++)
        results[i] = emit_leaf(b, clones[values.items[i].instruction->index], values.items[i].leaf);
    b->computation->root =
        values.count == 1 ? results[0] : hlo_emit_tuple(b, results, values.count);
}

/* ---- Selection ---- */

bool is_deterministic(const struct hlo_instruction *instruction)
{
    if (hlo_has_trait(instruction, HLO_EFFECT) ||
        (instruction->opcode == HLO_RNG_BIT_GENERATOR &&
         hlo_get_int(instruction, HLO_ATTR_RNG_ALGORITHM) == HLO_RNG_DEFAULT))
        return false;
    for (size_t c = 0; c < instruction->callee_count; c++)
        for (size_t i = 0; i < instruction->callees[c]->instructions.count; i++)
            if (!is_deterministic(instruction->callees[c]->instructions.items[i]))
                return false;
    return true;
}

static bool has_only_arrays(const struct hlo_shape *shape)
{
    for (size_t i = 0; i < shape->element_count; i++)
        if (!has_only_arrays(shape->elements[i]))
            return false;
    return shape->type == NX_TUPLE || hlo_is_array(shape);
}

static bool is_comparable(const struct hlo_computation *entry,
                          const struct hlo_instruction *instruction)
{
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (!has_only_arrays(instruction->operands[k]->shape))
            return false;
    return instruction->opcode != HLO_PARAMETER && instruction->opcode != HLO_CONSTANT &&
           !(instruction == entry->root && instruction->opcode == HLO_TUPLE) &&
           has_only_arrays(instruction->shape) && is_deterministic(instruction);
}

struct selection select_dependencies(struct nx_arena *arena, const struct hlo_module *base,
                                     struct values values, const size_t *group_ids)
{
    struct hlo_instruction *const *instructions = base->entry->instructions.items;
    size_t count = base->entry->instructions.count;
    bool *is_required = NX_NEW(arena, bool, count);
    for (size_t i = 0; i < values.count; i++)
        is_required[values.items[i].instruction->index] = true;
    for (size_t i = count; i-- > 0;)
        for (size_t k = 0; is_required[i] && k < instructions[i]->operand_count; k++) {
            size_t operand = instructions[i]->operands[k]->index;
            is_required[operand] |= !group_ids || group_ids[operand] == group_ids[i];
        }
    struct selection selection = {};
    for (size_t i = 0; i < count; i++)
        if (is_required[i] && is_comparable(base->entry, instructions[i]))
            NX_PUSH(arena, &selection, instructions[i]);
    return selection;
}

/* ---- Modules ---- */

/* A tuple becomes one parameter for each array, since the runtime has no tuples. */
static struct hlo_instruction *emit_input(struct hlo_builder *b, const struct hlo_shape *shape)
{
    if (shape->type != NX_TUPLE)
        return hlo_emit_parameter(b, shape);
    struct hlo_instruction **elements =
        NX_NEW(b->module->arena, struct hlo_instruction *, shape->element_count);
    for (size_t i = 0; i < shape->element_count; i++)
        elements[i] = emit_input(b, shape->elements[i]);
    return hlo_emit_tuple(b, elements, shape->element_count);
}

/* Returns the results that leave their group, or that have no user. */
static struct values collect_outputs(struct nx_arena *arena, const struct hlo_computation *entry,
                                     struct selection instructions, const size_t *group_ids)
{
    size_t *outside_uses = hlo_count_uses(arena, entry);
    bool *is_used_inside = NX_NEW(arena, bool, entry->instructions.count);
    for (size_t i = 0; i < instructions.count; i++) {
        const struct hlo_instruction *user = instructions.items[i];
        for (size_t k = 0; k < user->operand_count; k++) {
            size_t operand = user->operands[k]->index;
            outside_uses[operand] -= group_ids[operand] == group_ids[user->index];
            is_used_inside[operand] |= group_ids[operand] == group_ids[user->index];
        }
    }
    struct values outputs = {};
    for (size_t i = 0; i < instructions.count; i++) {
        const struct hlo_instruction *instruction = instructions.items[i];
        if (outside_uses[instruction->index] > 0 || !is_used_inside[instruction->index])
            add_leaf_values(arena, instruction, &outputs);
    }
    return outputs;
}

/* Returns the instruction whose array or flat tuple is exactly `values`, or null. */
static const struct hlo_instruction *find_flat_result(struct values values)
{
    const struct hlo_instruction *first = values.count > 0 ? values.items[0].instruction : nullptr;
    if (!first || first != values.items[values.count - 1].instruction)
        return nullptr;
    for (size_t i = 0; i < first->shape->element_count; i++)
        if (!hlo_is_array(first->shape->elements[i]))
            return nullptr;
    return first;
}

struct subgraph build_subgraph(struct nx_arena *arena, const struct hlo_module *base,
                               struct selection instructions, size_t group_size, size_t shift)
{
    size_t base_count = base->entry->instructions.count;
    size_t *group_ids = NX_NEW(arena, size_t, base_count);
    for (size_t i = 0; i < instructions.count; i++)
        group_ids[instructions.items[i]->index] = 1 + (i + shift) / group_size;
    struct hlo_module *module = hlo_module_clone(arena, base);
    struct subgraph subgraph = {.module = module,
                                .outputs =
                                    collect_outputs(arena, base->entry, instructions, group_ids),
                                .group_ids = group_ids};
    struct hlo_builder b = edit_create_builder(module, module->entry);
    struct hlo_instruction **clones = edit_detach_instructions(arena, module->entry);
    struct hlo_instruction **replacements = NX_NEW(arena, struct hlo_instruction *, base_count);
    module->entry->parameters.count = 0;
    for (size_t i = 0; i < instructions.count; i++) {
        const struct hlo_instruction *original = instructions.items[i];
        for (size_t k = 0; k < original->operand_count; k++) {
            const struct hlo_instruction *operand = original->operands[k];
            struct hlo_instruction **replacement = &replacements[operand->index];
            if (group_ids[operand->index] == group_ids[original->index])
                continue;
            if (!*replacement && operand->opcode == HLO_CONSTANT &&
                is_retained_with_users(operand)) {
                *replacement = clones[operand->index];
                hlo_append_instruction(arena, module->entry, *replacement);
            } else if (!*replacement) {
                *replacement = emit_input(&b, operand->shape);
                add_leaf_values(arena, operand, &subgraph.inputs);
            }
            clones[original->index]->operands[k] = *replacement;
        }
        hlo_append_instruction(arena, module->entry, clones[original->index]);
    }
    const struct hlo_instruction *flat_result = find_flat_result(subgraph.outputs);
    if (flat_result)
        module->entry->root = clones[flat_result->index];
    else
        emit_result(&b, clones, subgraph.outputs);
    edit_clear_interface(module);
    edit_finish(module);
    return subgraph;
}

struct subgraph wrap_module(struct nx_arena *arena, const struct hlo_module *base)
{
    const struct hlo_computation *entry = base->entry;
    size_t *group_ids = NX_NEW(arena, size_t, entry->instructions.count);
    for (size_t i = 0; i < entry->instructions.count; i++)
        group_ids[i] = 1;
    struct subgraph subgraph = {.module = base, .group_ids = group_ids};
    for (size_t i = 0; i < entry->parameters.count; i++)
        add_leaf_values(arena, entry->parameters.items[i], &subgraph.inputs);
    add_leaf_values(arena, entry->root, &subgraph.outputs);
    for (size_t i = 0; i < subgraph.outputs.count; i++)
        subgraph.outputs.items[i] = find_producer(subgraph.outputs.items[i]);
    return subgraph;
}

const struct hlo_module *build_value_module(struct nx_arena *arena, const struct hlo_module *base,
                                            struct values values)
{
    struct hlo_module *module = hlo_module_clone(arena, base);
    struct hlo_builder b = edit_create_builder(module, module->entry);
    struct hlo_instruction **clones =
        nx_copy_array(arena, module->entry->instructions.items, module->entry->instructions.count,
                      sizeof *clones);
    emit_result(&b, clones, values);
    hlo_remove_dead_code(module, module->entry);
    edit_clear_interface(module);
    edit_finish(module);
    return module;
}

const struct hlo_module *extract_computation(struct nx_arena *arena, const struct hlo_module *base,
                                             const struct hlo_computation *callee)
{
    struct hlo_module *module = hlo_module_clone(arena, base);
    module->entry = module->computations.items[callee->index];
    edit_clear_interface(module);
    edit_finish(module);
    return module;
}
