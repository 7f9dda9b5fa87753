/* Device memory of one rank: the size of the inputs and outputs, and the largest tensors. */
#include "analysis.h"

#include "base/number.h"

uint64_t compute_device_bytes(const struct hlo_shape *shape, const struct target_options *options)
{
    unsigned bits = shape->type == NX_PRED ? 8 : nx_types[shape->type].bits;
    if (options->upcast_to_fp32 && nx_is_float(shape->type))
        bits = 32;
    uint64_t bytes = nx_divide_up(hlo_count_elements(shape) * bits, 8);
    for (size_t i = 0; i < shape->element_count; i++)
        bytes += compute_device_bytes(shape->elements[i], options);
    return bytes;
}

/* Returns true if the result of `instruction` aliases the buffers of its operands. */
static bool is_view(const struct hlo_instruction *instruction)
{
    switch (instruction->opcode) {
    case HLO_ADD_DEPENDENCY:
    case HLO_BITCAST:
    case HLO_BROADCAST:
    case HLO_DOMAIN:
    case HLO_GET_TUPLE_ELEMENT:
    case HLO_OPT_BARRIER:
    case HLO_RESHAPE:
    case HLO_TUPLE:
        return true;
    case HLO_CUSTOM_CALL:
        return hlo_is_region_entry(instruction) || hlo_is_region_exit(instruction) ||
               hlo_is_sharding_constraint(instruction) || hlo_is_result_sharding(instruction);
    default:
        return false;
    }
}

bool writes_tensor(const struct hlo_instruction *instruction)
{
    return !is_view(instruction) && instruction->opcode != HLO_PARAMETER &&
           instruction->opcode != HLO_CONSTANT && instruction->opcode != HLO_IOTA;
}

struct target_memory compute_io_memory(struct nx_arena *arena, const struct hlo_module *module,
                                       const struct shard_sizes *shard_sizes)
{
    const struct hlo_computation *entry = module->entry;
    const struct hlo_flat_graph *graph = hlo_get_propagation_graph(shard_sizes->propagation);
    uint64_t inputs = 0, outputs = 0;
    for (size_t p = 0; p < entry->parameters.count; p++)
        for (size_t i = 0; i < entry->parameters.items[p]->shape->leaf_count; i++)
            inputs = add_bytes(inputs, compute_value_bytes(shard_sizes, graph->parameters[p][i]));
    for (size_t i = 0; i < entry->root->shape->leaf_count; i++)
        outputs += compute_value_bytes(shard_sizes, graph->results[i]);
    uint64_t donated = match_donations(arena, shard_sizes).donated_bytes;
    uint64_t aliased = NX_MIN(donated, outputs);
    return (struct target_memory){
        .inputs = inputs,
        .outputs = outputs,
        .aliased = aliased,
        .required = add_bytes(inputs, outputs - aliased),
        .available = shard_sizes->options->target.core_memory,
    };
}

/* Inserts the leaves of `shape` into `cost->largest`. One rank holds `fraction` of their bytes. */
static void insert_largest_tensors(struct target_cost *cost,
                                   const struct hlo_instruction *instruction,
                                   const struct hlo_shape *shape,
                                   const struct shard_sizes *shard_sizes, double fraction)
{
    for (size_t i = 0; i < shape->element_count; i++)
        insert_largest_tensors(cost, instruction, shape->elements[i], shard_sizes, fraction);
    if (!hlo_is_array(shape))
        return;
    uint64_t bytes =
        (uint64_t)((double)compute_device_bytes(shape, shard_sizes->options) * fraction + 0.5);
    size_t index = cost->largest_count;
    for (; index > 0 && cost->largest[index - 1].bytes < bytes; index--)
        if (index < TARGET_MAX_LARGEST_COUNT)
            cost->largest[index] = cost->largest[index - 1];
    if (index < TARGET_MAX_LARGEST_COUNT)
        cost->largest[index] = (struct target_tensor){instruction, shape, bytes};
    cost->largest_count = NX_MIN(cost->largest_count + 1, TARGET_MAX_LARGEST_COUNT);
}

/* Returns false for instructions that only forward a tensor, and for the scalars of a combiner. */
static bool is_tensor_producer(const struct hlo_instruction *instruction, bool in_entry)
{
    bool scalar = hlo_is_array(instruction->shape) && instruction->shape->rank == 0;
    if (!in_entry && (scalar || instruction->opcode == HLO_PARAMETER))
        return false;
    if (instruction->opcode == HLO_CALL || instruction->opcode == HLO_FUSION ||
        instruction->opcode == HLO_WHILE || instruction->opcode == HLO_CONDITIONAL)
        return false;
    return instruction->opcode == HLO_BROADCAST || !is_view(instruction);
}

void find_largest_tensors(const struct hlo_module *module, const struct usage *usage,
                          const struct shard_sizes *shard_sizes, struct target_cost *cost)
{
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            bool live = usage->bits[c][i] & USAGE_LIVE;
            /* An input occupies memory even if it is unused. */
            if (!(live || instruction->opcode == HLO_PARAMETER) ||
                !is_tensor_producer(instruction, computation == module->entry))
                continue;
            uint64_t total_bytes =
                NX_MAX(compute_device_bytes(instruction->shape, shard_sizes->options), 1);
            insert_largest_tensors(cost, instruction, instruction->shape, shard_sizes,
                                   (double)get_shard(shard_sizes, computation, instruction).bytes /
                                       (double)total_bytes);
        }
    }
}
