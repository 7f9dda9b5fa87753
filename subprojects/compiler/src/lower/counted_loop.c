/* Builds counted `while` loops, and expands `scan` into one. */
#include "lower/counted_loop.h"
#include "lower/expand.h"

#include <string.h>

static struct hlo_builder create_callee(const struct hlo_builder *outer, const char *name,
                                        const struct hlo_shape *state)
{
    struct hlo_builder b = {outer->module, hlo_computation_new(outer->module, name),
                            outer->prototype};
    hlo_emit_parameter(&b, state);
    return b;
}

/* The counter is the last element of the loop state. */
void opt_emit_counted_loop(struct hlo_builder *b, int64_t trip_count,
                           struct hlo_instruction **values, size_t count, opt_loop_body *body,
                           const void *context)
{
    if (trip_count == 0)
        return;
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction **elements = NX_NEW(arena, struct hlo_instruction *, count + 1);
    memcpy(elements, values, count * sizeof(void *));
    elements[count] = hlo_emit_scalar(b, NX_S64, 0);
    struct hlo_instruction *initial = hlo_emit_tuple(b, elements, count + 1);

    struct hlo_builder condition = create_callee(b, "has_steps_left", initial->shape);
    struct hlo_instruction *counter =
        hlo_emit_tuple_element(&condition, condition.computation->parameters.items[0], count);
    condition.computation->root = opt_emit_compare(
        &condition, HLO_LT, counter, hlo_emit_scalar(&condition, NX_S64, (double)trip_count));

    struct hlo_builder step = create_callee(b, "step", initial->shape);
    for (size_t i = 0; i <= count; i++)
        elements[i] = hlo_emit_tuple_element(&step, step.computation->parameters.items[0], i);
    body(&step, elements[count], elements, context);
    elements[count] = opt_emit_scalar_op(&step, HLO_ADD, elements[count], 1);
    step.computation->root = hlo_emit_tuple(&step, elements, count + 1);

    struct hlo_instruction *loop = hlo_emit_unary(b, HLO_WHILE, initial);
    struct hlo_computation *callees[] = {step.computation, condition.computation};
    loop->callee_count = NX_COUNT(callees);
    loop->callees = nx_copy_array(arena, callees, NX_COUNT(callees), sizeof(void *));
    for (size_t i = 0; i < count; i++)
        values[i] = hlo_emit_tuple_element(b, loop, i);
}

static const struct hlo_shape *get_slice_shape(struct nx_arena *arena,
                                               const struct hlo_shape *shape, size_t axis)
{
    int64_t dims[HLO_MAX_RANK];
    for (size_t d = 0; d < shape->rank; d++)
        dims[d] = d == axis ? 1 : shape->dims[d];
    return hlo_make_array_shape(arena, shape->type, (struct hlo_ints){dims, shape->rank});
}

static void set_start_indices(struct hlo_builder *b, struct hlo_instruction **starts, size_t rank,
                              size_t axis, struct hlo_instruction *index)
{
    struct hlo_instruction *zero = hlo_emit_scalar(b, NX_S64, 0);
    for (size_t d = 0; d < rank; d++)
        starts[d] = d == axis ? index : zero;
}

struct hlo_instruction *opt_emit_dynamic_slice(struct hlo_builder *b, struct hlo_instruction *x,
                                               size_t axis, struct hlo_instruction *index)
{
    struct hlo_instruction *operands[1 + HLO_MAX_RANK] = {x};
    set_start_indices(b, operands + 1, x->shape->rank, axis, index);
    const struct hlo_shape *shape = get_slice_shape(b->module->arena, x->shape, axis);
    struct hlo_instruction *slice =
        hlo_emit_instruction(b, HLO_DYNAMIC_SLICE, shape, operands, 1 + shape->rank);
    hlo_set_ints(b->module->arena, slice, HLO_ATTR_SLICE_SIZES, hlo_get_dims(shape));
    return slice;
}

struct hlo_instruction *opt_emit_dynamic_update(struct hlo_builder *b, struct hlo_instruction *x,
                                                size_t axis, struct hlo_instruction *index,
                                                struct hlo_instruction *slice)
{
    slice =
        hlo_emit_reshape(b, slice, hlo_get_dims(get_slice_shape(b->module->arena, x->shape, axis)));
    struct hlo_instruction *operands[2 + HLO_MAX_RANK] = {x, slice};
    set_start_indices(b, operands + 2, x->shape->rank, axis, index);
    return hlo_emit_instruction(b, HLO_DYNAMIC_UPDATE_SLICE, x->shape, operands,
                                2 + x->shape->rank);
}

/* The loop state consists of the inputs, the outputs and the carries, in that order. */
struct scan {
    const struct hlo_instruction *instruction;
    size_t axis, input_count, output_count, carry_count;
    int64_t length;
};

static void emit_scan_step(struct hlo_builder *b, struct hlo_instruction *step,
                           struct hlo_instruction **values, const void *context)
{
    const struct scan *scan = context;
    struct hlo_computation *callee = scan->instruction->callees[0];
    if (hlo_get_int(scan->instruction, HLO_ATTR_IS_REVERSE))
        step = opt_emit_subtract(b, hlo_emit_scalar(b, NX_S64, (double)(scan->length - 1)), step);
    size_t count = scan->input_count + scan->carry_count;
    struct hlo_instruction **arguments = NX_NEW(b->module->arena, struct hlo_instruction *, count);
    for (size_t i = 0; i < count; i++)
        arguments[i] =
            i >= scan->input_count
                ? values[i + scan->output_count]
                : hlo_emit_reshape(b, opt_emit_dynamic_slice(b, values[i], scan->axis, step),
                                   hlo_get_dims(callee->parameters.items[i]->shape));
    struct hlo_instruction *call =
        hlo_emit_instruction(b, HLO_CALL, callee->root->shape, arguments, count);
    hlo_set_callee(b->module->arena, call, callee);
    struct hlo_instruction **results = values + scan->input_count;
    for (size_t i = 0; i < scan->output_count + scan->carry_count; i++) {
        struct hlo_instruction *slice =
            hlo_is_array(call->shape) ? call : hlo_emit_tuple_element(b, call, i);
        results[i] = i < scan->output_count
                         ? opt_emit_dynamic_update(b, results[i], scan->axis, step, slice)
                         : slice;
    }
}

struct hlo_instruction *opt_expand_scan(struct hlo_builder *b, struct hlo_instruction *instruction)
{
    struct nx_arena *arena = b->module->arena;
    struct scan scan = {.instruction = instruction,
                        .axis = (size_t)hlo_get_int(instruction, HLO_ATTR_DIMENSIONS),
                        .carry_count = (size_t)hlo_get_int(instruction, HLO_ATTR_CARRY_COUNT)};
    scan.input_count = instruction->operand_count - scan.carry_count;
    scan.output_count = instruction->shape->leaf_count - scan.carry_count;
    scan.length = instruction->operands[0]->shape->dims[scan.axis];

    size_t count = instruction->operand_count + scan.output_count;
    const struct hlo_shape *const *shapes = hlo_get_leaf_shapes(arena, &instruction->shape);
    struct hlo_instruction **values = NX_NEW(arena, struct hlo_instruction *, count);
    for (size_t i = 0; i < instruction->operand_count; i++)
        values[i < scan.input_count ? i : i + scan.output_count] = instruction->operands[i];
    for (size_t i = 0; i < scan.output_count; i++)
        values[scan.input_count + i] = hlo_emit_splat(b, shapes[i], 0);
    opt_emit_counted_loop(b, scan.length, values, count, emit_scan_step, &scan);
    return hlo_is_array(instruction->shape)
               ? values[scan.input_count]
               : hlo_emit_tuple(b, values + scan.input_count, count - scan.input_count);
}
