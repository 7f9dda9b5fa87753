/* Rules on custom calls: the targets that AWS's compiler recognizes, and their constraints. */
#include "rules.h"

#include "hlo/frontend.h"
#include "hlo/lapack.h"
#include "hlo/sharding.h"

#include <inttypes.h>
#include <string.h>

static const struct rule unknown_target = {TARGET_ERROR, "unknown-custom-call", "NCC_EVRF015",
                                           "express it in standard operations, or as an NKI "
                                           "kernel; trace for Neuron, not for a CPU or GPU"};
static const struct rule lowered_for_cpu = {TARGET_ERROR, "unknown-custom-call", "NCC_EVRF015",
                                            HLO_LAPACK_HINT};
static const struct rule compiled_already = {TARGET_ERROR, "unknown-custom-call", "NCC_EVRF015",
                                             "pass the model that the NEFF was compiled from"};
static const struct rule annotation = {
    TARGET_WARNING, "framework-custom-call", "NCC_EVRF015",
    "let the framework call the compiler, so that XLA can remove it first"};
static const struct rule host_callback = {
    TARGET_WARNING, "host-callback", nullptr,
    "move it out of the compiled function, or test it on the device"};
static const struct rule integer_top_k = {TARGET_ERROR, "integer-top-k", "NCC_EVRF013",
                                          "convert the input to f32"};
static const struct rule large_top_k = {
    TARGET_ERROR, "top-k-too-large", "NCC_EVRF014",
    "compute the top k of slices of the input, and merge the results"};
static const struct rule wide_top_k = {
    TARGET_WARNING, "top-k-too-wide", "NCC_IXCG839",
    "compute the top k of slices of the input and merge the results, or upgrade neuronx-cc"};
/* Reported for a boundary marker in neuronx-cc 2.25, and inferred for the other targets. */
static const struct rule tuple_operand = {TARGET_WARNING, "tuple-operand", "NCC_ETUP002",
                                          "pass the tuple's elements as separate operands"};
static const struct rule resize_rejected = {
    TARGET_ERROR, "resize-refused", nullptr,
    "resize by the nearest neighbor or on the CPU, or upgrade neuronx-cc"};

constexpr int MAX_TOP_K_ROWS = 128;

void check_top_k(struct checker *checker)
{
    const struct hlo_instruction *instruction = checker->instruction;
    if (instruction->operand_count == 0)
        return;
    const char *name = instruction->opcode == HLO_TOPK ? "topk" : "AwsNeuronTopK";
    const struct hlo_shape *input = instruction->operands[0]->shape, *result = instruction->shape;
    if (input->type == NX_S32 || input->type == NX_S64)
        report_finding(checker, &integer_top_k, "%s is not supported on type %s", name,
                       nx_types[input->type].name);
    const struct hlo_shape *values = result->element_count > 0 ? result->elements[0] : result;
    int64_t k = values->rank > 0 ? values->dims[values->rank - 1] : 0;
    if (k > MAX_TOP_K)
        report_finding(checker, &large_top_k, "%s has k = %" PRId64 ", above the limit of %d", name,
                       k, MAX_TOP_K);
    int64_t row_size = input->rank > 0 ? input->dims[input->rank - 1] : 0;
    if (row_size > MAX_TOP_K ||
        (row_size > 0 && hlo_count_elements(input) / (uint64_t)row_size > MAX_TOP_K_ROWS))
        report_finding(checker, &wide_top_k,
                       "%s of over 128 rows, or of rows above 16,384 elements, can fail before "
                       "neuronx-cc 2.29",
                       name);
}

static void check_resize_bilinear(struct checker *checker)
{
    report_finding(checker, &resize_rejected,
                   "custom call ResizeBilinear was rejected by neuronx-cc 2.15 (Neuron SDK 2.20)");
}

static void check_tuple_operands(struct checker *checker)
{
    for (size_t i = 0; i < checker->instruction->operand_count; i++)
        if (checker->instruction->operands[i]->shape->type == NX_TUPLE)
            report_finding(checker, &tuple_operand,
                           "a custom call with a tuple operand was rejected by neuronx-cc 2.25");
}

static void check_wrapped_neff(struct checker *checker)
{
    report_finding(checker, &compiled_already,
                   "custom call AwsNeuronNeff wraps a NEFF that is already compiled");
}

/* JAX's plugin runs XLA's partitioner, which removes these, before it calls AWS's compiler. JAX
 * writes them even for one device, as for every typed PRNG key. */
static void check_annotation(struct checker *checker)
{
    /* A call that the StableHLO reader generated is not in the model. */
    if (checker->framework == FRAMEWORK_JAX ||
        hlo_get_frontend_attribute(checker->instruction, HLO_GENERATED_MARKER))
        return;
    report_finding(checker, &annotation,
                   "custom call %s is an XLA annotation, and not in AWS's list",
                   hlo_get_string(checker->instruction, HLO_ATTR_CUSTOM_CALL_TARGET));
}

static void check_host_callback(struct checker *checker)
{
    const char *name = strchr(hlo_get_string(checker->instruction, HLO_ATTR_BACKEND_CONFIG), ' ');
    report_finding(checker, &host_callback, "%.60s runs on the host, and the device may lack it",
                   name ? nx_make_printable(checker->arena, name + 1) : "a callback");
}

static void check_unlisted(struct checker *checker)
{
    struct nx_bytes name = hlo_get_bytes(checker->instruction, HLO_ATTR_CUSTOM_CALL_TARGET);
    char display_name[128];
    nx_escape_text(display_name, sizeof display_name, (const char *)name.data, name.size);
    report_finding(
        checker, hlo_is_lapack_call(checker->instruction) ? &lowered_for_cpu : &unknown_target,
        "custom call target '%s' is not one that AWS's compiler recognizes", display_name);
}

#define ACCEPTED nullptr
#define CHECKED(function) function
#define UNLISTED check_unlisted
#define CUSTOM_CALL(name, aws, host) {name, aws},

static const struct {
    const char *name;
    void (*check)(struct checker *checker);
} targets[] = {
#include "hlo/custom_calls.def"
};

void check_custom_call(struct checker *checker)
{
    check_tuple_operands(checker);
    struct nx_bytes name = hlo_get_bytes(checker->instruction, HLO_ATTR_CUSTOM_CALL_TARGET);
    for (size_t i = 0; i < NX_COUNT(targets); i++)
        if (strlen(targets[i].name) == name.size &&
            memcmp(targets[i].name, name.data, name.size) == 0) {
            if (targets[i].check)
                targets[i].check(checker);
            return;
        }
    check_unlisted(checker);
}
