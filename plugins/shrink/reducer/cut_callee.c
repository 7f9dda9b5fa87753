/* Retains any subset of the instructions of a loop body, a branch or another callee. The callers
 * fix its signature, so each removed value needs a placeholder inside the callee. */
#include "edit.h"

#include "base/map.h"

#include <string.h>

struct cut {
    struct hlo_builder b;
    struct nx_map *placeholders; /* keyed by shape text */
};

/* Returns a parameter or parameter element of `shape`, which a compiler cannot constant-fold, or
 * NULL. */
static struct hlo_instruction *find_parameter_value(struct cut *cut, const struct hlo_shape *shape)
{
    const struct hlo_computation *computation = cut->b.computation;
    for (size_t i = 0; i < computation->parameters.count; i++) {
        struct hlo_instruction *parameter = computation->parameters.items[i];
        if (hlo_shape_equal(parameter->shape, shape))
            return parameter;
        for (size_t k = 0; k < parameter->shape->element_count; k++)
            if (hlo_shape_equal(parameter->shape->elements[k], shape))
                return hlo_emit_tuple_element(&cut->b, parameter, k);
    }
    return nullptr;
}

static struct hlo_instruction *get_placeholder(struct cut *cut, const struct hlo_shape *shape);

static struct hlo_instruction *create_placeholder(struct cut *cut, const struct hlo_shape *shape)
{
    /* A constant false terminates a loop; a predicate from the loop state might not. */
    bool is_predicate = shape->type == NX_PRED && shape->rank == 0;
    struct hlo_instruction *found = is_predicate ? nullptr : find_parameter_value(cut, shape);
    if (found)
        return found;
    if (hlo_is_array(shape))
        return hlo_emit_splat(&cut->b, shape, 0);
    if (shape->type != NX_TUPLE)
        return hlo_emit_instruction(&cut->b, HLO_AFTER_ALL, shape, nullptr, 0);
    struct hlo_instruction **elements =
        NX_NEW(cut->b.module->arena, struct hlo_instruction *, shape->element_count);
    for (size_t i = 0; i < shape->element_count; i++)
        elements[i] = get_placeholder(cut, shape->elements[i]);
    return hlo_emit_tuple(&cut->b, elements, shape->element_count);
}

static struct hlo_instruction *get_placeholder(struct cut *cut, const struct hlo_shape *shape)
{
    const char *key = hlo_shape_to_text(cut->b.module->arena, shape);
    void **slot = nx_map_get_slot(cut->placeholders, key, strlen(key));
    if (!*slot)
        *slot = create_placeholder(cut, shape);
    return *slot;
}

/* Returns the only parameter if it has the root's shape, as in a loop body; else NULL. */
static struct hlo_instruction *find_loop_state(const struct hlo_computation *computation)
{
    if (computation->parameters.count != 1)
        return nullptr;
    struct hlo_instruction *state = computation->parameters.items[0];
    return hlo_shape_equal(state->shape, computation->root->shape) ? state : nullptr;
}

struct hlo_module *cut_callee(struct nx_arena *arena, const struct hlo_module *base, size_t index,
                              const bool *requested)
{
    const struct hlo_computation *old = base->computations.items[index];
    const struct hlo_instruction *tuple = find_result_tuple(old);
    size_t count = old->instructions.count;
    bool *keep = nx_copy_array(arena, requested, count, sizeof *keep);
    mark_required_instructions(old, keep);

    struct hlo_module *module = hlo_module_clone(arena, base);
    struct hlo_computation *computation = module->computations.items[index];
    struct cut cut = {edit_create_builder(module, computation), nx_map_new(arena)};
    struct hlo_instruction **clones = edit_detach_instructions(arena, computation);
    struct hlo_instruction *state = find_loop_state(computation);
    for (size_t i = 0; i < computation->parameters.count; i++) {
        keep[old->parameters.items[i]->index] = true;
        hlo_append_instruction(arena, computation, computation->parameters.items[i]);
    }
    if (tuple)
        keep[tuple->index] = true;

    for (size_t i = 0; i < count; i++) {
        const struct hlo_instruction *original = old->instructions.items[i];
        if (!keep[i] || original->opcode == HLO_PARAMETER)
            continue;
        for (size_t k = 0; k < original->operand_count; k++)
            if (!keep[original->operands[k]->index])
                clones[i]->operands[k] = original == tuple && state
                                             ? hlo_emit_tuple_element(&cut.b, state, k)
                                             : get_placeholder(&cut, original->operands[k]->shape);
        hlo_append_instruction(arena, computation, clones[i]);
    }
    if (!keep[old->root->index])
        computation->root = get_placeholder(&cut, old->root->shape);
    return module;
}
