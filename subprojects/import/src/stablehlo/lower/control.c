/* Lowers loops, branches and calls. Values that a region captures are appended to its operand
 * tuple. */
#include "lower/lowering.h"

static void append_captures(struct lowering *lowering, struct value_list *values,
                            const capture_list *captures)
{
    for (size_t i = 0; i < captures->count; i++)
        NX_PUSH(lowering->file->scratch, values,
                shlo_get_lowered_value(lowering, captures->items[i]));
}

/* Adds a parameter of shape `state`, binds the `captures`, and returns the elements before them. */
static struct value_list unpack_state(struct lowering *lowering, const struct hlo_shape *state,
                                      const capture_list *captures)
{
    struct hlo_instruction *parameter = hlo_emit_parameter(&lowering->builder, state);
    size_t state_count = state->element_count - captures->count;
    struct value_list values = {
        NX_NEW(lowering->file->scratch, struct hlo_instruction *, state_count), state_count,
        state_count};
    for (size_t i = 0; i < state->element_count; i++) {
        struct hlo_instruction *element = hlo_emit_tuple_element(&lowering->builder, parameter, i);
        if (i < state_count)
            values.items[i] = element;
        else
            shlo_rebind_value(lowering, captures->items[i - state_count], element);
    }
    return values;
}

static struct outer_scope open_region_computation(struct lowering *lowering, const char *suffix)
{
    return shlo_open_computation(
        lowering, mlir_join_name(lowering->file, mlir_string_to_bytes(lowering->operation->name),
                                 '.', mlir_string_to_bytes(suffix)));
}

void shlo_lower_while(struct lowering *lowering)
{
    const struct mlir_region *regions = lowering->operation->regions;
    capture_list captures = {0};
    shlo_list_captures(lowering, &regions[0], regions, &captures);
    shlo_list_captures(lowering, &regions[1], regions, &captures);
    struct value_list initial = shlo_get_all_operands(lowering);
    size_t count = initial.count;
    append_captures(lowering, &initial, &captures);
    struct hlo_instruction *state = shlo_make_tuple(lowering, initial);

    struct outer_scope outer_scope = open_region_computation(lowering, "condition");
    struct value_list condition_results =
        shlo_lower_region(lowering, &regions[0], unpack_state(lowering, state->shape, &captures));
    struct hlo_computation *condition = shlo_close_computation(
        lowering, outer_scope, shlo_pack_values(lowering, condition_results));

    outer_scope = open_region_computation(lowering, "body");
    struct value_list next =
        shlo_lower_region(lowering, &regions[1], unpack_state(lowering, state->shape, &captures));
    append_captures(lowering, &next, &captures);
    struct hlo_computation *body =
        shlo_close_computation(lowering, outer_scope, shlo_make_tuple(lowering, next));

    struct hlo_instruction *loop =
        shlo_emit_instruction(lowering, HLO_WHILE, state->shape, VALUES(state));
    struct hlo_computation *callees[] = {body, condition};
    loop->callees = nx_copy_array(lowering->arena, callees, NX_COUNT(callees), sizeof(void *));
    loop->callee_count = NX_COUNT(callees);
    for (size_t i = 0; i < count; i++)
        shlo_set_result(lowering, i, hlo_emit_tuple_element(&lowering->builder, loop, i));
}

/* Lowers `if` and `case`. */
void shlo_lower_branches(struct lowering *lowering)
{
    size_t count = lowering->operation->region_count;
    struct hlo_computation **branches = NX_NEW(lowering->arena, struct hlo_computation *, count);
    struct value_list inputs = shlo_get_all_operands(lowering);
    for (size_t i = 0; i < count; i++) {
        const struct mlir_region *region = &lowering->operation->regions[i];
        capture_list captures = {0};
        struct value_list captured = {0};
        shlo_list_captures(lowering, region, region, &captures);
        append_captures(lowering, &captured, &captures);
        struct hlo_instruction *input = shlo_make_tuple(lowering, captured);
        NX_PUSH(lowering->file->scratch, &inputs, input);

        struct outer_scope outer_scope = open_region_computation(lowering, "branch");
        struct value_list results =
            shlo_lower_region(lowering, region, unpack_state(lowering, input->shape, &captures));
        branches[i] =
            shlo_close_computation(lowering, outer_scope, shlo_pack_values(lowering, results));
    }
    struct hlo_instruction *conditional = shlo_emit_results(lowering, HLO_CONDITIONAL, inputs);
    conditional->callees = branches;
    conditional->callee_count = count;
}

/* Lowers a call or a composite. The operator's first field names the callee. */
void shlo_lower_call(struct lowering *lowering)
{
    const char *field = lowering->operation->definition->fields->name;
    if (lowering->operation->region_count > 0)
        mlir_fail_with_hint(lowering->file, lowering->operation->position,
                            "replace it by its decomposition first",
                            "a composite with regions is not supported");
    struct hlo_computation *callee =
        shlo_lower_function(lowering, shlo_get_attribute(lowering, field, MLIR_STRING)->string);
    hlo_set_callee(lowering->arena,
                   shlo_emit_results(lowering, HLO_CALL, shlo_get_all_operands(lowering)), callee);
}

void shlo_lower_inline(struct lowering *lowering)
{
    struct value_list results =
        shlo_lower_region(lowering, lowering->operation->regions, shlo_get_all_operands(lowering));
    for (size_t i = 0; i < results.count; i++)
        shlo_set_result(lowering, i, results.items[i]);
}

/* The operands are the inputs, then the carries. An input has one more dimension than its region
 * argument; a carry has the same rank. */
void shlo_lower_scan(struct lowering *lowering)
{
    const struct mlir_region *region = lowering->operation->regions;
    struct value_list operands = shlo_get_all_operands(lowering);
    int64_t carry_count = 0;
    for (size_t i = 0; i < operands.count && i < region->argument_count; i++)
        carry_count += operands.items[i]->shape->rank == region->arguments[i].shape->rank;
    struct hlo_instruction *scan = shlo_emit_results(lowering, HLO_SCAN, operands);
    hlo_set_int(lowering->arena, scan, HLO_ATTR_CARRY_COUNT, carry_count);
    hlo_set_callee(lowering->arena, scan, shlo_region_to_computation(lowering, 0));
}
