/* Finds dead code, and values that constant folding eliminates. Side effects and constness
 * propagate forward, from callees to callers; liveness propagates backward from the entry
 * computation. */
#include "analysis.h"

constexpr int USAGE_SIDE_EFFECT = 8; /* an extra bit, distinct from each usage_bit */

static bool has_effect(const struct hlo_instruction *instruction, const bool *callee_effects)
{
    for (size_t i = 0; i < instruction->callee_count; i++)
        if (callee_effects[instruction->callees[i]->index])
            return true;
    return hlo_has_trait(instruction, HLO_EFFECT) ||
           hlo_get_int(instruction, HLO_ATTR_HAS_SIDE_EFFECT);
}

static bool is_constant(const struct hlo_instruction *instruction, const uint8_t *bits)
{
    if (instruction->operand_count == 0)
        return instruction->opcode == HLO_CONSTANT || instruction->opcode == HLO_IOTA;
    if (instruction->opcode == HLO_CUSTOM_CALL || hlo_has_trait(instruction, HLO_COLLECTIVE))
        return false;
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (!(bits[instruction->operands[i]->index] & USAGE_CONSTANT))
            return false;
    return true;
}

/* Returns true if `computation` has a side effect. */
static bool propagate_forward(const struct hlo_computation *computation, const bool *callee_effects,
                              uint8_t *bits)
{
    bool has_any_effect = false;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (has_effect(instruction, callee_effects)) {
            bits[i] = USAGE_SIDE_EFFECT;
            has_any_effect = true;
        } else if (is_constant(instruction, bits)) {
            bits[i] = USAGE_CONSTANT;
        }
    }
    return has_any_effect;
}

static void propagate_backward(const struct hlo_computation *computation, bool *reached,
                               uint8_t *bits)
{
    bits[computation->root->index] |= USAGE_LIVE | USAGE_STORED;
    for (size_t i = computation->instructions.count; i-- > 0;) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (!(bits[i] & (USAGE_LIVE | USAGE_SIDE_EFFECT)))
            continue;
        bool is_folded = bits[i] & USAGE_CONSTANT;
        bits[i] |= is_folded ? USAGE_LIVE : USAGE_LIVE | USAGE_STORED;
        for (size_t k = 0; k < instruction->operand_count; k++) {
            const struct hlo_instruction *operand = instruction->operands[k];
            bool preserves_type = instruction->shape->type == operand->shape->type ||
                                  !hlo_is_array(instruction->shape) ||
                                  !hlo_is_array(operand->shape);
            bool stored = !is_folded || (preserves_type && (bits[i] & USAGE_STORED));
            bits[operand->index] |= stored ? USAGE_LIVE | USAGE_STORED : USAGE_LIVE;
        }
        for (size_t k = 0; k < instruction->callee_count; k++)
            reached[instruction->callees[k]->index] = true;
    }
}

struct usage analyze_usage(struct nx_arena *arena, const struct hlo_module *module)
{
    size_t count = module->computations.count;
    struct usage usage = {NX_NEW(arena, uint8_t *, count)};
    bool *effects = NX_NEW(arena, bool, count), *reached = NX_NEW(arena, bool, count);
    for (size_t c = 0; c < count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        usage.bits[c] = NX_NEW(arena, uint8_t, computation->instructions.count);
        effects[c] = propagate_forward(computation, effects, usage.bits[c]);
    }
    reached[module->entry->index] = true;
    for (size_t c = count; c-- > 0;)
        if (reached[c])
            propagate_backward(module->computations.items[c], reached, usage.bits[c]);
    return usage;
}
