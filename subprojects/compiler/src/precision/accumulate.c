/* Mixed-precision accumulation: a sum of narrow floats runs in f32 and is rounded once, and it
 * reads the unrounded f32 result of its producer. The producer's other users still read the rounded
 * result. If this is disabled, every addition rounds. */
#include "precision/operations.h"

/* Indexed by instruction index before the rewrite. */
struct role {
    bool feeds_sum;
    struct hlo_instruction *producer; /* of a sum's operand; rewritten in place to f32 */
};

static bool is_narrow(enum nx_type type)
{
    return nx_is_float(type) && nx_types[type].bits < 32;
}

static bool is_narrow_sum(const struct hlo_instruction *instruction)
{
    return opt_is_sum(instruction) && is_narrow(instruction->shape->type);
}

/* Returns false for an explicit rounding in the model, which must be preserved. */
static bool has_wider_result(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    if (opcode == HLO_CONVERT || opcode == HLO_STOCHASTIC_CONVERT ||
        opcode == HLO_REDUCE_PRECISION || opcode == HLO_NXCC_ROUND)
        return false;
    return opt_is_matmul(instruction) ||
           (hlo_has_trait(instruction, HLO_ELEMENTWISE) && !opt_preserves_magnitudes(instruction));
}

[[nodiscard]] static struct hlo_instruction *widen_accumulation(struct hlo_builder *b,
                                                                struct hlo_instruction *instruction,
                                                                void *roles, struct nx_error *)
{
    bool is_sum = is_narrow_sum(instruction);
    const struct role *role = (struct role *)roles + instruction->index;
    if (!is_sum && (instruction->opcode == HLO_PARAMETER || !role->feeds_sum))
        return instruction;

    struct nx_arena *arena = b->module->arena;
    if (role->producer)
        instruction->operands[0] = role->producer;
    if (is_sum)
        hlo_set_callee(arena, instruction, hlo_build_binary_combiner(b, HLO_ADD, NX_F32));
    for (size_t k = 0; !opt_is_matmul(instruction) && k < instruction->operand_count; k++)
        instruction->operands[k] = hlo_emit_convert(b, instruction->operands[k], NX_F32);
    enum nx_type declared = instruction->shape->type;
    instruction->shape = hlo_change_element_type(arena, instruction->shape, NX_F32);
    hlo_append_instruction(arena, b->computation, instruction);
    return hlo_emit_convert(b, instruction, declared);
}

static struct role *find_roles(struct nx_arena *arena, const struct hlo_computation *computation)
{
    struct role *roles = NX_NEW(arena, struct role, computation->instructions.count);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *sum = computation->instructions.items[i];
        if (is_narrow_sum(sum) && has_wider_result(sum->operands[0])) {
            roles[i].producer = sum->operands[0];
            roles[sum->operands[0]->index].feeds_sum = true;
        }
    }
    return roles;
}

/* The executor accumulates these collectives in f32, unless their combiner rounds explicitly. */
static bool is_narrow_collective_sum(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode;
    if ((instruction->opcode != HLO_ALL_REDUCE && instruction->opcode != HLO_REDUCE_SCATTER) ||
        !hlo_is_binary_combiner(instruction->callees[0], &opcode) || opcode != HLO_ADD)
        return false;
    enum nx_type type = instruction->callees[0]->root->shape->type;
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (instruction->operands[k]->shape->type != type)
            return false;
    return is_narrow(type);
}

static bool may_round_each_step(const struct hlo_instruction *instruction)
{
    return is_narrow_sum(instruction) || is_narrow_collective_sum(instruction);
}

/* Kernels may accumulate a simple add combiner in a wider type, so this combiner rounds
 * explicitly. */
[[nodiscard]] static struct hlo_instruction *
round_each_step(struct hlo_builder *b, struct hlo_instruction *sum, void *, struct nx_error *)
{
    if (!may_round_each_step(sum))
        return sum;
    struct hlo_builder inner = {b->module, hlo_computation_new(b->module, "rounded-add"), sum};
    const struct hlo_shape *scalar = sum->callees[0]->root->shape;
    struct hlo_instruction *x =
        hlo_emit_convert(&inner, hlo_emit_parameter(&inner, scalar), NX_F32);
    struct hlo_instruction *y =
        hlo_emit_convert(&inner, hlo_emit_parameter(&inner, scalar), NX_F32);
    inner.computation->root =
        hlo_emit_convert(&inner, hlo_emit_binary(&inner, HLO_ADD, x, y), scalar->type);
    hlo_set_callee(b->module->arena, sum, inner.computation);
    return sum;
}

bool opt_set_accumulation(struct hlo_module *module, const struct opt_settings *settings,
                          struct nx_error *error)
{
    if (settings->precision.narrow_accumulation)
        return opt_rewrite_module(module, settings, may_round_each_step, round_each_step, error);
    size_t count = module->computations.count;
    for (size_t c = 0; c < count; c++) {
        struct hlo_computation *computation = module->computations.items[c];
        if (!opt_has_instruction(computation, is_narrow_sum))
            continue;
        struct hlo_rewrite rewrite = {widen_accumulation, find_roles(module->arena, computation),
                                      settings->activity};
        if (!opt_rewrite_computation(module, computation, &rewrite, error))
            return false;
    }
    if (module->computations.count > count)
        hlo_canonicalize_module(module);
    return true;
}
