/* Sharding propagation: chooses a sharding for every value of a module with global shapes, as XLA's
 * Shardy pass does. Explicit shardings, in GSPMD's form or Shardy's, are the constraints. */
#pragma once

#include "hlo/flat_graph.h"
#include "hlo/sharding.h"

struct hlo_propagation;

/* `module` must be verified, and must outlive the result, which `arena` owns. An explicit sharding
 * whose grid does not have `device_count` devices is ignored. Time and memory are linear in the
 * module's size. */
const struct hlo_propagation *hlo_propagate_shardings(struct nx_arena *arena,
                                                      const struct hlo_module *module,
                                                      int64_t device_count);

/* Both return the sharding of one leaf of the entry computation's signature: the explicit sharding
 * unchanged, or else the propagated one. `leaf` counts arrays and tokens depth first. The kind is
 * REPLICATED, MAXIMAL, TILED or UNREDUCED. hlo_sharding_to_tiling() gives each device's tile, and
 * hlo_serialize_sharding() the OpSharding. */
struct hlo_sharding hlo_get_parameter_sharding(struct nx_arena *arena,
                                               const struct hlo_propagation *propagation,
                                               size_t parameter, size_t leaf);
struct hlo_sharding hlo_get_result_sharding(struct nx_arena *arena,
                                            const struct hlo_propagation *propagation, size_t leaf);

/* ---- The sharding of every value ---- */

/* The device mesh is factored into axes of prime size, so this is log2(HLO_MAX_RANKS). */
constexpr int HLO_MAX_MESH_AXES = 20;

/* A sharding in terms of the mesh: axis `axes[i]` splits dimension `dims[i]`. Entries are sorted by
 * dimension, then major to minor. A zeroed struct is replicated. */
struct hlo_partition {
    uint8_t count, axes[HLO_MAX_MESH_AXES], dims[HLO_MAX_MESH_AXES];
};

const struct hlo_flat_graph *hlo_get_propagation_graph(const struct hlo_propagation *propagation);
/* `value` is an index into that graph's values. */
const struct hlo_partition *hlo_get_partition(const struct hlo_propagation *propagation,
                                              uint32_t value);
/* Returns the shape of one device's tile of `shape`. Its dimensions are stored in `dims`. */
struct hlo_shape hlo_get_tile_shape(const struct hlo_propagation *propagation,
                                    const struct hlo_partition *partition,
                                    const struct hlo_shape *shape, int64_t dims[HLO_MAX_RANK]);

/* How the SPMD partitioner divides one node among the devices. */
struct hlo_node_partitioning {
    int64_t split_count;   /* each device does 1 / `split_count` of the work */
    int64_t partial_count; /* the number of partial results that a collective must reduce */
};

/* Writes to `partitions` the sharding in which `node` reads each operand and computes each result,
 * in the order of `node->values`. Where it differs from hlo_get_partition(), data is resharded. */
struct hlo_node_partitioning hlo_partition_node(const struct hlo_propagation *propagation,
                                                const struct hlo_node *node,
                                                struct hlo_partition *partitions);

/* The group sizes of the steps that convert one sharding to another. 1 means no such step. */
struct hlo_reshard {
    int64_t slice_count, all_to_all_count, all_gather_count;
};

struct hlo_reshard hlo_plan_reshard(const struct hlo_propagation *propagation,
                                    const struct hlo_partition *source,
                                    const struct hlo_partition *destination);
