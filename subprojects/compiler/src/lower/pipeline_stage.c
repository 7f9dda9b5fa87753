/* Detects a module that is one stage of a pipeline. Its collectives join ranks that run other
 * modules, so running it on every rank gives wrong results. */
#include "lower/ranks.h"

#include "tensor/element.h"

#define STAGE_HINT                                                                                 \
    "compile with --backend vendor; or, if every rank does run this module, say so with --ranks"

static bool is_zero_constant(const struct hlo_instruction *constant)
{
    const struct hlo_shape *shape = constant->shape;
    if (!hlo_is_array(shape) || nx_is_complex(shape->type) || !constant->literal)
        return false;
    for (size_t i = 0, size = hlo_count_elements(shape); i < size; i++)
        if (nx_get_double(shape->type, constant->literal[0], i) != 0)
            return false;
    return true;
}

/* `is_zero` is indexed by instruction, and is filled for the operands. */
static bool produces_zeros(const struct hlo_instruction *instruction, const bool *is_zero)
{
    struct hlo_instruction *const *operands = instruction->operands;
    switch (instruction->opcode) {
    case HLO_CONSTANT:
        return is_zero_constant(instruction);
    case HLO_BITCAST:
    case HLO_BROADCAST:
    case HLO_CONVERT:
    case HLO_COPY:
    case HLO_OPT_BARRIER:
    case HLO_RESHAPE:
    case HLO_SLICE:
    case HLO_TRANSPOSE:
        return is_zero[operands[0]->index];
    case HLO_MULTIPLY:
        return is_zero[operands[0]->index] || is_zero[operands[1]->index];
    case HLO_GET_TUPLE_ELEMENT:
        return operands[0]->opcode == HLO_TUPLE &&
               is_zero
                   [operands[0]->operands[hlo_get_int(instruction, HLO_ATTR_TUPLE_INDEX)]->index];
    default:
        return false;
    }
}

/* torch-xla orders its collectives with a scalar that is the last operand and result of each. */
static bool has_ordering_scalar(const struct hlo_instruction *instruction)
{
    size_t count = instruction->operand_count;
    return hlo_is_data_collective(instruction) && count > 1 &&
           instruction->operands[count - 1]->shape->rank == 0;
}

/* Two stages transfer a tensor with an all-reduce or all-gather over the pair, without a channel
 * id. */
static bool is_pair_exchange(struct hlo_ranks ranks, const struct hlo_instruction *instruction)
{
    return (instruction->opcode == HLO_ALL_REDUCE || instruction->opcode == HLO_ALL_GATHER) &&
           hlo_get_int(instruction, HLO_ATTR_CHANNEL_ID) <= 0 &&
           hlo_count_groups(ranks, instruction).size == 2;
}

static bool contributes_only_zeros(const struct hlo_instruction *exchange, const bool *is_zero)
{
    for (size_t k = 0; k < exchange->operand_count - has_ordering_scalar(exchange); k++)
        if (!is_zero[exchange->operands[k]->index])
            return false;
    return true;
}

/* Returns the use count of each instruction, excluding uses that are dead or read the ordering
 * scalar. */
static const size_t *count_data_uses(struct nx_arena *scratch,
                                     const struct hlo_computation *computation)
{
    size_t *use_counts = hlo_count_uses(scratch, computation);
    for (size_t i = computation->instructions.count; i-- > 0;) {
        const struct hlo_instruction *user = computation->instructions.items[i];
        if (user->opcode != HLO_GET_TUPLE_ELEMENT)
            continue;
        const struct hlo_instruction *tuple = user->operands[0];
        bool reads_scalar =
            has_ordering_scalar(tuple) &&
            (size_t)hlo_get_int(user, HLO_ATTR_TUPLE_INDEX) == tuple->operand_count - 1;
        if (use_counts[i] == 0 || reads_scalar)
            use_counts[tuple->index]--;
    }
    return use_counts;
}

/* The receiver contributes zeros, and the sender discards the data in the result. */
[[nodiscard]] static bool reject_transfers(struct nx_arena *scratch, struct hlo_ranks ranks,
                                           const struct hlo_computation *computation,
                                           struct nx_error *error)
{
    const size_t *data_use_counts = count_data_uses(scratch, computation);
    bool *is_zero = NX_NEW(scratch, bool, computation->instructions.count);
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        is_zero[i] = produces_zeros(instruction, is_zero);
        if (!is_pair_exchange(ranks, instruction))
            continue;
        bool receives = contributes_only_zeros(instruction, is_zero);
        if (!receives && !(has_ordering_scalar(instruction) && data_use_counts[i] == 0))
            continue;
        opt_reject_instruction(
            scratch, instruction, error,
            "the host back end cannot run one stage of a pipeline: this %s %s another "
            "stage, which is another module",
            hlo_get_opcode_name(instruction), receives ? "receives from" : "sends to");
        return nx_set_hint(error, STAGE_HINT);
    }
    return true;
}

static bool have_same_groups(struct hlo_ranks ranks, const struct hlo_instruction *a,
                             const struct hlo_instruction *b)
{
    int64_t group_count = hlo_count_groups(ranks, a).groups;
    return group_count == hlo_count_groups(ranks, b).groups &&
           (group_count == 1 || hlo_ints_equal(hlo_get_ints(a, HLO_ATTR_REPLICA_IDS),
                                               hlo_get_ints(b, HLO_ATTR_REPLICA_IDS)));
}

/* A stage's optimizer step has no transfer. It reduces within the stage and across the stages, just
 * as a job with data and tensor parallelism reduces along two axes. `*first` is the first of
 * torch-xla's collectives in the module, or NULL until there is one. */
[[nodiscard]] static bool reject_mixed_groups(struct nx_arena *scratch, struct hlo_ranks ranks,
                                              const struct hlo_computation *computation,
                                              const struct hlo_instruction **first,
                                              struct nx_error *error)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        const struct hlo_instruction *instruction = computation->instructions.items[i];
        if (!has_ordering_scalar(instruction) || hlo_get_int(instruction, HLO_ATTR_CHANNEL_ID) > 0)
            continue;
        /* The axes of a mesh have groups of equal size. */
        struct hlo_group_count count = hlo_count_groups(ranks, instruction);
        if (count.groups * count.size != ranks.count)
            continue;
        if (!*first)
            *first = instruction;
        if (have_same_groups(ranks, *first, instruction))
            continue;
        opt_reject_instruction(
            scratch, instruction, error,
            "the module may be one stage of a pipeline: the replica_groups of this %s differ "
            "from those of %s, and either may join ranks that run another module",
            hlo_get_opcode_name(instruction), hlo_describe_instruction(scratch, *first));
        return nx_set_hint(error, STAGE_HINT);
    }
    return true;
}

bool opt_reject_pipeline_stage(const struct hlo_module *module, struct hlo_ranks ranks,
                               struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    const struct hlo_instruction *first = nullptr;
    bool ok = true;
    for (size_t c = 0; ok && c < module->computations.count; c++)
        ok = reject_transfers(scratch, ranks, module->computations.items[c], error) &&
             reject_mixed_groups(scratch, ranks, module->computations.items[c], &first, error);
    nx_arena_free(scratch);
    return ok;
}
