/* Removes instructions that only constrain scheduling or placement or annotate values, and makes
 * asynchronous pairs synchronous. */
#include "lower/custom_call.h"
#include "lower/math.h"

#include <math.h>

static struct hlo_instruction *emit_zeros(struct hlo_builder *b, const struct hlo_shape *shape)
{
    return hlo_is_array(shape) ? hlo_emit_splat(b, shape, 0) : nullptr;
}

/* The result of `start` is (operands, results, context...), except that copy-start has its result
 * first. */
static struct hlo_instruction *
lower_async_start(struct hlo_builder *b, struct hlo_instruction *start, enum hlo_opcode opcode)
{
    const struct hlo_shape *shape = start->shape;
    if (shape->element_count < 2)
        return nullptr;
    struct hlo_instruction **elements =
        NX_NEW(b->module->arena, struct hlo_instruction *, shape->element_count);
    bool has_single_operand =
        start->operand_count == 1 && hlo_shape_equal(start->operands[0]->shape, shape->elements[0]);
    elements[0] = has_single_operand ? start->operands[0]
                                     : hlo_emit_tuple(b, start->operands, start->operand_count);
    elements[1] = elements[0];
    if (opcode != HLO_COPY) {
        elements[1] = hlo_instruction_clone(b->module->arena, start);
        elements[1]->opcode = opcode;
        elements[1]->shape = shape->elements[1];
        hlo_append_instruction(b->module->arena, b->computation, elements[1]);
    }
    for (size_t i = 2; i < shape->element_count; i++) {
        elements[i] = emit_zeros(b, shape->elements[i]);
        if (!elements[i])
            return nullptr;
    }
    return hlo_emit_tuple(b, elements, shape->element_count);
}

static struct hlo_instruction *get_async_result(struct hlo_builder *b,
                                                struct hlo_instruction *start, size_t index)
{
    return index < start->shape->element_count ? opt_get_tuple_element(b, start, index) : nullptr;
}

static struct hlo_instruction *emit_dimension_size(struct hlo_builder *b,
                                                   const struct hlo_instruction *instruction)
{
    int64_t dimension = hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items[0];
    return hlo_emit_scalar(b, instruction->shape->type,
                           (double)instruction->operands[0]->shape->dims[dimension]);
}

/* Maps -0 to +0 and every NaN to one NaN, so that the total order of the results equals the weak
 * order of the inputs. */
static struct hlo_instruction *canonicalize_floats(struct hlo_builder *b, struct hlo_instruction *x)
{
    x = hlo_emit_convert(b, x, opt_get_compute_type(x->shape->type));
    struct hlo_instruction *zero = hlo_emit_splat(b, x->shape, 0),
                           *nan = hlo_emit_splat(b, x->shape, NAN);
    struct hlo_instruction *is_nan = opt_emit_compare(b, HLO_NE, x, x);
    struct hlo_instruction *is_zero = opt_emit_compare(b, HLO_EQ, x, zero);
    x = HLO_EMIT(b, HLO_SELECT, x->shape, is_zero, zero, x);
    return HLO_EMIT(b, HLO_SELECT, x->shape, is_nan, nan, x);
}

/* Kernels implement the partial and the total order of floats. Integers have a single order. */
static struct hlo_instruction *lower_comparison_order(struct hlo_builder *b,
                                                      struct hlo_instruction *compare)
{
    bool is_float = nx_is_float(compare->operands[0]->shape->type);
    bool weak = hlo_get_int(compare, HLO_ATTR_WEAK_ORDER),
         total = hlo_get_int(compare, HLO_ATTR_TOTAL_ORDER);
    for (size_t i = 0; is_float && weak && i < 2; i++)
        compare->operands[i] = canonicalize_floats(b, compare->operands[i]);
    hlo_set_int(b->module->arena, compare, HLO_ATTR_WEAK_ORDER, false);
    hlo_set_int(b->module->arena, compare, HLO_ATTR_TOTAL_ORDER, is_float && (weak || total));
    return compare;
}

/* Returns NULL if this form of `instruction` cannot be lowered. */
static struct hlo_instruction *emit_replacement(struct hlo_builder *b,
                                                struct hlo_instruction *instruction)
{
    switch (instruction->opcode) {
    case HLO_GET_TUPLE_ELEMENT:
        return opt_fold_tuple_element(instruction);
    case HLO_COMPARE:
        return lower_comparison_order(b, instruction);
    case HLO_COPY:
        /* A model uses an exempt copy to exclude an input from auto-cast. */
        return opt_is_exempt(instruction) ? instruction : instruction->operands[0];
    case HLO_OPT_BARRIER:
    case HLO_ADD_DEPENDENCY:
    case HLO_DOMAIN:
    case HLO_ALL_REDUCE_DONE:
    case HLO_ASYNC_UPDATE:
        return instruction->operands[0];
    case HLO_ALL_REDUCE_START:
        instruction->opcode = HLO_ALL_REDUCE;
        return instruction;
    case HLO_COPY_START:
        return lower_async_start(b, instruction, HLO_COPY);
    case HLO_ALL_GATHER_START:
        return lower_async_start(b, instruction, HLO_ALL_GATHER);
    case HLO_COLLECTIVE_PERMUTE_START:
        return lower_async_start(b, instruction, HLO_COLLECTIVE_PERMUTE);
    case HLO_ASYNC_START:
        return lower_async_start(b, instruction, HLO_CALL);
    case HLO_COPY_DONE:
        return get_async_result(b, instruction->operands[0], 0);
    case HLO_ALL_GATHER_DONE:
    case HLO_ASYNC_DONE:
    case HLO_COLLECTIVE_PERMUTE_DONE:
        return get_async_result(b, instruction->operands[0], 1);
    case HLO_GET_DIMENSION_SIZE:
        return emit_dimension_size(b, instruction);
    default:
        return instruction;
    }
}

[[nodiscard]] static struct hlo_instruction *lower_instruction(struct hlo_builder *b,
                                                               struct hlo_instruction *instruction,
                                                               void *, struct nx_error *error)
{
    struct nx_arena *arena = b->module->arena;
    if (instruction->opcode == HLO_CUSTOM_CALL)
        return opt_drop_marker(b, instruction, error);
    struct hlo_instruction *value = emit_replacement(b, instruction);
    if (value == instruction || (value && hlo_shape_equal(value->shape, instruction->shape)))
        return value;
    opt_reject_instruction(
        arena, instruction, error, "the host back end has no synchronous form of %s with %s",
        hlo_opcodes[instruction->opcode].name, hlo_shape_to_text(arena, instruction->shape));
    nx_set_hint(error, "compile the module as it was before XLA optimised it");
    return nullptr;
}

bool opt_lower_module(struct hlo_module *module, const struct opt_settings *settings,
                      struct nx_error *error)
{
    return opt_rewrite_module(module, settings, nullptr, lower_instruction, error);
}
