/* Lowers a manual region nested in another. All ranks are already running, and those along its axes
 * have replicas of its operands. Each rank therefore slices out its tile, and an all-gather among
 * them reassembles the results. */
#include "lower/ranks.h"

static const struct hlo_shape *get_scalar_shape(struct hlo_builder *b, enum nx_type type)
{
    return hlo_make_array_shape(b->module->arena, type, (struct hlo_ints){0});
}

static struct hlo_instruction *emit_rank_id(struct hlo_builder *b, struct hlo_ranks ranks)
{
    const struct hlo_shape *id = get_scalar_shape(b, NX_U32);
    struct hlo_instruction *partition = hlo_emit_instruction(b, HLO_PARTITION_ID, id, nullptr, 0);
    if (ranks.partitions == 0 || ranks.partitions == ranks.count)
        return partition;
    struct hlo_instruction *replica = hlo_emit_instruction(b, HLO_REPLICA_ID, id, nullptr, 0);
    struct hlo_instruction *partition_count = hlo_emit_scalar(b, NX_U32, (double)ranks.partitions);
    return hlo_emit_binary(b, HLO_ADD, hlo_emit_binary(b, HLO_MULTIPLY, replica, partition_count),
                           partition);
}

static struct hlo_instruction *emit_dynamic_slice(struct hlo_builder *b,
                                                  const struct hlo_shape *shape,
                                                  struct hlo_instruction *const *operands)
{
    struct hlo_instruction *slice =
        hlo_emit_instruction(b, HLO_DYNAMIC_SLICE, shape, operands, 1 + shape->rank);
    hlo_set_ints(b->module->arena, slice, HLO_ATTR_SLICE_SIZES, hlo_get_dims(shape));
    return slice;
}

/* Emits table[rank]. `table` has one s64 for each rank, and is allocated in the module's arena. */
static struct hlo_instruction *emit_rank_lookup(struct hlo_builder *b, struct hlo_ranks ranks,
                                                const void *table)
{
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction *constant = hlo_emit_instruction(
        b, HLO_CONSTANT, hlo_make_array_shape(arena, NX_S64, HLO_INTS(ranks.count)), nullptr, 0);
    constant->literal = nx_copy_array(arena, &table, 1, sizeof table);
    struct hlo_instruction *operands[] = {constant, emit_rank_id(b, ranks)};
    return hlo_emit_reshape(
        b, emit_dynamic_slice(b, hlo_make_array_shape(arena, NX_S64, HLO_INTS(1)), operands),
        (struct hlo_ints){0});
}

static struct hlo_instruction *emit_local_tile(struct hlo_builder *b, struct hlo_ranks ranks,
                                               const struct opt_boundary_value *operand,
                                               const struct hlo_shape *local)
{
    const struct hlo_tiling *tiling = &operand->tiling;
    if (hlo_count_tiles(tiling) == 1)
        return operand->global;
    struct hlo_instruction *operands[1 + HLO_MAX_RANK] = {operand->global};
    int64_t inner_tiles = 1;
    for (size_t d = local->rank; d-- > 0; inner_tiles *= tiling->tile_counts.items[d]) {
        int64_t tile_count = tiling->tile_counts.items[d];
        int64_t *starts =
            tile_count > 1 ? NX_NEW(b->module->arena, int64_t, (size_t)ranks.count) : nullptr;
        for (int64_t rank = 0; starts && rank < ranks.count; rank++)
            starts[rank] = tiling->tiles[rank] / inner_tiles % tile_count * local->dims[d];
        operands[1 + d] =
            starts ? emit_rank_lookup(b, ranks, starts) : hlo_emit_scalar(b, NX_S64, 0);
    }
    return emit_dynamic_slice(b, local, operands);
}

/* Sets one replica group for each replica of the array, with its ranks in tile order. */
static void set_replica_groups(struct nx_arena *arena, struct hlo_instruction *gather,
                               size_t rank_count, const struct hlo_tiling *tiling)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    int64_t size = hlo_count_tiles(tiling);
    int64_t *ids = NX_NEW(scratch, int64_t, rank_count),
            *sizes = NX_NEW(scratch, int64_t, rank_count);
    size_t group_count = 0;
    for (size_t rank = 0; rank < rank_count; rank++) {
        ids[tiling->copies[rank] * size + tiling->tiles[rank]] = (int64_t)rank;
        if (tiling->tiles[rank] == 0)
            sizes[group_count++] = size;
    }
    hlo_set_ints(arena, gather, HLO_ATTR_REPLICA_IDS, (struct hlo_ints){ids, rank_count});
    hlo_set_ints(arena, gather, HLO_ATTR_REPLICA_GROUP_SIZES,
                 (struct hlo_ints){sizes, group_count});
    hlo_set_int(arena, gather, HLO_ATTR_CHANNEL_ID, 1);
    hlo_set_int(arena, gather, HLO_ATTR_USE_GLOBAL_DEVICE_IDS, true);
    nx_arena_free(scratch);
}

static struct hlo_instruction *gather_tiles(struct hlo_builder *b, struct hlo_ranks ranks,
                                            const struct opt_boundary_value *result,
                                            struct hlo_instruction *tile)
{
    struct nx_arena *arena = b->module->arena;
    int64_t count = hlo_count_tiles(&result->tiling),
            size = (int64_t)hlo_count_elements(tile->shape);
    if (count == 1)
        return tile;
    struct hlo_instruction *row = hlo_emit_reshape(b, tile, HLO_INTS(1, size));
    struct hlo_instruction *rows =
        HLO_EMIT(b, HLO_ALL_GATHER,
                 hlo_make_array_shape(arena, tile->shape->type, HLO_INTS(count, size)), row);
    hlo_set_ints(arena, rows, HLO_ATTR_DIMENSIONS, HLO_INTS(0));
    set_replica_groups(arena, rows, (size_t)ranks.count, &result->tiling);
    return opt_assemble_tiles(b, result, tile->shape, rows);
}

void opt_emit_nested_region(struct hlo_builder *b, const struct hlo_instruction *call,
                            struct hlo_ranks ranks, struct opt_boundary_value *const *operands,
                            struct opt_boundary_value *results)
{
    struct hlo_instruction *body = hlo_instruction_clone(b->module->arena, call);
    for (size_t k = 0; k < call->operand_count; k++)
        body->operands[k] = emit_local_tile(b, ranks, operands[k], call->operands[k]->shape);
    hlo_append_instruction(b->module->arena, b->computation, body);
    for (size_t i = 0; i < call->shape->leaf_count; i++)
        if (results[i].marker)
            results[i].global = gather_tiles(
                b, ranks, &results[i],
                call->shape->type == NX_TUPLE ? hlo_emit_tuple_element(b, body, i) : body);
}
