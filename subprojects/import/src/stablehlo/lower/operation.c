/* Accessors for an operation's operands and results, and the table-driven lowering functions. */
#include "lower/lowering.h"

#include "base/number.h"

#include <stdio.h>

constexpr int MAX_VALUE_NAME_LENGTH = 40;

void shlo_fail_invalid(const struct lowering *lowering, const char *format, ...)
{
    char message[sizeof lowering->file->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    mlir_fail_with_hint(lowering->file, lowering->operation->position,
                        "correct this operation, or export the model again", "invalid %s: %s",
                        lowering->operation->definition->name, message);
}

static void check_count(const struct lowering *lowering, const char *item_name, int expected,
                        uint32_t actual)
{
    if (expected != HLO_ANY && (uint32_t)expected != actual)
        shlo_fail_invalid(lowering, "expected %d %s%s, found %u", expected, item_name,
                          expected == 1 ? "" : "s", actual);
}

static bool is_name_character(uint8_t c)
{
    return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

/* Names `%7 = stablehlo.add` "add.7", so that a message identifies the source text. Bytecode has no
 * value names, so its operations are numbered sequentially. */
static const char *make_instruction_name(struct lowering *lowering,
                                         const struct mlir_operation *operation)
{
    struct nx_bytes prefix = mlir_string_to_bytes(strchr(operation->definition->name, '.') + 1);
    mlir_position end = lowering->file->bytes.data + lowering->file->bytes.size;
    struct nx_bytes value_name = {operation->position + 1, 0};
    while (lowering->file->is_text && *operation->position == '%' &&
           value_name.data + value_name.size < end && value_name.size < MAX_VALUE_NAME_LENGTH &&
           is_name_character(value_name.data[value_name.size]))
        value_name.size++;
    lowering->operation_count++;
    return value_name.size > 0
               ? mlir_join_name(lowering->file, prefix, '.', value_name)
               : mlir_join_number(lowering->file, prefix, '.', lowering->operation_count);
}

void shlo_resume_operation(struct lowering *lowering, struct mlir_operation *operation)
{
    static const struct hlo_origin empty_metadata;
    lowering->operation = operation;
    lowering->prototype.name = operation->name;
    lowering->prototype.origin = operation->metadata ? operation->metadata : &empty_metadata;
}

void shlo_begin_operation(struct lowering *lowering, struct mlir_operation *operation)
{
    if (!operation->name)
        operation->name = make_instruction_name(lowering, operation);
    shlo_resume_operation(lowering, operation);
    lowering->main_instruction = nullptr;
    check_count(lowering, "operand", operation->definition->operand_count,
                operation->operand_count);
    check_count(lowering, "result", operation->definition->result_count, operation->result_count);
    check_count(lowering, "region", operation->definition->region_count, operation->region_count);
}

void shlo_lower_operation(struct lowering *lowering, struct mlir_operation *operation)
{
    size_t first_instruction = lowering->builder.computation->instructions.count;
    shlo_begin_operation(lowering, operation);
    operation->definition->lower(lowering);
    for (size_t i = 0; i < operation->result_count; i++)
        if (!operation->results[i].lowered)
            shlo_fail_invalid(lowering, "more results than expected");
    if (operation->attributes.count > 0)
        shlo_copy_remaining_attributes(lowering, first_instruction);
}

struct hlo_instruction *shlo_get_operand(struct lowering *lowering, size_t index)
{
    if (index >= lowering->operation->operand_count)
        shlo_fail_invalid(lowering, "expected more than %u operands",
                          lowering->operation->operand_count);
    return shlo_get_lowered_value(lowering, lowering->operation->operands[index]);
}

struct hlo_instruction *shlo_get_array_operand(struct lowering *lowering, size_t index)
{
    struct hlo_instruction *x = shlo_get_operand(lowering, index);
    if (!hlo_is_array(x->shape))
        shlo_fail_invalid(lowering, "expected operand %zu to be a tensor, found %s", index,
                          hlo_shape_to_text(lowering->file->scratch, x->shape));
    return x;
}

struct value_list shlo_get_operands(struct lowering *lowering, size_t first, size_t count)
{
    struct value_list values = {NX_NEW(lowering->file->scratch, struct hlo_instruction *, count),
                                count, count};
    for (size_t i = 0; i < count; i++)
        values.items[i] = shlo_get_operand(lowering, first + i);
    return values;
}

struct value_list shlo_get_all_operands(struct lowering *lowering)
{
    return shlo_get_operands(lowering, 0, lowering->operation->operand_count);
}

static const struct hlo_shape *make_checked_tuple(struct lowering *lowering,
                                                  const struct hlo_shape **shapes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        mlir_charge_budget(lowering->file, lowering->operation->position,
                           NX_MAX(shapes[i]->leaf_count, 1), sizeof(void *));
    const struct hlo_shape *tuple =
        hlo_make_checked_tuple(lowering->arena, shapes, count, lowering->file->error);
    if (!tuple)
        mlir_throw_error(lowering->file, lowering->operation->position);
    return tuple;
}

const struct hlo_shape *shlo_get_result_shape(struct lowering *lowering)
{
    size_t count = lowering->operation->result_count;
    if (count == 1)
        return lowering->operation->results[0].shape;
    const struct hlo_shape **shapes =
        NX_NEW(lowering->file->scratch, const struct hlo_shape *, count);
    for (size_t i = 0; i < count; i++)
        shapes[i] = lowering->operation->results[i].shape;
    return make_checked_tuple(lowering, shapes, count);
}

const struct hlo_shape *shlo_get_array_result_shape(struct lowering *lowering, size_t index)
{
    if (index >= lowering->operation->result_count ||
        !hlo_is_array(lowering->operation->results[index].shape))
        shlo_fail_invalid(lowering, "expected result %zu to be a tensor", index);
    return lowering->operation->results[index].shape;
}

const struct hlo_shape *shlo_make_tuple_shape(struct lowering *lowering, struct value_list values)
{
    const struct hlo_shape **shapes =
        NX_NEW(lowering->file->scratch, const struct hlo_shape *, values.count);
    for (size_t i = 0; i < values.count; i++)
        shapes[i] = values.items[i]->shape;
    return make_checked_tuple(lowering, shapes, values.count);
}

struct hlo_instruction *shlo_make_tuple(struct lowering *lowering, struct value_list values)
{
    return hlo_emit_instruction(&lowering->builder, HLO_TUPLE,
                                shlo_make_tuple_shape(lowering, values), values.items,
                                values.count);
}

struct hlo_instruction *shlo_pack_values(struct lowering *lowering, struct value_list values)
{
    return values.count == 1 ? values.items[0] : shlo_make_tuple(lowering, values);
}

struct hlo_instruction *shlo_emit_instruction(struct lowering *lowering, enum hlo_opcode opcode,
                                              const struct hlo_shape *shape,
                                              struct value_list operands)
{
    lowering->main_instruction =
        hlo_emit_instruction(&lowering->builder, opcode, shape, operands.items, operands.count);
    if (lowering->operation->definition->fields)
        shlo_copy_fields(lowering, lowering->main_instruction);
    return lowering->main_instruction;
}

bool shlo_has_dynamic_shape(const struct mlir_operation *operation)
{
    bool is_dynamic = false;
    for (size_t i = 0; i < operation->operand_count; i++)
        is_dynamic |= operation->operands[i]->shape->dynamic;
    for (size_t i = 0; i < operation->result_count; i++)
        is_dynamic |= operation->results[i].shape->dynamic;
    return is_dynamic;
}

void shlo_set_result(struct lowering *lowering, size_t index, struct hlo_instruction *value)
{
    if (index >= lowering->operation->result_count)
        shlo_fail_invalid(lowering, "expected more than %u results",
                          lowering->operation->result_count);
    struct mlir_value *result = &lowering->operation->results[index];
    if (!hlo_shape_equal(result->shape, value->shape) &&
        !shlo_has_dynamic_shape(lowering->operation))
        shlo_fail_invalid(lowering, "expected result %zu to be %s, found %s", index,
                          hlo_shape_to_text(lowering->file->scratch, value->shape),
                          hlo_shape_to_text(lowering->file->scratch, result->shape));
    result->lowered = value;
}

void shlo_set_all_results(struct lowering *lowering, struct hlo_instruction *packed)
{
    size_t count = lowering->operation->result_count;
    for (size_t i = 0; i < count; i++)
        shlo_set_result(lowering, i,
                        count == 1 ? packed
                                   : hlo_emit_tuple_element(&lowering->builder, packed, i));
}

struct hlo_instruction *shlo_emit_results(struct lowering *lowering, enum hlo_opcode opcode,
                                          struct value_list operands)
{
    struct hlo_instruction *instruction =
        shlo_emit_instruction(lowering, opcode, shlo_get_result_shape(lowering), operands);
    shlo_set_all_results(lowering, instruction);
    return instruction;
}

void shlo_set_dimension(struct lowering *lowering, struct hlo_instruction *instruction,
                        int64_t dimension)
{
    hlo_set_ints(lowering->arena, instruction, HLO_ATTR_DIMENSIONS, HLO_INTS(dimension));
}

void shlo_lower_directly(struct lowering *lowering)
{
    /* Most operations use this path, so up to three operands are stored on the stack. */
    struct hlo_instruction *inline_operands[3];
    struct value_list values = {inline_operands, lowering->operation->operand_count, 0};
    if (values.count > NX_COUNT(inline_operands))
        values = shlo_get_all_operands(lowering);
    for (size_t i = 0; values.items == inline_operands && i < values.count; i++)
        inline_operands[i] = shlo_get_lowered_value(lowering, lowering->operation->operands[i]);
    shlo_emit_results(lowering, lowering->operation->definition->opcode, values);
}

void shlo_lower_identity(struct lowering *lowering)
{
    for (size_t i = 0; i < lowering->operation->operand_count; i++)
        shlo_set_result(lowering, i, shlo_get_operand(lowering, i));
}

void shlo_lower_no_op(struct lowering *)
{
}

void shlo_lower_misplaced(struct lowering *lowering)
{
    shlo_fail_invalid(lowering, "the operation is not allowed at this position");
}

void shlo_lower_quantized(struct lowering *lowering)
{
    mlir_type_to_shape(lowering->file, lowering->operation->position,
                       mlir_make_quantized_type(lowering->file));
}
