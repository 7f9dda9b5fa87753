/* Selects the vector kernel for an instruction. */
#pragma once

#include "hlo/ir.h"
#include "vector/vector.h"

/* Returns RT_MAP_NONE if `elementwise` has no vector kernel. Sets `options->rounding` if the
 * kernel uses it. */
enum rt_map_id rt_find_map(const struct hlo_instruction *elementwise,
                           struct rt_map_options *options);
/* `reduce` reduces f32 rows. Returns RT_FOLD_COUNT if it has no vector kernel. */
enum rt_fold_id rt_find_fold(const struct hlo_instruction *reduce);
