/* Preserves the input order, which follows the user's program. An instruction whose operands are
 * always live (a mask, a transposed weight) frees no memory, so it is deferred to its first
 * user. */
#include "compiler/compiler.h"

static bool can_defer(const struct hlo_instruction *instruction, bool in_entry)
{
    if (hlo_has_trait(instruction, HLO_EFFECT) ||
        hlo_get_int(instruction, HLO_ATTR_HAS_SIDE_EFFECT) ||
        (instruction->callee_count && instruction->opcode != HLO_FUSION))
        return false;
    /* A loop's state must be read before it is updated, or the update needs a copy. */
    for (size_t k = 0; k < instruction->operand_count; k++) {
        enum hlo_opcode source = instruction->operands[k]->opcode;
        if (source != HLO_CONSTANT && !(source == HLO_PARAMETER && in_entry))
            return false;
    }
    return instruction->opcode != HLO_PARAMETER && instruction->opcode != HLO_CONSTANT;
}

static void schedule_computation(struct nx_arena *scratch, struct hlo_computation *computation,
                                 bool in_entry)
{
    size_t count = computation->instructions.count, scheduled_count = 0;
    struct hlo_instruction **order = computation->instructions.items;
    struct hlo_instruction **original = nx_copy_array(scratch, order, count, sizeof(void *));
    bool *is_deferred = NX_NEW(scratch, bool, count);
    for (size_t i = 0; i < count; i++) {
        is_deferred[i] = can_defer(original[i], in_entry);
        if (is_deferred[i])
            continue;
        for (size_t k = 0; k < original[i]->operand_count; k++) {
            struct hlo_instruction *operand = original[i]->operands[k];
            if (is_deferred[operand->index])
                order[scheduled_count++] = operand;
            is_deferred[operand->index] = false;
        }
        order[scheduled_count++] = original[i];
    }
    for (size_t i = 0; i < count; i++)
        if (is_deferred[i])
            order[scheduled_count++] = original[i];
    for (size_t i = 0; i < count; i++)
        order[i]->index = i;
}

static void schedule_with_callees(struct nx_arena *scratch, const struct hlo_module *module,
                                  struct hlo_computation *computation, bool *visited)
{
    if (visited[computation->index])
        return;
    visited[computation->index] = true;
    schedule_computation(scratch, computation, computation == module->entry);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        bool runs_callees =
            rt_is_control_flow(instruction) || instruction->opcode == HLO_NXCC_MANUAL;
        for (size_t k = 0; runs_callees && k < instruction->callee_count; k++)
            schedule_with_callees(scratch, module, instruction->callees[k], visited);
    }
}

void compiler_schedule(struct hlo_module *module)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    schedule_with_callees(scratch, module, module->entry,
                          NX_NEW(scratch, bool, module->computations.count));
    nx_arena_free(scratch);
}
