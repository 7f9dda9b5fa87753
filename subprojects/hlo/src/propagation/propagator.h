/* The state and the steps of sharding propagation. As in Shardy, each operation is described by
 * factors: index variables that its operands and results share, as in an einsum. Mesh axes spread
 * along each factor until a fixed point. */
#pragma once

#include "hlo/propagation.h"

/* ---- mesh.c ---- */

/* Positions in the mesh are row-major over its axes, each of which has a prime size. */
struct mesh {
    int64_t device_count;
    size_t axis_count;
    int64_t sizes[HLO_MAX_MESH_AXES], strides[HLO_MAX_MESH_AXES];
    uint32_t named_axis_ends; /* a bitmask of the axes that are the minor end of a user's axis */
    const int64_t *devices;   /* by position; nullptr for 0, 1, 2... */
};

/* Returns a mesh that can express as many of `tilings` as possible. */
struct mesh hlo_infer_mesh(struct nx_arena *arena, const struct hlo_module *module,
                           int64_t device_count, const struct hlo_tilings *tilings);
/* If `mesh` cannot express the device order of `tiling`, only the tile counts are preserved. */
struct hlo_partition hlo_tiling_to_partition(const struct mesh *mesh,
                                             const struct hlo_tiling *tiling);
struct hlo_sharding hlo_partition_to_sharding(struct nx_arena *arena, const struct mesh *mesh,
                                              const struct hlo_partition *partition, size_t rank);

/* ---- factor_rules.c ---- */

/* The operands of an operation that map to the factors alike share a role, as do all results. */
enum role { ROLE_FIRST, ROLE_SECOND, ROLE_THIRD, ROLE_RESULT, ROLE_COUNT };

enum factor_kind : uint8_t {
    FACTOR_PASS_THROUGH,
    FACTOR_REDUCTION,   /* sharding it leaves partial results */
    FACTOR_PERMUTATION, /* sharding it moves data between neighbors, as in a pad */
    FACTOR_REPLICATED,  /* the operation cannot be divided along it */
    FACTOR_BLOCKED,     /* like FACTOR_REPLICATED, and no sharding propagates along it */
};

constexpr int NO_DIMENSION = -1;
constexpr int MAX_FACTORS = 4 * HLO_MAX_RANK;

struct factor {
    int64_t size;
    int dims[ROLE_COUNT]; /* the dimension that contains the factor, or NO_DIMENSION */
    enum factor_kind kind;
};

/* The factors of one dimension are in major-to-minor order. */
struct factor_rule {
    size_t count;
    /* Operands from these indices on have ROLE_SECOND and ROLE_THIRD. */
    size_t second_operand, third_operand;
    struct factor factors[MAX_FACTORS];
};

/* A rule without factors means that `node` needs replicated operands. */
void hlo_build_factor_rule(const struct hlo_flat_graph *graph, const struct hlo_node *node,
                           struct factor_rule *rule);
/* `index` is into `node->values`. */
enum role hlo_get_value_role(const struct factor_rule *rule, const struct hlo_node *node,
                             size_t index);

/* ---- projection.c ---- */

struct axis_list {
    uint8_t count, axes[HLO_MAX_MESH_AXES];
};

/* An operand or result of a node, as seen through the node's rule. */
struct projection {
    const struct mesh *mesh;
    const struct factor_rule *rule;
    enum role role;
    size_t rank;
};

bool hlo_has_factor(const struct projection *projection, size_t factor);
struct axis_list hlo_get_factor_axes(const struct projection *projection,
                                     const struct hlo_partition *partition, size_t factor);
/* If the axes of `factor` are a prefix of `axes`, appends the others, up to the first that is in
 * use or in the bitmask `forbidden_axes`. Returns true if `partition` changed. */
bool hlo_extend_factor_axes(const struct projection *projection, struct hlo_partition *partition,
                            size_t factor, const struct axis_list *axes, uint32_t forbidden_axes);
size_t hlo_count_common_axes(const struct axis_list *a, const struct axis_list *b);
uint32_t hlo_get_axis_mask(const uint8_t *axes, size_t count);
int64_t hlo_multiply_axis_sizes(const struct mesh *mesh, uint32_t axis_mask);

/* ---- constraints.c ---- */

/* An explicit sharding of one array. */
struct constraint {
    struct hlo_partition partition;
    struct hlo_tiling tiling;
    const struct hlo_sharding *sharding; /* nullptr if it has only Shardy's form */
};

struct value_state {
    const struct constraint *constraint; /* nullptr unless the value has an explicit sharding */
    uint32_t closed_dimensions;          /* a bitmask */
    uint32_t manual_axes; /* a bitmask: those of its region, which cannot partition it further */
    struct hlo_partition partition;
};

struct hlo_propagation {
    const struct hlo_flat_graph *graph;
    struct mesh mesh;
    struct value_state *states; /* by value; nullptr for one device */
};

/* Sets the mesh and the initial states from the explicit shardings. */
void hlo_apply_constraints(struct nx_arena *arena, struct hlo_propagation *propagation,
                           int64_t device_count);

/* ---- propagate.c ---- */

/* `index` is into `node->values`. */
struct projection hlo_project_value(const struct hlo_propagation *propagation,
                                    const struct factor_rule *rule, const struct hlo_node *node,
                                    size_t index);

/* ---- signature.c ---- */

/* Removes the axes that JAX cannot express in a parameter or result: those that do not divide
 * their dimension, and incomplete named axes. Closed dimensions are unchanged. */
void hlo_trim_signature_value(struct hlo_propagation *propagation, uint32_t value);
