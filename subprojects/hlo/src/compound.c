/* Predicates for the instructions that a pass expands before execution. */
#include "hlo/compound.h"

#include <string.h>

bool hlo_is_mixed_scatter(const struct hlo_instruction *instruction)
{
    size_t count = instruction->opcode == HLO_SCATTER ? instruction->operand_count / 2 : 0;
    for (size_t i = 0; i < count; i++)
        if (instruction->operands[i]->shape->type !=
            instruction->operands[count + 1 + i]->shape->type)
            return true;
    return false;
}

bool hlo_is_bitcast_of_byte_preds(const struct hlo_instruction *instruction)
{
    if (instruction->opcode != HLO_BITCAST_CONVERT)
        return false;
    const struct hlo_shape *from = instruction->operands[0]->shape, *to = instruction->shape;
    const struct hlo_shape *preds = to->type == NX_PRED ? to : from,
                           *other = preds == to ? from : to;
    if (preds->type != NX_PRED || nx_types[other->type].bits < 8)
        return false;
    return preds->rank <= other->rank || preds->dims[preds->rank - 1] != nx_types[other->type].bits;
}

bool hlo_is_permute_in_place(const struct hlo_instruction *instruction)
{
    return (instruction->opcode == HLO_COLLECTIVE_PERMUTE ||
            instruction->opcode == HLO_COLLECTIVE_PERMUTE_START) &&
           hlo_get_ints(instruction, HLO_ATTR_SLICE_SIZES).count > 0;
}

bool hlo_is_compound(const struct hlo_instruction *instruction)
{
    switch (instruction->opcode) {
    case HLO_COLLECTIVE_REDUCE:
    case HLO_RAGGED_DOT:
    case HLO_SCAN:
    case HLO_SHUFFLE:
        return true;
    default:
        return hlo_is_mixed_scatter(instruction) || hlo_is_bitcast_of_byte_preds(instruction) ||
               hlo_is_permute_in_place(instruction);
    }
}

bool hlo_is_rotation(const struct hlo_instruction *shuffle)
{
    return strcmp(hlo_get_string(shuffle, HLO_ATTR_SHUFFLE_MODE), "rotate") == 0;
}

/* Appends the `dimensions` that precede the ragged one. Returns true if they include it. */
static bool add_outer_dimensions(struct hlo_ragged_info *ragged, struct hlo_ints dimensions)
{
    for (size_t i = 0; i < dimensions.count; i++) {
        if (dimensions.items[i] == ragged->dimension)
            return true;
        ragged->outer[ragged->outer_count++] = dimensions.items[i];
    }
    return false;
}

struct hlo_ragged_info hlo_get_ragged_info(const struct hlo_instruction *ragged_dot)
{
    struct hlo_ints batch = hlo_get_ints(ragged_dot, HLO_ATTR_LHS_BATCH);
    struct hlo_ints contracting = hlo_get_ints(ragged_dot, HLO_ATTR_LHS_CONTRACTING);
    struct hlo_ragged_info ragged = {
        HLO_RAGGED_BATCH, hlo_get_int(ragged_dot, HLO_ATTR_LHS_RAGGED), {0}, 0};
    if (add_outer_dimensions(&ragged, batch))
        return ragged;
    ragged.mode = HLO_RAGGED_CONTRACTION;
    if (add_outer_dimensions(&ragged, contracting))
        return ragged;
    ragged.mode = HLO_RAGGED_ROWS;
    ragged.outer_count = batch.count;
    for (int64_t d = 0; d < ragged.dimension; d++)
        if (hlo_ints_find(batch, d) < 0 && hlo_ints_find(contracting, d) < 0)
            ragged.outer[ragged.outer_count++] = d;
    return ragged;
}
