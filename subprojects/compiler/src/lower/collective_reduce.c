/* Expands collective-reduce into all-reduce. */
#include "lower/expand.h"

/* Emits an all-reduce of `operands` over the replica groups of `original`. */
static struct hlo_instruction *emit_all_reduce(struct hlo_builder *b,
                                               const struct hlo_instruction *original,
                                               const struct hlo_shape *shape,
                                               struct hlo_instruction *const *operands,
                                               size_t count, struct hlo_computation *reducer)
{
    struct hlo_instruction *result =
        hlo_emit_instruction(b, HLO_ALL_REDUCE, shape, operands, count);
    result->attributes = original->attributes;
    result->attribute_count = original->attribute_count;
    hlo_set_callee(b->module->arena, result, reducer);
    return result;
}

/* Members are reduced in order, so a reducer that returns its left operand yields the id of the
 * first member. */
static struct hlo_instruction *emit_is_first_member(struct hlo_builder *b,
                                                    const struct hlo_instruction *collective)
{
    const struct hlo_shape *id =
        hlo_make_array_shape(b->module->arena, NX_U32, (struct hlo_ints){0});
    struct hlo_builder left = {b->module, hlo_computation_new(b->module, "first"), b->prototype};
    left.computation->root = hlo_emit_parameter(&left, id);
    hlo_emit_parameter(&left, id);
    struct hlo_instruction *replica = hlo_emit_instruction(b, HLO_REPLICA_ID, id, nullptr, 0);
    struct hlo_instruction *partition = hlo_emit_instruction(b, HLO_PARTITION_ID, id, nullptr, 0);
    struct hlo_instruction *rank_id =
        opt_emit_add(b, opt_emit_scalar_op(b, HLO_SHIFT_LEFT, replica, 16), partition);
    return opt_emit_compare(b, HLO_EQ, rank_id,
                            emit_all_reduce(b, collective, id, &rank_id, 1, left.computation));
}

static struct hlo_instruction *
select_or_zero(struct hlo_builder *b, struct hlo_instruction *condition, struct hlo_instruction *x)
{
    struct hlo_instruction *mask =
        hlo_emit_broadcast(b, condition, hlo_get_dims(x->shape), (struct hlo_ints){0});
    return HLO_EMIT(b, HLO_SELECT, x->shape, mask, x, hlo_emit_splat(b, x->shape, 0));
}

/* XLA defines the result only on the first member of a group. StableHLO specifies zeros on the
 * others. */
struct hlo_instruction *opt_expand_collective_reduce(struct hlo_builder *b,
                                                     const struct hlo_instruction *reduce)
{
    size_t count = reduce->operand_count;
    struct hlo_instruction *reduced =
        emit_all_reduce(b, reduce, reduce->shape, reduce->operands, count, reduce->callees[0]);
    struct hlo_instruction *is_first = emit_is_first_member(b, reduce);
    if (reduce->shape->type != NX_TUPLE)
        return select_or_zero(b, is_first, reduced);
    struct hlo_instruction **results = NX_NEW(b->module->arena, struct hlo_instruction *, count);
    for (size_t i = 0; i < count; i++)
        results[i] = select_or_zero(b, is_first, hlo_emit_tuple_element(b, reduced, i));
    return hlo_emit_tuple(b, results, count);
}
