/* Verifies a lowered module while the file positions of its operations are available.
 *
 * The IR represents an unbounded dynamic size as 1, which may violate the shape rules. Such an
 * instruction is replaced by a placeholder, so that `check` can report the dynamic shapes. */
#include "lower/lowering.h"

#include "hlo/verify.h"

/* After this many single replacements, all others are done in one pass, to keep the time linear. */
constexpr int MAX_SINGLE_REPLACEMENTS = 16;

static void record_name(void *context, const char *name, const char *)
{
    if (name)
        *(const char **)context = name;
}

static bool has_dynamic_shape(const struct hlo_instruction *instruction)
{
    bool is_dynamic = instruction->shape->dynamic;
    for (size_t i = 0; i < instruction->operand_count; i++)
        is_dynamic |= instruction->operands[i]->shape->dynamic;
    return is_dynamic;
}

/* Replaces dynamically shaped instructions called `name`, or all if `name` is nullptr, with
 * placeholders. Returns the number replaced. */
static size_t replace_dynamic_instructions(struct hlo_module *module, const char *name)
{
    size_t replaced_count = 0;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            struct hlo_instruction *instruction = computation->instructions.items[i];
            if ((name && instruction->name != name) || instruction->opcode == HLO_PARAMETER ||
                instruction->opcode == HLO_CUSTOM_CALL || !has_dynamic_shape(instruction))
                continue;
            instruction->opcode = HLO_CUSTOM_CALL;
            instruction->attribute_count = 0;
            hlo_set_bytes(module->arena, instruction, HLO_ATTR_CUSTOM_CALL_TARGET,
                          DYNAMIC_PLACEHOLDER_TARGET, strlen(DYNAMIC_PLACEHOLDER_TARGET));
            replaced_count++;
        }
    }
    return replaced_count;
}

static mlir_position find_position(const struct mlir_region *region, const char *name)
{
    for (const struct mlir_operation *operation = region->first; operation;
         operation = operation->next) {
        mlir_position position = operation->name == name ? operation->position : nullptr;
        for (size_t i = 0; !position && i < operation->region_count; i++)
            position = find_position(&operation->regions[i], name);
        if (position)
            return position;
    }
    return nullptr;
}

void shlo_verify_module(struct lowering *lowering, const struct mlir_region *top_region)
{
    const char *name = nullptr;
    struct nx_activity activity = {.on_item = record_name, .context = &name};
    for (size_t replacement_count = 0;
         !hlo_verify_module(lowering->builder.module, &activity, lowering->file->error);
         replacement_count++) {
        if (replace_dynamic_instructions(
                lowering->builder.module,
                replacement_count < MAX_SINGLE_REPLACEMENTS ? name : nullptr) == 0) {
            mlir_position position = find_position(top_region, name);
            mlir_throw_error(lowering->file, position ? position : top_region->first->position);
        }
    }
}
