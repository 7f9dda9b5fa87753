/* The shardings of the entry computation's parameters and results. */
#include "propagation/propagator.h"

/* Returns true if `axis` is the most major part of a named axis. */
static bool starts_named_axis(const struct mesh *mesh, uint8_t axis)
{
    return axis == 0 || mesh->named_axis_ends >> (axis - 1) & 1;
}

/* Returns how many of `axes` form complete named axes that divide `size`. */
static size_t count_expressible_axes(const struct mesh *mesh, const uint8_t *axes, size_t count,
                                     int64_t size)
{
    size_t expressible_count = 0;
    for (size_t i = 0; i < count && size % mesh->sizes[axes[i]] == 0; i++) {
        if (i == expressible_count ? !starts_named_axis(mesh, axes[i]) : axes[i] != axes[i - 1] + 1)
            break;
        size /= mesh->sizes[axes[i]];
        if (mesh->named_axis_ends >> axes[i] & 1)
            expressible_count = i + 1;
    }
    return expressible_count;
}

void hlo_trim_signature_value(struct hlo_propagation *propagation, uint32_t value)
{
    struct value_state *state = &propagation->states[value];
    const struct hlo_value *array = &propagation->graph->values.items[value];
    const struct hlo_node *producer = &propagation->graph->nodes.items[array->producer];
    const struct value_state *explicit_state = state;
    if (producer->kind == HLO_NODE_RESULT) {
        /* The sharding of the root instruction, or of a result marker, is that of the result. */
        uint32_t operand = producer->values[0];
        const struct hlo_instruction *source =
            propagation->graph->nodes.items[propagation->graph->values.items[operand].producer]
                .instruction;
        if (hlo_is_result_sharding(source) ||
            (source == producer->instruction && !hlo_is_sharding_constraint(source)))
            explicit_state = &propagation->states[operand];
    }
    if (explicit_state->constraint)
        *state = *explicit_state;
    struct hlo_partition untrimmed = state->partition, *trimmed = &state->partition;
    *trimmed = (struct hlo_partition){};
    for (size_t begin = 0, end = 0; begin < untrimmed.count; begin = end) {
        uint8_t d = untrimmed.dims[begin];
        while (end < untrimmed.count && untrimmed.dims[end] == d)
            end++;
        size_t count = state->constraint && state->closed_dimensions >> d & 1
                           ? end - begin
                           : count_expressible_axes(&propagation->mesh, untrimmed.axes + begin,
                                                    end - begin, array->shape->dims[d]);
        for (size_t i = 0; i < count; i++) {
            trimmed->axes[trimmed->count] = untrimmed.axes[begin + i];
            trimmed->dims[trimmed->count++] = d;
        }
    }
}

static struct hlo_sharding get_value_sharding(struct nx_arena *arena,
                                              const struct hlo_propagation *propagation,
                                              uint32_t value)
{
    if (!propagation->states)
        return (struct hlo_sharding){.kind = HLO_SHARDING_REPLICATED};
    const struct value_state *state = &propagation->states[value];
    const struct constraint *constraint = state->constraint;
    if (constraint && constraint->sharding && constraint->partition.count == state->partition.count)
        return *constraint->sharding;
    return hlo_partition_to_sharding(arena, &propagation->mesh, &state->partition,
                                     propagation->graph->values.items[value].shape->rank);
}

struct hlo_sharding hlo_get_parameter_sharding(struct nx_arena *arena,
                                               const struct hlo_propagation *propagation,
                                               size_t parameter, size_t leaf)
{
    return get_value_sharding(arena, propagation, propagation->graph->parameters[parameter][leaf]);
}

struct hlo_sharding hlo_get_result_sharding(struct nx_arena *arena,
                                            const struct hlo_propagation *propagation, size_t leaf)
{
    return get_value_sharding(arena, propagation, propagation->graph->results[leaf]);
}
