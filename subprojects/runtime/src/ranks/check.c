/* Validates that the ranks of a module can run in one process. */
#include "plan/plan.h"
#include "ranks/ranks.h"

#include <inttypes.h>

static bool reject_instruction(struct nx_arena *arena, const struct hlo_instruction *instruction,
                               struct nx_error *error)
{
    return nx_add_error_context(error, "the host back end cannot run %s %s",
                                hlo_opcodes[instruction->opcode].name,
                                hlo_describe_instruction(arena, instruction));
}

[[nodiscard]] static bool check_rank_count(struct hlo_ranks ranks, struct nx_error *error)
{
    if (ranks.count <= RT_MAX_RANKS)
        return true;
    nx_fail(error, "the model has %" PRId64 " ranks, and the host back end runs at most %d",
            ranks.count, RT_MAX_RANKS);
    return nx_set_hint(error, "trace it for a smaller mesh, or compile it with --backend vendor");
}

bool rt_check_groups(const struct hlo_module *module, struct hlo_ranks ranks,
                     struct nx_error *error)
{
    bool runs_ranks = ranks.style == HLO_PER_RANK;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            runs_ranks |= rt_needs_scheduler(instruction) || hlo_is_region_entry(instruction) ||
                          hlo_is_region_exit(instruction);
            if (hlo_is_data_collective(instruction) &&
                hlo_validate_groups(ranks, instruction, error) != HLO_GROUPS_VALID)
                return reject_instruction(module->arena, instruction, error);
        }
    }
    return !runs_ranks || check_rank_count(ranks, error);
}

/* The first rank-dependent instruction of each kind in a computation or its callees. */
struct rank_usage {
    const struct hlo_instruction *involves_ranks; /* outside any region */
    const struct hlo_instruction *region;
};

[[nodiscard]] static bool check_callee(struct nx_arena *scratch,
                                       const struct hlo_instruction *instruction,
                                       struct rank_usage callee, struct nx_error *error)
{
    const struct hlo_instruction *inner = callee.region ? callee.region : callee.involves_ranks;
    if (!inner || rt_is_control_flow(instruction) ||
        (instruction->opcode == HLO_NXCC_MANUAL && !callee.region))
        return true;
    nx_fail(error, "it is inside the function that %s applies",
            hlo_describe_instruction(scratch, instruction));
    nx_set_hint(error, "compute it outside, and pass the result in");
    return reject_instruction(scratch, inner, error);
}

[[nodiscard]] static bool record_rank_usage(struct nx_arena *scratch,
                                            const struct hlo_instruction *instruction,
                                            const struct rank_usage *usages,
                                            struct rank_usage *usage, struct nx_error *error)
{
    if (!usage->involves_ranks && hlo_is_rank_dependent(instruction))
        usage->involves_ranks = instruction;
    if (!usage->region && instruction->opcode == HLO_NXCC_MANUAL)
        usage->region = instruction;
    for (size_t k = 0; k < instruction->callee_count; k++) {
        struct rank_usage callee = usages[instruction->callees[k]->index];
        if (!check_callee(scratch, instruction, callee, error))
            return false;
        if (!usage->involves_ranks && instruction->opcode != HLO_NXCC_MANUAL)
            usage->involves_ranks = callee.involves_ranks;
        if (!usage->region)
            usage->region = callee.region;
    }
    return true;
}

bool rt_check_rank_use(struct nx_arena *scratch, const struct hlo_module *module,
                       struct hlo_ranks ranks, struct nx_error *error)
{
    struct rank_usage *usages = NX_NEW(scratch, struct rank_usage, module->computations.count);
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++)
            if (!record_rank_usage(scratch, computation->instructions.items[i], usages, &usages[c],
                                   error))
                return false;
    }
    struct rank_usage entry = usages[module->entry->index];
    bool is_global = ranks.style == HLO_GLOBAL;
    const struct hlo_instruction *misplaced = is_global ? entry.involves_ranks : entry.region;
    if (!misplaced)
        return rt_check_groups(module, ranks, error);
    nx_fail(error, is_global ? "it is outside every manual region of a model with global shapes"
                             : "the model does not have global shapes");
    nx_set_hint(error, "move it into a shard_map, or compile with --backend vendor");
    return reject_instruction(scratch, misplaced, error);
}
