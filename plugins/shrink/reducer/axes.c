/* Numbers every axis of a module, and partitions the axes into equivalence classes by the rules in
 * axis_rules.c. */
#include "axis_constraints.h"

size_t axes_find_representative(const struct axes *axes, size_t axis)
{
    while (axes->parent[axis] != axis)
        axis = axes->parent[axis] = axes->parent[axes->parent[axis]];
    return axis;
}

/* Empty and dynamic arrays would need rules of their own. */
static bool is_static_nonempty(const struct hlo_shape *shape)
{
    bool is_resizable = !shape->dynamic && hlo_ints_find(hlo_get_dims(shape), 0) < 0;
    for (size_t i = 0; i < shape->element_count; i++)
        is_resizable = is_resizable && is_static_nonempty(shape->elements[i]);
    return is_resizable;
}

static size_t number_axes(struct axes *axes, const struct hlo_shape *shape, size_t next)
{
    for (size_t i = 0; i < shape->rank; i++, next++) {
        axes->parent[next] = next;
        axes->classes[next] =
            (struct axis_class){.size = shape->dims[i], .min_size = shape->dims[i] > 0};
    }
    for (size_t i = 0; i < shape->element_count; i++)
        next = number_axes(axes, shape->elements[i], next);
    return next;
}

static void constrain_instruction(const struct axis_context *s)
{
    const struct hlo_instruction *instruction = s->instruction;
    number_axes(s->axes, instruction->shape, get_result_axis(s, 0));
    bool is_resizable = is_static_nonempty(instruction->shape);
    for (size_t k = 0;
         k < instruction->operand_count && instruction->opcode != HLO_GET_TUPLE_ELEMENT; k++)
        is_resizable = is_resizable && is_static_nonempty(instruction->operands[k]->shape);
    if (is_resizable && axes_apply_rule(s))
        return;
    fix_axis_sizes(s, get_result_axis(s, 0), count_axes(instruction->shape));
    for (size_t k = 0; k < instruction->operand_count; k++)
        fix_axis_sizes(s, get_operand_axis(s, k, 0), count_axes(instruction->operands[k]->shape));
}

/* If the result of a formula has a fixed size, so do its terms. */
static void propagate_fixed_sizes(struct axes *axes)
{
    const struct axis_context s = {.axes = axes};
    for (size_t i = 0; i < axes->formulas.count; i++)
        get_axis_class(&s, axes->formulas.items[i].result)->derived = true;
    for (size_t i = axes->formulas.count; i-- > 0;) {
        const struct axis_formula *formula = &axes->formulas.items[i];
        const struct axis_class *result = get_axis_class(&s, formula->result);
        for (size_t k = 0; k < formula->terms.count && result->min_size == result->size; k++)
            fix_axis_sizes(&s, formula->terms.items[k], 1);
    }
}

struct axes axes_analyze(struct nx_arena *arena, const struct hlo_module *module)
{
    struct axes axes = {.arena = arena, .module = module};
    axes.first = NX_NEW(arena, size_t *, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        axes.first[c] = NX_NEW(arena, size_t, computation->instructions.count);
        for (size_t i = 0; i < computation->instructions.count; i++) {
            axes.first[c][i] = axes.count;
            axes.count += count_axes(computation->instructions.items[i]->shape);
        }
    }
    axes.parent = NX_NEW(arena, size_t, axes.count);
    axes.classes = NX_NEW(arena, struct axis_class, axes.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            constrain_instruction(
                &(struct axis_context){&axes, computation->instructions.items[i], axes.first[c]});
    }
    propagate_fixed_sizes(&axes);
    return axes;
}
