/* The data movement collectives, and the replica groups of all collectives. Every rank of the group
 * is blocked, so each result is copied directly from the other ranks' operands. */
#include "ranks/ranks.h"
#include "reference/reference.h"
#include "run/program.h"

static const size_t NO_SOURCE = SIZE_MAX;

enum movement {
    REDUCE,
    IDENTITY,    /* its own operand */
    FROM_SOURCE, /* one rank's operand, or zeros */
    GATHER,      /* each member's operand, joined along a dimension */
    SWAP_SLICES, /* its piece of each member's operand */
    SWAP_ARRAYS, /* its operand among those of one member */
};

/* A result is `rows` rows, each with one run of bytes from each member. */
struct leaf {
    enum movement movement;
    size_t bytes, rows;
    const struct rt_reduction *reduction;
};

struct rt_exchange {
    struct rt_group *groups; /* by rank */
    size_t *sources;         /* by rank, for FROM_SOURCE */
    struct leaf *leaves;
    size_t leaf_count;
};

struct job {
    const struct rt_exchange *exchange;
    size_t leaf;
    struct rt_group group;
    void **const *arrays;
};

struct rt_group rt_get_group(const struct rt_exchange *exchange, size_t rank)
{
    return exchange->groups[rank];
}

static char *get_result(const struct job *job, size_t member)
{
    return job->arrays[job->group.ranks[member]][job->exchange->leaf_count + job->leaf];
}

/* A parallel task; each item is the result of one group member. */
static void copy_arrays(void *context, size_t begin, size_t end, unsigned)
{
    const struct job *job = context;
    const struct leaf *leaf = &job->exchange->leaves[job->leaf];
    for (size_t member = begin; member < end; member++) {
        size_t rank = job->group.ranks[member], operand = job->leaf, source = rank;
        if (leaf->movement == FROM_SOURCE) {
            source = job->exchange->sources[rank];
        } else if (leaf->movement == SWAP_ARRAYS) {
            source = job->group.ranks[job->leaf];
            operand = member;
        }
        if (source == NO_SOURCE)
            memset(get_result(job, member), 0, leaf->bytes);
        else
            memcpy(get_result(job, member), job->arrays[source][operand], leaf->bytes);
    }
}

/* A parallel task; each item is the data that one group member receives from one other. */
static void copy_runs(void *context, size_t begin, size_t end, unsigned)
{
    const struct job *job = context;
    const struct leaf *leaf = &job->exchange->leaves[job->leaf];
    size_t members = job->group.count, row = leaf->bytes / leaf->rows, run = row / members;
    for (size_t item = begin; item < end; item++) {
        size_t receiver = item / members, sender = item % members;
        char *to = get_result(job, receiver) + sender * run;
        const char *from = job->arrays[job->group.ranks[sender]][job->leaf];
        from += leaf->movement == GATHER ? 0 : receiver * run;
        size_t step = leaf->movement == GATHER ? run : row;
        for (size_t r = 0; r < leaf->rows; r++)
            memcpy(to + r * row, from + r * step, run);
    }
}

void rt_exchange_run(const struct rt_exchange *exchange, struct rt_group group,
                     void **const *arrays, const struct rt_call *call)
{
    for (size_t i = 0; i < exchange->leaf_count; i++) {
        const struct leaf *leaf = &exchange->leaves[i];
        struct job job = {exchange, i, group, arrays};
        size_t cost = leaf->bytes / sizeof(float) + 1;
        if (leaf->bytes == 0)
            continue;
        if (leaf->movement == REDUCE)
            rt_reduction_run(leaf->reduction, group, arrays, call);
        else if (leaf->movement == GATHER || leaf->movement == SWAP_SLICES)
            rt_parallel_for(call->threads, group.count * group.count, cost / group.count + 1,
                            copy_runs, &job);
        else
            rt_parallel_for(call->threads, group.count, cost, copy_arrays, &job);
    }
}

static enum movement get_movement(const struct hlo_instruction *instruction, size_t operand)
{
    if (hlo_is_ordering_token(instruction, operand))
        return IDENTITY;
    switch (instruction->opcode) {
    case HLO_ALL_GATHER:
        return GATHER;
    case HLO_ALL_TO_ALL:
        return hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).count ? SWAP_SLICES : SWAP_ARRAYS;
    case HLO_COLLECTIVE_BROADCAST:
    case HLO_COLLECTIVE_PERMUTE:
        return FROM_SOURCE;
    default:
        return REDUCE;
    }
}

[[nodiscard]] static bool prepare_leaf(struct rt_setup *setup,
                                       const struct hlo_instruction *instruction, size_t operand,
                                       struct leaf *leaf, size_t *scratch_bytes)
{
    const struct hlo_shape *shape = instruction->shape;
    shape = shape->type == NX_TUPLE ? shape->elements[operand] : shape;
    *leaf =
        (struct leaf){get_movement(instruction, operand), hlo_get_shape_bytes(shape), 1, nullptr};
    if (leaf->movement == GATHER || leaf->movement == SWAP_SLICES)
        for (int64_t d = 0; d < hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items[0]; d++)
            leaf->rows *= (size_t)shape->dims[d];
    if (leaf->movement != REDUCE)
        return true;
    leaf->reduction = rt_prepare_reduction(setup, instruction, operand, scratch_bytes);
    return leaf->reduction != nullptr;
}

/* A rank in no group forms a singleton group. Permute pairs can chain, so a permute synchronizes
 * all ranks. */
static void prepare_groups(struct rt_setup *setup, const struct hlo_instruction *instruction,
                           struct rt_exchange *exchange)
{
    size_t count = (size_t)setup->program->ranks.count;
    bool is_permute = instruction->opcode == HLO_COLLECTIVE_PERMUTE;
    size_t *all = NX_NEW(setup->arena, size_t, count);
    exchange->groups = NX_NEW(setup->arena, struct rt_group, count);
    exchange->sources = NX_NEW(setup->arena, size_t, count);
    for (size_t rank = 0; rank < count; rank++) {
        all[rank] = rank;
        exchange->groups[rank] =
            is_permute ? (struct rt_group){all, count} : (struct rt_group){&all[rank], 1};
        exchange->sources[rank] = NO_SOURCE;
    }
    struct hlo_groups listed = hlo_list_groups(setup->arena, setup->program->ranks, instruction);
    for (size_t g = 0; g < listed.count; g++) {
        struct rt_group group = {listed.members + listed.starts[g],
                                 listed.starts[g + 1] - listed.starts[g]};
        for (size_t member = is_permute; member < group.count; member++) {
            exchange->sources[group.ranks[member]] = group.ranks[0];
            if (!is_permute)
                exchange->groups[group.ranks[member]] = group;
        }
    }
}

static bool has_array_for_each_operand(const struct hlo_instruction *instruction)
{
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (!hlo_is_array(instruction->operands[k]->shape))
            return false;
    return instruction->shape->leaf_count == instruction->operand_count;
}

bool rt_prepare_exchange(struct rt_setup *setup, const struct hlo_instruction *instruction,
                         struct rt_kernel *kernel)
{
    if (!has_array_for_each_operand(instruction))
        return nx_fail(setup->error, "expected one array in the result for each operand");
    struct rt_exchange *exchange = NX_NEW(setup->arena, struct rt_exchange, 1);
    exchange->leaf_count = instruction->operand_count;
    exchange->leaves = NX_NEW(setup->arena, struct leaf, exchange->leaf_count);
    for (size_t i = 0; i < exchange->leaf_count; i++)
        if (!prepare_leaf(setup, instruction, i, &exchange->leaves[i], &kernel->scratch_bytes))
            return false;
    prepare_groups(setup, instruction, exchange);
    kernel->state = exchange;
    return true;
}
