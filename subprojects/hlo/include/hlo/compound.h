/* Compound instructions: valid instructions without a kernel, which a pass expands first. */
#pragma once

#include "hlo/ir.h"

/* Returns true for scan, shuffle, ragged-dot, collective-reduce and the three forms below. */
bool hlo_is_compound(const struct hlo_instruction *instruction);

/* Returns true for a scatter whose updates and operand are floats of different widths. XLA rejects
 * it, but PyTorch's index_add emits it. */
bool hlo_is_mixed_scatter(const struct hlo_instruction *instruction);
/* Returns true for a bitcast-convert with 8-bit preds, as in HLO. StableHLO preds are 1 bit. */
bool hlo_is_bitcast_of_byte_preds(const struct hlo_instruction *instruction);
/* Returns true for a collective-permute that sends slices of one operand into another. */
bool hlo_is_permute_in_place(const struct hlo_instruction *instruction);

/* Whether a shuffle has the mode `rotate`. */
bool hlo_is_rotation(const struct hlo_instruction *shuffle);

/* A ragged-dot partitions `dimension` of its left operand into groups. */
struct hlo_ragged_info {
    enum hlo_ragged_mode {
        HLO_RAGGED_ROWS,        /* each group has a separate right-hand matrix */
        HLO_RAGGED_CONTRACTION, /* each group produces a separate result */
        HLO_RAGGED_BATCH,       /* the groups do not affect the result */
    } mode;
    int64_t dimension;
    /* The left operand's dimensions along which the sizes of the groups may vary. */
    int64_t outer[HLO_MAX_RANK];
    size_t outer_count;
};

/* The dimension numbers of `ragged_dot` must be valid. */
struct hlo_ragged_info hlo_get_ragged_info(const struct hlo_instruction *ragged_dot);
