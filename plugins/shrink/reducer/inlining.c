/* Inlines a callee into its caller, where its instructions can be removed freely. A loop then runs
 * once, and a conditional takes one branch. */
#include "edit.h"

#include "base/number.h"

/* Limits code growth, since a callee is copied to each call site. */
constexpr int MAX_GROWTH_FACTOR = 8;
constexpr int BASE_INSTRUCTION_BUDGET = 4096;

/* Appends a copy of `callee`, applied to `arguments`, and returns its result. */
static struct hlo_instruction *append_callee_body(struct hlo_builder *b,
                                                  const struct hlo_computation *callee,
                                                  struct hlo_instruction *const *arguments,
                                                  bool nested_calls)
{
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction **values =
        NX_NEW(arena, struct hlo_instruction *, callee->instructions.count);
    for (size_t i = 0; i < callee->instructions.count; i++) {
        const struct hlo_instruction *original = callee->instructions.items[i];
        if (original->opcode == HLO_PARAMETER) {
            values[i] = arguments[hlo_get_int(original, HLO_ATTR_PARAMETER_NUMBER)];
            continue;
        }
        values[i] = hlo_instruction_clone(arena, original);
        for (size_t k = 0; k < original->operand_count; k++)
            values[i]->operands[k] = values[original->operands[k]->index];
        if (nested_calls && original->opcode == HLO_CALL)
            values[i] = append_callee_body(b, original->callees[0], values[i]->operands, true);
        else
            hlo_append_instruction(arena, b->computation, values[i]);
    }
    return values[callee->root->index];
}

/* If `instruction_index` is SIZE_MAX, inlines every call. */
static struct hlo_module *inline_in_computation(struct nx_arena *arena,
                                                const struct hlo_module *base, size_t index,
                                                size_t instruction_index, size_t callee)
{
    const struct hlo_computation *old = base->computations.items[index];
    struct hlo_module *module = hlo_module_clone(arena, base);
    struct hlo_computation *computation = module->computations.items[index];
    struct hlo_builder b = edit_create_builder(module, computation);
    struct hlo_instruction **values = edit_detach_instructions(arena, computation),
                           *condition = nullptr;
    for (size_t i = 0; i < old->instructions.count; i++) {
        struct hlo_instruction *instruction = values[i];
        for (size_t k = 0; k < instruction->operand_count; k++)
            instruction->operands[k] = values[old->instructions.items[i]->operands[k]->index];
        if (instruction_index == SIZE_MAX ? instruction->opcode != HLO_CALL
                                          : i != instruction_index) {
            hlo_append_instruction(arena, computation, instruction);
            continue;
        }
        size_t first = instruction->opcode == HLO_CONDITIONAL ? 1 + callee : 0;
        values[i] =
            append_callee_body(&b, instruction->callees[callee], instruction->operands + first,
                               instruction_index == SIZE_MAX);
        if (instruction->opcode == HLO_WHILE && callee == 1) {
            condition = values[i];
            values[i] = instruction->operands[0];
        }
    }
    computation->root = values[old->root->index];
    /* An inlined loop condition has no user, so make it an output; a compiler would otherwise
     * eliminate it. */
    if (condition && computation == module->entry) {
        computation->root =
            hlo_emit_tuple(&b, (struct hlo_instruction *[]){computation->root, condition}, 2);
        edit_update_interface(module, base, values);
    }
    return module;
}

struct hlo_module *inline_callee(struct nx_arena *arena, const struct hlo_module *base,
                                 size_t computation, size_t instruction, size_t callee)
{
    return inline_in_computation(arena, base, computation, instruction, callee);
}

struct hlo_module *inline_calls(struct nx_arena *arena, const struct hlo_module *base)
{
    size_t max_size = BASE_INSTRUCTION_BUDGET + MAX_GROWTH_FACTOR * hlo_count_instructions(base);
    size_t *flat_size = NX_NEW(arena, size_t, base->computations.count);
    bool entry_calls = false;
    for (size_t c = 0; c < base->computations.count; c++) {
        const struct hlo_computation *computation = base->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            bool calls = instruction->opcode == HLO_CALL;
            entry_calls |= calls && computation == base->entry;
            size_t size = flat_size[c] + (calls ? flat_size[instruction->callees[0]->index] : 1);
            flat_size[c] = NX_MIN(size, max_size);
        }
    }
    if (!entry_calls || flat_size[base->entry->index] == max_size)
        return nullptr;
    return inline_in_computation(arena, base, base->entry->index, SIZE_MAX, 0);
}
