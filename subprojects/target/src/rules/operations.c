/* Rules on opcodes: those that the operator table marks as unsupported, and the conditions of the
 * restricted ones. */
#include "rules.h"

#include "hlo/build.h"
#include "hlo/unknown.h"
#include "target/operators.h"

#include <inttypes.h>

static const struct rule undocumented = {TARGET_WARNING, "undocumented-opcode", nullptr,
                                         "if the compile fails here, use other operations"};
static const struct rule unknown_attribute = {TARGET_WARNING, "unknown-attribute", nullptr,
                                              "an older compiler may ignore or reject it; if it "
                                              "changes no value, the host back end continues "
                                              "with --ignore-unknown-attributes"};
static const struct rule unknown_type = {
    TARGET_WARNING, "unknown-type", nullptr,
    "use a type such as f32, bf16 or s32; if it is from a newer XLA, upgrade nxcc"};
static const struct rule host_only = {TARGET_ERROR, "host-only-opcode", "NCC_EVRF001",
                                      "pass the framework's model, not a module dumped by nxcc"};
static const struct rule both_dilations = {TARGET_ERROR, "convolution-dilation", "NCC_EVRF010",
                                           "dilate the input beforehand, with an interior pad"};
static const struct rule strided_dilation = {TARGET_ERROR, "convolution-dilation", "NCC_EVRF011",
                                             "convolve with stride 1, then slice the result"};
static const struct rule base_dilation = {TARGET_ERROR, "reduce-window-form", "NCC_EVRF017",
                                          "dilate the input beforehand, with an interior pad"};
static const struct rule window_dilation = {TARGET_ERROR, "reduce-window-form", "NCC_EVRF018",
                                            "combine strided slices instead"};
static const struct rule window_inputs = {TARGET_ERROR, "reduce-window-form", "NCC_EVRF019",
                                          "use one reduce-window for each input"};
static const struct rule reduce_form = {TARGET_WARNING, "reduce-form", nullptr,
                                        "if the compile fails here, use simple sums, products, "
                                        "minima or maxima"};
static const struct rule variadic_reduce = {
    TARGET_WARNING, "reduce-form", "NCC_ISPP027",
    "reduce one input at a time; for argmax, take the smallest index at which the maximum occurs"};
static const struct rule gather_bounds = {TARGET_ERROR, "iota-out-of-bounds", "NCC_EVRF056",
                                          "check the model's sizes, such as its position table "
                                          "against the sequence length"};
static const struct rule scatter_bounds = {TARGET_ERROR, "iota-out-of-bounds", "NCC_EVRF031",
                                           "make the iota no longer than the dimension"};
static const struct rule gather_form = {TARGET_WARNING, "gather-form", nullptr,
                                        "if the compile fails here, gather single elements of "
                                        "that dimension"};
static const struct rule integer_scatter = {TARGET_ERROR, "integer-scatter", "NCC_EVRF016",
                                            "convert the data to f32 for the scatter"};
static const struct rule rng_algorithm = {TARGET_ERROR, "rng-algorithm", "NCC_EVRF006",
                                          "leave the algorithm at the framework's default"};
static const struct rule rng_distribution = {
    TARGET_WARNING, "rng-distribution", nullptr,
    "if the compile fails here, transform uniform samples"};
static const struct rule shift_width = {TARGET_ERROR, "shift-width", "NCC_EVRF022",
                                        "convert the operands to s32 or u32"};
static const struct rule sort_comparator = {TARGET_WARNING, "sort-comparator", nullptr,
                                            "if the compile fails here, sort by a single key"};
static const struct rule trip_count = {
    TARGET_WARNING, "loop-trip-count", nullptr,
    "loop a fixed number of times, and mask the extra iterations"};

static const struct lossy_downcast {
    enum target_downcast permission;
    const char *code, *effect, *remedy;
} lossy_downcasts[] = {
#define THROUGH_F32 "goes through f32, which is exact only up to 2^24"
#define ALLOW(downcast_name)                                                                       \
    "convert the operands in the model, or accept the loss with "                                  \
    "--implicit-integer-downcast=" downcast_name
    {TARGET_DOWNCAST_DOT, "NCC_EVRF035", THROUGH_F32, ALLOW("dot")},
    {TARGET_DOWNCAST_SCATTER, "NCC_EVRF060", THROUGH_F32, ALLOW("scatter")},
    {TARGET_DOWNCAST_ALL_REDUCE, "NCC_EVRF061", THROUGH_F32, ALLOW("all_reduce")},
    {TARGET_DOWNCAST_REDUCE_SCATTER, "NCC_EVRF063", THROUGH_F32, ALLOW("reduce_scatter")},
    {TARGET_DOWNCAST_POW, "NCC_EVRF062", "goes through 32 bits", ALLOW("pow")},
};

static const char *get_opcode_name(const struct checker *checker)
{
    return hlo_get_opcode_name(checker->instruction);
}

static bool is_constant(const struct checker *checker, size_t operand)
{
    return checker->usage[checker->instruction->operands[operand]->index] & USAGE_CONSTANT;
}

static unsigned get_integer_bits(const struct checker *checker, size_t operand)
{
    enum nx_type type = checker->instruction->operands[operand]->shape->type;
    return nx_is_integer(type) ? nx_types[type].bits : 0;
}

static bool has_value_above_one(const struct checker *checker, enum hlo_attribute_key key)
{
    struct hlo_ints list = hlo_get_ints(checker->instruction, key);
    for (size_t i = 0; i < list.count; i++)
        if (list.items[i] > 1)
            return true;
    return false;
}

static bool is_arithmetic_combiner(const struct hlo_computation *combiner, bool allow_logical)
{
    enum hlo_opcode opcode = HLO_PARAMETER;
    return hlo_is_binary_combiner(combiner, &opcode) &&
           (opcode == HLO_ADD || opcode == HLO_MULTIPLY || opcode == HLO_MINIMUM ||
            opcode == HLO_MAXIMUM || (allow_logical && (opcode == HLO_AND || opcode == HLO_OR)));
}

static void check_lossy_downcast(struct checker *checker, enum target_downcast permission,
                                 size_t operand)
{
    unsigned bits = get_integer_bits(checker, operand);
    if (bits < (permission == TARGET_DOWNCAST_POW ? 64 : 32))
        return;
    const struct lossy_downcast *downcast = lossy_downcasts;
    while (downcast->permission != permission)
        downcast++;
    bool always_allowed = permission == TARGET_DOWNCAST_DOT && bits == 32 &&
                          checker->options->target.generation == TARGET_TRN1;
    struct rule rule = {TARGET_WARNING, "integer-downcast", downcast->code,
                        "make sure that the values are small enough"};
    if ((checker->options->forbidden_downcasts & permission) && !always_allowed) {
        rule.severity = TARGET_ERROR;
        rule.remedy = downcast->remedy;
    }
    report_finding(checker, &rule, "%s of %u-bit integers %s", get_opcode_name(checker), bits,
                   downcast->effect);
}

static void check_lossy_operands(struct checker *checker, enum target_downcast permission)
{
    /* The scalar that torch-xla threads through a collective carries no data. */
    bool has_token_scalar =
        hlo_has_trait(checker->instruction, HLO_COLLECTIVE) &&
        checker->instruction->operand_count > 1 &&
        checker->instruction->operands[checker->instruction->operand_count - 1]->shape->rank == 0;
    for (size_t i = 0; i < checker->instruction->operand_count - has_token_scalar; i++)
        check_lossy_downcast(checker, permission, i);
}

static void check_convolution(struct checker *checker)
{
    if (!has_value_above_one(checker, HLO_ATTR_BASE_DILATION))
        return;
    if (has_value_above_one(checker, HLO_ATTR_WINDOW_DILATION))
        report_finding(checker, &both_dilations,
                       "convolution cannot dilate both its input and its kernel");
    if (has_value_above_one(checker, HLO_ATTR_WINDOW_STRIDE))
        report_finding(checker, &strided_dilation,
                       "convolution cannot both dilate its input and have strides");
}

static void check_reduce_window(struct checker *checker)
{
    if (has_value_above_one(checker, HLO_ATTR_BASE_DILATION))
        report_finding(checker, &base_dilation, "reduce-window cannot dilate its input");
    if (has_value_above_one(checker, HLO_ATTR_WINDOW_DILATION))
        report_finding(checker, &window_dilation, "reduce-window cannot dilate its window");
    if (checker->instruction->operand_count != 2)
        report_finding(checker, &window_inputs, "reduce-window cannot take several inputs");
}

/* Undocumented forms are known to have compiled, so these findings are warnings. */
static void check_reduce(struct checker *checker)
{
    if (checker->instruction->operand_count > 2)
        report_finding(
            checker, &variadic_reduce,
            "a reduce of several inputs, such as argmax, was rejected by neuronx-cc 2.25, "
            "though it has compiled in other reports");
    else if (!is_arithmetic_combiner(checker->instruction->callees[0], true))
        report_finding(checker, &reduce_form,
                       "reduce is documented only for add, multiply, minimum and maximum");
    else if (!is_constant(checker, 1))
        report_finding(checker, &reduce_form,
                       "reduce is documented only with a constant initial value");
}

/* Returns the length of the iota that produces `indices`, or 0 if there is none. */
static int64_t get_iota_length(const struct hlo_instruction *indices)
{
    constexpr int MAX_STEPS = 8;
    for (int step = 0; step < MAX_STEPS && hlo_count_elements(indices->shape) > 0; step++) {
        enum hlo_opcode opcode = indices->opcode;
        if (!nx_is_integer(indices->shape->type) || nx_types[indices->shape->type].bits < 32)
            break;
        if (opcode == HLO_IOTA)
            return indices->shape->dims[hlo_get_ints(indices, HLO_ATTR_DIMENSIONS).items[0]];
        if (opcode != HLO_RESHAPE && opcode != HLO_BROADCAST && opcode != HLO_CONVERT &&
            opcode != HLO_COPY && opcode != HLO_TRANSPOSE)
            break;
        indices = indices->operands[0];
    }
    return 0;
}

static void check_iota_indices(struct checker *checker, const struct rule *rule, size_t indices)
{
    struct hlo_ints indexed = hlo_get_ints(checker->instruction, HLO_ATTR_INDEX_MAP);
    if (indexed.count != 1)
        return;
    int64_t length = get_iota_length(checker->instruction->operands[indices]);
    int64_t size = checker->instruction->operands[0]->shape->dims[indexed.items[0]];
    if (length > size)
        report_finding(checker, rule,
                       "%s indexes a dimension of size %" PRId64 " with an iota of length %" PRId64,
                       get_opcode_name(checker), size, length);
}

static void check_gather(struct checker *checker)
{
    check_iota_indices(checker, &gather_bounds, 1);
    struct hlo_ints indexed = hlo_get_ints(checker->instruction, HLO_ATTR_INDEX_MAP);
    for (size_t i = 0; i < indexed.count; i++)
        if (hlo_ints_find(hlo_get_ints(checker->instruction, HLO_ATTR_COLLAPSED_DIMS),
                          indexed.items[i]) < 0)
            report_finding(checker, &gather_form,
                           "gather is not documented for windows along an indexed dimension");
}

static void check_scatter(struct checker *checker)
{
    check_iota_indices(checker, &scatter_bounds, checker->instruction->operand_count / 2);
    enum nx_type type = checker->instruction->operands[0]->shape->type;
    if (!is_arithmetic_combiner(checker->instruction->callees[0], false))
        return;
    /* The rejection is documented for all integer types, but later releases downcast those of 32
     * bits or more. */
    if (get_integer_bits(checker, 0) >= 32)
        check_lossy_downcast(checker, TARGET_DOWNCAST_SCATTER, 0);
    else if (type == NX_PRED || nx_is_integer(type))
        report_finding(checker, &integer_scatter, "scatter cannot combine %s values",
                       nx_types[type].name);
}

static void check_sort(struct checker *checker)
{
    const struct hlo_instruction *root = checker->instruction->callees[0]->root;
    if (root->opcode != HLO_COMPARE || hlo_get_int(root, HLO_ATTR_DIRECTION) <= HLO_NE ||
        root->operands[0]->opcode != HLO_PARAMETER || root->operands[1]->opcode != HLO_PARAMETER)
        report_finding(checker, &sort_comparator,
                       "sort is known to compile only with a single ordering compare");
}

static void check_conditions(struct checker *checker)
{
    const struct hlo_instruction *instruction = checker->instruction;
    switch (instruction->opcode) {
    case HLO_ALL_REDUCE:
        check_lossy_operands(checker, TARGET_DOWNCAST_ALL_REDUCE);
        break;
    case HLO_CONVOLUTION:
        check_convolution(checker);
        break;
    case HLO_DOT:
        check_lossy_operands(checker, TARGET_DOWNCAST_DOT);
        break;
    case HLO_GATHER:
        check_gather(checker);
        break;
    case HLO_POWER:
        check_lossy_operands(checker, TARGET_DOWNCAST_POW);
        break;
    case HLO_REDUCE:
        check_reduce(checker);
        break;
    case HLO_REDUCE_SCATTER:
        check_lossy_operands(checker, TARGET_DOWNCAST_REDUCE_SCATTER);
        break;
    case HLO_REDUCE_WINDOW:
        check_reduce_window(checker);
        break;
    case HLO_RNG:
        if (hlo_get_int(instruction, HLO_ATTR_DISTRIBUTION) != HLO_RNG_UNIFORM)
            report_finding(checker, &rng_distribution,
                           "rng is documented only for the uniform distribution");
        break;
    case HLO_RNG_BIT_GENERATOR:
        if (hlo_get_int(instruction, HLO_ATTR_RNG_ALGORITHM) != HLO_RNG_DEFAULT)
            report_finding(checker, &rng_algorithm,
                           "rng-bit-generator supports only the algorithm rng_default");
        break;
    case HLO_SCATTER:
        check_scatter(checker);
        break;
    case HLO_SHIFT_RIGHT_ARITHMETIC:
        if (get_integer_bits(checker, 0) != 32)
            report_finding(checker, &shift_width,
                           "shift-right-arithmetic is not supported on type %s",
                           nx_types[instruction->shape->type].name);
        break;
    case HLO_SORT:
        check_sort(checker);
        break;
    case HLO_WHILE:
        if (!compute_trip_count(instruction, &(uint64_t){0}))
            report_finding(checker, &trip_count,
                           "while needs a trip count known at compile time, and none is evident");
        break;
    default:
        break;
    }
}

static void check_unsupported(struct checker *checker, const struct target_operator *operator_info)
{
    /* topk was rejected in graphs from PyTorch/XLA, but AWS documents jax.lax.top_k as working. */
    bool is_top_k = checker->instruction->opcode == HLO_TOPK;
    if (is_top_k && checker->framework == FRAMEWORK_JAX) {
        check_top_k(checker);
        return;
    }
    bool is_inferred =
        operator_info->inferred || (is_top_k && checker->framework == FRAMEWORK_UNKNOWN);
    struct rule rule = {is_inferred ? TARGET_WARNING : TARGET_ERROR, "unsupported-opcode",
                        operator_info->code, operator_info->note};
    const char *downgrade_reason = checker->downgrade_reason;
    if (!downgrade_reason && checker->instruction->opcode == HLO_CONDITIONAL &&
        is_constant(checker, 0))
        checker->downgrade_reason = "here a constant chooses the branch";
    report_finding(checker, &rule, "%s is %snot supported on %s", get_opcode_name(checker),
                   is_inferred ? "probably " : "", checker->options->target.name);
    checker->downgrade_reason = downgrade_reason;
}

/* The host back end rejects unknown opcodes, attributes and types even in dead code, so these
 * findings are never downgraded. */
static void check_unknown(struct checker *checker)
{
    const char *downgrade_reason = checker->downgrade_reason,
               *type = hlo_find_unknown_type(checker->instruction->shape);
    checker->downgrade_reason = nullptr;
    struct nx_string_list attributes = {0};
    if (checker->instruction->opcode == HLO_UNKNOWN) {
        struct rule rule = {TARGET_WARNING, "unknown-opcode", nullptr,
                            hlo_get_opcode_hint(checker->arena, get_opcode_name(checker))};
        report_finding(checker, &rule, "nxcc does not know the opcode '%s'",
                       get_opcode_name(checker));
    } else {
        attributes = hlo_list_unknown_attributes(checker->arena, checker->instruction);
    }
    for (size_t i = 0; i < attributes.count; i++)
        report_finding(checker, &unknown_attribute, "nxcc does not know %s of %s",
                       attributes.items[i], get_opcode_name(checker));
    if (type)
        report_finding(checker, &unknown_type, "nxcc does not know the element type '%s'", type);
    checker->downgrade_reason = downgrade_reason;
}

void check_operation(struct checker *checker)
{
    check_unknown(checker);
    if (checker->instruction->opcode == HLO_UNKNOWN)
        return;
    struct target_operator operator_info =
        target_get_operator(checker->instruction->opcode, &checker->options->target);
    if (hlo_has_trait(checker->instruction, HLO_PRIVATE))
        report_finding(checker, &host_only,
                       "%s is an internal opcode of the host back end, not an XLA opcode",
                       get_opcode_name(checker));
    else if (operator_info.support == TARGET_UNKNOWN)
        report_finding(checker, &undocumented, "%s is not documented either way",
                       get_opcode_name(checker));
    else if (operator_info.support == TARGET_UNSUPPORTED)
        check_unsupported(checker, &operator_info);
    else if (operator_info.support == TARGET_RESTRICTED)
        check_conditions(checker);
}
