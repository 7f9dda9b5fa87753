/* Internal interfaces of the `ranks` pass. */
#pragma once

#include "hlo/ranks.h"
#include "hlo/sharding.h"
#include "pass.h"

/* Fails if a per-rank module is, or may be, one stage of a pipeline. */
[[nodiscard]] bool opt_reject_pipeline_stage(const struct hlo_module *module,
                                             struct hlo_ranks ranks, struct nx_error *error);

/* Lowers each manual region of `computation` to an nxcc-manual, unless `computation` is itself
 * inside a region. `is_inside` is indexed by computation, and is set for the bodies of the
 * regions. */
[[nodiscard]] bool opt_lower_regions(struct hlo_module *module, struct hlo_computation *computation,
                                     struct hlo_ranks ranks, bool *is_inside,
                                     struct nx_error *error);

/* An operand or result of a manual region. */
struct opt_boundary_value {
    const struct hlo_instruction *marker; /* NULL for an unsharded operand or an unused result */
    size_t operand_index;                 /* in `marker` */
    struct hlo_tiling tiling;
    struct hlo_instruction *global; /* in the rewritten computation */
};

/* Emits the nxcc-manual for the region `call`. Reads `global` of each of `operands`, and sets
 * `global` of each of `results`. */
void opt_emit_region(struct hlo_builder *b, const struct hlo_instruction *call, size_t rank_count,
                     struct opt_boundary_value *const *operands,
                     struct opt_boundary_value *results);

/* Like opt_emit_region(), for a nested region, which becomes a call. */
void opt_emit_nested_region(struct hlo_builder *b, const struct hlo_instruction *call,
                            struct hlo_ranks ranks, struct opt_boundary_value *const *operands,
                            struct opt_boundary_value *results);
/* Returns the global array. `tiles` has one row for each tile of shape `local`. */
struct hlo_instruction *opt_assemble_tiles(struct hlo_builder *b,
                                           const struct opt_boundary_value *result,
                                           const struct hlo_shape *local,
                                           struct hlo_instruction *tiles);

/* Returns leaf `index` of `shape`, which is an array or a tuple of arrays. */
static inline const struct hlo_shape *opt_get_leaf_shape(const struct hlo_shape *shape,
                                                         size_t index)
{
    return shape->type == NX_TUPLE ? shape->elements[index] : shape;
}
