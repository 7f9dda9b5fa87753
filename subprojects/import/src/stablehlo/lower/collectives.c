/* Lowers collectives and host transfers. */
#include "lower/lowering.h"

#include <inttypes.h>

/* replica_groups has one row per group. Shorter groups are padded with -1. */
static void set_replica_groups(struct lowering *lowering, struct hlo_instruction *instruction)
{
    const struct mlir_attribute *groups = shlo_find_attribute(lowering, "replica_groups");
    if (groups && groups->kind == MLIR_DICTIONARY) {
        shlo_set_mesh_groups(lowering, instruction, groups);
        return;
    }
    const struct hlo_shape *shape =
        shlo_get_attribute(lowering, "replica_groups", MLIR_TENSOR)->tensor->shape;
    struct hlo_ints padded_ids = shlo_get_list(lowering, "replica_groups");
    if (padded_ids.count > 0 && shape->rank != 2)
        shlo_fail_invalid(lowering, "expected replica_groups to have two dimensions");
    hlo_int_list ids = {0}, sizes = {0};
    for (size_t row = 0; row < padded_ids.count; row += (size_t)shape->dims[1]) {
        size_t group_start = ids.count;
        for (size_t i = row; i < row + (size_t)shape->dims[1]; i++)
            if (padded_ids.items[i] != -1)
                NX_PUSH(lowering->file->scratch, &ids, padded_ids.items[i]);
        NX_PUSH(lowering->file->scratch, &sizes, (int64_t)(ids.count - group_start));
    }
    hlo_set_ints(lowering->arena, instruction, HLO_ATTR_REPLICA_IDS, hlo_list_to_ints(&ids));
    hlo_set_ints(lowering->arena, instruction, HLO_ATTR_REPLICA_GROUP_SIZES,
                 hlo_list_to_ints(&sizes));
}

static void set_channel(struct lowering *lowering, struct hlo_instruction *instruction)
{
    int64_t channel = shlo_get_integer_or_default(lowering, "channel_id", 0);
    hlo_set_int(lowering->arena, instruction, HLO_ATTR_CHANNEL_ID, channel > 0 ? channel : 0);
}

void shlo_lower_collective(struct lowering *lowering)
{
    if (shlo_get_integer_or_default(lowering, "has_dynamic_root", 0))
        mlir_fail_with_hint(
            lowering->file, lowering->operation->position, "list the root first in each group",
            "%s with has_dynamic_root is not supported", lowering->operation->definition->name);
    struct value_list values = shlo_get_all_operands(lowering);
    bool has_reducer = lowering->operation->region_count > 0;
    for (size_t i = 0; has_reducer && i < values.count && i < lowering->operation->result_count;
         i++)
        if (values.items[i]->shape->type != lowering->operation->results[i].shape->type)
            shlo_widen_values(lowering, values, i, 1, lowering->operation->regions);
    struct hlo_instruction *collective =
        shlo_emit_results(lowering, lowering->operation->definition->opcode, values);
    set_channel(lowering, collective);
    if (collective->opcode != HLO_COLLECTIVE_PERMUTE)
        set_replica_groups(lowering, collective);
    if (has_reducer)
        hlo_set_callee(lowering->arena, collective, shlo_region_to_computation(lowering, 0));
}

void shlo_lower_cross_replica_sum(struct lowering *lowering)
{
    enum nx_type type = shlo_get_array_operand(lowering, 0)->shape->type;
    shlo_lower_collective(lowering);
    hlo_set_callee(lowering->arena, lowering->main_instruction,
                   hlo_build_binary_combiner(&lowering->builder, HLO_ADD, type));
}

/* XLA's all-to-all concatenates along `split_dimension`, so move the chunks to
 * `concat_dimension`. */
static struct hlo_instruction *move_chunks(struct lowering *lowering, struct hlo_instruction *x,
                                           size_t split_dimension, size_t concat_dimension,
                                           int64_t split_count)
{
    size_t rank = x->shape->rank, count = 0;
    int64_t dims[HLO_MAX_RANK + 1], permutation[HLO_MAX_RANK + 1], result[HLO_MAX_RANK];
    for (size_t d = 0; d < rank; d++) {
        int64_t size = x->shape->dims[d] / (d == split_dimension ? split_count : 1);
        if (d == split_dimension)
            dims[d] = split_count;
        dims[d + (d >= split_dimension)] = size;
        if (d == concat_dimension)
            permutation[count++] = (int64_t)split_dimension;
        permutation[count++] = (int64_t)(d + (d >= split_dimension));
        result[d] = size * (d == concat_dimension ? split_count : 1);
    }
    x = hlo_emit_reshape(&lowering->builder, x, (struct hlo_ints){dims, rank + 1});
    x = hlo_emit_transpose(&lowering->builder, x, (struct hlo_ints){permutation, rank + 1});
    return hlo_emit_reshape(&lowering->builder, x, (struct hlo_ints){result, rank});
}

/* HLO has no split_count, so an empty replica_groups is replaced by the group that it implies. */
static void set_single_group(struct lowering *lowering, struct hlo_instruction *instruction,
                             int64_t group_size)
{
    mlir_charge_budget(lowering->file, lowering->operation->position, (size_t)group_size,
                       2 * sizeof(int64_t));
    int64_t *ids = NX_NEW(lowering->file->scratch, int64_t, (size_t)group_size);
    for (int64_t id = 0; id < group_size; id++)
        ids[id] = id;
    hlo_set_ints(lowering->arena, instruction, HLO_ATTR_REPLICA_IDS,
                 (struct hlo_ints){ids, (size_t)group_size});
    hlo_set_ints(lowering->arena, instruction, HLO_ATTR_REPLICA_GROUP_SIZES, HLO_INTS(group_size));
}

void shlo_lower_all_to_all(struct lowering *lowering)
{
    for (size_t i = 0; i < lowering->operation->operand_count; i++) {
        struct hlo_instruction *x = shlo_get_array_operand(lowering, i);
        size_t split_dimension = shlo_get_dimension(lowering, "split_dimension", x->shape->rank);
        size_t concat_dimension = shlo_get_dimension(lowering, "concat_dimension", x->shape->rank);
        int64_t split_count = shlo_get_integer(lowering, "split_count"),
                size = x->shape->dims[split_dimension];
        if (split_count < 1 || split_count > HLO_MAX_RANKS || size % split_count != 0 ||
            x->shape->dims[concat_dimension] > INT64_MAX / split_count ||
            x->shape->rank == HLO_MAX_RANK)
            shlo_fail_invalid(
                lowering, "a dimension of size %" PRId64 " cannot be split into %" PRId64 " chunks",
                size, split_count);
        x = shlo_emit_instruction(lowering, HLO_ALL_TO_ALL, x->shape, VALUES(x));
        shlo_set_dimension(lowering, x, (int64_t)split_dimension);
        set_channel(lowering, x);
        set_replica_groups(lowering, x);
        struct hlo_ints sizes = hlo_get_ints(x, HLO_ATTR_REPLICA_GROUP_SIZES);
        if (sizes.count == 0)
            set_single_group(lowering, x, split_count);
        else if (sizes.items[0] != split_count)
            shlo_fail_invalid(lowering,
                              "split_count is %" PRId64 ", but the replica groups have %" PRId64
                              " members",
                              split_count, sizes.items[0]);
        shlo_set_result(
            lowering, i,
            split_dimension == concat_dimension
                ? x
                : move_chunks(lowering, x, split_dimension, concat_dimension, split_count));
    }
}

/* ---- Transfers. The last operand and the last result are tokens; XLA packs the others. ---- */

static struct value_list pack_sent_operands(struct lowering *lowering)
{
    size_t count = lowering->operation->operand_count;
    struct hlo_instruction *token = shlo_get_operand(lowering, count > 0 ? count - 1 : 0);
    struct value_list values = {0};
    NX_PUSH(lowering->file->scratch, &values,
            shlo_pack_values(lowering, shlo_get_operands(lowering, 0, count - 1)));
    NX_PUSH(lowering->file->scratch, &values, token);
    return values;
}

static const struct hlo_shape *make_transfer_shape(struct lowering *lowering,
                                                   const struct hlo_shape *data, bool is_in_flight)
{
    const struct hlo_shape *token =
        hlo_make_array_shape(lowering->arena, NX_TOKEN, (struct hlo_ints){0});
    const struct hlo_shape *context =
        hlo_make_array_shape(lowering->arena, NX_U32, (struct hlo_ints){0});
    const struct hlo_shape *shapes[] = {data, is_in_flight ? context : token, token};
    return hlo_make_tuple_shape(lowering->arena, shapes, is_in_flight ? 3 : 2);
}

static const struct hlo_shape *get_received_shape(struct lowering *lowering)
{
    size_t count = lowering->operation->result_count;
    if (count == 0)
        shlo_fail_invalid(lowering, "expected a token result, found no results");
    if (count == 2)
        return lowering->operation->results[0].shape;
    return hlo_make_tuple_shape(lowering->arena,
                                count == 1 ? (const struct hlo_shape *[]){nullptr}
                                           : shlo_get_result_shape(lowering)->elements,
                                count - 1);
}

static void set_received_results(struct lowering *lowering, struct hlo_instruction *pair)
{
    size_t count = lowering->operation->result_count - 1;
    struct hlo_instruction *data = hlo_emit_tuple_element(&lowering->builder, pair, 0);
    for (size_t i = 0; i < count; i++)
        shlo_set_result(lowering, i,
                        count == 1 ? data : hlo_emit_tuple_element(&lowering->builder, data, i));
    shlo_set_result(lowering, count, hlo_emit_tuple_element(&lowering->builder, pair, 1));
}

void shlo_lower_infeed(struct lowering *lowering)
{
    set_received_results(
        lowering,
        shlo_emit_instruction(lowering, HLO_INFEED,
                              make_transfer_shape(lowering, get_received_shape(lowering), false),
                              shlo_get_all_operands(lowering)));
}

void shlo_lower_outfeed(struct lowering *lowering)
{
    shlo_emit_results(lowering, HLO_OUTFEED, pack_sent_operands(lowering));
}

static void set_channels(struct lowering *lowering, struct hlo_instruction *start,
                         struct hlo_instruction *done)
{
    bool is_host = shlo_get_integer_or_default(lowering, "is_host_transfer", 0);
    set_channel(lowering, start);
    set_channel(lowering, done);
    hlo_set_int(lowering->arena, start, HLO_ATTR_IS_HOST_TRANSFER, is_host);
    hlo_set_int(lowering->arena, done, HLO_ATTR_IS_HOST_TRANSFER, is_host);
}

void shlo_lower_send(struct lowering *lowering)
{
    struct value_list operands = pack_sent_operands(lowering);
    struct hlo_instruction *send = shlo_emit_instruction(
        lowering, HLO_SEND, make_transfer_shape(lowering, operands.items[0]->shape, true),
        operands);
    struct hlo_instruction *done =
        HLO_EMIT(&lowering->builder, HLO_SEND_DONE, shlo_get_result_shape(lowering), send);
    set_channels(lowering, send, done);
    shlo_set_result(lowering, 0, done);
}

void shlo_lower_recv(struct lowering *lowering)
{
    const struct hlo_shape *data = get_received_shape(lowering);
    struct hlo_instruction *recv =
        shlo_emit_instruction(lowering, HLO_RECV, make_transfer_shape(lowering, data, true),
                              shlo_get_all_operands(lowering));
    struct hlo_instruction *done = HLO_EMIT(&lowering->builder, HLO_RECV_DONE,
                                            make_transfer_shape(lowering, data, false), recv);
    set_channels(lowering, recv, done);
    set_received_results(lowering, done);
}
