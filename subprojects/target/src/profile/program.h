/* The program of one core: the flat graph with local sizes and explicit collectives. */
#pragma once

#include "analysis.h"

constexpr uint32_t NO_INDEX = UINT32_MAX;

enum operation_class : uint8_t {
    CLASS_RESIDENT,    /* a parameter or constant: its buffer exists before execution */
    CLASS_ELEMENTWISE, /* fusible, and can overwrite an operand */
    CLASS_MOVE,        /* fusible, such as a broadcast, transpose or gather */
    CLASS_REDUCE,      /* its producers can fuse into it */
    CLASS_UPDATE,      /* overwrites its first operand; its other producers can fuse into it */
    CLASS_OPAQUE,      /* reads and writes buffers, as a dot does */
    CLASS_COLLECTIVE,  /* one that the shardings imply */
    CLASS_ASSIGN,      /* a copy that is elided if its operand has no later use */
    CLASS_FENCE,       /* control flow: it keeps its operands live, and no operation crosses it */
};

struct operation {
    const struct hlo_node *node;
    const uint32_t *inputs; /* tensor indices */
    uint32_t input_count, first_output, output_count;
    uint32_t step; /* the last step that executes it; a fused operation may run in several */
    enum operation_class class;
    bool is_fused;
    bool is_all_reduce;       /* explicit, or implied by the shardings */
    double flops, sent_bytes; /* of one execution */
};

struct tensor {
    const struct hlo_shape *shape; /* before partitioning */
    uint64_t bytes;
    uint32_t producer;
    uint32_t first_step, end_step; /* its buffer is live in [first_step, end_step) */
    bool is_output;
    bool is_pinned;     /* it needs a buffer, and cannot be fused */
    bool is_persistent; /* a donated input or a loop-carried value, which updates overwrite */
    bool shares_buffer; /* it is stored in a persistent buffer */
    bool is_generated;  /* it depends only on scalars and iotas, so each core can compute it */
};

struct program {
    const struct shard_sizes *shard_sizes;
    const struct hlo_flat_graph *graph;
    NX_LIST(struct operation) operations; /* in program order */
    NX_LIST(struct tensor) tensors;
    const double *execution_counts; /* by call site */
    uint32_t step_count;
    uint32_t *kernels; /* by step: the operation that is the root of the kernel */
};

/* partition.c */
struct program partition_program(struct nx_arena *arena, const struct usage *usage,
                                 const struct shard_sizes *shard_sizes);
/* fusion.c: sets `is_fused`. */
void fuse_operations(struct nx_arena *arena, struct program *program);
/* schedule.c: sets the steps and the live ranges, and returns the live bytes of each step. The
 * extra last entry is for the end of execution. */
const uint64_t *schedule_program(struct nx_arena *arena, struct program *program);

/* The scope, source line and autodiff pass of an operation. */
struct attribution {
    size_t scope;
    const char *source;
    enum autodiff_pass { PASS_NONE, PASS_FORWARD, PASS_BACKWARD } pass;
};

/* scopes.c: adds the scopes to `profile`, and returns the attribution of each operation. */
const struct attribution *attribute_operations(struct nx_arena *arena, struct nx_arena *scratch,
                                               const struct program *program,
                                               struct target_profile *profile);
/* peak.c: sets the live groups and the remedies, and the scopes' own memory. */
void explain_peak(struct nx_arena *arena, struct nx_arena *scratch, const struct program *program,
                  const struct attribution *attributions, struct target_profile *profile);
/* roofline.c: requires the totals of scope 0. */
struct target_roofline compute_roofline(const struct program *program,
                                        const struct target_profile *profile);

/* Returns true if `tensor` occupies memory of its own. */
static inline bool has_own_buffer(const struct program *program, const struct tensor *tensor)
{
    return !tensor->shares_buffer && !program->operations.items[tensor->producer].is_fused;
}
