/* Analyses of a verified module, shared by the rules and the cost model. */
#pragma once

#include "target/cost.h"

/* Saturation limit of execution and FLOP counts, chosen so that the product of two is finite. */
constexpr double MAX_COUNT = 1e150;

/* Wide enough for any sum of shapes. */
typedef unsigned __int128 byte_sum;

static inline uint64_t saturate_bytes(byte_sum bytes)
{
    return bytes > INT64_MAX ? INT64_MAX : (uint64_t)bytes;
}

static inline uint64_t add_bytes(uint64_t a, uint64_t b)
{
    return saturate_bytes((byte_sum)a + b);
}

enum usage_bit {
    USAGE_LIVE = 1,     /* the module result or a side effect depends on it */
    USAGE_CONSTANT = 2, /* depends only on constants */
    USAGE_STORED = 4,   /* a value of its type is still materialized after constant folding */
};

/* usage_bit sets, by computation and instruction index. */
struct usage {
    uint8_t **bits;
};

struct usage analyze_usage(struct nx_arena *arena, const struct hlo_module *module);

/* Returns false unless `loop` is a counted loop with constant start, step and bound. */
[[nodiscard]] bool compute_trip_count(const struct hlo_instruction *loop, uint64_t *count);

/* Returns the total device size of the leaves of `shape`, after any upcast. */
uint64_t compute_device_bytes(const struct hlo_shape *shape, const struct target_options *options);
/* Returns true if `instruction` writes a buffer: it is not a view, parameter, constant or iota. */
bool writes_tensor(const struct hlo_instruction *instruction);

struct shard {
    uint64_t bytes; /* on one rank; in a global module, 0 if it only forwards a value */
    bool is_local;  /* in a manual region */
};

struct shard_sizes {
    struct hlo_ranks ranks;
    const struct target_options *options;
    const struct hlo_propagation *propagation;
    /* By computation and instruction index; nullptr unless the module is global. */
    struct shard **shards;
};

struct shard_sizes compute_shard_sizes(struct nx_arena *arena, const struct hlo_module *module,
                                       const struct target_options *options);
struct shard get_shard(const struct shard_sizes *shard_sizes,
                       const struct hlo_computation *computation,
                       const struct hlo_instruction *instruction);

uint64_t compute_tile_bytes(const struct shard_sizes *shard_sizes,
                            const struct hlo_partition *partition, const struct hlo_shape *shape);
/* Returns the per-rank size of `value` of the flat graph. */
uint64_t compute_value_bytes(const struct shard_sizes *shard_sizes, uint32_t value);

struct donations {
    bool *is_donated_value;   /* by value of the flat graph */
    bool *is_aliased_result;  /* by result leaf: it reuses the buffer of a donated input */
    uint64_t donated_bytes;   /* of the inputs, whether or not a result reuses them */
    uint64_t donatable_bytes; /* the other results that have the size of a retained input */
};

struct donations match_donations(struct nx_arena *arena, const struct shard_sizes *shard_sizes);

/* Sets every field except `constants`, `peak` and `intermediates`. */
struct target_memory compute_io_memory(struct nx_arena *arena, const struct hlo_module *module,
                                       const struct shard_sizes *shard_sizes);

/* Sets those three fields of `memory`, and `*profile` unless it is nullptr. */
void profile_module(struct nx_arena *arena, const struct usage *usage,
                    const struct shard_sizes *shard_sizes, struct target_memory *memory,
                    struct target_profile *profile);

void find_largest_tensors(const struct hlo_module *module, const struct usage *usage,
                          const struct shard_sizes *shard_sizes, struct target_cost *cost);
/* Also fills `cost->collectives` with execution counts. Call count_collectives() afterwards. */
void count_flops(struct nx_arena *arena, const struct hlo_module *module, const struct usage *usage,
                 const struct shard_sizes *shard_sizes, struct target_cost *cost);
void count_collectives(const struct shard_sizes *shard_sizes, struct target_cost *cost);

/* Returns the groups and sizes of one execution of the data collective `instruction`. */
struct target_collective describe_collective(const struct shard_sizes *shard_sizes,
                                             const struct hlo_instruction *instruction);
/* Returns the bytes that a rank sends, as a multiple of its operand size. */
double get_sent_ratio(enum hlo_opcode opcode, double group_size);

/* Returns the executions of callee number `callee` per execution of `instruction`. Returns 0 for a
 * combiner or comparator, which target_count_instruction_flops() already includes. */
double count_callee_executions(const struct hlo_instruction *instruction, size_t callee,
                               size_t *uncounted_loops);
/* Returns the element count of an array shape, or of the first element of a tuple shape. */
double count_elements(const struct hlo_shape *shape);
/* Returns the number of multiply-adds per result element. */
double get_convolution_contraction_size(const struct hlo_instruction *convolution);
/* Returns the execution count of each computation, by index. Increments `*uncounted_loops` for each
 * loop with an unknown trip count. */
const double *count_executions(struct nx_arena *arena, const struct hlo_module *module,
                               const struct usage *usage, size_t *uncounted_loops);

/* Returns the maximum number of ranks that can split the work of `instruction`: the rank count if
 * its shapes are global, otherwise 1. */
double count_sharing_ranks(const struct shard_sizes *shard_sizes,
                           const struct hlo_computation *computation,
                           const struct hlo_instruction *instruction);
/* Returns a lower bound on the instructions generated for one execution on one rank. */
double compute_instruction_lower_bound(const struct shard_sizes *shard_sizes,
                                       const struct hlo_computation *computation,
                                       const struct hlo_instruction *instruction);
struct target_instruction_limits get_instruction_limits(const struct target_options *options);
struct target_instructions count_instructions(struct nx_arena *arena,
                                              const struct hlo_module *module,
                                              const struct usage *usage,
                                              const struct shard_sizes *shard_sizes);
