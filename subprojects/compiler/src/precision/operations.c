#include "precision/operations.h"

static bool is_reduction_by(const struct hlo_instruction *instruction, enum hlo_opcode combiner)
{
    enum hlo_opcode opcode;
    return (instruction->opcode == HLO_REDUCE || instruction->opcode == HLO_REDUCE_WINDOW) &&
           hlo_is_binary_combiner(instruction->callees[0], &opcode) && opcode == combiner;
}

bool opt_is_sum(const struct hlo_instruction *instruction)
{
    return is_reduction_by(instruction, HLO_ADD) && nx_is_float(instruction->shape->type);
}

bool opt_is_highest_precision_dot(const struct hlo_instruction *instruction)
{
    constexpr int PRECISION_HIGHEST = 2; /* in XLA's PrecisionConfig */
    return instruction->opcode == HLO_DOT && instruction->operands[0]->shape->type == NX_F32 &&
           instruction->operands[1]->shape->type == NX_F32 &&
           hlo_ints_find(hlo_get_ints(instruction, HLO_ATTR_OPERAND_PRECISION),
                         PRECISION_HIGHEST) >= 0;
}

bool opt_is_data_movement(const struct hlo_instruction *instruction)
{
    enum hlo_category category = hlo_get_category(instruction);
    return category == HLO_CATEGORY_MOVE || category == HLO_CATEGORY_REINDEX;
}

bool opt_preserves_magnitudes(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_ABS && nx_is_complex(instruction->operands[0]->shape->type))
        return false;
    return hlo_get_category(instruction) == HLO_CATEGORY_SELECT ||
           opt_is_data_movement(instruction) || is_reduction_by(instruction, HLO_MAXIMUM) ||
           is_reduction_by(instruction, HLO_MINIMUM);
}
