/* Predicts how the SPMD partitioner divides each node, given the propagated shardings. */
#include "propagation/propagator.h"

#include "base/number.h"

const struct hlo_flat_graph *hlo_get_propagation_graph(const struct hlo_propagation *propagation)
{
    return propagation->graph;
}

const struct hlo_partition *hlo_get_partition(const struct hlo_propagation *propagation,
                                              uint32_t value)
{
    static const struct hlo_partition replicated;
    return propagation->states ? &propagation->states[value].partition : &replicated;
}

struct hlo_shape hlo_get_tile_shape(const struct hlo_propagation *propagation,
                                    const struct hlo_partition *partition,
                                    const struct hlo_shape *shape, int64_t dims[HLO_MAX_RANK])
{
    struct hlo_shape tile = *shape;
    tile.dims = dims;
    for (size_t d = 0; d < shape->rank; d++)
        dims[d] = shape->dims[d];
    /* XLA pads an uneven last tile to the size of the others. */
    for (size_t i = 0; i < partition->count; i++)
        dims[partition->dims[i]] = (int64_t)nx_divide_up(
            (size_t)dims[partition->dims[i]], (size_t)propagation->mesh.sizes[partition->axes[i]]);
    return tile;
}

/* Truncates `list` at the first axis in `*used_axes`, and adds the rest to `*used_axes`. */
static struct axis_list reserve_axes(struct axis_list list, uint32_t *used_axes)
{
    uint8_t count = 0;
    for (; count < list.count && !(*used_axes >> list.axes[count] & 1); count++)
        *used_axes |= 1U << list.axes[count];
    list.count = count;
    return list;
}

/* The axes of one factor, over the operands that have it. */
struct operand_axes {
    struct axis_list common, longest;
    size_t operand_count;
};

static struct operand_axes collect_operand_axes(const struct hlo_propagation *propagation,
                                                const struct factor_rule *rule,
                                                const struct hlo_node *node, size_t factor)
{
    struct operand_axes collected = {};
    for (size_t k = 0; k < node->operand_count; k++) {
        struct projection projection = hlo_project_value(propagation, rule, node, k);
        if (!hlo_has_factor(&projection, factor))
            continue;
        struct axis_list axes = hlo_get_factor_axes(
            &projection, hlo_get_partition(propagation, node->values[k]), factor);
        if (collected.operand_count++ == 0)
            collected.common = axes;
        collected.common.count = (uint8_t)hlo_count_common_axes(&collected.common, &axes);
        if (axes.count > collected.longest.count)
            collected.longest = axes;
    }
    return collected;
}

/* Assigns each mesh axis to at most one factor. In order of priority: reductions that no operand
 * must be resharded for, the factors of the result, and the other reductions. */
static void choose_factor_axes(const struct hlo_propagation *propagation,
                               const struct factor_rule *rule, const struct hlo_node *node,
                               struct axis_list *chosen)
{
    uint32_t used_axes = 0;
    bool is_gather = node->instruction->opcode == HLO_GATHER;
    for (size_t f = 0; f < rule->count; f++) {
        chosen[f] = (struct axis_list){};
        if (rule->factors[f].kind == FACTOR_REDUCTION && !is_gather)
            chosen[f] =
                reserve_axes(collect_operand_axes(propagation, rule, node, f).common, &used_axes);
    }
    struct projection result = hlo_project_value(propagation, rule, node, node->operand_count);
    const struct hlo_partition *partition =
        hlo_get_partition(propagation, hlo_get_node_results(node)[0]);
    for (size_t f = 0; f < rule->count; f++) {
        enum factor_kind kind = rule->factors[f].kind;
        if (kind == FACTOR_PASS_THROUGH || kind == FACTOR_PERMUTATION)
            chosen[f] = reserve_axes(hlo_has_factor(&result, f)
                                         ? hlo_get_factor_axes(&result, partition, f)
                                         : collect_operand_axes(propagation, rule, node, f).longest,
                                     &used_axes);
    }
    for (size_t f = 0; f < rule->count; f++)
        if (rule->factors[f].kind == FACTOR_REDUCTION && chosen[f].count == 0)
            chosen[f] =
                reserve_axes(collect_operand_axes(propagation, rule, node, f).longest, &used_axes);
}

struct hlo_node_partitioning hlo_partition_node(const struct hlo_propagation *propagation,
                                                const struct hlo_node *node,
                                                struct hlo_partition *partitions)
{
    size_t value_count = node->operand_count + node->result_count;
    for (size_t i = 0; i < value_count; i++)
        partitions[i] = (struct hlo_partition){};
    if (!propagation->states || node->result_count == 0)
        return (struct hlo_node_partitioning){1, 1};
    struct factor_rule rule;
    struct axis_list chosen[MAX_FACTORS];
    hlo_build_factor_rule(propagation->graph, node, &rule);
    choose_factor_axes(propagation, &rule, node, chosen);
    uint32_t used_axes = 0, reduced_axes = 0;
    for (size_t f = 0; f < rule.count; f++) {
        uint32_t mask = hlo_get_axis_mask(chosen[f].axes, chosen[f].count);
        used_axes |= mask;
        reduced_axes |= rule.factors[f].kind == FACTOR_REDUCTION ? mask : 0;
        for (size_t i = 0; mask != 0 && i < value_count; i++) {
            struct projection projection = hlo_project_value(propagation, &rule, node, i);
            hlo_extend_factor_axes(&projection, &partitions[i], f, &chosen[f], 0);
        }
    }
    return (struct hlo_node_partitioning){
        hlo_multiply_axis_sizes(&propagation->mesh, used_axes),
        hlo_multiply_axis_sizes(&propagation->mesh, reduced_axes)};
}

struct hlo_reshard hlo_plan_reshard(const struct hlo_propagation *propagation,
                                    const struct hlo_partition *source,
                                    const struct hlo_partition *destination)
{
    uint32_t source_axes = hlo_get_axis_mask(source->axes, source->count),
             destination_axes = hlo_get_axis_mask(destination->axes, destination->count),
             moved_axes = 0;
    for (size_t i = 0; i < source->count; i++)
        for (size_t k = 0; k < destination->count; k++)
            if (source->axes[i] == destination->axes[k] && source->dims[i] != destination->dims[k])
                moved_axes |= 1U << source->axes[i];
    const struct mesh *mesh = &propagation->mesh;
    return (struct hlo_reshard){hlo_multiply_axis_sizes(mesh, destination_axes & ~source_axes),
                                hlo_multiply_axis_sizes(mesh, moved_axes),
                                hlo_multiply_axis_sizes(mesh, source_axes & ~destination_axes)};
}
