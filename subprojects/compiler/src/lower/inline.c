/* Inlines calls and XLA's fusions.
 *
 * Inlining is decided bottom-up, within a growth budget, because a call tree can represent
 * exponentially many instructions. Bodies are copied top-down, so that the time is proportional to
 * the size of the result. A callee that is not inlined remains a call. */
#include "pass.h"

#include <stdckdint.h>
#include <string.h>

constexpr int BASE_GROWTH = 100000;
constexpr int GROWTH_PER_INSTRUCTION = 4;

struct callee {
    size_t call_site_count; /* includes fusions */
    size_t size;            /* instruction count with its callees inlined */
    bool inlined;
    bool is_retained; /* the computation remains after the pass */
};

static bool is_call(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_CALL || instruction->opcode == HLO_FUSION;
}

/* Returns true if `module` contains any call or fusion. */
static bool count_call_sites(const struct hlo_module *module, struct callee *callees)
{
    bool has_calls = false;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            if (is_call(instruction)) {
                callees[instruction->callees[0]->index].call_site_count++;
                has_calls = true;
                continue;
            }
            for (size_t k = 0; k < instruction->callee_count; k++)
                callees[instruction->callees[k]->index].is_retained = true;
        }
    }
    return has_calls;
}

static size_t compute_inlined_size(const struct hlo_computation *computation,
                                   const struct callee *callees)
{
    size_t size = computation->instructions.count;
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (is_call(instruction) && callees[instruction->callees[0]->index].inlined)
            size += callees[instruction->callees[0]->index].size;
    }
    return size;
}

static void select_inlined_callees(const struct hlo_module *module, struct callee *callees)
{
    size_t budget = BASE_GROWTH + GROWTH_PER_INSTRUCTION * hlo_count_instructions(module);
    callees[module->entry->index].is_retained = true;
    for (size_t c = 0; c < module->computations.count; c++) {
        struct callee *callee = &callees[c];
        if (callee->call_site_count == 0)
            continue;
        callee->size = compute_inlined_size(module->computations.items[c], callees);
        size_t extra_copies = callee->call_site_count - (callee->is_retained ? 0 : 1);
        size_t growth;
        callee->inlined = !ckd_mul(&growth, extra_copies, callee->size) && growth <= budget;
        if (callee->inlined)
            budget -= growth;
        else
            callee->is_retained = true;
    }
}

static struct hlo_instruction *inline_call(struct hlo_builder *b,
                                           struct hlo_instruction *instruction,
                                           const struct callee *callees);

/* Returns the value of the call. */
static struct hlo_instruction *copy_body(struct hlo_builder *b, const struct hlo_instruction *call,
                                         const struct callee *callees)
{
    struct nx_arena *arena = b->module->arena;
    const struct hlo_computation *body = call->callees[0];
    struct hlo_instruction **values =
        NX_NEW(arena, struct hlo_instruction *, body->instructions.count);
    bool exempt = opt_is_exempt(call);
    for (size_t i = 0; i < body->instructions.count; i++) {
        const struct hlo_instruction *original = body->instructions.items[i];
        if (original->opcode == HLO_PARAMETER) {
            values[i] = call->operands[hlo_get_int(original, HLO_ATTR_PARAMETER_NUMBER)];
            continue;
        }
        struct hlo_instruction *copy = hlo_instruction_clone(arena, original);
        for (size_t k = 0; k < copy->operand_count; k++)
            copy->operands[k] = values[original->operands[k]->index];
        if (exempt)
            opt_set_exempt(arena, copy);
        copy->origin = hlo_inherit_source(arena, copy->origin, call->origin);
        if (!copy->origin->op_name && copy->origin->source == call->origin->source)
            copy->origin = call->origin;
        values[i] = inline_call(b, copy, callees);
        if (values[i] == copy)
            hlo_append_instruction(arena, b->computation, copy);
    }
    return values[body->root->index];
}

static struct hlo_instruction *inline_call(struct hlo_builder *b,
                                           struct hlo_instruction *instruction,
                                           const struct callee *callees)
{
    if (!is_call(instruction))
        return instruction;
    if (callees[instruction->callees[0]->index].inlined)
        return copy_body(b, instruction, callees);
    /* The executor assumes that every fusion comes from nxcc's fusion pass. */
    instruction->opcode = HLO_CALL;
    hlo_set_bytes(b->module->arena, instruction, HLO_ATTR_FUSION_KIND, "", 0);
    return instruction;
}

[[nodiscard]] static struct hlo_instruction *rewrite_call(struct hlo_builder *b,
                                                          struct hlo_instruction *instruction,
                                                          void *callees, struct nx_error *)
{
    return inline_call(b, instruction, callees);
}

bool opt_inline_calls(struct hlo_module *module, const struct opt_settings *settings,
                      struct nx_error *error)
{
    struct callee *callees = NX_NEW(module->arena, struct callee, module->computations.count);
    if (!count_call_sites(module, callees))
        return true;
    select_inlined_callees(module, callees);
    struct hlo_rewrite rewrite = {rewrite_call, callees, settings->activity};
    for (size_t c = module->computations.count; c-- > 0;) {
        struct hlo_computation *computation = module->computations.items[c];
        if (callees[c].is_retained && opt_has_instruction(computation, is_call) &&
            !hlo_rewrite_computation(module, computation, &rewrite, error))
            return false;
    }
    hlo_canonicalize_module(module);
    return true;
}
