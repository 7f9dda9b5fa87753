/* Computes the per-rank size of each value from sharding propagation. It is less than its shape's
 * size only in a global module. */
#include "analysis.h"

#include "base/number.h"

uint64_t compute_tile_bytes(const struct shard_sizes *shard_sizes,
                            const struct hlo_partition *partition, const struct hlo_shape *shape)
{
    if (partition->count == 0)
        return compute_device_bytes(shape, shard_sizes->options);
    int64_t dims[HLO_MAX_RANK];
    struct hlo_shape tile = hlo_get_tile_shape(shard_sizes->propagation, partition, shape, dims);
    return compute_device_bytes(&tile, shard_sizes->options);
}

uint64_t compute_value_bytes(const struct shard_sizes *shard_sizes, uint32_t value)
{
    const struct hlo_propagation *propagation = shard_sizes->propagation;
    return compute_tile_bytes(shard_sizes, hlo_get_partition(propagation, value),
                              hlo_get_propagation_graph(propagation)->values.items[value].shape);
}

/* An instruction with several call sites gets its largest size. */
static void record_node_shard(const struct shard_sizes *shard_sizes,
                              const struct hlo_flat_graph *graph, const struct hlo_node *node,
                              uint64_t *instruction_bytes)
{
    struct shard *shard =
        &shard_sizes
             ->shards[graph->sites.items[node->site].computation->index][node->instruction->index];
    if (node->leaf == 0)
        *instruction_bytes = 0;
    for (size_t i = 0; i < node->result_count; i++) {
        uint32_t value = hlo_get_node_results(node)[i];
        *instruction_bytes += compute_value_bytes(shard_sizes, value);
        shard->is_local |= graph->values.items[value].is_local;
    }
    shard->bytes = NX_MAX(shard->bytes, *instruction_bytes);
}

struct shard_sizes compute_shard_sizes(struct nx_arena *arena, const struct hlo_module *module,
                                       const struct target_options *options)
{
    struct shard_sizes shard_sizes = {.ranks = hlo_infer_ranks(module), .options = options};
    bool is_global = shard_sizes.ranks.style == HLO_GLOBAL;
    shard_sizes.propagation =
        hlo_propagate_shardings(arena, module, is_global ? shard_sizes.ranks.count : 1);
    if (!is_global)
        return shard_sizes;
    shard_sizes.shards = NX_NEW(arena, struct shard *, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++)
        shard_sizes.shards[c] =
            NX_NEW(arena, struct shard, module->computations.items[c]->instructions.count);
    const struct hlo_flat_graph *graph = hlo_get_propagation_graph(shard_sizes.propagation);
    uint64_t instruction_bytes = 0;
    for (size_t n = 0; n < graph->nodes.count; n++)
        if (graph->nodes.items[n].kind == HLO_NODE_OPERATION ||
            graph->nodes.items[n].kind == HLO_NODE_PARAMETER)
            record_node_shard(&shard_sizes, graph, &graph->nodes.items[n], &instruction_bytes);
    return shard_sizes;
}

struct shard get_shard(const struct shard_sizes *shard_sizes,
                       const struct hlo_computation *computation,
                       const struct hlo_instruction *instruction)
{
    if (shard_sizes->shards)
        return shard_sizes->shards[computation->index][instruction->index];
    return (struct shard){.bytes = compute_device_bytes(instruction->shape, shard_sizes->options)};
}
