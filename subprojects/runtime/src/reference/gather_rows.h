/* A gather on a range of its index vectors, for a fused loop that computes the indices. */
#pragma once

#include "hlo/ir.h"

struct rt_gather;

const struct rt_gather *rt_plan_gather(struct nx_arena *arena,
                                       const struct hlo_instruction *instruction);
/* Copies the windows of index vectors [first, first + count). `indices` and `result` point to row
 * `first`. Requires a nonempty `operand` and a nonzero hlo_count_movement_rows(). */
void rt_gather_rows(const struct rt_gather *gather, const void *operand, const void *indices,
                    size_t first, size_t count, void *result);
