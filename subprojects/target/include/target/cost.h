/* Estimates the device cost of a verified module from its shapes. Dead code is not counted. */
#pragma once

#include "hlo/propagation.h"
#include "hlo/ranks.h"
#include "target/profile.h"

/* Device memory of one rank, in bytes. Each value saturates at INT64_MAX. */
struct target_memory {
    uint64_t inputs, outputs;
    uint64_t aliased;   /* outputs that alias an input buffer */
    uint64_t required;  /* inputs + outputs - aliased: a lower bound for any compiler */
    uint64_t available; /* capacity of one logical core */
    uint64_t constants;
    uint64_t peak;          /* see target/profile.h */
    uint64_t intermediates; /* peak - required - constants */
};

struct target_tensor {
    const struct hlo_instruction *instruction;
    const struct hlo_shape *shape; /* an array shape: the result, or a leaf of a tuple result */
    uint64_t bytes;
};

constexpr int TARGET_MAX_LARGEST_COUNT = 5;

struct target_opcode_cost {
    enum hlo_opcode opcode;
    size_t instruction_count;
    double flops; /* always finite */
};

struct target_collective {
    const struct hlo_instruction *instruction;
    double execution_count; /* executions, from the trip counts of the enclosing loops */
    struct hlo_group_count groups;
    uint64_t bytes, sent_bytes; /* per rank and execution: operand size, and bytes sent */
    size_t original_index;      /* tie-breaker for sorting */
};

struct target_operator_count {
    const struct hlo_instruction *instruction;
    double count; /* summed over all iterations of the enclosing loops */
};

/* Instruction limits of AWS's compiler, from public reports; AWS does not document them. */
struct target_instruction_limits {
    double graph, per_operator;
};

/* Lower bound on the number of instructions that AWS's compiler generates. The actual count can be
 * 100 times higher. */
struct target_instructions {
    double lower_bound; /* always finite */
    struct target_instruction_limits limits;
    struct target_operator_count largest[TARGET_MAX_LARGEST_COUNT]; /* in descending order */
    size_t largest_count;
};

struct target_cost {
    struct hlo_ranks ranks;
    bool has_uncovered_ranks; /* some collective's replica groups omit a rank */
    NX_LIST(struct target_collective) collectives; /* in descending order of bytes sent */
    const struct hlo_propagation *propagation;
    struct target_memory memory;
    struct target_profile profile;
    struct target_tensor largest[TARGET_MAX_LARGEST_COUNT]; /* in descending order */
    size_t largest_count;
    NX_LIST(struct target_opcode_cost) opcodes; /* opcodes with flops > 0, in descending order */
    double flops;
    struct target_instructions instructions;
    size_t uncounted_loops; /* loops with an unknown trip count, counted as one iteration */
    size_t opaque_calls;    /* custom calls and other opcodes whose FLOPs are unknown */
};

struct target_cost target_estimate_cost(struct nx_arena *arena, const struct hlo_module *module,
                                        const struct target_options *options);
/* Returns only the `memory` of target_estimate_cost(), and leaves nothing allocated in `arena`. */
struct target_memory target_estimate_memory(struct nx_arena *arena, const struct hlo_module *module,
                                            const struct target_options *options);
/* Returns the FLOPs of one execution of `instruction`, excluding its control-flow callees. */
double target_count_instruction_flops(const struct hlo_instruction *instruction);
/* Formats `count` with thousands separators, such as "5,000,000". */
const char *target_format_count(struct nx_arena *arena, double count);
