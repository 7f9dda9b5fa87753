/* Makes JAX's operation names absolute. A function's operations are named relative to its call, so
 * each call from a different scope needs its own copy of the function. */
#include "base/map.h"
#include "compiler/scopes.h"
#include "hlo/op_name.h"

/* A call tree can represent exponentially many instructions. Past this many cloned instructions,
 * callees keep their relative names. */
constexpr size_t MAX_CLONED_INSTRUCTIONS = 1 << 20;

struct qualifier {
    struct hlo_module *module;
    struct nx_arena *scratch;
    struct nx_map *clones; /* by callee index and prefix */
    size_t cloned_count;
};

static struct hlo_computation *
clone_with_prefix(struct qualifier *qualifier, struct hlo_computation *callee, const char *prefix);

/* `prefix` is the name of the call of the enclosing function, or null in the entry function. */
static void qualify_instruction(struct qualifier *qualifier, struct hlo_instruction *instruction,
                                const char *prefix)
{
    struct nx_arena *arena = qualifier->module->arena;
    const char *op_name = instruction->origin->op_name;
    if (prefix && op_name && instruction->opcode != HLO_PARAMETER &&
        !hlo_has_same_root(op_name, prefix)) {
        struct hlo_origin *origin = nx_copy_array(arena, instruction->origin, 1, sizeof *origin);
        origin->op_name = op_name = nx_format(arena, "%s/%s", prefix, op_name);
        instruction->origin = origin;
    }
    if (hlo_get_category(instruction) != HLO_CATEGORY_CONTROL_FLOW)
        return;
    if (instruction->opcode == HLO_CALL && op_name && hlo_is_jax_root(op_name))
        prefix = op_name;
    for (size_t k = 0; k < instruction->callee_count; k++)
        instruction->callees[k] = clone_with_prefix(qualifier, instruction->callees[k], prefix);
}

static struct hlo_computation *clone_with_prefix(struct qualifier *qualifier,
                                                 struct hlo_computation *callee, const char *prefix)
{
    struct nx_arena *arena = qualifier->module->arena;
    const char *key = nx_format(qualifier->scratch, "%zu %s", callee->index, prefix ? prefix : "");
    struct hlo_computation *clone = nx_map_get(qualifier->clones, key, strlen(key));
    if (clone || qualifier->cloned_count > MAX_CLONED_INSTRUCTIONS)
        return clone ? clone : callee;
    qualifier->cloned_count += callee->instructions.count;
    clone = hlo_computation_new(qualifier->module, callee->name);
    clone->thread = callee->thread;
    *nx_map_get_slot(qualifier->clones, key, strlen(key)) = clone;
    for (size_t i = 0; i < callee->instructions.count; i++) {
        struct hlo_instruction *copy = hlo_instruction_clone(arena, callee->instructions.items[i]);
        for (size_t k = 0; k < copy->operand_count; k++)
            copy->operands[k] = clone->instructions.items[copy->operands[k]->index];
        hlo_append_instruction(arena, clone, copy);
        qualify_instruction(qualifier, copy, prefix);
    }
    for (size_t i = 0; i < callee->parameters.count; i++)
        NX_PUSH(arena, &clone->parameters,
                clone->instructions.items[callee->parameters.items[i]->index]);
    clone->root = clone->instructions.items[callee->root->index];
    return clone;
}

void opt_qualify_names(struct hlo_module *module)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct qualifier qualifier = {module, scratch, nx_map_new(scratch), 0};
    for (size_t i = 0; i < module->entry->instructions.count; i++)
        qualify_instruction(&qualifier, module->entry->instructions.items[i], nullptr);
    nx_arena_free(scratch);
    hlo_canonicalize_module(module);
}
