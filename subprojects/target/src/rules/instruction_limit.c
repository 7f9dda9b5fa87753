/* Rules on the number of instructions that AWS's compiler generates. All are warnings: the limits
 * come from public reports, and the count is an estimate. */
#include "rules.h"

#include <math.h>

/* Observed counts were at least 1.4 times the lower bound, so warn from half of a limit. */
constexpr double WARNING_THRESHOLD = 0.5;

constexpr int MAX_SHORT_DIMENSION = 16;
constexpr int SMALL_TILE_FACTOR = 128;
constexpr int INSTRUCTIONS_PER_SCATTERED_ELEMENT = 5;

static const struct rule graph_limit = {TARGET_WARNING, "too-many-instructions", "NCC_EVRF007",
                                        "use a smaller batch or shorter sequences, or split the "
                                        "model"};
static const struct rule operator_limit = {TARGET_WARNING, "operator-too-large", "NCC_EXTP003",
                                           "split it into several smaller operators"};
#define EXCESSIVE_INSTRUCTIONS TARGET_WARNING, "instruction-explosion", "NCC_EXTP003"
static const struct rule convolution_3d = {EXCESSIVE_INSTRUCTIONS,
                                           "write it as a sum of 2-D convolutions, or "
                                           "split its output features"};
static const struct rule element_scatter = {EXCESSIVE_INSTRUCTIONS,
                                            "scatter entire rows, or use select"};
static const struct rule short_transpose = {EXCESSIVE_INSTRUCTIONS,
                                            "merge the short dimension with another"};

void check_instruction_total(struct checker *checker, const struct target_instructions *estimate)
{
    if (estimate->lower_bound < WARNING_THRESHOLD * estimate->limits.graph)
        return;
    const char *cause = nx_format(checker->arena,
                                  "AWS's compiler would generate at least %s instructions, %s its "
                                  "limit of %s; these operators generate the most",
                                  target_format_count(checker->arena, estimate->lower_bound),
                                  estimate->lower_bound > estimate->limits.graph ? "above" : "near",
                                  target_format_count(checker->arena, estimate->limits.graph));
    report_finding(checker, &graph_limit, "%s", cause);
    for (size_t i = 0; i < estimate->largest_count; i++) {
        checker->instruction = estimate->largest[i].instruction;
        report_finding(checker, &graph_limit, "%s", cause);
    }
    checker->instruction = nullptr;
}

static bool has_3d_window(const struct hlo_instruction *instruction)
{
    struct hlo_ints window = hlo_get_ints(instruction, HLO_ATTR_WINDOW_SIZE);
    size_t nontrivial_count = 0;
    for (size_t i = 0; i < window.count; i++)
        nontrivial_count += window.items[i] > 1;
    return nontrivial_count >= 3;
}

/* Returns the number of updates if each is a single element, otherwise 0. */
static double count_scattered_elements(const struct hlo_instruction *instruction)
{
    const struct hlo_shape *updates = instruction->operands[instruction->operand_count - 1]->shape;
    struct hlo_ints window = hlo_get_ints(instruction, HLO_ATTR_WINDOW_DIMS);
    for (size_t i = 0; i < window.count; i++)
        if (updates->dims[window.items[i]] > 1)
            return 0;
    return count_elements(updates);
}

/* Returns the row count of `shape` if its last dimension is short, otherwise 0. Two short trailing
 * dimensions are probably a convolution window, and real graphs that transpose those do compile. */
static double count_short_rows(const struct hlo_shape *shape)
{
    size_t rank = shape->rank;
    while (rank > 0 && shape->dims[rank - 1] == 1)
        rank--;
    if (rank < 2 || shape->dims[rank - 1] > MAX_SHORT_DIMENSION || shape->dims[rank - 1] == 0 ||
        (rank >= 4 && shape->dims[rank - 2] <= MAX_SHORT_DIMENSION))
        return 0;
    return count_elements(shape) / (double)shape->dims[rank - 1];
}

void check_operator_size(struct checker *checker)
{
    const struct hlo_instruction *instruction = checker->instruction;
    double limit = get_instruction_limits(checker->options).per_operator;
    double count =
        compute_instruction_lower_bound(&checker->shard_sizes, checker->computation, instruction);
    double rank_count =
        count_sharing_ranks(&checker->shard_sizes, checker->computation, instruction);
    if (checker->usage[instruction->index] & USAGE_CONSTANT)
        return;
    if (count > limit)
        report_finding(checker, &operator_limit,
                       "one operator would exceed the per-operator limit of %s instructions",
                       target_format_count(checker->arena, limit));
    else if (instruction->opcode == HLO_CONVOLUTION && has_3d_window(instruction) &&
             count * SMALL_TILE_FACTOR > WARNING_THRESHOLD * limit)
        report_finding(checker, &convolution_3d,
                       "a large 3-D convolution has taken 128 times the usual instructions");
    else if (instruction->opcode == HLO_SCATTER && count_scattered_elements(instruction) *
                                                           INSTRUCTIONS_PER_SCATTERED_ELEMENT /
                                                           rank_count >
                                                       WARNING_THRESHOLD * limit)
        report_finding(checker, &element_scatter,
                       "a large scatter of single elements has taken 5 instructions for each");
    else if (instruction->opcode == HLO_TRANSPOSE &&
             fmax(count_short_rows(instruction->shape),
                  count_short_rows(instruction->operands[0]->shape)) /
                     rank_count >
                 WARNING_THRESHOLD * limit)
        report_finding(
            checker, &short_transpose,
            "a large transpose with a short last dimension has taken an instruction for each row");
}
