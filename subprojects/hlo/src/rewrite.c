/* A rewrite rebuilds the instruction list of a computation, so it needs no use lists: each operand
 * is looked up in a replacement table when its user is visited. */
#include "hlo/build.h"
#include "hlo/callback.h"

/* Returns the original indices of all operands; appending an instruction overwrites its index. */
static size_t *collect_operand_indices(struct nx_arena *scratch,
                                       const struct hlo_computation *computation)
{
    size_t count = 0;
    for (size_t i = 0; i < computation->instructions.count; i++)
        count += computation->instructions.items[i]->operand_count;
    size_t *indices = NX_NEW(scratch, size_t, count), *next = indices;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        for (size_t k = 0; k < instruction->operand_count; k++)
            *next++ = instruction->operands[k]->index;
    }
    return indices;
}

[[nodiscard]] static bool apply_rewrite(struct nx_arena *scratch, struct hlo_module *module,
                                        struct hlo_computation *computation,
                                        const struct hlo_rewrite *rewrite, struct nx_error *error)
{
    size_t count = computation->instructions.count, root = computation->root->index;
    struct nx_bytes names = hlo_get_bytes(computation->root, HLO_ATTR_NEFF_OUTPUT_NAMES);
    const size_t *next_index = collect_operand_indices(scratch, computation);
    /* values[i] is the original instruction until it is visited, and then its replacement. */
    struct hlo_instruction **values =
        nx_copy_array(scratch, computation->instructions.items, count, sizeof(void *));
    computation->instructions.count = 0;

    struct hlo_builder b = {module, computation, nullptr};
    for (size_t i = 0; i < count; i++) {
        struct hlo_instruction *instruction = values[i];
        for (size_t k = 0; k < instruction->operand_count; k++)
            instruction->operands[k] = values[*next_index++];
        nx_report_item(rewrite->activity, instruction->name, instruction->origin->source);
        bool is_parameter = instruction->opcode == HLO_PARAMETER;
        if (is_parameter)
            hlo_append_instruction(module->arena, computation, instruction);
        b.prototype = instruction;
        values[i] = rewrite->rule(&b, instruction, rewrite->context, error);
        if (!values[i])
            return false;
        /* A rule may append the instruction itself, in order to wrap its result. */
        bool appended = instruction->index < computation->instructions.count &&
                        computation->instructions.items[instruction->index] == instruction;
        if (values[i] == instruction && !appended)
            hlo_append_instruction(module->arena, computation, instruction);
    }
    computation->root = values[root];
    hlo_set_bytes(module->arena, computation->root, HLO_ATTR_NEFF_OUTPUT_NAMES, names.data,
                  names.size);
    return true;
}

bool hlo_rewrite_computation(struct hlo_module *module, struct hlo_computation *computation,
                             const struct hlo_rewrite *rewrite, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    bool succeeded = apply_rewrite(scratch, module, computation, rewrite, error);
    nx_arena_free(scratch);
    return succeeded;
}

size_t *hlo_count_uses(struct nx_arena *arena, const struct hlo_computation *computation)
{
    size_t *uses = NX_NEW(arena, size_t, computation->instructions.count);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        for (size_t k = 0; k < instruction->operand_count; k++)
            uses[instruction->operands[k]->index]++;
    }
    uses[computation->root->index]++;
    return uses;
}

void hlo_remove_dead_code(struct hlo_module *module, struct hlo_computation *computation)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct hlo_instruction **instructions = computation->instructions.items;
    size_t count = computation->instructions.count;
    bool *is_live = NX_NEW(scratch, bool, count);
    is_live[computation->root->index] = true;
    for (size_t i = count; i-- > 0;) {
        const struct hlo_instruction *instruction = instructions[i];
        is_live[i] |= instruction->opcode == HLO_PARAMETER ||
                      hlo_has_trait(instruction, HLO_EFFECT) ||
                      hlo_get_int(instruction, HLO_ATTR_HAS_SIDE_EFFECT);
        is_live[i] = is_live[i] || hlo_contains_effectful_callback(scratch, instruction);
        for (size_t k = 0; is_live[i] && k < instruction->operand_count; k++)
            is_live[instruction->operands[k]->index] = true;
    }
    computation->instructions.count = 0;
    for (size_t i = 0; i < count; i++)
        if (is_live[i])
            hlo_append_instruction(module->arena, computation, instructions[i]);
    nx_arena_free(scratch);
}
