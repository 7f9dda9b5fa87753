/* Staging converts an array to or from the element type and dimension order that a kernel computes
 * in. The copy is in scratch; an array that needs no conversion is used in place. */
#pragma once

#include "reference/copy.h"
#include "reference/loops.h"

struct rt_staging {
    struct rt_copy reorder;
    struct rt_elementwise converter;
    bool reorders;
    size_t count, from_bytes, to_bytes;
    size_t buffer, intermediate; /* in scratch */
};

/* Dimension i of the staged array is dimension order[i] of `shape`. A NULL `order` is the
 * identity. */
struct rt_staging rt_stage_operand(struct nx_arena *arena, const struct hlo_shape *shape,
                                   const int64_t *order, enum nx_type work_type,
                                   size_t *scratch_bytes);
struct rt_staging rt_stage_result(struct nx_arena *arena, const struct hlo_shape *shape,
                                  const int64_t *order, enum nx_type work_type,
                                  size_t *scratch_bytes);

const void *rt_load_staged_operand(const struct rt_staging *staging, const struct rt_call *call,
                                   size_t operand);
/* Returns the buffer to which the kernel writes `result` before it calls rt_store_staged_result().
 */
void *rt_get_staged_result(const struct rt_staging *staging, const struct rt_call *call,
                           size_t result);
void rt_store_staged_result(const struct rt_staging *staging, const struct rt_call *call,
                            size_t result);
