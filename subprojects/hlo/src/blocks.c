#include "hlo/blocks.h"

#include "base/number.h"

struct hlo_extents hlo_get_extents(struct hlo_ints dims, size_t dimension)
{
    struct hlo_extents extents = {1, 1};
    for (size_t d = 0; d < dims.count; d++)
        if (d != dimension)
            *(d < dimension ? &extents.outer : &extents.inner) *= dims.items[d];
    return extents;
}

/* Returns the first `limits` elements of `x` along each dimension. */
static struct hlo_instruction *emit_leading_slice(struct hlo_builder *b, struct hlo_instruction *x,
                                                  struct hlo_ints limits)
{
    if (hlo_ints_equal(hlo_get_dims(x->shape), limits))
        return x;
    struct nx_arena *arena = b->module->arena;
    int64_t starts[HLO_MAX_RANK] = {}, strides[HLO_MAX_RANK];
    for (size_t d = 0; d < limits.count; d++)
        strides[d] = 1;
    struct hlo_instruction *slice =
        HLO_EMIT(b, HLO_SLICE, hlo_make_array_shape(arena, x->shape->type, limits), x);
    hlo_set_ints(arena, slice, HLO_ATTR_SLICE_START, (struct hlo_ints){starts, limits.count});
    hlo_set_ints(arena, slice, HLO_ATTR_SLICE_LIMIT, limits);
    hlo_set_ints(arena, slice, HLO_ATTR_SLICE_STRIDE, (struct hlo_ints){strides, limits.count});
    return slice;
}

/* Expands the middle dimension of the rank-3 `values` from one entry per block to `size`. */
static struct hlo_instruction *expand_blocks(struct hlo_builder *b, struct hlo_instruction *values,
                                             int64_t size, struct hlo_block_layout layout)
{
    int64_t outer = values->shape->dims[0], inner = values->shape->dims[2];
    if (layout.stride <= 1)
        layout = (struct hlo_block_layout){NX_MIN(layout.size, size), 1, 1};
    int64_t run_count = layout.size / layout.step, interleaved_count = layout.stride / layout.step;
    int64_t group_count = values->shape->dims[1] / interleaved_count;
    values = hlo_emit_reshape(b, values, HLO_INTS(outer, group_count, interleaved_count, inner));
    values = hlo_emit_broadcast(
        b, values, HLO_INTS(outer, group_count, run_count, interleaved_count, layout.step, inner),
        HLO_INTS(0, 1, 3, 5));
    values = hlo_emit_reshape(b, values,
                              HLO_INTS(outer, group_count * run_count * layout.stride, inner));
    return emit_leading_slice(b, values, HLO_INTS(outer, size, inner));
}

struct hlo_instruction *hlo_emit_block_broadcast(struct hlo_builder *b,
                                                 struct hlo_instruction *values,
                                                 struct hlo_ints dims,
                                                 const struct hlo_block_layout *layouts)
{
    if (hlo_ints_find(dims, 0) >= 0)
        return hlo_emit_splat(b, hlo_make_array_shape(b->module->arena, values->shape->type, dims),
                              0);
    int64_t sizes[HLO_MAX_RANK];
    struct hlo_ints current_dims = {sizes, dims.count};
    for (size_t d = 0; d < dims.count; d++)
        sizes[d] = (int64_t)nx_divide_up((size_t)dims.items[d], (size_t)layouts[d].size);
    values = emit_leading_slice(b, values, current_dims);
    for (size_t d = 0; d < dims.count; d++) {
        if (sizes[d] == dims.items[d])
            continue;
        struct hlo_extents extents = hlo_get_extents(current_dims, d);
        values = hlo_emit_reshape(b, values, HLO_INTS(extents.outer, sizes[d], extents.inner));
        values = expand_blocks(b, values, dims.items[d], layouts[d]);
        sizes[d] = dims.items[d];
    }
    return hlo_emit_reshape(b, values, dims);
}
