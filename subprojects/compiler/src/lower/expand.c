/* Expands the instructions of hlo/compound.h into instructions that have kernels. */
#include "lower/expand.h"
#include "hlo/compound.h"

static struct hlo_instruction *emit_axis_slice(struct hlo_builder *b, struct hlo_instruction *x,
                                               int64_t axis, int64_t start, int64_t limit)
{
    struct nx_arena *arena = b->module->arena;
    size_t rank = x->shape->rank;
    int64_t starts[HLO_MAX_RANK], limits[HLO_MAX_RANK], strides[HLO_MAX_RANK], dims[HLO_MAX_RANK];
    for (size_t d = 0; d < rank; d++) {
        starts[d] = (int64_t)d == axis ? start : 0;
        limits[d] = (int64_t)d == axis ? limit : x->shape->dims[d];
        strides[d] = 1;
        dims[d] = limits[d] - starts[d];
    }
    struct hlo_instruction *slice =
        HLO_EMIT(b, HLO_SLICE,
                 hlo_make_array_shape(arena, x->shape->type, (struct hlo_ints){dims, rank}), x);
    hlo_set_ints(arena, slice, HLO_ATTR_SLICE_START, (struct hlo_ints){starts, rank});
    hlo_set_ints(arena, slice, HLO_ATTR_SLICE_LIMIT, (struct hlo_ints){limits, rank});
    hlo_set_ints(arena, slice, HLO_ATTR_SLICE_STRIDE, (struct hlo_ints){strides, rank});
    return slice;
}

/* Element i of the result is operand element (i + shift) modulo the dimension size. */
static struct hlo_instruction *expand_rotation(struct hlo_builder *b,
                                               const struct hlo_instruction *shuffle)
{
    struct hlo_instruction *x = shuffle->operands[0];
    struct hlo_ints axes = hlo_get_ints(shuffle, HLO_ATTR_DIMENSIONS);
    for (size_t i = 0; i < axes.count; i++) {
        int64_t axis = axes.items[i], size = x->shape->dims[axis];
        int64_t shift =
            size ? (hlo_get_ints(shuffle, HLO_ATTR_SHIFTS).items[i] % size + size) % size : 0;
        if (shift == 0)
            continue;
        struct hlo_instruction *tail = emit_axis_slice(b, x, axis, shift, size);
        x = HLO_EMIT(b, HLO_CONCATENATE, x->shape, tail, emit_axis_slice(b, x, axis, 0, shift));
        hlo_set_ints(b->module->arena, x, HLO_ATTR_DIMENSIONS, HLO_INTS(axis));
    }
    return x;
}

/* Bitcasts to or from pred through u8. Any nonzero byte is true. */
static struct hlo_instruction *expand_pred_bitcast(struct hlo_builder *b,
                                                   const struct hlo_instruction *bitcast)
{
    struct hlo_instruction *x = bitcast->operands[0];
    if (x->shape->type == NX_PRED)
        return HLO_EMIT(b, HLO_BITCAST_CONVERT, bitcast->shape, hlo_emit_convert(b, x, NX_U8));
    const struct hlo_shape *bytes =
        hlo_change_element_type(b->module->arena, bitcast->shape, NX_U8);
    return hlo_emit_convert(b, HLO_EMIT(b, HLO_BITCAST_CONVERT, bytes, x), NX_PRED);
}

static struct hlo_instruction *convert_updates(struct hlo_builder *b,
                                               struct hlo_instruction *scatter)
{
    size_t count = scatter->operand_count / 2;
    struct hlo_instruction **updates = scatter->operands + count + 1;
    for (size_t i = 0; i < count; i++)
        updates[i] = hlo_emit_convert(b, updates[i], scatter->operands[i]->shape->type);
    return scatter;
}

/* Returns NULL if the host back end does not support this form of `instruction`. */
static struct hlo_instruction *emit_expansion(struct hlo_builder *b,
                                              struct hlo_instruction *instruction)
{
    switch (instruction->opcode) {
    case HLO_BITCAST_CONVERT:
        return expand_pred_bitcast(b, instruction);
    case HLO_COLLECTIVE_REDUCE:
        return opt_expand_collective_reduce(b, instruction);
    case HLO_RAGGED_DOT:
        return opt_expand_ragged_dot(b, instruction);
    case HLO_SCAN:
        return opt_expand_scan(b, instruction);
    case HLO_SCATTER:
        return convert_updates(b, instruction);
    case HLO_SHUFFLE:
        return hlo_is_rotation(instruction) ? expand_rotation(b, instruction) : nullptr;
    default:
        return nullptr;
    }
}

[[nodiscard]] static struct hlo_instruction *expand_compound(struct hlo_builder *b,
                                                             struct hlo_instruction *instruction,
                                                             void *, struct nx_error *error)
{
    if (!hlo_is_compound(instruction))
        return instruction;
    struct hlo_instruction *value = emit_expansion(b, instruction);
    if (!value) {
        opt_reject_instruction(
            b->module->arena, instruction, error, "the host back end cannot execute %s",
            instruction->opcode == HLO_SHUFFLE ? "a shuffle in any mode but rotate"
                                               : "a collective-permute in place");
        nx_set_hint(
            error,
            "compile the module as it was before XLA optimised it, or with --backend vendor");
        return nullptr;
    }
    /* A copy preserves the layout for any bitcast that uses the result. */
    return value != instruction && instruction->shape->layout
               ? HLO_EMIT(b, HLO_COPY, instruction->shape, value)
               : value;
}

bool opt_expand_compound_ops(struct hlo_module *module, const struct opt_settings *settings,
                             struct nx_error *error)
{
    return opt_rewrite_module(module, settings, hlo_is_compound, expand_compound, error);
}
