#include "fuse/loop_ops.h"

#include "hlo/build.h"
#include "hlo/rows.h"
#include "hlo/view.h"

constexpr int MAX_ROW_LENGTH = 1 << 16;

bool opt_has_vector_combiner(const struct hlo_instruction *reduce, enum hlo_opcode *combiner)
{
    return reduce->operand_count == 2 && hlo_is_binary_combiner(reduce->callees[0], combiner) &&
           (*combiner == HLO_ADD || *combiner == HLO_MAXIMUM || *combiner == HLO_MINIMUM);
}

bool opt_is_computed_in_loop(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_REDUCE) {
        enum hlo_opcode combiner;
        size_t width = hlo_get_row_reduce_width(instruction);
        return instruction->shape->type == NX_F32 &&
               instruction->operands[0]->shape->type == NX_F32 && width > 0 &&
               width <= MAX_ROW_LENGTH && hlo_count_elements(instruction->shape) > 0 &&
               opt_has_vector_combiner(instruction, &combiner);
    }
    if (!(hlo_has_trait(instruction, HLO_ELEMENTWISE) || hlo_is_same_width_bitcast(instruction)) ||
        hlo_has_trait(instruction, HLO_NO_HOST))
        return false;
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (instruction->operands[k]->shape->rank != instruction->shape->rank)
            return false;
    return hlo_count_elements(instruction->shape) > 0;
}

/* Fusion saves the index traffic, which matters only for short windows. It also extends the live
 * range of the source, which can force an in-place update of it to copy, so the source must not be
 * much larger than the result. */
static bool should_fuse_gather(const struct hlo_instruction *gather)
{
    constexpr int MAX_WINDOW_ELEMENTS = 8;
    constexpr int MAX_SOURCE_RATIO = 8;
    size_t rows = hlo_count_movement_rows(gather), count = hlo_count_elements(gather->shape);
    return rows > 0 && count / rows <= MAX_WINDOW_ELEMENTS &&
           hlo_count_elements(gather->operands[0]->shape) / MAX_SOURCE_RATIO <= count;
}

bool opt_is_moved_in_loop(const struct hlo_instruction *instruction)
{
    constexpr int MIN_ELEMENTS = 64;
    if ((instruction->opcode != HLO_GATHER && instruction->opcode != HLO_CONCATENATE) ||
        instruction->operand_count > OPT_MAX_LOOP_OPERANDS ||
        hlo_count_elements(instruction->shape) < MIN_ELEMENTS)
        return false;
    for (size_t k = 0; k < instruction->operand_count; k++)
        if (hlo_count_elements(instruction->operands[k]->shape) == 0)
            return false;
    return instruction->opcode == HLO_CONCATENATE || should_fuse_gather(instruction);
}
