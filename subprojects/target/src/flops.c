/* Counts FLOPs by opcode. A multiply-add counts as 2, any other elementwise function as 1, and data
 * movement as 0. Counts are doubles, because nested loops can overflow any integer type. */
#include "analysis.h"

#include "base/number.h"

#include "hlo/compound.h"

#include <math.h>
#include <stdlib.h>

double count_elements(const struct hlo_shape *shape)
{
    return (double)hlo_count_elements(shape->element_count > 0 ? shape->elements[0] : shape);
}

static double multiply_sizes(struct hlo_ints sizes)
{
    double total = 1;
    for (size_t i = 0; i < sizes.count; i++)
        total *= (double)sizes.items[i];
    return total;
}

static double get_dot_contraction_size(const struct hlo_instruction *dot)
{
    struct hlo_ints contracting = hlo_get_ints(dot, HLO_ATTR_LHS_CONTRACTING);
    double contraction_size = 1;
    for (size_t i = 0; i < contracting.count; i++)
        contraction_size *= (double)dot->operands[0]->shape->dims[contracting.items[i]];
    return contraction_size;
}

/* The zeros that input dilation inserts are not multiplied; those of padding are. */
double get_convolution_contraction_size(const struct hlo_instruction *convolution)
{
    int64_t input_features = hlo_get_ints(convolution, HLO_ATTR_CONV_KERNEL_DIMS).items[1];
    return (double)convolution->operands[1]->shape->dims[input_features] *
           multiply_sizes(hlo_get_ints(convolution, HLO_ATTR_WINDOW_SIZE)) /
           multiply_sizes(hlo_get_ints(convolution, HLO_ATTR_BASE_DILATION));
}

static double compute_ceil_log2(double count)
{
    return count > 1 ? ceil(log2(count)) : 0;
}

double target_count_instruction_flops(const struct hlo_instruction *instruction)
{
    if (instruction->operand_count == 0)
        return 0;
    const struct hlo_shape *first_shape = instruction->operands[0]->shape;
    double input_count = count_elements(first_shape),
           output_count = count_elements(instruction->shape);
    double last_dimension =
        first_shape->rank > 0 ? (double)first_shape->dims[first_shape->rank - 1] : 1;
    switch (instruction->opcode) {
    case HLO_DOT:
        return 2 * output_count * get_dot_contraction_size(instruction);
    case HLO_RAGGED_DOT: /* each element of the left operand is in one group */
        return 2 * output_count * get_dot_contraction_size(instruction) /
               (hlo_get_ragged_info(instruction).mode == HLO_RAGGED_CONTRACTION
                    ? fmax((double)instruction->shape->dims[0], 1)
                    : 1);
    case HLO_CONVOLUTION:
        return round(2 * output_count * get_convolution_contraction_size(instruction));
    case HLO_REDUCE:
        return input_count * (double)instruction->operand_count / 2;
    case HLO_REDUCE_WINDOW:
        return output_count * multiply_sizes(hlo_get_ints(instruction, HLO_ATTR_WINDOW_SIZE)) *
               (double)instruction->operand_count / 2;
    case HLO_SELECT_AND_SCATTER:
        return count_elements(instruction->operands[1]->shape) *
               multiply_sizes(hlo_get_ints(instruction, HLO_ATTR_WINDOW_SIZE));
    case HLO_SCATTER:
        /* An overwriting scatter only moves data. */
        if (instruction->callees[0]->root->opcode == HLO_PARAMETER)
            return 0;
        return count_elements(instruction->operands[instruction->operand_count - 1]->shape);
    case HLO_SORT:
        return input_count *
               compute_ceil_log2(
                   (double)
                       first_shape->dims[hlo_get_ints(instruction, HLO_ATTR_DIMENSIONS).items[0]]);
    case HLO_TOPK:
        return input_count * compute_ceil_log2((double)hlo_get_int(instruction, HLO_ATTR_K) + 1);
    case HLO_BATCH_NORM_INFERENCE:
        return 4 * input_count;
    case HLO_BATCH_NORM_TRAINING:
        return 7 * input_count;
    case HLO_BATCH_NORM_GRAD:
        return 9 * input_count;
    case HLO_CHOLESKY:
        return round(input_count * last_dimension / 3);
    case HLO_TRIANGULAR_SOLVE:
        return output_count * last_dimension;
    case HLO_FFT:
        return 5 * NX_MAX(input_count, output_count) *
               compute_ceil_log2(multiply_sizes(hlo_get_ints(instruction, HLO_ATTR_FFT_LENGTH)));
    default:
        return hlo_has_trait(instruction, HLO_ELEMENTWISE) ? output_count : 0;
    }
}

double count_callee_executions(const struct hlo_instruction *instruction, size_t callee,
                               size_t *uncounted_loops)
{
    uint64_t trip_count = 1;
    switch (instruction->opcode) {
    case HLO_WHILE:
        if (!compute_trip_count(instruction, &trip_count) && callee == 0)
            ++*uncounted_loops;
        return (double)trip_count + (double)callee; /* the condition runs once more than the body */
    case HLO_SCAN:
        return (double)instruction->operands[0]
            ->shape->dims[hlo_get_int(instruction, HLO_ATTR_DIMENSIONS)];
    case HLO_MAP:
        return count_elements(instruction->shape);
    default:
        return instruction->opcode == HLO_CALL || instruction->opcode == HLO_FUSION ||
               instruction->opcode == HLO_CONDITIONAL || instruction->opcode == HLO_ASYNC_START;
    }
}

const double *count_executions(struct nx_arena *arena, const struct hlo_module *module,
                               const struct usage *usage, size_t *uncounted_loops)
{
    double *execution_counts = NX_NEW(arena, double, module->computations.count);
    execution_counts[module->entry->index] = 1;
    for (size_t c = module->computations.count; c-- > 0;) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; execution_counts[c] > 0 && i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            for (size_t k = 0; k < instruction->callee_count && (usage->bits[c][i] & USAGE_LIVE);
                 k++) {
                double *total = &execution_counts[instruction->callees[k]->index];
                *total = fmin(*total + execution_counts[c] *
                                           count_callee_executions(instruction, k, uncounted_loops),
                              MAX_COUNT);
            }
        }
    }
    return execution_counts;
}

static int compare_flops_descending(const void *a, const void *b)
{
    const struct target_opcode_cost *x = a, *y = b;
    if (x->flops != y->flops)
        return x->flops > y->flops ? -1 : 1;
    return (int)x->opcode - (int)y->opcode;
}

static void add_instruction_cost(const struct hlo_instruction *instruction, double execution_count,
                                 double rank_count, struct target_opcode_cost *row,
                                 struct target_cost *cost)
{
    row->opcode = instruction->opcode;
    row->instruction_count++;
    row->flops = fmin(row->flops + execution_count * rank_count *
                                       target_count_instruction_flops(instruction),
                      MAX_COUNT);
    cost->opaque_calls += (instruction->opcode == HLO_CUSTOM_CALL && writes_tensor(instruction)) ||
                          instruction->opcode == HLO_UNKNOWN ||
                          instruction->opcode == HLO_SCALED_DOT;
}

void count_flops(struct nx_arena *arena, const struct hlo_module *module, const struct usage *usage,
                 const struct shard_sizes *shard_sizes, struct target_cost *cost)
{
    struct target_opcode_cost *rows = NX_NEW(arena, struct target_opcode_cost, HLO_OPCODE_COUNT);
    const double *execution_counts = count_executions(arena, module, usage, &cost->uncounted_loops);
    for (size_t c = module->computations.count; c-- > 0;) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; execution_counts[c] > 0 && i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            if (!(usage->bits[c][i] & USAGE_LIVE))
                continue;
            /* The FLOPs of a global module are summed over all ranks. */
            bool is_local = shard_sizes->shards && shard_sizes->shards[c][i].is_local;
            add_instruction_cost(instruction, execution_counts[c],
                                 is_local ? (double)shard_sizes->ranks.count : 1,
                                 &rows[instruction->opcode], cost);
            if (hlo_is_data_collective(instruction))
                NX_PUSH(arena, &cost->collectives,
                        (struct target_collective){.instruction = instruction,
                                                   .execution_count = execution_counts[c]});
        }
    }
    qsort(rows, HLO_OPCODE_COUNT, sizeof *rows, compare_flops_descending);
    for (size_t i = 0; i < HLO_OPCODE_COUNT && rows[i].flops > 0; i++) {
        NX_PUSH(arena, &cost->opcodes, rows[i]);
        cost->flops += rows[i].flops;
    }
}
