/* Maps the usage of each input to a distribution. */
#include "base/number.h"
#include "hlo/random.h"
#include "random/usage.h"

#include <math.h>

/* Every integer up to this is exact as a float. */
constexpr int MAX_INDEX = 1 << 24;

static struct nx_distribution make_real_range(double low, double high)
{
    return (struct nx_distribution){NX_UNIFORM_REAL, (float)low, (float)high, 0};
}

static struct nx_distribution make_integer_range(int64_t low, int64_t high)
{
    return (struct nx_distribution){NX_UNIFORM_INTEGER, (float)low, (float)high, 0};
}

static struct nx_distribution select_real_distribution(const struct hlo_shape *shape,
                                                       const struct usage *usage)
{
    /* Below 1, so that log(1 - p) is finite too. A scalar is usually a rate or an epsilon. */
    if (usage->is_positive || shape->rank == 0)
        return make_real_range(0.5, 0.875);
    /* Small values underflow in a type under 8 bits. */
    if (nx_types[shape->type].bits < 8 || shape->type == NX_F8E8M0FNU)
        return nx_get_default_distribution(shape->type);
    switch (usage->role) {
    case ROLE_WEIGHT:
        return make_real_range(-2 / sqrt(usage->fan_in), 2 / sqrt(usage->fan_in));
    case ROLE_GAIN:
        return make_real_range(0.5, 1.25);
    case ROLE_BIAS:
        return make_real_range(-0.25, 0.25);
    default:
        return nx_get_default_distribution(shape->type);
    }
}

static struct nx_distribution select_distribution(const struct hlo_shape *shape,
                                                  const struct usage *usage)
{
    if (usage->index_limit > 0 && nx_is_integer(shape->type))
        return make_integer_range(0, NX_MIN(usage->index_limit - 1, MAX_INDEX));
    /* An integer division tests its divisor for zero too. */
    bool is_mask = usage->is_mask || (usage->is_compared_with_zero && !usage->is_positive);
    if (shape->type == NX_PRED || is_mask) {
        size_t row_length = shape->rank > 0 ? (size_t)shape->dims[shape->rank - 1] : 1;
        /* The rows of a [N, 1] mask would otherwise all be 1. */
        row_length = row_length > 1 ? row_length : NX_MAX(hlo_count_elements(shape), 1);
        return (struct nx_distribution){NX_BERNOULLI_MASK, 0, 1, row_length};
    }
    if (usage->is_signed_base_exponent)
        return make_integer_range(2, 2);
    if (!nx_is_integer(shape->type))
        return select_real_distribution(shape, usage);
    struct nx_distribution distribution = nx_get_default_distribution(shape->type);
    if (usage->is_positive || shape->rank == 0)
        distribution.low = 1;
    return distribution;
}

struct nx_distribution *hlo_infer_distributions(struct nx_arena *arena,
                                                const struct hlo_module *module)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct flow_graph graph = flow_build_graph(scratch, module);
    struct usage *usages = NX_NEW(scratch, struct usage, graph.nodes.count);
    usage_infer_roles(scratch, &graph, usages);
    usage_infer_domains(&graph, usages);
    struct nx_distribution *distributions =
        NX_NEW(arena, struct nx_distribution, graph.input_count);
    for (size_t i = 0, count = 0; i < graph.input_count; i++)
        if (hlo_is_array(graph.nodes.items[i]->shape))
            distributions[count++] = select_distribution(graph.nodes.items[i]->shape, &usages[i]);
    nx_arena_free(scratch);
    return distributions;
}
