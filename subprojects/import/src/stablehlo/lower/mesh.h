/* Converts Shardy meshes and shardings to XLA device grids. Both readers represent them as:
 *   mesh      {axes = [{name, size}...], device_ids}
 *   axis      {name, part = [pre-size, size]}
 *   sharding  {mesh = a symbol or a mesh, dimensions = [[axis...]...], unreduced = [axis...]}
 * The axes of an open dimension end with the string "?". */
#pragma once

#include "hlo/sharding.h"
#include "lower/lowering.h"

struct grid {
    /* A tiled sharding. Its grid holds the tile count of each dimension, then the replica count. */
    struct hlo_sharding sharding;
    int64_t device_count;
    uint32_t open_dimensions; /* a bitmask of those that propagation may partition further */
    bool is_unreduced;        /* the count of partial sums precedes the replica count */
};

/* If `manual_axes`, a list of names, is not nullptr, only those axes partition the value, and
 * unreduced axes count as replicated. */
struct grid shlo_sharding_to_grid(struct lowering *lowering, const struct mlir_attribute *sharding,
                                  const struct mlir_attribute *manual_axes);
/* Returns a one-dimensional grid whose ranks hold partial sums. */
struct grid shlo_get_unreduced_grid(struct lowering *lowering,
                                    const struct mlir_attribute *sharding,
                                    const struct mlir_attribute *manual_axes);
/* Returns the device ids in grid order. */
const int64_t *shlo_get_grid_devices(struct lowering *lowering, const struct grid *grid);
/* Formats `grid` in XLA's sharding syntax. */
const char *shlo_format_grid(struct lowering *lowering, const struct grid *grid);
void shlo_set_sharding_text(struct lowering *lowering, struct hlo_instruction *instruction,
                            const char *text);
/* Emits a custom call to `target` that annotates `x`, without a sharding. */
struct hlo_instruction *shlo_emit_marker(struct lowering *lowering, const char *target,
                                         const struct hlo_shape *shape, struct hlo_instruction *x);
/* Sets the sharding of `marker`, including the open dimensions of `grid`. */
void shlo_set_marker_grid(struct lowering *lowering, struct hlo_instruction *marker,
                          const struct grid *grid);
/* Returns `x`, or a marker of `x` if the result's `attributes`, which may be nullptr, have a
 * sharding. */
struct hlo_instruction *shlo_apply_result_sharding(struct lowering *lowering,
                                                   struct hlo_instruction *x,
                                                   const struct mlir_attribute *attributes);
