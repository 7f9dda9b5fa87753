/* Passes tiles into and out of an nxcc-manual. Each rank receives the contiguous range of an
 * operand from the first to the last element of its tile, and reads the tile through a view, so no
 * weight is copied. The ranks' results are concatenated; reshapes and a transpose then assemble the
 * global array. */
#include "hlo/view.h"
#include "lower/ranks.h"

#include <string.h>

/* Returns the view of any tile, relative to its first element. */
static struct hlo_view get_tile_view(const struct hlo_shape *global, const struct hlo_shape *local)
{
    int64_t strides[HLO_MAX_RANK];
    struct hlo_view view;
    hlo_compute_strides(global, strides);
    hlo_init_view(&view, 0);
    for (size_t d = 0; hlo_count_elements(local) > 0 && d < local->rank; d++)
        hlo_view_add_axis(&view, local->dims[d], strides[d]);
    return view;
}

static int64_t get_tile_offset(const struct opt_boundary_value *operand,
                               const struct hlo_shape *local, size_t rank)
{
    if (!operand->tiling.tiles || hlo_count_elements(local) == 0)
        return 0;
    int64_t strides[HLO_MAX_RANK], start = 0, tile = operand->tiling.tiles[rank];
    hlo_compute_strides(operand->global->shape, strides);
    for (size_t d = operand->tiling.tile_counts.count; d-- > 0;
         tile /= operand->tiling.tile_counts.items[d])
        start += tile % operand->tiling.tile_counts.items[d] * local->dims[d] * strides[d];
    return start;
}

static struct hlo_instruction *emit_tile_parameter(struct hlo_builder *b,
                                                   const struct hlo_shape *global,
                                                   const struct hlo_shape *local)
{
    struct hlo_view view = get_tile_view(global, local);
    if (hlo_view_is_contiguous(&view))
        return hlo_emit_parameter(b, local);
    int64_t span = 1;
    for (size_t i = 0; i < view.count; i++)
        span += (view.axes[i].size - 1) * view.axes[i].stride;
    struct nx_arena *arena = b->module->arena;
    struct hlo_instruction *range =
        hlo_emit_parameter(b, hlo_make_array_shape(arena, local->type, HLO_INTS(span)));
    struct hlo_instruction *tile = HLO_EMIT(b, HLO_NXCC_VIEW, local, range);
    hlo_set_view(arena, tile, &view);
    return tile;
}

/* Returns a computation that extracts the tiles and calls the body of the region. */
static struct hlo_computation *wrap_body(const struct hlo_builder *outer,
                                         const struct hlo_instruction *call,
                                         struct opt_boundary_value *const *operands)
{
    struct hlo_builder b = {outer->module,
                            hlo_computation_new(outer->module, call->callees[0]->name), nullptr};
    struct hlo_instruction *inner = hlo_instruction_clone(b.module->arena, call);
    for (size_t k = 0; k < call->operand_count; k++) {
        b.prototype = operands[k]->global;
        inner->operands[k] = emit_tile_parameter(&b, b.prototype->shape, call->operands[k]->shape);
    }
    hlo_append_instruction(b.module->arena, b.computation, inner);
    b.computation->root = inner;
    return b.computation;
}

/* `dims` is the global shape with each sharded dimension split into (tile count, tile size).
 * `tile_major_dims` is the same with all tile counts first. */
struct split {
    int64_t dims[HLO_MAX_RANK], tile_major_dims[HLO_MAX_RANK];
    int64_t order[HLO_MAX_RANK], inverse[HLO_MAX_RANK];
    size_t rank;
    bool moves_data;
};

static struct split compute_split(const struct hlo_tiling *tiling, const struct hlo_shape *local)
{
    struct split split = {0};
    size_t cut_count = 0, cut_index = 0;
    for (size_t d = 0; d < tiling->tile_counts.count; d++)
        cut_count += tiling->tile_counts.items[d] > 1;
    bool has_rows = false;
    for (size_t d = 0; d < local->rank; d++) {
        if (d < tiling->tile_counts.count && tiling->tile_counts.items[d] > 1) {
            split.order[cut_index++] = (int64_t)split.rank;
            split.dims[split.rank++] = tiling->tile_counts.items[d];
            split.moves_data |= has_rows;
        }
        split.order[cut_count + d] = (int64_t)split.rank;
        split.dims[split.rank++] = local->dims[d];
        has_rows |= local->dims[d] > 1;
    }
    for (size_t i = 0; i < split.rank; i++) {
        split.tile_major_dims[i] = split.dims[split.order[i]];
        split.inverse[split.order[i]] = (int64_t)i;
    }
    return split;
}

struct hlo_instruction *opt_assemble_tiles(struct hlo_builder *b,
                                           const struct opt_boundary_value *result,
                                           const struct hlo_shape *local,
                                           struct hlo_instruction *tiles)
{
    struct split split = compute_split(&result->tiling, local);
    if (split.moves_data) {
        tiles = hlo_emit_transpose(
            b, hlo_emit_reshape(b, tiles, (struct hlo_ints){split.tile_major_dims, split.rank}),
            (struct hlo_ints){split.inverse, split.rank});
        /* The device performs no such transpose, so it is exempt from the flags that round
         * transposes. */
        opt_set_exempt(b->module->arena, tiles);
    }
    return hlo_emit_reshape(
        b, tiles, hlo_get_dims(opt_get_leaf_shape(result->marker->shape, result->operand_index)));
}

void opt_emit_region(struct hlo_builder *b, const struct hlo_instruction *call, size_t rank_count,
                     struct opt_boundary_value *const *operands, struct opt_boundary_value *results)
{
    struct nx_arena *arena = b->module->arena, *scratch = nx_arena_new(arena);
    size_t input_count = call->operand_count, output_count = call->shape->leaf_count;
    struct hlo_instruction **global_operands =
        NX_NEW(scratch, struct hlo_instruction *, input_count);
    const struct hlo_shape **shapes = NX_NEW(scratch, const struct hlo_shape *, output_count);
    int64_t *starts = NX_NEW(scratch, int64_t, (input_count + output_count) * rank_count),
            *next = starts;
    for (size_t k = 0; k < input_count; k++) {
        global_operands[k] = operands[k]->global;
        for (size_t rank = 0; rank < rank_count; rank++)
            *next++ = get_tile_offset(operands[k], call->operands[k]->shape, rank);
    }
    for (size_t i = 0; i < output_count; i++) {
        const struct hlo_tiling *tiling = &results[i].tiling;
        const struct hlo_shape *local = opt_get_leaf_shape(call->shape, i);
        int64_t size = (int64_t)hlo_count_elements(local);
        shapes[i] =
            hlo_make_array_shape(arena, local->type, HLO_INTS(hlo_count_tiles(tiling), size));
        for (size_t rank = 0; rank < rank_count; rank++)
            *next++ = tiling->tiles ? tiling->tiles[rank] * size : 0;
    }
    struct hlo_instruction *region =
        hlo_emit_instruction(b, HLO_NXCC_MANUAL, hlo_make_tuple_shape(arena, shapes, output_count),
                             global_operands, input_count);
    hlo_set_callee(arena, region, wrap_body(b, call, operands));
    hlo_set_ints(arena, region, HLO_ATTR_RANK_TILES,
                 (struct hlo_ints){starts, (size_t)(next - starts)});
    for (size_t i = 0; i < output_count; i++)
        if (results[i].marker)
            results[i].global =
                opt_assemble_tiles(b, &results[i], opt_get_leaf_shape(call->shape, i),
                                   hlo_emit_tuple_element(b, region, i));
    nx_arena_free(scratch);
}
