/* Maps the axes of a dimension to the factors that it contains. A factor receives axes only once
 * all more major factors of its dimension are fully sharded. */
#include "propagation/propagator.h"

#include <string.h>

/* The entries of a partition that shard one factor. */
struct factor_range {
    size_t begin, end;
    bool can_extend;
    int64_t remaining_size; /* what further axes must divide; 0 for the most minor factor */
};

bool hlo_has_factor(const struct projection *projection, size_t factor)
{
    int dimension = projection->rule->factors[factor].dims[projection->role];
    return dimension != NO_DIMENSION && (size_t)dimension < projection->rank;
}

static struct factor_range find_factor_range(const struct projection *projection,
                                             const struct hlo_partition *partition, size_t factor)
{
    const struct factor_rule *rule = projection->rule;
    int dimension = rule->factors[factor].dims[projection->role];
    size_t next = 0, end, last_factor = rule->count - 1;
    while (next < partition->count && partition->dims[next] < dimension)
        next++;
    for (end = next; end < partition->count && partition->dims[end] == dimension;)
        end++;
    while (rule->factors[last_factor].dims[projection->role] != dimension)
        last_factor--;
    for (size_t f = 0;; f++) {
        if (rule->factors[f].dims[projection->role] != dimension)
            continue;
        if (f == last_factor)
            return (struct factor_range){next, end, true, 0};
        size_t begin = next;
        int64_t size = rule->factors[f].size;
        while (next < end && size % projection->mesh->sizes[partition->axes[next]] == 0)
            size /= projection->mesh->sizes[partition->axes[next++]];
        if (f == factor)
            return (struct factor_range){begin, next, next == end, size};
        if (size != 1)
            return (struct factor_range){};
    }
}

struct axis_list hlo_get_factor_axes(const struct projection *projection,
                                     const struct hlo_partition *partition, size_t factor)
{
    struct axis_list list = {};
    if (partition->count == 0 || !hlo_has_factor(projection, factor))
        return list;
    struct factor_range range = find_factor_range(projection, partition, factor);
    list.count = (uint8_t)(range.end - range.begin);
    memcpy(list.axes, partition->axes + range.begin, list.count);
    return list;
}

bool hlo_extend_factor_axes(const struct projection *projection, struct hlo_partition *partition,
                            size_t factor, const struct axis_list *axes, uint32_t forbidden_axes)
{
    if (axes->count == 0 || !hlo_has_factor(projection, factor))
        return false;
    struct factor_range range = find_factor_range(projection, partition, factor);
    size_t old_count = range.end - range.begin, count = old_count;
    if (!range.can_extend || count >= axes->count ||
        memcmp(partition->axes + range.begin, axes->axes, count) != 0)
        return false;
    forbidden_axes |= hlo_get_axis_mask(partition->axes, partition->count);
    for (; count < axes->count; count++) {
        uint8_t axis = axes->axes[count];
        if (forbidden_axes >> axis & 1 || range.remaining_size % projection->mesh->sizes[axis] != 0)
            break;
        range.remaining_size /= projection->mesh->sizes[axis];
        size_t index = range.begin + count;
        for (size_t i = partition->count++; i > index; i--) {
            partition->axes[i] = partition->axes[i - 1];
            partition->dims[i] = partition->dims[i - 1];
        }
        partition->axes[index] = axis;
        partition->dims[index] = (uint8_t)projection->rule->factors[factor].dims[projection->role];
    }
    return count > old_count;
}

size_t hlo_count_common_axes(const struct axis_list *a, const struct axis_list *b)
{
    size_t count = 0;
    while (count < a->count && count < b->count && a->axes[count] == b->axes[count])
        count++;
    return count;
}

uint32_t hlo_get_axis_mask(const uint8_t *axes, size_t count)
{
    uint32_t mask = 0;
    for (size_t i = 0; i < count; i++)
        mask |= 1U << axes[i];
    return mask;
}

int64_t hlo_multiply_axis_sizes(const struct mesh *mesh, uint32_t axis_mask)
{
    int64_t product = 1;
    for (size_t axis = 0; axis < mesh->axis_count; axis++)
        product *= axis_mask >> axis & 1 ? mesh->sizes[axis] : 1;
    return product;
}
