/* Applies new dimension sizes to a module's shapes, constants, and attributes that span a full
 * axis. */
#include "axes.h"

#include "base/number.h"

#include <string.h>

/* A formula may depend on a class that a later formula computes. Longer chains fail
 * verification. */
constexpr int FORMULA_ROUNDS = 4;

static int64_t evaluate_formula(const struct axes *axes, const struct axis_formula *formula,
                                const int64_t *sizes)
{
    int64_t value = formula->kind == AXIS_PRODUCT;
    for (size_t k = 0; k < formula->terms.count; k++) {
        int64_t term = sizes[axes_find_representative(axes, formula->terms.items[k])];
        value = formula->kind == AXIS_PRODUCT ? value * term : value + term;
    }
    if (formula->kind != AXIS_WINDOW)
        return value;
    int64_t extent = (value - 1) * formula->dilation + formula->offset;
    return extent < 0 ? 0 : extent / formula->stride + 1;
}

static bool derive_sizes(const struct axes *axes, int64_t *sizes)
{
    for (int round = 0; round < FORMULA_ROUNDS; round++)
        for (size_t i = 0; i < axes->formulas.count; i++) {
            size_t class = axes_find_representative(axes, axes->formulas.items[i].result);
            sizes[class] = evaluate_formula(axes, &axes->formulas.items[i], sizes);
            if (sizes[class] < 1 || sizes[class] > axes->classes[class].size)
                return false;
        }
    return true;
}

static const struct hlo_shape *resize_shape(struct nx_arena *arena, const struct axes *axes,
                                            const int64_t *sizes, const struct hlo_shape *old,
                                            size_t *axis)
{
    struct hlo_shape *shape = nx_copy_array(arena, old, 1, sizeof *shape);
    int64_t *dims = NX_NEW(arena, int64_t, old->rank);
    for (size_t i = 0; i < old->rank; i++)
        dims[i] = sizes[axes_find_representative(axes, (*axis)++)];
    const struct hlo_shape **elements = NX_NEW(arena, const struct hlo_shape *, old->element_count);
    for (size_t i = 0; i < old->element_count; i++)
        elements[i] = resize_shape(arena, axes, sizes, old->elements[i], axis);
    shape->dims = dims;
    shape->elements = elements;
    return shape;
}

/* Retains the subarray that starts at index 0 of every axis. */
static void crop_literal(struct nx_arena *arena, struct hlo_instruction *instruction,
                         const struct hlo_shape *old)
{
    int64_t strides[HLO_MAX_RANK];
    hlo_compute_strides(old, strides);
    size_t width = nx_types[old->type].bytes, count = hlo_count_elements(instruction->shape);
    uint8_t *data = nx_alloc(arena, count, width);
    for (size_t i = 0; i < count; i++) {
        size_t from = 0;
        for (size_t axis = old->rank, rest = i; axis-- > 0;
             rest /= (size_t)instruction->shape->dims[axis])
            from += rest % (size_t)instruction->shape->dims[axis] * (size_t)strides[axis];
        memcpy(data + i * width, (const uint8_t *)instruction->literal[0] + from * width, width);
    }
    instruction->literal = nx_copy_array(arena, &data, 1, sizeof data);
}

static void clamp_to_operand(struct nx_arena *arena, struct hlo_instruction *instruction,
                             enum hlo_attribute_key key)
{
    struct hlo_ints old = hlo_get_ints(instruction, key);
    int64_t clamped[HLO_MAX_RANK];
    for (size_t i = 0; i < old.count; i++)
        clamped[i] = NX_MIN(old.items[i], instruction->operands[0]->shape->dims[i]);
    hlo_set_ints(arena, instruction, key, (struct hlo_ints){clamped, old.count});
}

struct hlo_module *axes_resize(struct nx_arena *arena, const struct axes *axes,
                               const int64_t *requested)
{
    int64_t *sizes = nx_copy_array(arena, requested, axes->count, sizeof *sizes);
    if (!derive_sizes(axes, sizes))
        return nullptr;
    struct hlo_module *module = hlo_module_clone(arena, axes->module);
    for (size_t c = 0; c < module->computations.count; c++)
        for (size_t i = 0; i < module->computations.items[c]->instructions.count; i++) {
            struct hlo_instruction *instruction =
                module->computations.items[c]->instructions.items[i];
            const struct hlo_shape *old = instruction->shape;
            instruction->shape =
                resize_shape(arena, axes, sizes, old, &(size_t){axes->first[c][i]});
            if (instruction->literal && !hlo_shape_equal(old, instruction->shape))
                crop_literal(arena, instruction, old);
            if (instruction->opcode == HLO_SLICE)
                clamp_to_operand(arena, instruction, HLO_ATTR_SLICE_LIMIT);
            if (instruction->opcode == HLO_DYNAMIC_SLICE || instruction->opcode == HLO_GATHER)
                clamp_to_operand(arena, instruction, HLO_ATTR_SLICE_SIZES);
        }
    return module;
}
