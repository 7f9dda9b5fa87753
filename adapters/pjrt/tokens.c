#include "tokens.h"

static bool has_token(const struct hlo_shape *shape)
{
    for (size_t i = 0; i < shape->element_count; i++)
        if (has_token(shape->elements[i]))
            return true;
    return shape->type == NX_TOKEN;
}

const struct hlo_shape *pjrt_replace_token_shapes(struct nx_arena *arena,
                                                  const struct hlo_shape *shape)
{
    if (!has_token(shape))
        return shape;
    if (shape->type == NX_TOKEN)
        return hlo_make_array_shape(arena, NX_PRED, HLO_INTS(0));
    const struct hlo_shape **elements =
        NX_NEW(arena, const struct hlo_shape *, shape->element_count);
    for (size_t i = 0; i < shape->element_count; i++)
        elements[i] = pjrt_replace_token_shapes(arena, shape->elements[i]);
    return hlo_make_tuple_shape(arena, elements, shape->element_count);
}

static void replace_token(struct nx_arena *arena, struct hlo_instruction *instruction)
{
    static const void *const empty_literal[] = {""};
    instruction->shape = pjrt_replace_token_shapes(arena, instruction->shape);
    if (instruction->opcode == HLO_AFTER_ALL) {
        instruction->opcode = HLO_CONSTANT;
        instruction->operand_count = 0;
        instruction->literal = empty_literal;
    }
}

const struct hlo_module *pjrt_replace_tokens(const struct hlo_module *module)
{
    struct hlo_module *clone = nullptr;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            if (!has_token(computation->instructions.items[i]->shape))
                continue;
            if (!clone)
                clone = hlo_module_clone(module->arena, module);
            replace_token(module->arena, clone->computations.items[c]->instructions.items[i]);
        }
    }
    return clone ? clone : module;
}
