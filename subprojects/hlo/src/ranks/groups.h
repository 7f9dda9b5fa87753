/* The replica group queries that rank count inference needs. */
#pragma once

#include "hlo/ir.h"

/* Returns the group size that the shapes of `collective` imply, or 0 if they allow several. */
int64_t hlo_infer_group_size(const struct hlo_instruction *collective);
/* Returns true if the opcode allows a rank that is in no group. */
bool hlo_can_omit_ranks(const struct hlo_instruction *collective);
/* Returns true if one group implicitly contains every rank: replica_groups={}, or the only replica
 * with all of its partitions. */
bool hlo_spans_all_ranks(const struct hlo_instruction *collective);
