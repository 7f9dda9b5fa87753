#include "simplify/simplify.h"

static bool has_empty_array(const struct hlo_instruction *instruction)
{
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (hlo_count_elements(instruction->operands[k]->shape) == 0)
            return true;
    return hlo_count_elements(instruction->shape) == 0;
}

static opt_simplifier *find_simplifier(const struct hlo_instruction *instruction)
{
    if (hlo_get_category(instruction) == HLO_CATEGORY_REINDEX)
        return opt_simplify_movement;
    switch (instruction->opcode) {
    case HLO_IOTA:
        return opt_simplify_iota;
    case HLO_CONVOLUTION:
    case HLO_DOT:
        return opt_simplify_product;
    case HLO_REDUCE:
        return opt_simplify_reduce;
    default:
        return hlo_has_trait(instruction, HLO_ELEMENTWISE) ? opt_simplify_elementwise : nullptr;
    }
}

[[nodiscard]] static struct hlo_instruction *
simplify_instruction(struct hlo_builder *b, struct hlo_instruction *instruction, void *,
                     struct nx_error *)
{
    if (instruction->opcode == HLO_GET_TUPLE_ELEMENT)
        return opt_fold_tuple_element(instruction);
    if (instruction->opcode == HLO_REDUCE && !hlo_is_array(instruction->shape))
        return opt_simplify_argmax(b, instruction);
    opt_simplifier *simplifier = find_simplifier(instruction);
    if (!simplifier || !hlo_is_array(instruction->shape) || has_empty_array(instruction))
        return instruction;
    return simplifier(b, instruction);
}

struct hlo_instruction *opt_append_simplified(struct hlo_builder *b,
                                              struct hlo_instruction *instruction)
{
    struct hlo_instruction *value = simplify_instruction(b, instruction, nullptr, nullptr);
    if (value == instruction)
        hlo_append_instruction(b->module->arena, b->computation, instruction);
    return value;
}

struct hlo_instruction *opt_create_unattached(struct hlo_builder *b, enum hlo_opcode opcode,
                                              const struct hlo_shape *shape,
                                              struct hlo_instruction *operand)
{
    struct hlo_instruction *instruction =
        hlo_instruction_new(b->module->arena, opcode, shape, &operand, 1);
    instruction->name = b->prototype->name;
    instruction->origin = b->prototype->origin;
    return instruction;
}

struct hlo_instruction *opt_emit_simplified(struct hlo_builder *b, enum hlo_opcode opcode,
                                            const struct hlo_shape *shape,
                                            struct hlo_instruction *const *operands, size_t count)
{
    struct hlo_instruction *instruction =
        hlo_instruction_new(b->module->arena, opcode, shape, operands, count);
    instruction->name = b->prototype->name;
    instruction->origin = b->prototype->origin;
    return opt_append_simplified(b, instruction);
}

struct hlo_instruction *opt_clone_with_shape(struct hlo_builder *b,
                                             const struct hlo_instruction *instruction,
                                             const struct hlo_shape *shape)
{
    struct hlo_instruction *copy = hlo_instruction_clone(b->module->arena, instruction);
    copy->shape = shape;
    return copy;
}

static void simplify_computation(struct hlo_module *module, struct hlo_computation *computation,
                                 const struct opt_settings *settings)
{
    struct hlo_rewrite rewrite = {simplify_instruction, nullptr, settings->activity};
    /* simplify_instruction() never fails. */
    (void)hlo_rewrite_computation(module, computation, &rewrite, nullptr);
    hlo_remove_dead_code(module, computation);
}

bool opt_simplify_module(struct hlo_module *module, const struct opt_settings *settings,
                         struct nx_error *)
{
    struct opt_computations program = opt_find_program_computations(module);
    for (size_t i = 0; i < program.count; i++)
        simplify_computation(module, program.items[i], settings);
    hlo_canonicalize_module(module);
    return true;
}
