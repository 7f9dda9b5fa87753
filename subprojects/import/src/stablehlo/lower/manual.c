/* Lowers Shardy operations. A manual region becomes the GSPMD form: a call between marker custom
 * calls. Along non-manual axes, the computation is replicated on every rank. */
#include "lower/mesh.h"

#include "tensor/element.h"

#include <stdckdint.h>

/* `grid` is nullptr for a marker whose result is local. */
static struct hlo_instruction *emit_marker(struct lowering *lowering, const char *target,
                                           const struct hlo_shape *shape, struct hlo_instruction *x,
                                           const struct grid *grid)
{
    struct hlo_instruction *marker = shlo_emit_marker(lowering, target, shape, x);
    if (grid)
        shlo_set_marker_grid(lowering, marker, grid);
    else
        shlo_set_sharding_text(lowering, marker, "{manual}");
    return marker;
}

void shlo_lower_sharding_constraint(struct lowering *lowering)
{
    struct hlo_instruction *x = shlo_get_operand(lowering, 0);
    const struct mlir_attribute *sharding = shlo_find_attribute(lowering, "sharding");
    if (!lowering->is_manual && sharding) {
        struct grid grid = shlo_sharding_to_grid(lowering, sharding, nullptr);
        x = emit_marker(lowering, "Sharding", x->shape, x, &grid);
    }
    shlo_set_result(lowering, 0, x);
}

/* The sharding of one operand or result of a manual region. */
struct boundary {
    struct grid tiles, partial_sums;
};

struct boundaries {
    struct boundary *in, *out;
    int64_t device_count;
};

static struct boundary *get_boundaries(struct lowering *lowering, const char *name, size_t count,
                                       int64_t *device_count)
{
    const struct mlir_attribute *axes = shlo_get_attribute(lowering, "manual_axes", MLIR_LIST);
    struct mlir_list shardings = shlo_get_attribute(lowering, name, MLIR_LIST)->list;
    if (shardings.count != count)
        shlo_fail_invalid(lowering, "expected %zu %s, found %zu", count, name, shardings.count);
    struct boundary *boundaries = NX_NEW(lowering->file->scratch, struct boundary, count);
    for (size_t i = 0; i < count; i++) {
        boundaries[i].tiles = shlo_sharding_to_grid(lowering, shardings.items[i], axes);
        boundaries[i].partial_sums = shlo_get_unreduced_grid(lowering, shardings.items[i], axes);
        if (boundaries[i].tiles.device_count > *device_count)
            *device_count = boundaries[i].tiles.device_count;
    }
    return boundaries;
}

/* Returns the distance in the device list between neighbors along `dimension` of `grid`. */
static int64_t get_grid_stride(const struct grid *grid, size_t dimension)
{
    int64_t stride = 1;
    for (size_t d = dimension + 1; d < grid->sharding.grid.count; d++)
        stride *= grid->sharding.grid.items[d];
    return stride;
}

static struct hlo_instruction *emit_local_offset(struct lowering *lowering, const struct grid *grid,
                                                 size_t dimension, int64_t tile_size)
{
    int64_t tile_count = grid->sharding.grid.items[dimension],
            stride = get_grid_stride(grid, dimension);
    if (tile_count == 1)
        return shlo_make_index(lowering, 0);
    if (tile_size > INT32_MAX / tile_count)
        shlo_fail_invalid(lowering,
                          "cannot shard a dimension of more than %d elements, which is the limit",
                          INT32_MAX);
    const int64_t *devices = shlo_get_grid_devices(lowering, grid);
    const void *offsets = NX_NEW(lowering->arena, int32_t, (size_t)grid->device_count);
    for (int64_t i = 0; i < grid->device_count; i++)
        nx_set_integer(NX_S32, (void *)offsets, (size_t)devices[i],
                       i / stride % tile_count * tile_size);
    struct hlo_instruction *table = hlo_emit_instruction(
        &lowering->builder, HLO_CONSTANT,
        hlo_make_array_shape(lowering->arena, NX_S32, HLO_INTS(grid->device_count)), nullptr, 0);
    table->literal = nx_copy_array(lowering->arena, &offsets, 1, sizeof offsets);
    struct hlo_instruction *rank = hlo_emit_instruction(
        &lowering->builder, HLO_PARTITION_ID,
        hlo_make_array_shape(lowering->arena, NX_U32, (struct hlo_ints){0}), nullptr, 0);
    struct hlo_instruction *offset =
        HLO_EMIT(&lowering->builder, HLO_DYNAMIC_SLICE,
                 hlo_make_array_shape(lowering->arena, NX_S32, HLO_INTS(1)), table, rank);
    hlo_set_ints(lowering->arena, offset, HLO_ATTR_SLICE_SIZES, HLO_INTS(1));
    return hlo_emit_reshape(&lowering->builder, offset, (struct hlo_ints){0});
}

/* Emits a collective whose replica groups are the devices that differ only along `dimension`. */
static struct hlo_instruction *emit_collective_along(struct lowering *lowering,
                                                     const struct grid *grid, size_t dimension,
                                                     enum hlo_opcode opcode,
                                                     const struct hlo_shape *shape,
                                                     struct hlo_instruction *x)
{
    int64_t tile_count = grid->sharding.grid.items[dimension],
            stride = get_grid_stride(grid, dimension);
    const int64_t *devices = shlo_get_grid_devices(lowering, grid);
    hlo_int_list ids = {0}, sizes = {0};
    for (int64_t first = 0; first < grid->device_count; first++) {
        if (first / stride % tile_count != 0)
            continue;
        NX_PUSH(lowering->file->scratch, &sizes, tile_count);
        for (int64_t i = 0; i < tile_count; i++)
            NX_PUSH(lowering->file->scratch, &ids, devices[first + i * stride]);
    }
    x = HLO_EMIT(&lowering->builder, opcode, shape, x);
    hlo_set_ints(lowering->arena, x, HLO_ATTR_REPLICA_IDS, hlo_list_to_ints(&ids));
    hlo_set_ints(lowering->arena, x, HLO_ATTR_REPLICA_GROUP_SIZES, hlo_list_to_ints(&sizes));
    hlo_set_int(lowering->arena, x, HLO_ATTR_CHANNEL_ID, 1);
    hlo_set_int(lowering->arena, x, HLO_ATTR_USE_GLOBAL_DEVICE_IDS, 1);
    return x;
}

static bool is_unreduced(const struct boundary *boundary, const struct hlo_instruction *x)
{
    return boundary->partial_sums.sharding.grid.items[0] > 1 && hlo_is_array(x->shape);
}

/* Outside a region, an unreduced value is the total sum. On entry the first rank receives the value
 * and the others receive zeros; on exit the partial sums are all-reduced. */
static struct value_list lower_body(struct lowering *lowering, const struct boundaries *boundaries,
                                    struct value_list inputs)
{
    for (size_t i = 0; i < inputs.count; i++) {
        struct hlo_instruction *x = inputs.items[i];
        if (!is_unreduced(&boundaries->in[i], x))
            continue;
        struct hlo_instruction *rank_index =
            emit_local_offset(lowering, &boundaries->in[i].partial_sums, 0, 1);
        struct hlo_instruction *is_first =
            shlo_make_compare(lowering, HLO_EQ, rank_index, shlo_make_index(lowering, 0));
        inputs.items[i] = HLO_EMIT(&lowering->builder, HLO_SELECT, x->shape, is_first, x,
                                   hlo_emit_splat(&lowering->builder, x->shape, 0));
    }
    struct value_list results = shlo_lower_region(lowering, lowering->operation->regions, inputs);
    if (results.count != lowering->operation->result_count)
        shlo_fail_invalid(lowering, "expected the region to return %u values",
                          lowering->operation->result_count);
    for (size_t i = 0; i < results.count; i++) {
        struct hlo_instruction *x = results.items[i];
        if (!is_unreduced(&boundaries->out[i], x))
            continue;
        results.items[i] = emit_collective_along(lowering, &boundaries->out[i].partial_sums, 0,
                                                 HLO_ALL_REDUCE, x->shape, x);
        hlo_set_callee(lowering->arena, results.items[i],
                       hlo_build_binary_combiner(&lowering->builder, HLO_ADD, x->shape->type));
    }
    return results;
}

/* Returns an unused operand with entry markers. Without a marker, the call of a region that has
 * only side effects would run once, and not on each rank. */
static struct hlo_instruction *emit_placeholder_input(struct lowering *lowering)
{
    struct hlo_instruction *x = hlo_emit_scalar(&lowering->builder, NX_PRED, 0);
    x = shlo_emit_marker(lowering, "Sharding", x->shape, x);
    shlo_set_sharding_text(lowering, x, "{replicated}");
    return emit_marker(lowering, "SPMDFullToShardShape", x->shape, x, nullptr);
}

static void lower_outermost_region(struct lowering *lowering, const struct boundaries *boundaries)
{
    const struct mlir_region *region = lowering->operation->regions;
    struct value_list inputs = shlo_get_all_operands(lowering);
    for (size_t i = 0; i < inputs.count; i++) {
        struct hlo_instruction *x = inputs.items[i];
        x = emit_marker(lowering, "Sharding", x->shape, x, &boundaries->in[i].tiles);
        inputs.items[i] =
            emit_marker(lowering, "SPMDFullToShardShape", region->arguments[i].shape, x, nullptr);
    }
    bool needs_placeholder = inputs.count == 0 && lowering->operation->result_count == 0;
    if (needs_placeholder)
        NX_PUSH(lowering->file->scratch, &inputs, emit_placeholder_input(lowering));
    lowering->is_manual = true;
    struct outer_scope outer_scope = shlo_open_computation(lowering, lowering->operation->name);
    if (needs_placeholder)
        hlo_emit_parameter(&lowering->builder, inputs.items[0]->shape);
    struct value_list results =
        lower_body(lowering, boundaries, shlo_add_parameters(lowering, region));
    struct hlo_computation *body =
        shlo_close_computation(lowering, outer_scope, shlo_pack_values(lowering, results));
    lowering->is_manual = false;
    size_t count = results.count;
    struct hlo_instruction *call =
        shlo_emit_instruction(lowering, HLO_CALL, body->root->shape, inputs);
    hlo_set_callee(lowering->arena, call, body);
    for (size_t i = 0; i < count; i++) {
        struct hlo_instruction *x =
            count == 1 ? call : hlo_emit_tuple_element(&lowering->builder, call, i);
        x = emit_marker(lowering, "Sharding", x->shape, x, nullptr);
        shlo_set_result(lowering, i,
                        emit_marker(lowering, "SPMDShardToFullShape",
                                    lowering->operation->results[i].shape, x,
                                    &boundaries->out[i].tiles));
    }
}

/* ---- A nested manual region already runs on every rank, with replicated operands. Each rank
 * slices its tile on entry, and all-gathers the tiles on exit. ---- */

static void check_boundary_rank(struct lowering *lowering, const struct grid *grid,
                                const struct hlo_shape *shape)
{
    if (!hlo_is_array(shape) || grid->sharding.grid.count != shape->rank + 1)
        shlo_fail_invalid(lowering, "expected a sharding with the rank of %s",
                          hlo_shape_to_text(lowering->file->scratch, shape));
}

static struct hlo_instruction *emit_local_tile(struct lowering *lowering, const struct grid *grid,
                                               struct hlo_instruction *full_array)
{
    check_boundary_rank(lowering, grid, full_array->shape);
    int64_t sizes[HLO_MAX_RANK];
    struct hlo_ints tile = {sizes, full_array->shape->rank};
    struct value_list values = {0};
    NX_PUSH(lowering->file->scratch, &values, full_array);
    for (size_t d = 0; d < tile.count; d++) {
        sizes[d] = full_array->shape->dims[d] / grid->sharding.grid.items[d];
        NX_PUSH(lowering->file->scratch, &values, emit_local_offset(lowering, grid, d, sizes[d]));
    }
    struct hlo_instruction *slice =
        hlo_emit_instruction(&lowering->builder, HLO_DYNAMIC_SLICE,
                             hlo_make_array_shape(lowering->arena, full_array->shape->type, tile),
                             values.items, values.count);
    hlo_set_ints(lowering->arena, slice, HLO_ATTR_SLICE_SIZES, tile);
    return slice;
}

static struct hlo_instruction *emit_all_gather_along(struct lowering *lowering,
                                                     const struct grid *grid,
                                                     struct hlo_instruction *x, size_t dimension)
{
    int64_t *dims =
        nx_copy_array(lowering->file->scratch, x->shape->dims, x->shape->rank, sizeof *dims);
    if (ckd_mul(&dims[dimension], dims[dimension], grid->sharding.grid.items[dimension]))
        shlo_fail_invalid(lowering, "the result size overflows a 64-bit integer");
    x = emit_collective_along(lowering, grid, dimension, HLO_ALL_GATHER,
                              hlo_make_array_shape(lowering->arena, x->shape->type,
                                                   (struct hlo_ints){dims, x->shape->rank}),
                              x);
    shlo_set_dimension(lowering, x, (int64_t)dimension);
    return x;
}

static void lower_nested_region(struct lowering *lowering, const struct boundaries *boundaries)
{
    struct value_list inputs = shlo_get_all_operands(lowering);
    for (size_t i = 0; i < inputs.count; i++)
        inputs.items[i] = emit_local_tile(lowering, &boundaries->in[i].tiles, inputs.items[i]);
    struct value_list tiles = lower_body(lowering, boundaries, inputs);
    for (size_t i = 0; i < tiles.count; i++) {
        struct hlo_instruction *x = tiles.items[i];
        check_boundary_rank(lowering, &boundaries->out[i].tiles, x->shape);
        for (size_t d = 0; d < x->shape->rank; d++)
            if (boundaries->out[i].tiles.sharding.grid.items[d] > 1)
                x = emit_all_gather_along(lowering, &boundaries->out[i].tiles, x, d);
        shlo_set_result(lowering, i, x);
    }
}

void shlo_lower_manual(struct lowering *lowering)
{
    struct hlo_module *module = lowering->builder.module;
    struct boundaries boundaries = {0};
    boundaries.in = get_boundaries(lowering, "in_shardings", lowering->operation->operand_count,
                                   &boundaries.device_count);
    boundaries.out = get_boundaries(lowering, "out_shardings", lowering->operation->result_count,
                                    &boundaries.device_count);
    if (lowering->operation->regions->argument_count != lowering->operation->operand_count)
        shlo_fail_invalid(lowering, "expected the region to take an argument for each operand");
    if (module->partition_count == 0 &&
        !hlo_declare_ranks(module, &module->partition_count, boundaries.device_count,
                           lowering->file->error))
        mlir_throw_error(lowering->file, lowering->operation->position);
    if (boundaries.device_count == 1)
        shlo_lower_inline(lowering);
    else if (lowering->is_manual)
        lower_nested_region(lowering, &boundaries);
    else
        lower_outermost_region(lowering, &boundaries);
}
