/* Rules on the replica groups of collectives. The verifier has already rejected overlapping
 * groups. */
#include "rules.h"

static const struct rule missing_rank = {
    TARGET_ERROR, "missing-rank", nullptr,
    "correct the groups, or the number of ranks in the file or in --ranks"};
static const struct rule group_size_mismatch = {
    TARGET_ERROR, "group-size", nullptr, "correct the groups or the shapes, or pass --ranks"};

void check_replica_groups(struct checker *checker)
{
    if (!hlo_is_data_collective(checker->instruction))
        return;
    struct nx_error error;
    struct hlo_ranks ranks = checker->shard_sizes.ranks;
    enum hlo_group_status kind = hlo_validate_groups(ranks, checker->instruction, &error);
    /* With empty replica groups, the group size is the rank count, and listed ids are only a lower
     * bound on that count. */
    bool is_certain =
        hlo_get_ints(checker->instruction, HLO_ATTR_REPLICA_IDS).count > 0 || ranks.is_explicit;
    if (kind == HLO_GROUPS_RANK_OUT_OF_RANGE || (kind == HLO_GROUPS_SHAPE_MISMATCH && is_certain))
        report_finding(checker,
                       kind == HLO_GROUPS_SHAPE_MISMATCH ? &group_size_mismatch : &missing_rank,
                       "%s: %s", hlo_opcodes[checker->instruction->opcode].name, error.message);
}
