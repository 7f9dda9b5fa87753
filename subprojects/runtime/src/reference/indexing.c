/* Reads the geometry of a gather or a scatter from its attributes. */
#include "reference/indexing.h"

static bool has_dimension(const struct hlo_instruction *instruction, enum hlo_attribute_key key,
                          size_t dimension)
{
    return hlo_ints_find(hlo_get_ints(instruction, key), (int64_t)dimension) >= 0;
}

static struct rt_space plan_vectors(struct nx_arena *arena,
                                    const struct hlo_instruction *instruction,
                                    const struct hlo_shape *indices, const struct hlo_shape *slices)
{
    struct hlo_ints batching = hlo_get_ints(instruction, HLO_ATTR_INDICES_BATCHING_DIMS);
    const int64_t *batched = hlo_get_ints(instruction, HLO_ATTR_OPERAND_BATCHING_DIMS).items;
    struct rt_strides operand_strides = rt_get_strides(instruction->operands[0]->shape);
    struct rt_strides index_strides = rt_get_strides(indices);
    struct rt_strides slice_strides = rt_get_strides(slices);
    struct rt_space vectors = rt_space_new(arena, indices->rank);
    size_t slice_dimension = 0;
    for (int64_t d = 0; d < (int64_t)indices->rank; d++) {
        if (d == hlo_get_int(instruction, HLO_ATTR_INDEX_VECTOR_DIM))
            continue;
        while (has_dimension(instruction, HLO_ATTR_WINDOW_DIMS, slice_dimension))
            slice_dimension++;
        int batch = hlo_ints_find(batching, d);
        struct rt_axis axis = {.size = (size_t)indices->dims[d]};
        axis.strides[RT_SLICES] = slice_strides.values[slice_dimension++];
        axis.strides[RT_OPERAND] = batch < 0 ? 0 : operand_strides.values[batched[batch]];
        axis.strides[RT_INDICES] = index_strides.values[d];
        rt_space_add_axis(&vectors, axis);
    }
    return vectors;
}

struct rt_indexing rt_plan_indexing(struct nx_arena *arena,
                                    const struct hlo_instruction *instruction,
                                    const struct hlo_shape *indices, const struct hlo_shape *slices)
{
    const struct hlo_shape *operand = instruction->operands[0]->shape;
    const int64_t *window_dims = hlo_get_ints(instruction, HLO_ATTR_WINDOW_DIMS).items;
    struct hlo_ints map = hlo_get_ints(instruction, HLO_ATTR_INDEX_MAP);
    size_t vector_dimension = (size_t)hlo_get_int(instruction, HLO_ATTR_INDEX_VECTOR_DIM);
    struct rt_strides operand_strides = rt_get_strides(operand);
    struct rt_strides slice_strides = rt_get_strides(slices);
    struct rt_indexing plan = {
        .vectors = plan_vectors(arena, instruction, indices, slices),
        .window = rt_space_new(arena, operand->rank),
        .starts = NX_NEW(arena, struct rt_start_range, map.count),
        .components = map.count,
        .component_stride =
            vector_dimension < indices->rank ? rt_get_strides(indices).values[vector_dimension] : 0,
        .index_type = indices->type,
    };
    for (size_t d = 0; d < operand->rank; d++) {
        int64_t size = 1;
        if (!has_dimension(instruction, HLO_ATTR_COLLAPSED_DIMS, d) &&
            !has_dimension(instruction, HLO_ATTR_OPERAND_BATCHING_DIMS, d)) {
            int64_t slice_dimension = *window_dims++;
            size = slices->dims[slice_dimension];
            rt_space_add_axis(&plan.window, (struct rt_axis){
                                                (size_t)size,
                                                {slice_strides.values[slice_dimension],
                                                 operand_strides.values[d]},
                                            });
        }
        int component = hlo_ints_find(map, (int64_t)d);
        if (component >= 0)
            plan.starts[component] =
                (struct rt_start_range){operand->dims[d] - size, operand_strides.values[d]};
    }
    return plan;
}
