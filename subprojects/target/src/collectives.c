/* Bytes sent by each collective, assuming ring algorithms, which are bandwidth-optimal. */
#include "analysis.h"

#include <stdlib.h>

double get_sent_ratio(enum hlo_opcode opcode, double group_size)
{
    switch (opcode) {
    case HLO_ALL_GATHER:
    case HLO_ALL_GATHER_START:
        return group_size - 1;
    case HLO_ALL_REDUCE:
    case HLO_ALL_REDUCE_START:
        return 2 * (group_size - 1) / group_size;
    case HLO_ALL_TO_ALL:
    case HLO_RAGGED_ALL_TO_ALL:
    case HLO_REDUCE_SCATTER:
        return (group_size - 1) / group_size;
    default:
        return group_size > 1;
    }
}

static int compare_sent_bytes_descending(const void *left, const void *right)
{
    const struct target_collective *a = left, *b = right;
    double x = (double)a->sent_bytes * a->execution_count,
           y = (double)b->sent_bytes * b->execution_count;
    return x != y
               ? (x > y ? -1 : 1)
               : (a->original_index > b->original_index) - (a->original_index < b->original_index);
}

static uint64_t round_bytes(double bytes)
{
    return bytes < 0x1p63 ? (uint64_t)(bytes + 0.5) : INT64_MAX;
}

struct target_collective describe_collective(const struct shard_sizes *shard_sizes,
                                             const struct hlo_instruction *instruction)
{
    double bytes = 0;
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (!hlo_is_ordering_token(instruction, k))
            bytes +=
                (double)compute_device_bytes(instruction->operands[k]->shape, shard_sizes->options);
    struct hlo_group_count groups = hlo_count_groups(shard_sizes->ranks, instruction);
    return (struct target_collective){
        .instruction = instruction,
        .groups = groups,
        .bytes = round_bytes(bytes),
        .sent_bytes =
            round_bytes(bytes * get_sent_ratio(instruction->opcode, (double)groups.size))};
}

void count_collectives(const struct shard_sizes *shard_sizes, struct target_cost *cost)
{
    for (size_t i = 0; i < cost->collectives.count; i++) {
        struct target_collective *collective = &cost->collectives.items[i];
        const struct hlo_instruction *instruction = collective->instruction;
        double execution_count = collective->execution_count;
        *collective = describe_collective(shard_sizes, instruction);
        collective->execution_count = execution_count;
        collective->original_index = i;
        struct nx_error unused;
        cost->has_uncovered_ranks |=
            hlo_validate_groups(shard_sizes->ranks, instruction, &unused) == HLO_GROUPS_INCOMPLETE;
    }
    if (cost->collectives.count > 0)
        qsort(cost->collectives.items, cost->collectives.count, sizeof *cost->collectives.items,
              compare_sent_bytes_descending);
}
