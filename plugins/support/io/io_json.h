/* Inputs and outputs as JSON. docs/run.md lists the keys. Each function returns a new reference. */
#pragma once

#include "base/json.h"
#include "inputs.h"
#include "tensor/compare.h"

/* Returns null for a NaN or an infinity, which JSON lacks. */
json_t *real_to_json(double value);
json_t *stats_to_json(const struct nx_tensor_stats *stats);
json_t *difference_to_json(const struct nx_difference *difference);
json_t *inputs_to_json(struct nx_arena *arena, const struct engine_program *program,
                       const struct inputs *inputs);
/* `index` counts the outputs of all ranks. `path` and `difference` may be null. */
json_t *output_to_json(struct nx_arena *arena, const struct engine_program *program, size_t index,
                       const char *path, const struct nx_tensor_stats *stats,
                       const struct nx_difference *difference);
