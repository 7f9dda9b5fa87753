#include "analysis.h"

struct target_memory target_estimate_memory(struct nx_arena *arena, const struct hlo_module *module,
                                            const struct target_options *options)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct shard_sizes shard_sizes = compute_shard_sizes(scratch, module, options);
    struct usage usage = analyze_usage(scratch, module);
    struct target_memory memory = compute_io_memory(scratch, module, &shard_sizes);
    profile_module(scratch, &usage, &shard_sizes, &memory, nullptr);
    nx_arena_free(scratch);
    return memory;
}

struct target_cost target_estimate_cost(struct nx_arena *arena, const struct hlo_module *module,
                                        const struct target_options *options)
{
    struct shard_sizes shard_sizes = compute_shard_sizes(arena, module, options);
    struct target_cost cost = {.ranks = shard_sizes.ranks,
                               .propagation = shard_sizes.propagation,
                               .memory = compute_io_memory(arena, module, &shard_sizes)};
    struct usage usage = analyze_usage(arena, module);
    profile_module(arena, &usage, &shard_sizes, &cost.memory, &cost.profile);
    find_largest_tensors(module, &usage, &shard_sizes, &cost);
    count_flops(arena, module, &usage, &shard_sizes, &cost);
    count_collectives(&shard_sizes, &cost);
    cost.instructions = count_instructions(arena, module, &usage, &shard_sizes);
    return cost;
}
