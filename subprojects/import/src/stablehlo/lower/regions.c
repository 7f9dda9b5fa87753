/* Lowers regions to computations. A region may use outer values, but a computation may not. Loops
 * and branches receive them as operands; a reducer or comparator cannot, and rematerializes
 * them. */
#include "lower/lowering.h"

/* Maximum number of non-constant operations that one computation may rematerialize. */
constexpr int MAX_REMATERIALIZED_OPERATIONS = 64;
constexpr int MAX_SMALL_CONSTANT_BYTES = 256;
constexpr int OPERATION_BYTES = 256;

struct outer_scope shlo_open_computation(struct lowering *lowering, const char *name)
{
    struct outer_scope outer_scope = {lowering->builder.computation, lowering->operation,
                                      lowering->main_instruction, lowering->shadowed.count,
                                      lowering->rematerialized_count};
    mlir_check_depth(lowering->file, lowering->operation->position, lowering->call_depth++,
                     HLO_MAX_CALL_DEPTH, "calls and regions");
    lowering->builder.computation = hlo_computation_new(lowering->builder.module, name);
    lowering->rematerialized_count = 0;
    return outer_scope;
}

struct hlo_computation *shlo_close_computation(struct lowering *lowering,
                                               struct outer_scope outer_scope,
                                               struct hlo_instruction *root)
{
    struct hlo_computation *computation = lowering->builder.computation;
    computation->root = root;
    while (lowering->shadowed.count > outer_scope.shadowed_count) {
        struct shadowed_binding binding = lowering->shadowed.items[--lowering->shadowed.count];
        binding.value->lowered = binding.lowered;
    }
    lowering->call_depth--;
    lowering->builder.computation = outer_scope.computation;
    lowering->rematerialized_count = outer_scope.rematerialized_count;
    shlo_resume_operation(lowering, outer_scope.operation);
    lowering->main_instruction = outer_scope.main_instruction;
    return computation;
}

void shlo_rebind_value(struct lowering *lowering, struct mlir_value *value,
                       struct hlo_instruction *lowered)
{
    NX_PUSH(lowering->file->scratch, &lowering->shadowed,
            (struct shadowed_binding){value, value->lowered});
    value->lowered = lowered;
}

static bool is_constant(const struct mlir_value *value)
{
    return value->operation && value->operation->definition->lower == shlo_lower_constant;
}

static bool can_rematerialize(const struct mlir_operation *operation)
{
    if (!operation || operation->region_count > 0 || operation->result_count != 1)
        return false;
    enum hlo_opcode opcode = operation->definition->opcode;
    return opcode != HLO_CALL && opcode != HLO_CUSTOM_CALL &&
           !(hlo_opcodes[opcode].traits & (HLO_EFFECT | HLO_COLLECTIVE));
}

static struct hlo_instruction *rematerialize_value(struct lowering *lowering,
                                                   struct mlir_value *value)
{
    struct mlir_operation *user = lowering->operation;
    struct hlo_instruction *saved_main_instruction = lowering->main_instruction;
    lowering->rematerialized_count += !is_constant(value);
    if (!can_rematerialize(value->operation) ||
        lowering->rematerialized_count > MAX_REMATERIALIZED_OPERATIONS)
        mlir_fail_with_hint(
            lowering->file, user->position,
            "pass the value in as an operand, or make it a constant",
            "%s uses a value from outside its region, but only the regions of while, case "
            "and if may use more than constants",
            user->definition->name);
    mlir_charge_budget(lowering->file, user->position, 1 + value->operation->attributes.count,
                       OPERATION_BYTES);
    shlo_rebind_value(lowering, value, nullptr);
    shlo_lower_operation(lowering, value->operation);
    shlo_resume_operation(lowering, user);
    lowering->main_instruction = saved_main_instruction;
    return value->lowered;
}

struct hlo_instruction *shlo_get_lowered_value(struct lowering *lowering, struct mlir_value *value)
{
    struct hlo_instruction *lowered = value->lowered;
    const struct hlo_computation *computation = lowering->builder.computation;
    bool is_in_computation = lowered && lowered->index < computation->instructions.count &&
                             computation->instructions.items[lowered->index] == lowered;
    return is_in_computation ? lowered : rematerialize_value(lowering, value);
}

static bool is_small_constant(const struct mlir_value *value)
{
    return is_constant(value) && (value->lowered->opcode == HLO_BROADCAST ||
                                  hlo_get_shape_bytes(value->shape) <= MAX_SMALL_CONSTANT_BYTES);
}

/* `region` is not lowered yet, so any operand that is already lowered is defined outside it. */
void shlo_list_captures(struct lowering *lowering, const struct mlir_region *region,
                        const struct mlir_region *owner, capture_list *captures)
{
    for (const struct mlir_operation *operation = region->first; operation;
         operation = operation->next) {
        for (size_t i = 0; i < operation->operand_count; i++) {
            struct mlir_value *value = operation->operands[i];
            if (value->lowered && value->captured_by != owner && !is_small_constant(value)) {
                value->captured_by = owner;
                mlir_charge_budget(lowering->file, operation->position, 1, OPERATION_BYTES);
                NX_PUSH(lowering->file->scratch, captures, value);
            }
        }
        for (size_t i = 0; i < operation->region_count; i++)
            shlo_list_captures(lowering, &operation->regions[i], owner, captures);
    }
}

struct value_list shlo_add_parameters(struct lowering *lowering, const struct mlir_region *region)
{
    struct value_list parameters = {0};
    for (size_t i = 0; i < region->argument_count; i++)
        NX_PUSH(lowering->file->scratch, &parameters,
                hlo_emit_parameter(&lowering->builder, region->arguments[i].shape));
    return parameters;
}

static void bind_arguments(struct lowering *lowering, const struct mlir_region *region,
                           struct value_list arguments)
{
    if (arguments.count != region->argument_count)
        shlo_fail_invalid(lowering, "expected the region to take %zu arguments, found %zu",
                          arguments.count, region->argument_count);
    for (size_t i = 0; i < arguments.count; i++) {
        const struct hlo_shape *operand_shape = arguments.items[i]->shape;
        const struct hlo_shape *argument_shape = region->arguments[i].shape;
        if (!hlo_shape_equal(operand_shape, argument_shape) && !operand_shape->dynamic &&
            !argument_shape->dynamic)
            shlo_fail_invalid(lowering, "expected argument %zu of the region to be %s, found %s", i,
                              hlo_shape_to_text(lowering->file->scratch, operand_shape),
                              hlo_shape_to_text(lowering->file->scratch, argument_shape));
        region->arguments[i].lowered = arguments.items[i];
    }
}

struct value_list shlo_lower_region(struct lowering *lowering, const struct mlir_region *region,
                                    struct value_list arguments)
{
    struct mlir_operation *owner = lowering->operation;
    struct hlo_instruction *saved_main_instruction = lowering->main_instruction;
    bind_arguments(lowering, region, arguments);
    if (!region->last || region->last->definition->syntax != SYNTAX_RETURN)
        shlo_fail_invalid(lowering, "expected the region to end with a return");
    for (struct mlir_operation *operation = region->first; operation != region->last;
         operation = operation->next)
        shlo_lower_operation(lowering, operation);
    shlo_begin_operation(lowering, region->last);
    struct value_list returned = shlo_get_all_operands(lowering);
    shlo_resume_operation(lowering, owner);
    lowering->main_instruction = saved_main_instruction;
    return returned;
}

struct hlo_computation *shlo_region_to_computation(struct lowering *lowering, size_t index)
{
    const struct mlir_region *region = &lowering->operation->regions[index];
    struct outer_scope outer_scope = shlo_open_computation(lowering, lowering->operation->name);
    return shlo_close_computation(
        lowering, outer_scope,
        shlo_pack_values(
            lowering, shlo_lower_region(lowering, region, shlo_add_parameters(lowering, region))));
}
