/* Primitives with which an opcode's rule constrains the axes of one instruction. */
#pragma once

#include "axes.h"
#include "base/number.h"

/* The instruction being analyzed. */
struct axis_context {
    struct axes *axes;
    const struct hlo_instruction *instruction;
    const size_t *first; /* first axis of each instruction in its computation */
};

static inline size_t count_axes(const struct hlo_shape *shape)
{
    size_t count = shape->rank;
    for (size_t i = 0; i < shape->element_count; i++)
        count += count_axes(shape->elements[i]);
    return count;
}

static inline size_t get_result_axis(const struct axis_context *s, size_t axis)
{
    return s->first[s->instruction->index] + axis;
}

static inline size_t get_operand_axis(const struct axis_context *s, size_t k, size_t axis)
{
    return s->first[s->instruction->operands[k]->index] + axis;
}

static inline size_t get_operand_rank(const struct axis_context *s, size_t k)
{
    return s->instruction->operands[k]->shape->rank;
}

static inline struct axis_class *get_axis_class(const struct axis_context *s, size_t axis)
{
    return &s->axes->classes[axes_find_representative(s->axes, axis)];
}

static inline void require_min_size(const struct axis_context *s, size_t axis, int64_t min_size)
{
    struct axis_class *class = get_axis_class(s, axis);
    class->min_size = NX_MIN(class->size, NX_MAX(class->min_size, min_size));
}

static inline void fix_axis_sizes(const struct axis_context *s, size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        require_min_size(s, first + i, INT64_MAX);
}

static inline void unify_axes(const struct axis_context *s, size_t a, size_t b, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        require_min_size(s, a + i, get_axis_class(s, b + i)->min_size);
        s->axes->parent[axes_find_representative(s->axes, b + i)] =
            axes_find_representative(s->axes, a + i);
    }
}

/* Axis `part` is a window of axis `full`. They are unified if their sizes are equal. */
static inline void constrain_subrange(const struct axis_context *s, size_t part, size_t full)
{
    int64_t size = get_axis_class(s, part)->size;
    if (size == get_axis_class(s, full)->size) {
        unify_axes(s, part, full, 1);
        return;
    }
    fix_axis_sizes(s, part, 1);
    require_min_size(s, full, size);
}

static inline void add_formula(const struct axis_context *s, struct axis_formula formula,
                               size_t first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        NX_PUSH(s->axes->arena, &formula.terms, first + i);
    NX_PUSH(s->axes->arena, &s->axes->formulas, formula);
}

static inline void constrain_window(const struct axis_context *s, size_t out, size_t in,
                                    int64_t dilation, int64_t offset, int64_t stride)
{
    if (dilation == 1 && offset == 0 && stride == 1) {
        unify_axes(s, out, in, 1);
        return;
    }
    require_min_size(s, in, offset < 0 ? (dilation - 1 - offset) / dilation + 1 : 1);
    struct axis_formula formula = {AXIS_WINDOW, out, .dilation = dilation, .offset = offset,
                                   .stride = stride};
    add_formula(s, formula, in, 1);
}

/* Returns false if the opcode has no rule. */
bool axes_apply_rule(const struct axis_context *s);
