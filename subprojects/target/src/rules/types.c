/* Rules on element types and dynamic shapes. A value is reported at its producer, and not at each
 * tuple or call that forwards it. */
#include "rules.h"

#include "target/operators.h"
#include "tensor/element.h"

static const char complex_remedy[] = "keep real and imaginary parts in separate tensors, or do the "
                                     "complex arithmetic on the CPU";

static const struct rule dynamic_shape = {TARGET_ERROR, "dynamic-shape", "NCC_EMOD025",
                                          "pad or bucket the data to fixed sizes"};
static const struct rule complex_type = {TARGET_ERROR, "complex-type", "NCC_EVRF004",
                                         complex_remedy};
static const struct rule recent_complex = {TARGET_WARNING, "complex-needs-recent-compiler",
                                           "NCC_EVRF004", complex_remedy};
static const struct rule fnuz_type = {TARGET_ERROR, "unsupported-type", "NCC_EVRF005",
                                      "convert the data to f8e5m2, bf16 or f16 before tracing"};
static const struct rule fp8_unsupported = {TARGET_ERROR, "unsupported-type", "NCC_EVRF051",
                                            "target trn3, or, if no magnitude is above 240, pass "
                                            "--experimental-unsafe-fp8e4m3fn-as-fp8e4m3"};
static const struct rule fp8_relabelled = {TARGET_WARNING, "fp8-relabelled", nullptr,
                                           "scale the data so that no magnitude is above 240"};
static const char mixed_fp8_remedy[] = "use only one of the two types in the model";
static const struct rule mixed_fp8 = {TARGET_ERROR, "mixed-fp8", "NCC_EOCP001", mixed_fp8_remedy};
static const struct rule mixed_fp8_relabelled = {TARGET_WARNING, "mixed-fp8", "NCC_EOCP001",
                                                 mixed_fp8_remedy};
static const struct rule mixed_fp8_unchecked = {TARGET_WARNING, "mixed-fp8-unchecked", nullptr,
                                                mixed_fp8_remedy};
static const char block_scale_remedy[] =
    "bitcast between the scale and u8, and compute with that exponent";
static const struct rule block_scale_convert = {TARGET_ERROR, "block-scale-convert", "NCC_EXCG002",
                                                block_scale_remedy};
static const struct rule block_scale_unchecked = {TARGET_WARNING, "block-scale-unchecked", nullptr,
                                                  block_scale_remedy};
static const struct rule no_codegen_type = {TARGET_ERROR, "unsupported-type", "NCC_ESPP004",
                                            "use f32 or bf16 in the model"};
static const struct rule undocumented_type = {TARGET_WARNING, "undocumented-type", nullptr,
                                              "if the compile fails, use a type of 8 bits or more"};
static const struct rule narrowed_on_trn1 = {
    TARGET_WARNING, "int64-narrowed", nullptr,
    "use 32-bit integers in the model (aws-neuron-sdk issue 937)"};
static const struct rule narrowed = {
    TARGET_WARNING, "int64-narrowed", nullptr,
    "use 32-bit integers in the model (aws-neuron-sdk issue 937), or pass --native-int64=enabled"};
static const char wide_constant_remedy[] =
    "use a constant that fits 32 bits, or, from trn2 on, pass "
    "--native-int64=enabled";
static const struct rule wide_unsigned = {TARGET_ERROR, "wide-constant", "NCC_ESFH002",
                                          wide_constant_remedy};
static const struct rule wide_signed = {TARGET_WARNING, "wide-constant", nullptr,
                                        wide_constant_remedy};

static bool is_forwarding_instruction(const struct checker *checker)
{
    switch (checker->instruction->opcode) {
    case HLO_PARAMETER:
        return !checker->in_entry;
    case HLO_CALL:
    case HLO_CONDITIONAL:
    case HLO_FUSION:
    case HLO_GET_TUPLE_ELEMENT:
    case HLO_OPT_BARRIER:
    case HLO_TUPLE:
    case HLO_WHILE:
        return true;
    default:
        return false;
    }
}

static bool is_within_32_bits(const struct hlo_shape *shape, const void *values)
{
    int64_t minimum = shape->type == NX_S64 ? INT32_MIN : 0;
    int64_t maximum = shape->type == NX_S64 ? INT32_MAX : UINT32_MAX;
    for (size_t i = 0, count = hlo_count_elements(shape); i < count; i++) {
        int64_t value = nx_get_integer(shape->type, values, i);
        if (value < minimum || value > maximum)
            return false;
    }
    return true;
}

/* The state of rng-bit-generator is u64[2] by definition, and JAX bitcasts its keys to that. */
static bool is_rng_state(const struct hlo_instruction *instruction, const struct hlo_shape *shape)
{
    return shape->type == NX_U64 && hlo_count_elements(shape) == 2 &&
           (instruction->opcode == HLO_RNG_BIT_GENERATOR ||
            instruction->opcode == HLO_BITCAST_CONVERT);
}

static void check_int64(struct checker *checker, const struct hlo_shape *shape, const void *values)
{
    bool can_be_native = checker->options->target.generation >= TARGET_TRN2;
    if ((can_be_native && checker->options->native_int64) ||
        is_rng_state(checker->instruction, shape))
        return;
    report_finding(
        checker, can_be_native ? &narrowed : &narrowed_on_trn1,
        "64-bit integers are truncated to 32 bits, and indexing them has produced wrong values "
        "even when "
        "they fit");
    if (values && !is_within_32_bits(shape, values))
        report_finding(checker, shape->type == NX_U64 ? &wide_unsigned : &wide_signed,
                       "a constant of type %s does not fit 32 bits", nx_types[shape->type].name);
}

static void check_f8e4m3fn(struct checker *checker)
{
    if (checker->options->relabel_fp8)
        report_finding(checker, &fp8_relabelled,
                       "f8e4m3fn is read as f8e4m3, whose largest finite value is 240");
    else if (checker->options->target.generation < TARGET_TRN3)
        report_finding(checker, &fp8_unsupported, "type f8e4m3fn is not supported on %s",
                       checker->options->target.name);
}

/* Reports each f8e4m3 or f8e4m3fn value that follows a value of the other type. */
static void check_fp8_mixture(struct checker *checker, enum nx_type type)
{
    if (type != NX_F8E4M3 && type != NX_F8E4M3FN)
        return;
    if (type == NX_F8E4M3 ? checker->has_f8e4m3fn : checker->has_f8e4m3) {
        /* AWS's pages disagree on whether relabelling avoids the error. */
        bool is_relabelled = checker->options->relabel_fp8;
        report_finding(checker, is_relabelled ? &mixed_fp8_relabelled : &mixed_fp8,
                       "a module cannot have both f8e4m3 and f8e4m3fn values");
        if (!is_relabelled)
            report_finding(
                checker, &mixed_fp8_unchecked,
                "mixing f8e4m3 and f8e4m3fn can give wrong values before neuronx-cc 2.29");
    }
    if (!checker->downgrade_reason)
        *(type == NX_F8E4M3 ? &checker->has_f8e4m3 : &checker->has_f8e4m3fn) = true;
}

static void check_array(struct checker *checker, const struct hlo_shape *shape, const void *values)
{
    const char *name = nx_types[shape->type].name;
    if (checker->options->upcast_to_fp32 && nx_is_float(shape->type))
        return;
    check_fp8_mixture(checker, shape->type);
    switch (shape->type) {
    case NX_S64:
    case NX_U64:
        check_int64(checker, shape, values);
        break;
    case NX_F8E4M3FN:
        check_f8e4m3fn(checker);
        break;
    case NX_F8E4M3FNUZ:
    case NX_F8E4M3B11FNUZ:
    case NX_F8E5M2FNUZ:
        report_finding(checker, &fnuz_type, "type %s is not supported", name);
        break;
    case NX_F4E2M1FN:
    case NX_F64:
        report_finding(checker, &no_codegen_type, "type %s is not supported", name);
        break;
    case NX_C64:
        /* Most releases reject c64, so warn if the release is unspecified. */
        if (checker->options->release < 27)
            report_finding(checker, checker->options->release ? &complex_type : &recent_complex,
                           "type c64 is rejected before neuronx-cc 2.27");
        break;
    case NX_C128:
        report_finding(checker, &complex_type, "type %s is not supported", name);
        break;
    default:
        if (shape->type != NX_PRED && nx_types[shape->type].bits < 8)
            report_finding(checker, &undocumented_type, "type %s is not documented either way",
                           name);
    }
}

/* `literal` points to the values of the first leaf of `shape`, or is nullptr. */
static void check_leaves(struct checker *checker, const struct hlo_shape *shape,
                         const void *const *literal)
{
    if (hlo_is_array(shape))
        check_array(checker, shape, literal ? *literal : nullptr);
    size_t leaf = 0;
    for (size_t i = 0; i < shape->element_count; i++) {
        check_leaves(checker, shape->elements[i], literal ? literal + leaf : nullptr);
        leaf += shape->elements[i]->leaf_count;
    }
}

static bool is_c64_operation(const struct hlo_instruction *instruction)
{
    if (instruction->opcode == HLO_COPY || instruction->opcode == HLO_CONSTANT ||
        instruction->opcode == HLO_PARAMETER)
        return false;
    for (size_t i = 0; i < instruction->operand_count; i++)
        if (instruction->operands[i]->shape->type == NX_C64)
            return true;
    return instruction->shape->type == NX_C64;
}

/* A convert between f8e8m0fnu and another one-byte type is supported: it copies the byte. */
static void check_block_scale_convert(struct checker *checker)
{
    enum nx_type source = checker->instruction->operands[0]->shape->type;
    enum nx_type result = checker->instruction->shape->type;
    if ((source != NX_F8E8M0FNU && result != NX_F8E8M0FNU) ||
        (nx_types[source].bits <= 8 && nx_types[result].bits <= 8))
        return;
    report_finding(checker, &block_scale_convert, "a convert from %s to %s is not supported",
                   nx_types[source].name, nx_types[result].name);
    report_finding(checker, &block_scale_unchecked,
                   "a convert treats f8e8m0fnu as an integer before neuronx-cc 2.29");
}

void check_types(struct checker *checker)
{
    const struct hlo_instruction *instruction = checker->instruction;
    if (is_forwarding_instruction(checker))
        return;
    if (instruction->shape->dynamic)
        report_finding(checker, &dynamic_shape, "dynamic shapes are not supported");
    if (instruction->opcode == HLO_CONVERT && !checker->options->upcast_to_fp32)
        check_block_scale_convert(checker);
    if (instruction->opcode != HLO_UNKNOWN && is_c64_operation(instruction) &&
        !target_get_operator(instruction->opcode, &checker->options->target).supports_c64)
        report_finding(checker, &complex_type, "%s is not supported on type c64",
                       hlo_opcodes[instruction->opcode].name);
    else
        check_leaves(checker, instruction->shape, instruction->literal);
}
