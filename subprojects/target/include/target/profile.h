/* Where the memory and time of one core go: a model of a verified module after sharding
 * propagation, partitioning, fusion and scheduling. No tensor is allocated, and time and memory are
 * linear in the module's size. docs/check.md has the method. Every quantity is that of one core. */
#pragma once

#include "hlo/ir.h"
#include "target/target.h"

/* A prefix of the framework's operation names, without JAX's transformations, so that a layer has
 * its forward and backward pass in one scope. Every quantity includes the nested scopes. */
struct target_scope {
    const char *name;          /* such as "Llama/layer1/mlp"; "" for scope 0, the entire module */
    const char *base_name;     /* the last component of `name` */
    size_t parent;             /* an index; a parent precedes its children, and scope 0 has 0 */
    size_t depth;              /* the number of components in `name` */
    uint64_t parameter_bytes;  /* the inputs whose first use is in this scope */
    uint64_t activation_bytes; /* the intermediate buffers that it writes, each counted once */
    uint64_t live_bytes;       /* its part of the peak */
    /* These are summed over all loop iterations, and are always finite. */
    double flops;
    double moved_bytes;      /* read from and written to device memory */
    double collective_bytes; /* sent, by explicit collectives and those that shardings imply */
};

enum target_buffer_kind {
    TARGET_BUFFER_INPUT,
    TARGET_BUFFER_OUTPUT,
    TARGET_BUFFER_CONSTANT,
    TARGET_BUFFER_RESIDUAL,   /* written by the forward pass and read by the backward pass */
    TARGET_BUFFER_COLLECTIVE, /* the result of a collective that the shardings imply */
    TARGET_BUFFER_TEMPORARY,
};

/* The buffers that are live at the peak, and have the same kind, scope and source line. */
struct target_live_group {
    enum target_buffer_kind kind;
    size_t scope;
    const char *source; /* "file:line", or nullptr */
    uint64_t bytes;
    size_t buffer_count;
    /* The largest buffer of the group. `shape` is that of the array before partitioning. */
    const struct hlo_instruction *instruction;
    const struct hlo_shape *shape;
};

/* A way to reduce the peak. */
struct target_remedy {
    const char *name;   /* "remat", "donation", "sharding" or "batch" */
    const char *advice; /* an imperative clause */
    uint64_t bytes;     /* the part of the peak to which it applies */
};

/* One kernel of the schedule. A loop body occurs once. */
struct target_step {
    const struct hlo_instruction *instruction;
    size_t scope;
    uint64_t live_bytes;
};

/* The scope and work of one node of the flat graph. */
struct target_node_cost {
    size_t scope;
    double flops, moved_bytes, collective_bytes; /* as in struct target_scope */
};

enum target_bound { TARGET_BOUND_COMPUTE, TARGET_BOUND_MEMORY, TARGET_BOUND_COMMUNICATION };

/* A lower bound on the time of one execution, from AWS's published peak rates. */
struct target_roofline {
    double matmul_flops; /* of dots and convolutions; other engines do the rest concurrently */
    /* Per second. `peak_flops` is for the module's mix of element types. */
    double peak_flops, memory_bandwidth, link_bandwidth;
    double compute_seconds, memory_seconds, communication_seconds;
    double seconds; /* the largest of the three */
    enum target_bound bound;
    const char
        *source; /* the URL of the rates; nullptr if the target has none, and all times are 0 */
};

struct target_profile {
    uint64_t peak_bytes; /* inputs, constants, and the outputs and intermediates that are live */
    NX_LIST(struct target_step) steps;
    size_t peak_step; /* an index into `steps`, unless that is empty */
    NX_LIST(struct target_live_group) live_at_peak; /* in descending order; sums to `peak_bytes` */
    NX_LIST(struct target_remedy) remedies;         /* in descending order */
    NX_LIST(struct target_scope) scopes;            /* never empty */
    double implied_collective_bytes;                /* the part that the shardings imply */
    struct target_node_cost *node_costs;            /* by node of hlo_get_propagation_graph() */
    struct target_roofline roofline;
};

const char *target_get_buffer_kind_name(enum target_buffer_kind kind);
const char *target_get_bound_name(enum target_bound bound);
/* Returns the advice of the first remedies, as one clause for a finding. */
const char *target_describe_remedies(struct nx_arena *arena, const struct target_profile *profile);
