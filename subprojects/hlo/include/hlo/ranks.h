/* The rank count of a verified module, and the participants of each collective. docs/ranks.md has
 * the rules. */
#pragma once

#include "hlo/ir.h"

enum hlo_rank_style {
    HLO_ONE_RANK,
    HLO_PER_RANK, /* every rank runs the module on local arrays */
    HLO_GLOBAL,   /* arrays have global shapes, and only manual regions run on each rank */
};

struct hlo_ranks {
    enum hlo_rank_style style;
    int64_t count;
    /* A rank is replica * partitions + partition. 0 if the file does not distinguish replicas from
     * partitions: then every id, in any mode, is a rank. */
    int64_t partitions;
    bool is_explicit; /* set by the header, a mesh or --ranks, not inferred from groups */
    /* An instruction whose result depends on a rank count that the module does not determine, or
     * NULL. If it is set, `count` is only a lower bound. */
    const struct hlo_instruction *needs_count;
    /* A partition-id in a module that also has replica-id, several ranks and `partitions` 0, or
     * NULL. The two ids cannot both be the rank. */
    const struct hlo_instruction *needs_partitions;
};

struct hlo_ranks hlo_infer_ranks(const struct hlo_module *module);
/* Applies --ranks, unless `count` is 0. Fails if `module` specifies a different count. */
[[nodiscard]] bool hlo_set_rank_count(struct hlo_module *module, int64_t count,
                                      struct nx_error *error);

/* Returns true for a collective that moves data, including a -start but not a -done. */
bool hlo_is_data_collective(const struct hlo_instruction *instruction);
/* Returns true for a collective that moves data, a replica-id or a partition-id. */
bool hlo_is_rank_dependent(const struct hlo_instruction *instruction);
/* Returns true if `operand` is the scalar token with which torch-xla orders its collectives. Only
 * an all-reduce modifies it. */
bool hlo_is_ordering_token(const struct hlo_instruction *collective, size_t operand);

/* Both match the custom calls that delimit a manual region, in Shardy's form or GSPMD's. */
bool hlo_is_region_entry(const struct hlo_instruction *instruction);
bool hlo_is_region_exit(const struct hlo_instruction *instruction);

/* The number of groups of a collective, and the size of the largest. The groups of a
 * collective-permute are its source-target pairs. */
struct hlo_group_count {
    int64_t groups, size;
};
struct hlo_group_count hlo_count_groups(struct hlo_ranks ranks,
                                        const struct hlo_instruction *collective);

enum hlo_group_status {
    HLO_GROUPS_VALID,
    HLO_GROUPS_RANK_OUT_OF_RANGE,
    HLO_GROUPS_SHAPE_MISMATCH,
    HLO_GROUPS_INCOMPLETE, /* valid for AWS's compiler, but the module cannot run by itself */
};
/* For invalid groups, sets `error` to a hint and a message without the instruction's name. */
[[nodiscard]] enum hlo_group_status hlo_validate_groups(struct hlo_ranks ranks,
                                                        const struct hlo_instruction *collective,
                                                        struct nx_error *error);

/* Validated groups as ordered ranks: group g is members[starts[g]] up to starts[g + 1]. */
struct hlo_groups {
    const size_t *members, *starts;
    size_t count;
};
struct hlo_groups hlo_list_groups(struct nx_arena *arena, struct hlo_ranks ranks,
                                  const struct hlo_instruction *collective);
