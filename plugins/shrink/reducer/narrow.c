/* Shortens the lists that remain long after instructions are removed: loop state, call arguments,
 * operands and entry parameters. The verifier rejects a candidate whose edit is inconsistent with
 * the rest of the module. */
#include "edit.h"

#include "base/map.h"

#include <string.h>

constexpr int MIN_OPERANDS = 2;
constexpr int MAX_UNMERGED_PARAMETERS = 4;

/* Removes unused instructions, except those that were also unused in `old`: the failure may depend
 * on them. Instruction indices in the two computations must match. */
static void eliminate_dead_code(struct hlo_module *module, struct hlo_computation *computation,
                                const struct hlo_computation *old)
{
    struct nx_arena *arena = module->arena;
    size_t count = computation->instructions.count;
    size_t *uses = hlo_count_uses(arena, computation), *old_uses = hlo_count_uses(arena, old);
    struct hlo_instruction **instructions = edit_detach_instructions(arena, computation);
    bool *is_dead = NX_NEW(arena, bool, count);
    for (size_t i = count; i-- > 0;) {
        bool in_signature =
            instructions[i]->opcode == HLO_PARAMETER && computation != module->entry;
        is_dead[i] = uses[i] == 0 && old_uses[i] > 0 && !in_signature;
        for (size_t k = 0; is_dead[i] && k < instructions[i]->operand_count; k++)
            uses[instructions[i]->operands[k]->index]--;
    }
    size_t retained = 0;
    for (size_t i = 0; i < computation->parameters.count; i++)
        if (!is_dead[computation->parameters.items[i]->index])
            computation->parameters.items[retained++] = computation->parameters.items[i];
    computation->parameters.count = retained;
    edit_number_parameters(arena, computation);

    for (size_t i = 0; i < count; i++)
        if (!is_dead[i] &&
            (instructions[i]->opcode != HLO_PARAMETER ||
             (size_t)hlo_get_int(instructions[i], HLO_ATTR_PARAMETER_NUMBER) < retained))
            hlo_append_instruction(arena, computation, instructions[i]);
}

static struct hlo_module *finalize_module(struct hlo_module *module, const struct hlo_module *base)
{
    struct hlo_computation *entry = module->entry;
    struct hlo_instruction **clones = nx_copy_array(module->arena, entry->instructions.items,
                                                    entry->instructions.count, sizeof(void *));
    if (find_result_tuple(entry))
        edit_set_elements(module->arena, entry->root, entry->root->operands,
                          entry->root->operand_count);
    for (size_t c = 0; c < module->computations.count; c++)
        eliminate_dead_code(module, module->computations.items[c], base->computations.items[c]);
    edit_update_interface(module, base, clones);
    return module;
}

/* ---- Loops and calls ---- */

static bool reads_tuple_element(const struct hlo_instruction *instruction,
                                const struct hlo_instruction *tuple)
{
    return instruction->opcode == HLO_GET_TUPLE_ELEMENT && instruction->operands[0] == tuple;
}

/* Marks in `live` the elements of `tuple` that are read, other than to be forwarded by `forwarder`.
 * Returns false if anything but the root uses the entire tuple. */
static bool mark_read_slots(struct nx_arena *arena, const struct hlo_computation *computation,
                            const struct hlo_instruction *tuple,
                            const struct hlo_instruction *forwarder, bool *live)
{
    const size_t *uses = hlo_count_uses(arena, computation);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (reads_tuple_element(instruction, tuple)) {
            size_t slot = (size_t)hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX);
            live[slot] |= !forwarder || forwarder->operands[slot] != instruction || uses[i] > 1;
            continue;
        }
        for (size_t k = 0; k < instruction->operand_count; k++)
            if (instruction->operands[k] == tuple && instruction != computation->root)
                return false;
    }
    return true;
}

static void renumber_slots(struct nx_arena *arena, const struct hlo_computation *computation,
                           struct hlo_instruction *tuple, const struct hlo_shape *shape,
                           const size_t *new_slot)
{
    edit_set_shape(arena, tuple, shape);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        struct hlo_instruction *instruction = computation->instructions.items[i];
        if (reads_tuple_element(instruction, tuple))
            hlo_set_int(arena, instruction, HLO_ATTR_TUPLE_INDEX,
                        (int64_t)new_slot[hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX)]);
    }
}

static void keep_elements(struct nx_arena *arena, struct hlo_instruction *tuple, const bool *live)
{
    NX_LIST(struct hlo_instruction *) retained = {0};
    for (size_t k = 0; k < tuple->operand_count; k++)
        if (live[k])
            NX_PUSH(arena, &retained, tuple->operands[k]);
    edit_set_elements(arena, tuple, retained.items, retained.count);
}

static bool narrow_loop(struct nx_arena *arena, const struct hlo_computation *caller,
                        struct hlo_instruction *loop)
{
    const struct hlo_computation *body = loop->callees[0], *condition = loop->callees[1];
    struct hlo_instruction *start = loop->operands[0], *state = body->parameters.items[0];
    size_t count = loop->shape->element_count, live_count = 0;
    bool *live = NX_NEW(arena, bool, count);
    if (!find_result_tuple(body) || body->root->operand_count != count ||
        (start->opcode != HLO_TUPLE && start->opcode != HLO_PARAMETER) ||
        hlo_count_uses(arena, caller)[start->index] > 1 ||
        !mark_read_slots(arena, caller, loop, nullptr, live) ||
        !mark_read_slots(arena, body, state, body->root, live) ||
        !mark_read_slots(arena, condition, condition->parameters.items[0], nullptr, live))
        return false;
    size_t *new_slot = NX_NEW(arena, size_t, count);
    for (size_t k = 0; k < count; k++) {
        const struct hlo_instruction *next = body->root->operands[k];
        live[k] |= !reads_tuple_element(next, state) ||
                   (size_t)hlo_get_int(next, HLO_ATTR_TUPLE_INDEX) != k;
        live[k] |= k == count - 1 && live_count == 0;
        new_slot[k] = live_count;
        live_count += live[k];
    }
    if (live_count == count)
        return false;
    keep_elements(arena, body->root, live);
    const struct hlo_shape *shape = body->root->shape;
    if (start->opcode == HLO_TUPLE)
        keep_elements(arena, start, live);
    edit_set_shape(arena, start, shape);
    renumber_slots(arena, caller, loop, shape, new_slot);
    renumber_slots(arena, body, state, shape, new_slot);
    renumber_slots(arena, condition, condition->parameters.items[0], shape, new_slot);
    return true;
}

static bool narrow_call(struct nx_arena *arena, struct hlo_instruction *call)
{
    struct hlo_computation *callee = call->callees[0];
    const size_t *uses = hlo_count_uses(arena, callee);
    size_t count = callee->parameters.count, retained = 0;
    if (call->operand_count != count)
        return false;
    for (size_t k = 0; k < count; k++) {
        struct hlo_instruction *parameter = callee->parameters.items[k];
        /* eliminate_dead_code() removes a parameter whose number is out of range. */
        hlo_set_int(arena, parameter, HLO_ATTR_PARAMETER_NUMBER, (int64_t)count);
        if (uses[parameter->index] == 0)
            continue;
        callee->parameters.items[retained] = parameter;
        call->operands[retained++] = call->operands[k];
    }
    callee->parameters.count = call->operand_count = retained;
    return retained < count;
}

static size_t *count_callers(struct nx_arena *arena, const struct hlo_module *module)
{
    size_t *callers = NX_NEW(arena, size_t, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++)
        for (size_t i = 0; i < module->computations.items[c]->instructions.count; i++) {
            const struct hlo_instruction *instruction =
                module->computations.items[c]->instructions.items[i];
            for (size_t k = 0; k < instruction->callee_count; k++)
                callers[instruction->callees[k]->index]++;
        }
    return callers;
}

struct hlo_module *narrow_signatures(struct nx_arena *arena, const struct hlo_module *base)
{
    struct hlo_module *module = hlo_module_clone(arena, base);
    const size_t *callers = count_callers(arena, module);
    bool changed = false;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            struct hlo_instruction *instruction = computation->instructions.items[i];
            if (instruction->opcode == HLO_WHILE && callers[instruction->callees[0]->index] == 1 &&
                callers[instruction->callees[1]->index] == 1)
                changed |= narrow_loop(arena, computation, instruction);
            if ((instruction->opcode == HLO_CALL || instruction->opcode == HLO_FUSION) &&
                callers[instruction->callees[0]->index] == 1)
                changed |= narrow_call(arena, instruction);
        }
    }
    return changed ? finalize_module(module, base) : nullptr;
}

/* ---- Operands and parameters ---- */

static const struct hlo_shape *infer_concatenation_shape(struct nx_arena *arena,
                                                         const struct hlo_instruction *instruction)
{
    int64_t axis = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items[0];
    int64_t *dims =
        nx_copy_array(arena, instruction->shape->dims, instruction->shape->rank, sizeof *dims);
    dims[axis] = 0;
    for (size_t k = 0; k < instruction->operand_count; k++)
        dims[axis] += instruction->operands[k]->shape->dims[axis];
    struct hlo_shape *shape = nx_copy_array(arena, instruction->shape, 1, sizeof *shape);
    shape->dims = dims;
    return shape;
}

struct hlo_module *narrow_operands(struct nx_arena *arena, const struct hlo_module *base)
{
    struct hlo_module *module = hlo_module_clone(arena, base);
    const struct hlo_computation *entry = module->entry;
    size_t *inner_uses = hlo_count_uses(arena, entry);
    inner_uses[entry->root->index]--;
    const struct hlo_instruction *results = find_result_tuple(entry);
    for (size_t k = 0; results && k < results->operand_count; k++)
        inner_uses[results->operands[k]->index]--;
    bool changed = false;
    for (size_t i = 0; i < entry->instructions.count; i++) {
        struct hlo_instruction *instruction = entry->instructions.items[i];
        bool has_result_per_operand =
            hlo_has_trait(instruction, HLO_COLLECTIVE) && instruction->opcode != HLO_ALL_TO_ALL &&
            instruction->shape->element_count == instruction->operand_count;
        if (instruction->operand_count <= MIN_OPERANDS || inner_uses[i] > 0 ||
            (instruction->opcode != HLO_CONCATENATE && !has_result_per_operand))
            continue;
        instruction->operand_count = MIN_OPERANDS;
        if (has_result_per_operand)
            edit_set_shape(arena, instruction,
                           hlo_make_tuple_shape(arena, instruction->shape->elements, MIN_OPERANDS));
        else
            instruction->shape = infer_concatenation_shape(arena, instruction);
        changed = true;
    }
    return changed ? finalize_module(module, base) : nullptr;
}

struct hlo_module *narrow_parameters(struct nx_arena *arena, const struct hlo_module *base)
{
    if (base->entry->parameters.count <= MAX_UNMERGED_PARAMETERS)
        return nullptr;
    struct hlo_module *module = hlo_module_clone(arena, base);
    const struct hlo_computation *entry = module->entry;
    struct nx_map *first_with_shape = nx_map_new(arena);
    bool changed = false;
    for (size_t i = 0; i < entry->instructions.count; i++) {
        struct hlo_instruction *instruction = entry->instructions.items[i];
        for (size_t k = 0; k < instruction->operand_count; k++) {
            if (instruction->operands[k]->opcode != HLO_PARAMETER)
                continue;
            const char *key = hlo_shape_to_text(arena, instruction->operands[k]->shape);
            void **first = nx_map_get_slot(first_with_shape, key, strlen(key));
            *first = *first ? *first : instruction->operands[k];
            changed |= *first != instruction->operands[k];
            instruction->operands[k] = *first;
        }
    }
    return changed ? finalize_module(module, base) : nullptr;
}
