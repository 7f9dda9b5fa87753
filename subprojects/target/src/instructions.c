/* Lower bound on the number of instructions that AWS's compiler generates, which it limits. One
 * matmul instruction multiplies a 128 x 128 block by 512 columns; any other processes 128 x 512
 * elements. The compiler may choose much smaller tiles, so a graph whose bound is below the limit
 * can still exceed it. */
#include "analysis.h"

#include <math.h>
#include <string.h>

constexpr int TILE_ROWS = 128;
constexpr int TILE_COLUMNS = 512;
constexpr int MAX_INSTRUCTIONS_PER_CORE = 5000000;
constexpr int MAX_OPERATOR_INSTRUCTIONS_PER_CORE = 150000;

static double count_tiles(double size, double tile)
{
    return ceil(size / tile);
}

static double multiply_dimensions(const struct hlo_shape *shape, struct hlo_ints dimensions)
{
    double total = 1;
    for (size_t i = 0; i < dimensions.count; i++)
        total *= (double)shape->dims[dimensions.items[i]];
    return total;
}

static double compute_dot_lower_bound(const struct hlo_instruction *instruction)
{
    const struct hlo_shape *left = instruction->operands[0]->shape,
                           *right = instruction->operands[1]->shape;
    double batch = multiply_dimensions(left, hlo_get_ints(instruction, HLO_ATTR_LHS_BATCH));
    double contraction_size =
        multiply_dimensions(left, hlo_get_ints(instruction, HLO_ATTR_LHS_CONTRACTING));
    if (batch * contraction_size == 0)
        return 0;
    double m = (double)hlo_count_elements(left) / (batch * contraction_size);
    double n = (double)hlo_count_elements(right) / (batch * contraction_size);
    /* A batch of small matmuls can be computed as an elementwise multiply and a reduction. */
    if (m * n * contraction_size < TILE_ROWS * TILE_ROWS)
        return count_tiles(batch * m * n * contraction_size, TILE_ROWS * TILE_COLUMNS);
    /* A matrix-vector product needs one instruction per block of the matrix. */
    double tile_width = m == 1 || n == 1 ? TILE_ROWS : TILE_COLUMNS;
    return batch * count_tiles(contraction_size, TILE_ROWS) *
           fmin(count_tiles(m, TILE_ROWS) * count_tiles(n, tile_width),
                count_tiles(n, TILE_ROWS) * count_tiles(m, tile_width));
}

/* Models a convolution as a matmul whose contraction dimension includes the window. */
static double compute_convolution_lower_bound(const struct hlo_instruction *instruction)
{
    int64_t output_features = hlo_get_ints(instruction, HLO_ATTR_CONV_KERNEL_DIMS).items[0];
    double features = (double)instruction->operands[1]->shape->dims[output_features];
    if (features == 0)
        return 0;
    return count_tiles(features, TILE_ROWS) *
           count_tiles(get_convolution_contraction_size(instruction), TILE_ROWS) *
           count_tiles((double)hlo_count_elements(instruction->shape) / features, TILE_COLUMNS);
}

static double count_processed_elements(const struct hlo_instruction *instruction)
{
    switch (instruction->opcode) {
    case HLO_REDUCE:
        return count_elements(instruction->operands[0]->shape);
    case HLO_DYNAMIC_UPDATE_SLICE: /* this opcode and scatter may update in place */
        return count_elements(instruction->operands[1]->shape);
    case HLO_SCATTER:
        return count_elements(instruction->operands[instruction->operand_count - 1]->shape);
    case HLO_ASYNC_START: /* their callees are counted separately */
    case HLO_CALL:
    case HLO_CONDITIONAL:
    case HLO_FUSION:
    case HLO_MAP:
    case HLO_WHILE:
    case HLO_CUSTOM_CALL: /* may be an annotation */
        return 0;
    default:
        return writes_tensor(instruction) && !hlo_has_trait(instruction, HLO_COLLECTIVE)
                   ? count_elements(instruction->shape)
                   : 0;
    }
}

static double compute_unsharded_lower_bound(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_DOT)
        return compute_dot_lower_bound(instruction);
    if (instruction->opcode == HLO_CONVOLUTION)
        return compute_convolution_lower_bound(instruction);
    return count_processed_elements(instruction) / (TILE_ROWS * TILE_COLUMNS);
}

double count_sharing_ranks(const struct shard_sizes *shard_sizes,
                           const struct hlo_computation *computation,
                           const struct hlo_instruction *instruction)
{
    bool is_global =
        shard_sizes->shards && !get_shard(shard_sizes, computation, instruction).is_local;
    return is_global ? (double)shard_sizes->ranks.count : 1;
}

double compute_instruction_lower_bound(const struct shard_sizes *shard_sizes,
                                       const struct hlo_computation *computation,
                                       const struct hlo_instruction *instruction)
{
    return compute_unsharded_lower_bound(instruction) /
           count_sharing_ranks(shard_sizes, computation, instruction);
}

struct target_instruction_limits get_instruction_limits(const struct target_options *options)
{
    double cores = options->lnc > 1 ? options->lnc : 1;
    double graph = options->instruction_limit ? (double)options->instruction_limit
                                              : cores * MAX_INSTRUCTIONS_PER_CORE;
    return (struct target_instruction_limits){graph, cores * MAX_OPERATOR_INSTRUCTIONS_PER_CORE};
}

static void insert_largest_operator(struct target_instructions *estimate,
                                    struct target_operator_count candidate)
{
    size_t index = estimate->largest_count;
    estimate->largest_count += index < TARGET_MAX_LARGEST_COUNT;
    for (; index > 0 && estimate->largest[index - 1].count < candidate.count; index--)
        if (index < TARGET_MAX_LARGEST_COUNT)
            estimate->largest[index] = estimate->largest[index - 1];
    if (index < TARGET_MAX_LARGEST_COUNT)
        estimate->largest[index] = candidate;
}

struct target_instructions count_instructions(struct nx_arena *arena,
                                              const struct hlo_module *module,
                                              const struct usage *usage,
                                              const struct shard_sizes *shard_sizes)
{
    struct target_instructions estimate = {.limits = get_instruction_limits(shard_sizes->options)};
    const double *execution_counts = count_executions(arena, module, usage, &(size_t){0});
    for (size_t c = module->computations.count; c-- > 0;) {
        const struct hlo_computation *computation = module->computations.items[c];
        for (size_t i = 0; execution_counts[c] > 0 && i < computation->instructions.count; i++) {
            const struct hlo_instruction *instruction = computation->instructions.items[i];
            if ((usage->bits[c][i] & (USAGE_LIVE | USAGE_CONSTANT)) != USAGE_LIVE)
                continue;
            double count = execution_counts[c] *
                           compute_instruction_lower_bound(shard_sizes, computation, instruction);
            estimate.lower_bound += count;
            if (count > 0)
                insert_largest_operator(&estimate,
                                        (struct target_operator_count){instruction, count});
        }
    }
    estimate.lower_bound = ceil(estimate.lower_bound);
    for (size_t i = 0; i < estimate.largest_count; i++)
        estimate.largest[i].count = ceil(estimate.largest[i].count);
    return estimate;
}

const char *target_format_count(struct nx_arena *arena, double count)
{
    if (count >= 1e15)
        return nx_format(arena, "%.1e", count);
    const char *digits = nx_format(arena, "%.0f", count);
    struct nx_text text = nx_text_new(arena);
    for (size_t remaining = strlen(digits); remaining > 0; remaining--)
        nx_text_printf(&text, "%c%s", *digits++, remaining > 1 && remaining % 3 == 1 ? "," : "");
    return text.data;
}
