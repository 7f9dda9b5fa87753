/* Index plan shared by gather and scatter. Both iterate over the index vectors, and pair a window
 * of the operand with a slice of gather's result or scatter's updates. */
#pragma once

#include "hlo/ir.h"
#include "reference/copy.h"
#include "reference/index.h"

/* Array indices in the iteration spaces. The first two match a copy from the operand. */
enum rt_indexing_array { RT_SLICES = RT_TO, RT_OPERAND = RT_FROM, RT_INDICES };

struct rt_indexing {
    struct rt_space vectors, window;
    struct rt_start_range *starts; /* one for each component of an index vector */
    size_t components;
    ptrdiff_t component_stride;
    enum nx_type index_type;
};

struct rt_indexing rt_plan_indexing(struct nx_arena *arena,
                                    const struct hlo_instruction *instruction,
                                    const struct hlo_shape *indices,
                                    const struct hlo_shape *slices);
