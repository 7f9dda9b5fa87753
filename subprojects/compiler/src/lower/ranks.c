/* Resolves the rank count before later passes remove the instructions that imply it, rejects
 * modules that one process cannot run, and removes all shardings, which change no value outside
 * manual regions. */
#include "lower/ranks.h"

#include "runtime/runtime.h"

[[nodiscard]] static bool check_rank_count(struct nx_arena *arena, struct hlo_ranks ranks,
                                           struct nx_error *error)
{
    if (ranks.needs_count) {
        opt_reject_instruction(
            arena, ranks.needs_count, error,
            "the result of this %s depends on the number of ranks, and the module states no "
            "replica_count; pass --ranks N",
            hlo_get_opcode_name(ranks.needs_count));
        return nx_set_hint(error, "N is the job's world size; use --ranks 1 for a single rank");
    }
    if (!ranks.needs_partitions)
        return true;
    opt_reject_instruction(arena, ranks.needs_partitions, error,
                           "the module uses both partition-id and replica-id, and states neither "
                           "num_partitions nor replica_count");
    return nx_set_hint(error, "state both in the header of the HLO text, which `nxcc show` prints");
}

static bool is_marker(const struct hlo_instruction *instruction)
{
    return hlo_is_region_entry(instruction) || hlo_is_region_exit(instruction);
}

/* Visits callers before callees, so that `is_inside` is final when a computation is lowered. */
[[nodiscard]] static bool lower_all_regions(struct hlo_module *module, struct hlo_ranks ranks,
                                            struct nx_error *error)
{
    bool *is_inside = NX_NEW(module->arena, bool, module->computations.count);
    for (size_t c = module->computations.count; c-- > 0;) {
        struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; is_inside[c] && i < computation->instructions.count; i++) {
            const struct hlo_instruction *caller = computation->instructions.items[i];
            for (size_t k = 0; k < caller->callee_count; k++)
                is_inside[caller->callees[k]->index] = true;
        }
        if (opt_has_instruction(computation, is_marker) &&
            !opt_lower_regions(module, computation, ranks, is_inside, error))
            return false;
    }
    hlo_canonicalize_module(module);
    return true;
}

static void drop_shardings(struct nx_arena *arena, const struct hlo_computation *computation)
{
    for (size_t i = 0; i < computation->instructions.count; i++) {
        struct hlo_instruction *instruction = computation->instructions.items[i];
        if (hlo_get_bytes(instruction, HLO_ATTR_SHARDING).size == 0)
            continue;
        hlo_set_bytes(arena, instruction, HLO_ATTR_SHARDING, nullptr, 0);
        hlo_set_bytes(arena, instruction, HLO_ATTR_SHARDING_MESSAGE, nullptr, 0);
    }
}

bool opt_resolve_ranks(struct hlo_module *module, const struct opt_settings *,
                       struct nx_error *error)
{
    struct hlo_ranks ranks = hlo_infer_ranks(module);
    /* Dead code is checked too: it may be the only indication that the module is part of a larger
     * job. */
    if (!check_rank_count(module->arena, ranks, error) || !rt_check_groups(module, ranks, error))
        return false;
    /* Only --ranks asserts that every rank runs this module: a stage's header has a count too. */
    if (ranks.style == HLO_PER_RANK && module->resolved_rank_count == 0 &&
        !opt_reject_pipeline_stage(module, ranks, error))
        return false;
    if (ranks.style != HLO_ONE_RANK) {
        module->resolved_rank_count = ranks.count;
        module->has_global_shapes = ranks.style == HLO_GLOBAL;
    }
    /* With one rank, the markers are identities. */
    if (ranks.style == HLO_GLOBAL && !lower_all_regions(module, ranks, error))
        return false;
    for (size_t c = 0; c < module->computations.count; c++)
        drop_shardings(module->arena, module->computations.items[c]);
    return true;
}
