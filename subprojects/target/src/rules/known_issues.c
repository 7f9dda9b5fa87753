/* Rules from release notes and bug reports, on opcodes that are otherwise supported. catalog.c
 * lists the releases that each applies to. */
#include "rules.h"

#include "hlo/build.h"

static const struct rule empty_input = {TARGET_WARNING, "empty-input", "NCC_INLA001",
                                        "leave the input out of the model, or upgrade neuronx-cc"};
static const struct rule erf_rejected = {
    TARGET_WARNING, "erf-refused", nullptr,
    "use the AwsNeuronErf custom call or the tanh form of GELU, or upgrade neuronx-cc"};
static const struct rule empty_output = {TARGET_WARNING, "empty-output", "NCC_ILNK020",
                                         "do not return that tensor, or upgrade neuronx-cc"};
static const struct rule mixed_scatter = {TARGET_ERROR, "mixed-scatter", "NCC_EVRF064",
                                          "convert the updates first, or upgrade neuronx-cc"};
static const char all_gather_remedy[] = "all-gather the values, and multiply them on each rank";
static const struct rule multiply_rejected = {TARGET_ERROR, "collective-reduction", nullptr,
                                              all_gather_remedy};
static const struct rule multiply_probably_rejected = {TARGET_WARNING, "collective-reduction",
                                                       nullptr, all_gather_remedy};
static const struct rule sort_as_top_k = {
    TARGET_WARNING, "sort-becomes-top-k", "NCC_EVRF014",
    "sort slices of at most 16,384 values, and merge the results"};

static bool has_multiply_combiner(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = HLO_PARAMETER;
    return hlo_is_binary_combiner(instruction->callees[0], &opcode) && opcode == HLO_MULTIPLY;
}

static void check_scatter_types(struct checker *checker)
{
    size_t count = checker->instruction->operand_count / 2;
    for (size_t i = 0; i < count; i++) {
        enum nx_type operand = checker->instruction->operands[i]->shape->type;
        enum nx_type updates = checker->instruction->operands[count + 1 + i]->shape->type;
        if (operand != updates)
            report_finding(checker, &mixed_scatter,
                           "a scatter of %s updates into %s is rejected before neuronx-cc 2.28",
                           nx_types[updates].name, nx_types[operand].name);
    }
}

/* A sort followed by a slice becomes a top-k whose k is the size of the sorted dimension. */
static void check_sliced_sort(struct checker *checker)
{
    constexpr int MAX_STEPS = 3;
    const struct hlo_instruction *source = checker->instruction->operands[0];
    for (int step = 0; step < MAX_STEPS &&
                       (source->opcode == HLO_GET_TUPLE_ELEMENT || source->opcode == HLO_REVERSE);
         step++)
        source = source->operands[0];
    if (source->opcode == HLO_SORT &&
        source->operands[0]->shape->dims[hlo_get_ints(source, HLO_ATTR_DIMENSIONS).items[0]] >
            MAX_TOP_K)
        report_finding(
            checker, &sort_as_top_k,
            "a sort of over 16,384 values followed by a slice can become a top-k, which is "
            "rejected "
            "at that size");
}

static bool has_empty_leaf(const struct hlo_shape *shape)
{
    for (size_t i = 0; i < shape->element_count; i++)
        if (has_empty_leaf(shape->elements[i]))
            return true;
    return hlo_is_array(shape) && hlo_count_elements(shape) == 0;
}

void check_known_issues(struct checker *checker)
{
    const struct hlo_instruction *instruction = checker->instruction;
    if (checker->in_entry && instruction == checker->computation->root &&
        has_empty_leaf(instruction->shape))
        report_finding(checker, &empty_output,
                       "an output with no elements can fail to link before neuronx-cc 2.29");
    switch (instruction->opcode) {
    case HLO_PARAMETER:
        if (checker->in_entry && hlo_is_array(instruction->shape) &&
            hlo_count_elements(instruction->shape) == 0)
            report_finding(checker, &empty_input,
                           "an input with no elements was rejected by neuronx-cc 2.14");
        break;
    case HLO_ERF:
        report_finding(
            checker, &erf_rejected,
            "erf was rejected by neuronx-cc 2.16 (Neuron SDK 2.21), and is known to compile from "
            "2.24");
        break;
    case HLO_SCATTER:
        check_scatter_types(checker);
        break;
    case HLO_ALL_REDUCE:
        if (has_multiply_combiner(instruction))
            report_finding(checker, &multiply_rejected,
                           "all-reduce with multiply is not supported");
        break;
    case HLO_REDUCE_SCATTER:
        if (has_multiply_combiner(instruction))
            report_finding(checker, &multiply_probably_rejected,
                           "reduce-scatter with multiply is probably not supported");
        break;
    case HLO_SLICE:
        check_sliced_sort(checker);
        break;
    default:
        break;
    }
}
