/* Lowers operators that take sizes as operands. If the types or a constant determine the sizes,
 * each becomes its static equivalent. Otherwise a placeholder preserves the shapes for `check`. */
#include "lower/lowering.h"

bool shlo_get_constant_operand(struct lowering *lowering, size_t index, struct hlo_ints *out)
{
    struct mlir_operation *user = lowering->operation, *source = user->operands[index]->operation;
    if (!source || source->definition->lower != shlo_lower_constant)
        return false;
    shlo_resume_operation(lowering, source);
    const struct mlir_attribute *value = shlo_get_attribute(lowering, "value", MLIR_TENSOR);
    shlo_resume_operation(lowering, user);
    return mlir_attribute_to_integers(lowering->file, user->position, value, out);
}

void shlo_lower_placeholder(struct lowering *lowering)
{
    struct value_list values = shlo_get_all_operands(lowering);
    lowering->main_instruction =
        hlo_emit_instruction(&lowering->builder, HLO_CUSTOM_CALL, shlo_get_result_shape(lowering),
                             values.items, values.count);
    hlo_set_bytes(lowering->arena, lowering->main_instruction, HLO_ATTR_CUSTOM_CALL_TARGET,
                  DYNAMIC_PLACEHOLDER_TARGET, strlen(DYNAMIC_PLACEHOLDER_TARGET));
    shlo_set_all_results(lowering, lowering->main_instruction);
    for (size_t i = 0; i < lowering->operation->attributes.count; i++)
        lowering->operation->attributes.items[i].used = true;
}

/* Emits a placeholder and returns true if the operation has dynamic shapes. */
static bool emit_placeholder_if_dynamic(struct lowering *lowering)
{
    bool is_dynamic = shlo_has_dynamic_shape(lowering->operation);
    if (is_dynamic)
        shlo_lower_placeholder(lowering);
    return is_dynamic;
}

/* Reads `count` constant operands, starting at `first`, into `lists`. Emits a placeholder and
 * returns true if a shape is dynamic or one of those operands is not a constant. */
static bool emit_placeholder_unless_constant(struct lowering *lowering, size_t first, size_t count,
                                             struct hlo_ints *lists)
{
    if (emit_placeholder_if_dynamic(lowering))
        return true;
    for (size_t i = 0; i < count; i++) {
        if (shlo_get_constant_operand(lowering, first + i, &lists[i]))
            continue;
        if (!lowering->has_dynamic_inputs)
            mlir_fail_with_hint(
                lowering->file, lowering->operation->position,
                "fold it first, with `stablehlo-opt --stablehlo-canonicalize-dynamism`",
                "%s is only supported where its operand %zu is a constant",
                lowering->operation->definition->name, first + i);
        shlo_lower_placeholder(lowering);
        return true;
    }
    return false;
}

void shlo_lower_dynamic_broadcast(struct lowering *lowering)
{
    if (!emit_placeholder_if_dynamic(lowering))
        shlo_lower_broadcast_in_dim(lowering);
}

void shlo_lower_dynamic_reshape(struct lowering *lowering)
{
    if (!emit_placeholder_if_dynamic(lowering))
        shlo_emit_results(lowering, HLO_RESHAPE, shlo_get_operands(lowering, 0, 1));
}

void shlo_lower_dynamic_iota(struct lowering *lowering)
{
    if (!emit_placeholder_if_dynamic(lowering))
        shlo_emit_results(lowering, HLO_IOTA, (struct value_list){0});
}

void shlo_lower_dynamic_pad(struct lowering *lowering)
{
    static const enum hlo_attribute_key keys[] = {HLO_ATTR_PAD_LOW, HLO_ATTR_PAD_HIGH,
                                                  HLO_ATTR_PAD_INTERIOR};
    struct hlo_ints lists[NX_COUNT(keys)];
    if (emit_placeholder_unless_constant(lowering, 2, NX_COUNT(lists), lists))
        return;
    struct hlo_instruction *pad =
        shlo_emit_results(lowering, HLO_PAD, shlo_get_operands(lowering, 0, 2));
    for (size_t i = 0; i < NX_COUNT(keys); i++)
        hlo_set_ints(lowering->arena, pad, keys[i], lists[i]);
}

void shlo_lower_dynamic_gather(struct lowering *lowering)
{
    struct hlo_ints sizes;
    if (!emit_placeholder_unless_constant(lowering, 2, 1, &sizes))
        hlo_set_ints(lowering->arena,
                     shlo_emit_results(lowering, HLO_GATHER, shlo_get_operands(lowering, 0, 2)),
                     HLO_ATTR_SLICE_SIZES, sizes);
}

void shlo_lower_dynamic_convolution(struct lowering *lowering)
{
    struct hlo_ints padding;
    shlo_find_attribute(lowering,
                        "padding"); /* the first version has it, and the operand overrides it */
    if (!emit_placeholder_unless_constant(lowering, 2, 1, &padding))
        shlo_emit_convolution(lowering, padding);
}

static struct hlo_instruction *emit_slice(struct lowering *lowering, struct hlo_instruction *x,
                                          const struct hlo_shape *shape, struct hlo_ints starts,
                                          struct hlo_ints limits, struct hlo_ints strides)
{
    struct hlo_instruction *slice = HLO_EMIT(&lowering->builder, HLO_SLICE, shape, x);
    hlo_set_ints(lowering->arena, slice, HLO_ATTR_SLICE_START, starts);
    hlo_set_ints(lowering->arena, slice, HLO_ATTR_SLICE_LIMIT, limits);
    hlo_set_ints(lowering->arena, slice, HLO_ATTR_SLICE_STRIDE, strides);
    return slice;
}

/* The result shape and the strides determine the slice size, so only the starts may be dynamic. */
void shlo_lower_real_dynamic_slice(struct lowering *lowering)
{
    struct hlo_ints strides;
    if (emit_placeholder_unless_constant(lowering, 3, 1, &strides))
        return;
    struct hlo_instruction *x = shlo_get_array_operand(lowering, 0),
                           *starts = shlo_get_array_operand(lowering, 1);
    const struct hlo_shape *shape = shlo_get_array_result_shape(lowering, 0);
    if (strides.count != shape->rank)
        shlo_fail_invalid(lowering, "expected a stride for each of the %zu dimensions",
                          shape->rank);
    const struct hlo_shape *start_shape =
        hlo_make_array_shape(lowering->arena, starts->shape->type, HLO_INTS(1));
    int64_t spans[HLO_MAX_RANK], zeros[HLO_MAX_RANK] = {0};
    struct value_list values = shlo_get_operands(lowering, 0, 1);
    for (int64_t d = 0; d < (int64_t)shape->rank; d++) {
        if (strides.items[d] < 1 || shape->dims[d] > INT64_MAX / 2 / strides.items[d])
            shlo_fail_invalid(lowering, "expected positive strides that stay within the operand");
        spans[d] = shape->dims[d] > 0 ? (shape->dims[d] - 1) * strides.items[d] + 1 : 0;
        struct hlo_instruction *start =
            emit_slice(lowering, starts, start_shape, HLO_INTS(d), HLO_INTS(d + 1), HLO_INTS(1));
        NX_PUSH(lowering->file->scratch, &values,
                hlo_emit_reshape(&lowering->builder, start, (struct hlo_ints){0}));
    }
    struct hlo_ints sizes = {spans, shape->rank};
    x = shlo_emit_instruction(lowering, HLO_DYNAMIC_SLICE,
                              hlo_make_array_shape(lowering->arena, x->shape->type, sizes), values);
    hlo_set_ints(lowering->arena, x, HLO_ATTR_SLICE_SIZES, sizes);
    shlo_set_result(
        lowering, 0,
        emit_slice(lowering, x, shape, (struct hlo_ints){zeros, shape->rank}, sizes, strides));
}
