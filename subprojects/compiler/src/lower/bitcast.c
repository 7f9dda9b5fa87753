/* A bitcast reinterprets its operand's bytes under the operand and result layouts. The executor's
 * tensors are always row-major, so it is lowered to a transpose to memory order, a bitcast-convert,
 * and a transpose from memory order.
 *
 * The later passes ignore layouts, so this pass precedes them. */
#include "pass.h"

/* Returns the logical dimension at index `position` of the major-to-minor order. */
static int64_t get_logical_dimension(const struct hlo_shape *shape, size_t position)
{
    return shape->layout ? shape->layout[shape->rank - 1 - position] : (int64_t)position;
}

static struct hlo_instruction *transpose_to_memory_order(struct hlo_builder *b,
                                                         struct hlo_instruction *x)
{
    int64_t permutation[HLO_MAX_RANK];
    for (size_t i = 0; i < x->shape->rank; i++)
        permutation[i] = get_logical_dimension(x->shape, i);
    return hlo_emit_transpose(b, x, (struct hlo_ints){permutation, x->shape->rank});
}

static struct hlo_instruction *transpose_from_memory_order(struct hlo_builder *b,
                                                           struct hlo_instruction *x,
                                                           const struct hlo_shape *shape)
{
    int64_t dims[HLO_MAX_RANK];
    int64_t permutation[HLO_MAX_RANK];
    for (size_t i = 0; i < shape->rank; i++) {
        int64_t dimension = get_logical_dimension(shape, i);
        dims[i] = shape->dims[dimension];
        permutation[dimension] = (int64_t)i;
    }
    x = hlo_emit_reshape(b, x, (struct hlo_ints){dims, shape->rank});
    return hlo_emit_transpose(b, x, (struct hlo_ints){permutation, shape->rank});
}

/* The verifier guarantees that `type` and the type of `x` have the same width. */
static struct hlo_instruction *reinterpret_type(struct hlo_builder *b, struct hlo_instruction *x,
                                                enum nx_type type)
{
    if (x->shape->type == type)
        return x;
    return HLO_EMIT(b, HLO_BITCAST_CONVERT,
                    hlo_change_element_type(b->module->arena, x->shape, type), x);
}

static bool is_real_number(enum nx_type type)
{
    return nx_is_float(type) || nx_is_integer(type);
}

static bool can_bitcast(const struct hlo_shape *from, const struct hlo_shape *to)
{
    return from->type == to->type ? hlo_is_array(from)
                                  : is_real_number(from->type) && is_real_number(to->type);
}

static bool is_bitcast(const struct hlo_instruction *instruction)
{
    return instruction->opcode == HLO_BITCAST;
}

[[nodiscard]] static struct hlo_instruction *lower_bitcast(struct hlo_builder *b,
                                                           struct hlo_instruction *instruction,
                                                           void *, struct nx_error *error)
{
    if (!is_bitcast(instruction))
        return instruction;
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction *x = instruction->operands[0];
    const struct hlo_shape *shape = instruction->shape;
    if (!can_bitcast(x->shape, shape)) {
        opt_reject_instruction(
            arena, instruction, error,
            "cannot bitcast %s to %s: expected arrays of one type, or of real numbers",
            hlo_shape_to_text(arena, x->shape), hlo_shape_to_text(arena, shape));
        nx_set_hint(error, "compile the module as it was before XLA optimised it");
        return nullptr;
    }
    /* The instruction becomes a copy, which preserves its layout for a bitcast that uses it. */
    instruction->opcode = HLO_COPY;
    instruction->operands[0] = transpose_from_memory_order(
        b, reinterpret_type(b, transpose_to_memory_order(b, x), shape->type), shape);
    return instruction;
}

bool opt_lower_bitcasts(struct hlo_module *module, const struct opt_settings *settings,
                        struct nx_error *error)
{
    return opt_rewrite_module(module, settings, is_bitcast, lower_bitcast, error);
}
