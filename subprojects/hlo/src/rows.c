#include "hlo/rows.h"

/* Longer rows are copied from memory faster than a loop can be tiled by them. */
constexpr int MAX_CONCATENATED_WIDTH = 8;

static size_t multiply_leading_dimensions(const struct hlo_shape *shape, size_t count)
{
    size_t product = 1;
    for (size_t d = 0; d < count; d++)
        product *= (size_t)shape->dims[d];
    return product;
}

size_t hlo_count_concatenated_rows(const struct hlo_instruction *concatenate)
{
    size_t dimension = (size_t)hlo_get_ints(concatenate, HLO_ATTR_DIMENSIONS).items[0];
    return multiply_leading_dimensions(concatenate->shape, dimension);
}

/* A row is one index vector and its window, so both must be innermost. */
static size_t count_gather_rows(const struct hlo_instruction *gather)
{
    size_t batch_rank = gather->shape->rank - hlo_get_ints(gather, HLO_ATTR_WINDOW_DIMS).count;
    for (size_t d = 0; d < batch_rank; d++)
        if (hlo_ints_find(hlo_get_ints(gather, HLO_ATTR_WINDOW_DIMS), (int64_t)d) >= 0)
            return 0;
    size_t vector_dimension = (size_t)hlo_get_int(gather, HLO_ATTR_INDEX_VECTOR_DIM);
    if (vector_dimension + 1 < gather->operands[1]->shape->rank)
        return 0;
    return multiply_leading_dimensions(gather->shape, batch_rank);
}

size_t hlo_count_movement_rows(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_GATHER)
        return count_gather_rows(instruction);
    if (instruction->opcode != HLO_CONCATENATE)
        return 0;
    size_t rows = hlo_count_concatenated_rows(instruction);
    return rows && hlo_count_elements(instruction->shape) / rows <= MAX_CONCATENATED_WIDTH ? rows
                                                                                           : 0;
}
