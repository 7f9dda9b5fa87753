/* Expands a ragged-dot into a loop over its groups, with one full-size dot for each. This does as
 * much arithmetic as XLA's CPU back end, and needs memory for only one group at a time. */
#include "hlo/compound.h"
#include "lower/counted_loop.h"
#include "lower/expand.h"

enum state_index { LHS, RHS, SIZES, START, RESULT, VALUE_COUNT };

struct ragged_dot {
    const struct hlo_instruction *instruction;
    struct hlo_ragged_info ragged;
};

static void add_free_dimensions(const struct hlo_instruction *dot, size_t side, int64_t *dims,
                                size_t *rank)
{
    const struct hlo_shape *shape = dot->operands[side]->shape;
    struct hlo_ints batch =
        hlo_get_ints(dot, side == LHS ? HLO_ATTR_LHS_BATCH : HLO_ATTR_RHS_BATCH);
    struct hlo_ints contracting =
        hlo_get_ints(dot, side == LHS ? HLO_ATTR_LHS_CONTRACTING : HLO_ATTR_RHS_CONTRACTING);
    for (int64_t d = 0; d < (int64_t)shape->rank; d++)
        if (hlo_ints_find(batch, d) < 0 && hlo_ints_find(contracting, d) < 0)
            dims[(*rank)++] = shape->dims[d];
}

/* Emits a dot with the dimension numbers and attributes of `original`. */
static struct hlo_instruction *emit_dense_dot(struct hlo_builder *b,
                                              const struct hlo_instruction *original,
                                              struct hlo_instruction *lhs,
                                              struct hlo_instruction *rhs)
{
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction *dot = HLO_EMIT(b, HLO_DOT, nullptr, lhs, rhs);
    dot->attributes = original->attributes;
    dot->attribute_count = original->attribute_count;
    hlo_set_ints(arena, dot, HLO_ATTR_LHS_RAGGED, (struct hlo_ints){0});
    hlo_set_ints(arena, dot, HLO_ATTR_RHS_GROUP, (struct hlo_ints){0});
    struct hlo_ints batch = hlo_get_ints(dot, HLO_ATTR_LHS_BATCH);
    int64_t dims[2 * HLO_MAX_RANK];
    size_t rank = 0;
    for (; rank < batch.count; rank++)
        dims[rank] = lhs->shape->dims[batch.items[rank]];
    add_free_dimensions(dot, LHS, dims, &rank);
    add_free_dimensions(dot, RHS, dims, &rank);
    dot->shape = hlo_make_array_shape(arena, original->shape->type, (struct hlo_ints){dims, rank});
    return dot;
}

/* Emits a mask that is true where the index along `axis` of `shape` is in [`start`, `end`). The
 * bounds vary along the dimensions in `outer`. */
static struct hlo_instruction *emit_group_mask(struct hlo_builder *b, const struct hlo_shape *shape,
                                               int64_t axis, const int64_t *outer,
                                               struct hlo_instruction *start,
                                               struct hlo_instruction *end)
{
    struct hlo_ints dims = hlo_get_dims(shape), mapping = {outer, start->shape->rank};
    struct hlo_instruction *index = opt_emit_iota(b, NX_S64, dims, axis);
    return hlo_emit_binary(
        b, HLO_AND, opt_emit_compare(b, HLO_GE, index, hlo_emit_broadcast(b, start, dims, mapping)),
        opt_emit_compare(b, HLO_LT, index, hlo_emit_broadcast(b, end, dims, mapping)));
}

static void emit_group_step(struct hlo_builder *b, struct hlo_instruction *group,
                            struct hlo_instruction **values, const void *context)
{
    const struct ragged_dot *dot = context;
    struct hlo_instruction *start = values[START], *result = values[RESULT], *lhs = values[LHS];
    struct hlo_instruction *size =
        opt_emit_dynamic_slice(b, values[SIZES], start->shape->rank, group);
    struct hlo_instruction *end =
        opt_emit_add(b, start, hlo_emit_reshape(b, size, hlo_get_dims(start->shape)));
    values[START] = end;
    if (dot->ragged.mode == HLO_RAGGED_CONTRACTION) {
        struct hlo_instruction *mask =
            emit_group_mask(b, lhs->shape, dot->ragged.dimension, dot->ragged.outer, start, end);
        lhs = HLO_EMIT(b, HLO_SELECT, lhs->shape, mask, lhs, hlo_emit_splat(b, lhs->shape, 0));
        values[RESULT] = opt_emit_dynamic_update(
            b, result, 0, group, emit_dense_dot(b, dot->instruction, lhs, values[RHS]));
        return;
    }
    size_t group_axis = (size_t)hlo_get_int(dot->instruction, HLO_ATTR_RHS_GROUP);
    struct hlo_instruction *product = emit_dense_dot(
        b, dot->instruction, lhs, opt_emit_dynamic_slice(b, values[RHS], group_axis, group));
    product = hlo_emit_reshape(b, product, hlo_get_dims(result->shape));
    /* In the result, the outer dimensions precede the ragged dimension. */
    int64_t buffer[HLO_MAX_RANK], axis = (int64_t)dot->ragged.outer_count;
    struct hlo_instruction *mask =
        emit_group_mask(b, result->shape, axis,
                        opt_list_other_dimensions((size_t)axis, axis, buffer).items, start, end);
    values[RESULT] = HLO_EMIT(b, HLO_SELECT, result->shape, mask, product, result);
}

struct hlo_instruction *opt_expand_ragged_dot(struct hlo_builder *b,
                                              struct hlo_instruction *instruction)
{
    struct hlo_instruction *const *operands = instruction->operands;
    struct ragged_dot dot = {instruction, hlo_get_ragged_info(instruction)};
    if (dot.ragged.mode == HLO_RAGGED_BATCH)
        return emit_dense_dot(b, instruction, operands[LHS], operands[RHS]);
    struct hlo_ints sizes = hlo_get_dims(operands[SIZES]->shape);
    const struct hlo_shape *bounds = hlo_make_array_shape(
        b->module->arena, NX_S64, (struct hlo_ints){sizes.items, sizes.count - 1});
    struct hlo_instruction *values[VALUE_COUNT] = {operands[LHS], operands[RHS]};
    values[SIZES] = hlo_emit_convert(b, operands[SIZES], NX_S64);
    values[START] = hlo_emit_splat(b, bounds, 0);
    values[RESULT] = hlo_emit_splat(b, instruction->shape, 0);
    opt_emit_counted_loop(b, sizes.items[sizes.count - 1], values, VALUE_COUNT, emit_group_step,
                          &dot);
    return values[RESULT];
}
