/* Rules on instructions that compile, but for which AWS's release notes or known issues list wrong
 * results. catalog.c lists the releases that each applies to. */
#include "rules.h"

#include "hlo/build.h"
#include "tensor/element.h"

#include <math.h>

/* Bounds every search along operands, so that the check stays linear. */
constexpr int MAX_SEARCH_DEPTH = 8;

/* Returns the instruction whose elements `value` only rearranges. */
static const struct hlo_instruction *skip_reindexing(const struct hlo_instruction *value)
{
    for (int depth = 0; depth < MAX_SEARCH_DEPTH && hlo_get_category(value) == HLO_CATEGORY_REINDEX;
         depth++)
        value = value->operands[0];
    return value;
}

/* Returns true if every element of `value` is one floating-point constant, which is set in `out`.
 */
static bool get_float_splat(const struct hlo_instruction *value, double *out)
{
    value = skip_reindexing(value);
    if (!value->literal || !nx_is_float(value->shape->type) ||
        hlo_count_elements(value->shape) != 1)
        return false;
    *out = nx_get_double(value->shape->type, value->literal[0], 0);
    return true;
}

static enum nx_type get_operand_type(const struct hlo_instruction *instruction)
{
    return instruction->operands[0]->shape->type;
}

static bool is_reduction_with(const struct hlo_instruction *reduce, enum hlo_opcode expected)
{
    enum hlo_opcode opcode = HLO_PARAMETER;
    return reduce->opcode == HLO_REDUCE && hlo_is_binary_combiner(reduce->callees[0], &opcode) &&
           opcode == expected;
}

/* ---- Conversion to integers ---- */

struct call_frame {
    const struct hlo_instruction *call;
    const struct call_frame *caller;
};

/* Returns true if every element of `value` is known to be an integer. `frame` is the call through
 * which the search entered the computation of `value`, or nullptr. */
static bool is_integral(const struct hlo_instruction *value, const struct call_frame *frame,
                        int depth)
{
    double constant = 0;
    if (depth == MAX_SEARCH_DEPTH)
        return false;
    if (get_float_splat(value, &constant))
        return constant == trunc(constant);
    value = skip_reindexing(value);
    if (nx_is_integer(value->shape->type) || value->shape->type == NX_PRED)
        return true;
    switch (value->opcode) {
    case HLO_CEIL:
    case HLO_FLOOR:
    case HLO_IOTA:
    case HLO_ROUND_NEAREST_AFZ:
    case HLO_ROUND_NEAREST_EVEN:
    case HLO_SIGN:
        return true;
    case HLO_CALL:
        return is_integral(value->callees[0]->root, &(struct call_frame){value, frame}, depth + 1);
    case HLO_PARAMETER:
        return frame &&
               is_integral(frame->call->operands[hlo_get_int(value, HLO_ATTR_PARAMETER_NUMBER)],
                           frame->caller, depth + 1);
    case HLO_ABS:
    case HLO_ADD:
    case HLO_CLAMP:
    case HLO_CONVERT:
    case HLO_MAXIMUM:
    case HLO_MINIMUM:
    case HLO_MULTIPLY:
    case HLO_NEGATE:
    case HLO_SELECT:
    case HLO_SUBTRACT:
        for (size_t i = 0; i < value->operand_count; i++)
            if (!is_integral(value->operands[i], frame, depth + 1))
                return false;
        return true;
    default:
        return false;
    }
}

static bool converts_fraction_to_integer(const struct hlo_instruction *convert)
{
    return nx_is_integer(convert->shape->type) && nx_is_float(get_operand_type(convert)) &&
           get_operand_type(convert) != NX_F8E8M0FNU &&
           !is_integral(convert->operands[0], nullptr, 0);
}

/* ---- Predicates for the other rules ---- */

static bool is_widened_bf16(const struct hlo_instruction *value)
{
    value = skip_reindexing(value);
    return value->opcode == HLO_CONVERT && value->shape->type == NX_F32 &&
           get_operand_type(value) == NX_BF16;
}

/* If both operands come from bf16, a bf16 multiplication loses nothing. */
static bool has_one_widened_operand(const struct hlo_instruction *dot)
{
    return get_operand_type(dot) == dot->operands[1]->shape->type &&
           is_widened_bf16(dot->operands[0]) != is_widened_bf16(dot->operands[1]);
}

static bool has_non_identity_initial_value(const struct hlo_instruction *reduce)
{
    const struct hlo_instruction *initial = reduce->operands[1];
    double value = 0;
    if (initial->literal && nx_is_integer(initial->shape->type))
        return is_reduction_with(reduce, HLO_ADD) &&
               nx_get_integer(initial->shape->type, initial->literal[0], 0) != 0;
    return get_float_splat(initial, &value) &&
           ((is_reduction_with(reduce, HLO_ADD) && value != 0) ||
            (is_reduction_with(reduce, HLO_MULTIPLY) && value != 1) ||
            (is_reduction_with(reduce, HLO_MAXIMUM) && isfinite(value)) ||
            (is_reduction_with(reduce, HLO_MINIMUM) && isfinite(value)));
}

static bool reduces_8_bit_integers(const struct hlo_instruction *reduce)
{
    return reduce->shape->type == NX_S8 || reduce->shape->type == NX_U8;
}

static bool multiplies_broadcast(const struct hlo_instruction *reduce)
{
    return is_reduction_with(reduce, HLO_MULTIPLY) && reduce->operands[0]->opcode == HLO_BROADCAST;
}

/* The reciprocal of a power of two is exact. */
static bool divides_by_inexact_constant(const struct hlo_instruction *divide)
{
    double divisor = 0;
    return (divide->shape->type == NX_BF16 || divide->shape->type == NX_F16) &&
           get_float_splat(divide->operands[1], &divisor) && fabs(frexp(divisor, &(int){0})) != 0.5;
}

static bool negates_float_ordering(const struct hlo_instruction *negation)
{
    const struct hlo_instruction *compare = negation->operands[0];
    return compare->opcode == HLO_COMPARE && nx_is_float(get_operand_type(compare)) &&
           hlo_get_int(compare, HLO_ATTR_DIRECTION) > HLO_NE;
}

static bool narrows_f32_sum(const struct hlo_instruction *convert)
{
    return convert->shape->type == NX_BF16 && get_operand_type(convert) == NX_F32 &&
           is_reduction_with(skip_reindexing(convert->operands[0]), HLO_ADD);
}

static bool converts_constant_to_pred(const struct hlo_instruction *convert)
{
    return convert->shape->type == NX_PRED && nx_is_integer(get_operand_type(convert)) &&
           skip_reindexing(convert->operands[0])->opcode == HLO_CONSTANT;
}

static bool narrows_integer(const struct hlo_instruction *convert)
{
    unsigned bits = nx_types[convert->shape->type].bits;
    return nx_is_integer(convert->shape->type) && nx_is_integer(get_operand_type(convert)) &&
           bits < 32 && bits < nx_types[get_operand_type(convert)].bits;
}

static bool shifts_scalar_by_tensor(const struct hlo_instruction *shift)
{
    return skip_reindexing(shift->operands[0])->shape->rank == 0 &&
           skip_reindexing(shift->operands[1])->shape->rank > 0;
}

static bool has_dilation_above_kernel_size(const struct hlo_instruction *convolution)
{
    struct hlo_ints sizes = hlo_get_ints(convolution, HLO_ATTR_WINDOW_SIZE);
    struct hlo_ints input = hlo_get_ints(convolution, HLO_ATTR_BASE_DILATION);
    struct hlo_ints kernel = hlo_get_ints(convolution, HLO_ATTR_WINDOW_DILATION);
    for (size_t i = 0; i < sizes.count; i++)
        if ((i < input.count && input.items[i] > sizes.items[i]) ||
            (i < kernel.count && kernel.items[i] > sizes.items[i]))
            return true;
    return false;
}

static bool has_infinite_lower_bound(const struct hlo_instruction *clamp)
{
    double bound = 0;
    return get_float_splat(clamp->operands[0], &bound) && isinf(bound);
}

#define WARNING(name, remedy) {TARGET_WARNING, name, nullptr, remedy}
#define FIXED(name, remedy) WARNING(name, remedy ", or upgrade neuronx-cc")
#define TRIGONOMETRIC                                                                              \
    nullptr, FIXED("trigonometric-accuracy", "reduce the angle modulo 2 pi first"),                \
        "sine, cosine and tan lose accuracy for large angles before neuronx-cc 2.29"

static const struct wrong_result {
    enum hlo_opcode opcode;
    bool (*is_affected)(const struct hlo_instruction *instruction); /* nullptr if always */
    struct rule rule;
    const char *cause;
} wrong_results[] = {
    {HLO_CONVERT, converts_fraction_to_integer,
     WARNING("float-to-integer-rounding", "truncate the value before converting it"),
     "the device converts a float to the nearest integer, where XLA truncates: 2.7 gives 3, not 2"},
    {HLO_DOT, has_one_widened_operand,
     WARNING("bf16-operand-precision", "convert that operand to f32 outside the compiled function"),
     "an f32 dot can run at bf16 precision if one operand is converted from bf16, even with "
     "--auto-cast=none"},

    {HLO_REDUCE, has_non_identity_initial_value,
     FIXED("reduce-initial-value", "combine the initial value with the result afterwards"),
     "a reduce can ignore its initial value before neuronx-cc 2.29"},
    {HLO_REDUCE, reduces_8_bit_integers, FIXED("int8-reduction", "reduce in f32"),
     "a reduce of 8-bit integers can lose precision before neuronx-cc 2.29"},
    {HLO_SINE, TRIGONOMETRIC},
    {HLO_COSINE, TRIGONOMETRIC},
    {HLO_TAN, TRIGONOMETRIC},
    {HLO_DIVIDE, divides_by_inexact_constant, FIXED("constant-division", "divide in f32"),
     "a bf16 or f16 division by a constant uses a rounded reciprocal before neuronx-cc 2.29"},
    {HLO_ROUND_NEAREST_AFZ, nullptr, FIXED("round-half-away", "round to the nearest even integer"),
     "round-nearest-afz gives 1 just below 0.5, and +0 for -0, before neuronx-cc 2.29"},
    {HLO_NOT, negates_float_ordering, FIXED("negated-comparison", "test for NaN separately"),
     "a negated comparison is wrong for NaN before neuronx-cc 2.29"},
    {HLO_CONVERT, narrows_f32_sum, FIXED("sum-precision", "keep the sum in f32"),
     "an f32 sum that is converted to bf16 can accumulate in reduced precision before neuronx-cc "
     "2.29"},
    {HLO_CONVERT, converts_constant_to_pred, FIXED("constant-to-pred", "compare it with 0"),
     "a nonzero integer constant can convert to false before neuronx-cc 2.29"},

    {HLO_CONVERT, narrows_integer, FIXED("narrowing-saturates", "clamp the values first"),
     "converting to a narrower integer type saturates before neuronx-cc 2.28, where XLA wraps"},
    {HLO_REDUCE, multiplies_broadcast, FIXED("broadcast-product", "compute a power instead"),
     "a product over a broadcast can be wrong before neuronx-cc 2.28"},
    {HLO_SHIFT_RIGHT_ARITHMETIC, shifts_scalar_by_tensor,
     FIXED("scalar-shift", "pass the shifted value as a tensor"),
     "an arithmetic right shift of a scalar by a tensor can be wrong before neuronx-cc 2.28"},

    {HLO_SELECT_AND_SCATTER, nullptr, FIXED("select-and-scatter-bounds", "pad the input first"),
     "select-and-scatter can be wrong at the boundaries before neuronx-cc 2.25"},
    {HLO_CONVOLUTION, has_dilation_above_kernel_size,
     FIXED("dilation-above-kernel-size", "dilate with an interior pad"),
     "a convolution whose dilation exceeds its kernel size can be wrong before neuronx-cc 2.25"},
    {HLO_CLAMP, has_infinite_lower_bound, FIXED("infinite-clamp", "use minimum instead"),
     "a clamp can replace -inf with a finite constant before neuronx-cc 2.24"},
};

void check_wrong_results(struct checker *checker)
{
    for (size_t i = 0; i < NX_COUNT(wrong_results); i++) {
        const struct wrong_result *row = &wrong_results[i];
        if (row->opcode == checker->instruction->opcode &&
            (!row->is_affected || row->is_affected(checker->instruction)))
            report_finding(checker, &row->rule, "%s", row->cause);
    }
}
