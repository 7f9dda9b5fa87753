/* Determines the rank count of a module. Binary HLO has no field for it, so it is mostly
 * inferred. */
#include "base/number.h"
#include "hlo/frontend.h"
#include "hlo/ranks.h"
#include "hlo/sharding.h"
#include "ranks/groups.h"

#include <inttypes.h>
#include <string.h>

static bool is_custom_call_to(const struct hlo_instruction *instruction, const char *shardy,
                              const char *gspmd)
{
    if (instruction->opcode != HLO_CUSTOM_CALL)
        return false;
    const char *target = hlo_get_string(instruction, HLO_ATTR_CUSTOM_CALL_TARGET);
    return strcmp(target, shardy) == 0 || strcmp(target, gspmd) == 0;
}

bool hlo_is_region_entry(const struct hlo_instruction *instruction)
{
    return is_custom_call_to(instruction, "xla.sdy.GlobalToLocalShape", "SPMDFullToShardShape");
}

bool hlo_is_region_exit(const struct hlo_instruction *instruction)
{
    return is_custom_call_to(instruction, "xla.sdy.LocalToGlobalShape", "SPMDShardToFullShape");
}

bool hlo_is_data_collective(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    return hlo_has_trait(instruction, HLO_COLLECTIVE) && opcode != HLO_ALL_GATHER_DONE &&
           opcode != HLO_ALL_REDUCE_DONE && opcode != HLO_COLLECTIVE_PERMUTE_DONE;
}

bool hlo_is_rank_dependent(const struct hlo_instruction *instruction)
{
    return hlo_is_data_collective(instruction) || instruction->opcode == HLO_REPLICA_ID ||
           instruction->opcode == HLO_PARTITION_ID;
}

/* The information about ranks that the instructions provide. */
struct rank_hints {
    bool has_region, has_replica_id;
    bool has_exact_count; /* from a mesh, or from groups that must cover every rank */
    int64_t count_from_groups, count_from_shardings; /* 0 if no rank is listed */
    /* Each is an instruction of that kind, or NULL. */
    const struct hlo_instruction *involves_ranks, *spans_all_ranks, *partition_id;
};

static int64_t extend_rank_count(struct hlo_ints ids, int64_t count)
{
    for (size_t i = 0; i < ids.count; i++)
        count = NX_MAX(count, ids.items[i] + 1);
    return count;
}

static void record_groups(struct rank_hints *hints, const struct hlo_instruction *collective)
{
    struct hlo_ints ids = hlo_get_ints(collective, HLO_ATTR_REPLICA_IDS);
    hints->count_from_groups = extend_rank_count(ids, hints->count_from_groups);
    hints->count_from_groups = extend_rank_count(
        hlo_get_ints(collective, HLO_ATTR_SOURCE_TARGET_PAIRS), hints->count_from_groups);
    int64_t size_from_shapes = ids.count == 0 ? hlo_infer_group_size(collective) : 0;
    hints->count_from_groups = NX_MAX(hints->count_from_groups, size_from_shapes);
    if (size_from_shapes == 0 && hlo_spans_all_ranks(collective))
        hints->spans_all_ranks = collective;
    else
        hints->has_exact_count |= !hlo_can_omit_ranks(collective);
}

static void record_shardings(struct rank_hints *hints, const struct hlo_module *module,
                             const struct hlo_instruction *instruction)
{
    struct nx_arena *scratch = nx_arena_new(module->arena);
    struct hlo_tilings tilings = hlo_get_tilings(scratch, module, instruction, false);
    for (size_t i = 0; i < tilings.count; i++)
        hints->count_from_shardings =
            NX_MAX(hints->count_from_shardings, tilings.items[i].rank_count);
    nx_arena_free(scratch);
}

static struct rank_hints collect_rank_hints(const struct hlo_module *module)
{
    struct rank_hints hints = {0};
    bool has_meshes = hlo_get_module_frontend_attribute(module, "xla.sdy.meshes") != nullptr;
    for (size_t c = 0; c < module->computations.count; c++) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            hints.has_region |= hlo_is_region_entry(instruction) || hlo_is_region_exit(instruction);
            hints.has_replica_id |= instruction->opcode == HLO_REPLICA_ID;
            if (instruction->opcode == HLO_PARTITION_ID)
                hints.partition_id = instruction;
            if (!hints.involves_ranks && hlo_is_rank_dependent(instruction))
                hints.involves_ranks = instruction;
            if (hlo_is_data_collective(instruction))
                record_groups(&hints, instruction);
            if (hlo_get_bytes(instruction, HLO_ATTR_SHARDING).size > 0 ||
                (has_meshes && module->resolved_rank_count == 0 &&
                 hlo_get_frontend_attribute(instruction, "xla.sdy.sharding"))) {
                hints.count_from_shardings = NX_MAX(hints.count_from_shardings, 1);
                record_shardings(&hints, module, instruction);
            }
        }
    }
    if (hints.has_region || hints.count_from_shardings > 0) {
        struct nx_arena *scratch = nx_arena_new(module->arena);
        int64_t count_from_meshes = hlo_count_shardy_ranks(scratch, module);
        hints.count_from_shardings = NX_MAX(hints.count_from_shardings, count_from_meshes);
        hints.has_exact_count |= count_from_meshes > 0;
        nx_arena_free(scratch);
    }
    return hints;
}

static int64_t get_declared_count(const struct hlo_module *module)
{
    return NX_MAX(module->replica_count, 1) * NX_MAX(module->partition_count, 1);
}

/* For a module that states no count above 1. The ids that a permute or a broadcast lists are a
 * lower bound, which is enough unless another collective spans all ranks. */
static const struct hlo_instruction *find_count_dependency(const struct hlo_module *module,
                                                           const struct rank_hints *hints)
{
    const struct hlo_instruction *dependent = hints->spans_all_ranks;
    if (!dependent && hints->count_from_groups == 0)
        dependent = hints->involves_ranks;
    if (!dependent || hints->has_exact_count)
        return nullptr;
    bool uses_partitions =
        dependent->opcode == HLO_PARTITION_ID || hlo_get_int(dependent, HLO_ATTR_CHANNEL_ID) > 0;
    bool declares_one_rank =
        module->replica_count == 1 || (module->partition_count == 1 && uses_partitions);
    return declares_one_rank && hints->count_from_groups <= 1 ? nullptr : dependent;
}

struct hlo_ranks hlo_infer_ranks(const struct hlo_module *module)
{
    struct rank_hints hints = collect_rank_hints(module);
    bool is_global = module->has_global_shapes || hints.has_region ||
                     (hints.count_from_shardings > 0 && !hints.involves_ranks);
    int64_t declared = get_declared_count(module),
            inferred = NX_MAX(hints.count_from_groups, hints.count_from_shardings);
    struct hlo_ranks ranks = {.count = module->resolved_rank_count};
    /* torch-xla declares the job's rank count on every graph, even on single-rank graphs. */
    if (ranks.count == 0 && (is_global || hints.involves_ranks))
        ranks.count = declared > 1 ? declared : inferred;
    ranks.is_explicit =
        module->resolved_rank_count > 0 || declared > 1 || hints.count_from_shardings > 1;
    if (!ranks.is_explicit)
        ranks.needs_count = find_count_dependency(module, &hints);
    ranks.count = NX_MAX(ranks.count, 1);
    if (declared > 1 && ranks.count == declared)
        ranks.partitions = NX_MAX(module->partition_count, 1);
    if (ranks.count > 1)
        ranks.style = is_global ? HLO_GLOBAL : HLO_PER_RANK;
    if (ranks.count > 1 && ranks.partitions == 0 && hints.has_replica_id)
        ranks.needs_partitions = hints.partition_id;
    return ranks;
}

bool hlo_set_rank_count(struct hlo_module *module, int64_t count, struct nx_error *error)
{
    if (count == 0)
        return true;
    if (count < 0 || count > HLO_MAX_RANKS)
        return nx_fail(error, "--ranks is %" PRId64 "; expected 1 to %d", count, HLO_MAX_RANKS);
    struct hlo_ranks current = hlo_infer_ranks(module);
    bool is_fixed = current.style == HLO_GLOBAL || current.partitions > 0;
    if (is_fixed && current.count != count) {
        nx_fail(error, "--ranks is %" PRId64 ", but the model is written for %" PRId64 " ranks",
                count, current.count);
        return nx_set_hint(
            error, "omit --ranks: it applies only to a model that does not specify its rank count");
    }
    module->resolved_rank_count = count;
    module->has_global_shapes = current.style == HLO_GLOBAL;
    return true;
}
