/* A new attribute needs a row here, and a field in binary/hlo.proto. Field numbers from 1000 up are
 * nxcc-specific, and are part of the NEFF format. */
#include "format/attribute_specs.h"

#include <string.h>

static const struct hlo_keyword booleans[] = {{"false", 0}, {"true", 1}, {0}};
static const struct hlo_keyword tristates[] = {{"true", 1}, {"false", 2}, {0}};
static const struct hlo_keyword directions[] = {{"EQ", HLO_EQ},
                                                {"NE", HLO_NE},
                                                {"LT", HLO_LT},
                                                {"LE", HLO_LE},
                                                {"GT", HLO_GT},
                                                {"GE", HLO_GE},
                                                {0}};
static const struct hlo_keyword orders[] = {{"FLOAT", 0},
                                            {"SIGNED", 0},
                                            {"UNSIGNED", 0},
                                            {"PARTIALORDER", 0},
                                            {"TOTALORDER", 1},
                                            {"WEAKORDER", HLO_KEYWORD_WEAK_ORDER},
                                            {0}};
static const struct hlo_keyword distributions[] = {
    {"rng_uniform", HLO_RNG_UNIFORM}, {"rng_normal", HLO_RNG_NORMAL}, {0}};
static const struct hlo_keyword algorithms[] = {{"rng_default", HLO_RNG_DEFAULT},
                                                {"rng_three_fry", HLO_RNG_THREE_FRY},
                                                {"rng_philox", HLO_RNG_PHILOX},
                                                {0}};
static const struct hlo_keyword fft_types[] = {{"FFT", HLO_FFT_FORWARD},
                                               {"IFFT", HLO_FFT_INVERSE},
                                               {"RFFT", HLO_FFT_REAL},
                                               {"IRFFT", HLO_FFT_INVERSE_REAL},
                                               {0}};
static const struct hlo_keyword transposes[] = {{"NO_TRANSPOSE", HLO_A_NO_TRANSPOSE},
                                                {"TRANSPOSE", HLO_A_TRANSPOSE},
                                                {"ADJOINT", HLO_A_ADJOINT},
                                                {0}};
static const struct hlo_keyword precisions[] = {
    {"default", 0}, {"high", 1}, {"highest", 2}, {"DEFAULT", 0}, {"HIGH", 1}, {"HIGHEST", 2}, {0}};
static const struct hlo_keyword dot_algorithms[] = {
    {"unset", 0},
    {"dot_any_f8_any_f8_f32", 1},
    {"dot_any_f8_any_f8_f32_fast_accum", 2},
    {"dot_f16_f16_f16", 3},
    {"dot_f16_f16_f32", 4},
    {"dot_bf16_bf16_bf16", 5},
    {"dot_bf16_bf16_f32", 6},
    {"dot_bf16_bf16_f32_x3", 7},
    {"dot_bf16_bf16_f32_x6", 8},
    {"dot_tf32_tf32_f32", 9},
    {"dot_tf32_tf32_f32_x3", 10},
    {"dot_f32_f32_f32", 11},
    {"dot_f64_f64_f64", 12},
    {"dot_bf16_bf16_f32_x9", 13},
    {0},
};
static const struct hlo_keyword convolution_kinds[] = {
    {"fprop", 1}, {"dgrad", 2}, {"wgrad", 3}, {0}};
static const struct hlo_keyword api_versions[] = {
    {"API_VERSION_UNSPECIFIED", 0},      {"API_VERSION_ORIGINAL", HLO_ORIGINAL_API},
    {"API_VERSION_STATUS_RETURNING", 2}, {"API_VERSION_STATUS_RETURNING_UNIFIED", 3},
    {"API_VERSION_TYPED_FFI", 4},        {0},
};
static const struct hlo_keyword schedules[] = {
    {"SCHEDULE_NONE", 0}, {"SCHEDULE_LATEST", 1}, {"SCHEDULE_EARLIEST", 2}, {0}};

#define IGNORABLE .optional = true, .ignorable = true
#define ROW(id, for_opcode, text, form, ...)                                                       \
    {.key = HLO_ATTR_##id,                                                                         \
     .opcode = HLO_##for_opcode,                                                                   \
     .name = text,                                                                                 \
     .syntax = HLO_SYNTAX_##form,                                                                  \
     .field = __VA_ARGS__}

/* An opcode-specific row that is not optional is written even if its value is zero or empty,
 * because XLA requires some of them. It precedes the general row for the same key. Frontend
 * attributes are last. */
const struct hlo_attribute_spec hlo_attribute_specs[] = {
    ROW(PARAMETER_NUMBER, PARAMETER, nullptr, NONE, 9),
    ROW(TUPLE_INDEX, GET_TUPLE_ELEMENT, "index", INT, 13, .required = true),
    ROW(DIMENSIONS, IOTA, "iota_dimension", SINGLE, 14, .required = true),
    ROW(DIMENSIONS, BROADCAST, "dimensions", LIST, 14),
    ROW(DIMENSIONS, REDUCE, "dimensions", LIST, 14, .required = true),
    ROW(DIMENSIONS, REVERSE, "dimensions", LIST, 14, .required = true),
    ROW(DIMENSIONS, TRANSPOSE, "dimensions", LIST, 14),
    ROW(DIMENSIONS, RESHAPE, "inferred_dimension", SINGLE, 14, IGNORABLE),
    ROW(DIMENSIONS, ANY, "dimensions", LIST, 14),
    ROW(DIRECTION, COMPARE, "direction", KEYWORD, 63, .required = true, .keywords = directions),
    ROW(TOTAL_ORDER, ANY, "type", KEYWORD, 72, .keywords = orders),
    ROW(WEAK_ORDER, ANY, "order", ORDER, 0),
    ROW(LHS_BATCH, ANY, "lhs_batch_dims", LIST, 30, 3),
    ROW(LHS_CONTRACTING, DOT, "lhs_contracting_dims", LIST, 30, 1),
    ROW(LHS_CONTRACTING, ANY, "lhs_contracting_dims", LIST, 30, 1),
    ROW(RHS_BATCH, ANY, "rhs_batch_dims", LIST, 30, 4),
    ROW(RHS_CONTRACTING, ANY, "rhs_contracting_dims", LIST, 30, 2),
    ROW(LHS_RAGGED, RAGGED_DOT, "lhs_ragged_dims", LIST, 90, 2),
    ROW(RHS_GROUP, RAGGED_DOT, "rhs_group_dims", LIST, 90, 3, .optional = true),
    ROW(WINDOW_SIZE, CONVOLUTION, "window", WINDOW, 15, 1),
    ROW(WINDOW_SIZE, ANY, "window", WINDOW, 15, 1),
    ROW(WINDOW_STRIDE, ANY, nullptr, NONE, 15, 2),
    ROW(WINDOW_PAD_LOW, ANY, nullptr, NONE, 15, 3),
    ROW(WINDOW_PAD_HIGH, ANY, nullptr, NONE, 15, 4),
    ROW(WINDOW_DILATION, ANY, nullptr, NONE, 15, 5),
    ROW(BASE_DILATION, ANY, nullptr, NONE, 15, 6),
    ROW(WINDOW_REVERSAL, ANY, nullptr, NONE, 15, 7),
    ROW(CONV_INPUT_DIMS, CONVOLUTION, "dim_labels", LABELS, 0, .required = true),
    ROW(CONV_KERNEL_DIMS, CONVOLUTION, nullptr, NONE, 0),
    ROW(CONV_OUTPUT_DIMS, CONVOLUTION, nullptr, NONE, 0),
    ROW(FEATURE_GROUPS, CONVOLUTION, "feature_group_count", INT, 50),
    ROW(BATCH_GROUPS, CONVOLUTION, "batch_group_count", INT, 58),
    ROW(SLICE_START, SLICE, "slice", SLICE, 17, 1),
    ROW(SLICE_LIMIT, SLICE, nullptr, NONE, 17, 2),
    ROW(SLICE_STRIDE, SLICE, nullptr, NONE, 17, 3),
    ROW(SLICE_SIZES, DYNAMIC_SLICE, "dynamic_slice_sizes", LIST, 20),
    ROW(SLICE_SIZES, COLLECTIVE_PERMUTE, "slice_sizes", ROWS, 20, .optional = true),
    ROW(SLICE_SIZES, COLLECTIVE_PERMUTE_START, "slice_sizes", ROWS, 20, .optional = true),
    ROW(PAD_LOW, ANY, "padding", PADDING, 21, 1),
    ROW(PAD_HIGH, ANY, nullptr, NONE, 21, 2),
    ROW(PAD_INTERIOR, ANY, nullptr, NONE, 21, 3),
    ROW(WINDOW_DIMS, GATHER, "offset_dims", LIST, 33, 1),
    ROW(COLLAPSED_DIMS, GATHER, "collapsed_slice_dims", LIST, 33, 2),
    ROW(INDEX_MAP, GATHER, "start_index_map", LIST, 33, 3),
    ROW(INDEX_VECTOR_DIM, GATHER, "index_vector_dim", INT, 33, 4, .required = true),
    ROW(OPERAND_BATCHING_DIMS, GATHER, "operand_batching_dims", LIST, 33, 5, .optional = true),
    ROW(INDICES_BATCHING_DIMS, GATHER, "start_indices_batching_dims", LIST, 33, 6,
        .optional = true),
    ROW(SLICE_SIZES, GATHER, "slice_sizes", LIST, 34),
    ROW(WINDOW_DIMS, SCATTER, "update_window_dims", LIST, 48, 1),
    ROW(COLLAPSED_DIMS, SCATTER, "inserted_window_dims", LIST, 48, 2),
    ROW(INDEX_MAP, SCATTER, "scatter_dims_to_operand_dims", LIST, 48, 3),
    ROW(INDEX_VECTOR_DIM, SCATTER, "index_vector_dim", INT, 48, 4, .required = true),
    ROW(OPERAND_BATCHING_DIMS, SCATTER, "input_batching_dims", LIST, 48, 5, .optional = true),
    ROW(INDICES_BATCHING_DIMS, SCATTER, "scatter_indices_batching_dims", LIST, 48, 6,
        .optional = true),
    ROW(CARRY_COUNT, SCAN, "num_carries", INT, 95),
    ROW(IS_REVERSE, SCAN, "is_reverse", KEYWORD, 94, .optional = true, .keywords = booleans),
    ROW(IS_ASSOCIATIVE, SCAN, "is_associative", KEYWORD, 96, IGNORABLE, .keywords = tristates),
    ROW(SHUFFLE_MODE, SHUFFLE, "mode", NAME, 1006, .optional = true),
    ROW(SHIFTS, SHUFFLE, "shifts", LIST, 1007, .optional = true),
    ROW(EPSILON, BATCH_NORM_GRAD, "epsilon", REAL, 24, .required = true),
    ROW(EPSILON, BATCH_NORM_INFERENCE, "epsilon", REAL, 24, .required = true),
    ROW(EPSILON, BATCH_NORM_TRAINING, "epsilon", REAL, 24, .required = true),
    ROW(FEATURE_INDEX, BATCH_NORM_GRAD, "feature_index", INT, 25, .required = true),
    ROW(FEATURE_INDEX, BATCH_NORM_INFERENCE, "feature_index", INT, 25, .required = true),
    ROW(FEATURE_INDEX, BATCH_NORM_TRAINING, "feature_index", INT, 25, .required = true),
    ROW(IS_STABLE, ANY, "is_stable", KEYWORD, 60, .keywords = booleans),
    ROW(K, TOPK, "k", INT, 81, .required = true),
    ROW(LARGEST, TOPK, "largest", KEYWORD, 85, .keywords = booleans),
    ROW(EXPONENT_BITS, ANY, "exponent_bits", INT, 18),
    ROW(MANTISSA_BITS, REDUCE_PRECISION, "mantissa_bits", INT, 19, .required = true),
    ROW(MANTISSA_BITS, ANY, "mantissa_bits", INT, 19),
    ROW(SATURATE, ANY, "saturate", KEYWORD, 1000, .keywords = booleans),
    ROW(DISTRIBUTION, RNG, "distribution", KEYWORD, 23, .required = true,
        .keywords = distributions),
    ROW(RNG_ALGORITHM, RNG_BIT_GENERATOR, "algorithm", KEYWORD, 70, .keywords = algorithms),
    ROW(DELTA, RNG_GET_AND_UPDATE_STATE, "delta", INT, 66),
    ROW(CUSTOM_CALL_TARGET, ANY, "custom_call_target", STRING, 28),
    ROW(HAS_SIDE_EFFECT, ANY, "custom_call_has_side_effect", KEYWORD, 65, .keywords = booleans),
    ROW(CHANNEL_ID, ANY, "channel_id", INT, 26),
    ROW(REPLICA_GROUP_SIZES, ANY, "replica_groups", GROUPS, 0),
    ROW(REPLICA_IDS, ANY, nullptr, NONE, 0),
    ROW(SOURCE_TARGET_PAIRS, COLLECTIVE_PERMUTE, "source_target_pairs", PAIRS, 0),
    ROW(SOURCE_TARGET_PAIRS, ANY, "source_target_pairs", PAIRS, 0),
    ROW(USE_GLOBAL_DEVICE_IDS, ANY, "use_global_device_ids", KEYWORD, 71, .keywords = booleans),
    ROW(SHARDING, ANY, "sharding", SHARDING, 0),
    ROW(RANK_TILES, ANY, "rank_tiles", LIST, 1010),
    ROW(FUSION_KIND, ANY, "kind", NAME, 11),
    ROW(FFT_TYPE, FFT, "fft_type", KEYWORD, 31, .required = true, .keywords = fft_types),
    ROW(FFT_LENGTH, FFT, "fft_length", LIST, 32),
    ROW(LEFT_SIDE, TRIANGULAR_SOLVE, "left_side", KEYWORD, 59, 1, .keywords = booleans),
    ROW(LOWER, TRIANGULAR_SOLVE, "lower", KEYWORD, 59, 2, .keywords = booleans),
    ROW(UNIT_DIAGONAL, TRIANGULAR_SOLVE, "unit_diagonal", KEYWORD, 59, 3, .keywords = booleans),
    ROW(TRANSPOSE_A, TRIANGULAR_SOLVE, "transpose_a", KEYWORD, 59, 4, .keywords = transposes),
    ROW(LOWER, CHOLESKY, "lower", KEYWORD, 62, 1, .keywords = booleans),
    ROW(OPERAND_PRECISION, ANY, "operand_precision", KEYWORDS, 51, 1, IGNORABLE,
        .keywords = precisions),
    ROW(DOT_ALGORITHM, ANY, "algorithm", KEYWORD, 51, 2, IGNORABLE, .keywords = dot_algorithms),
    ROW(HIGHEST_ACCURACY, ANY, "result_accuracy", ACCURACY, 91, 1, IGNORABLE),
    ROW(TOLERANCE, ANY, "result_accuracy", ACCURACY, 0, IGNORABLE),
    ROW(INDICES_ARE_SORTED, ANY, "indices_are_sorted", KEYWORD, 67, IGNORABLE,
        .keywords = booleans),
    ROW(UNIQUE_INDICES, ANY, "unique_indices", KEYWORD, 69, IGNORABLE, .keywords = booleans),
    ROW(IS_COMPOSITE, CALL, "is_composite", KEYWORD, 89, IGNORABLE, .keywords = booleans),
    ROW(IS_HOST_TRANSFER, ANY, "is_host_transfer", KEYWORD, 47, IGNORABLE, .keywords = booleans),
    ROW(PARAMETER_REPLICATION, ANY, "parameter_replication", KEYWORDS, 61, 1, IGNORABLE,
        .keywords = booleans),
    ROW(CONVOLUTION_KIND, CONVOLUTION, "convolution_kind", KEYWORD, 97, IGNORABLE,
        .keywords = convolution_kinds),
    ROW(FEED_CONFIG, INFEED, "infeed_config", STRING, 27, IGNORABLE),
    ROW(FEED_CONFIG, OUTFEED, "outfeed_config", STRING, 22, IGNORABLE),
    ROW(THREAD, ANY, "async_execution_thread", STRING, 79, IGNORABLE),
    ROW(DOMAIN, DOMAIN, "domain", VERBATIM, 1005, IGNORABLE),
    ROW(API_VERSION, CUSTOM_CALL, "api_version", KEYWORD, 77, IGNORABLE, .keywords = api_versions),
    ROW(SCHEDULE, CUSTOM_CALL, "schedule", KEYWORD, 76, IGNORABLE, .keywords = schedules),
    ROW(LITERAL, CUSTOM_CALL, "literal", LITERAL, 0, IGNORABLE),
    ROW(CONSTRAIN_LAYOUT, CUSTOM_CALL, "operand_layout_constraints", LAYOUTS, 56, IGNORABLE),
    ROW(CONSTRAIN_LAYOUT, ANY, "constrain_layout", KEYWORD, 56, IGNORABLE, .keywords = booleans),
    ROW(OPERAND_LAYOUTS, ANY, nullptr, NONE, 0, IGNORABLE),
    ROW(OUTPUT_ALIASES, ANY, "output_to_operand_aliasing", ALIASES, 0, IGNORABLE),
    ROW(BACKEND_CONFIG, ANY, "backend_config", STRING, 43),
    ROW(BUFFER_OFFSETS, ANY, "buffer_offsets", LIST, 1001),
    ROW(VIEW, NXCC_VIEW, "view", LIST, 1002),
    ROW(UNKNOWN, ANY, nullptr, UNKNOWN, 0),
    ROW(FRONTEND, ANY, nullptr, FRONTEND, 0),
    ROW(NEFF_INPUT_NAMES, ANY, "neff_input_names", FRONTEND, 0),
    ROW(NEFF_OUTPUT_NAMES, ANY, "neff_output_names", FRONTEND, 0),
    ROW(AUTO_CAST, ANY, "auto_cast", FRONTEND, 0),
};
const size_t hlo_attribute_spec_count = NX_COUNT(hlo_attribute_specs);

const struct hlo_window_part hlo_window_parts[] = {
    {"size", {HLO_ATTR_WINDOW_SIZE}, 1, 0},
    {"stride", {HLO_ATTR_WINDOW_STRIDE}, 1, 1},
    {"pad", {HLO_ATTR_WINDOW_PAD_LOW, HLO_ATTR_WINDOW_PAD_HIGH}, 2, 0},
    {"lhs_dilate", {HLO_ATTR_BASE_DILATION}, 1, 1},
    {"rhs_dilate", {HLO_ATTR_WINDOW_DILATION}, 1, 1},
    {"rhs_reversal", {HLO_ATTR_WINDOW_REVERSAL}, 1, 0},
};

/* XLA's text supports ten spatial dimensions; the letters extend that to HLO_MAX_RANK. */
#define SPATIAL_LABELS "0123456789ABCDEFGHIJKLMNOPQRST"

const struct hlo_label_part hlo_label_parts[] = {
    {HLO_ATTR_CONV_INPUT_DIMS, "", "bf" SPATIAL_LABELS},
    {HLO_ATTR_CONV_KERNEL_DIMS, "_", "oi" SPATIAL_LABELS},
    {HLO_ATTR_CONV_OUTPUT_DIMS, "->", "bf" SPATIAL_LABELS},
};

const struct hlo_callee_spec hlo_callee_specs[] = {
    {HLO_WHILE, "condition", 1},
    {HLO_WHILE, "body", 0},
    {HLO_SELECT_AND_SCATTER, "select", 0},
    {HLO_SELECT_AND_SCATTER, "scatter", 1},
    {HLO_CONDITIONAL, "branch_computations", HLO_CALLEE_LIST},
    {HLO_CONDITIONAL, "true_computation", 0},
    {HLO_CONDITIONAL, "false_computation", 1},
    {HLO_FUSION, "calls", 0},
    {HLO_ASYNC_START, "calls", 0},
    {HLO_ANY, "to_apply", 0},
    {HLO_ANY, "called_computations", HLO_CALLEE_LIST},
};
const size_t hlo_callee_spec_count = NX_COUNT(hlo_callee_specs);

bool hlo_bytes_equal_string(struct nx_bytes bytes, const char *text)
{
    if (bytes.size == 0 || bytes.data[0] != (uint8_t)text[0])
        return bytes.size == 0 && text[0] == '\0';
    return strlen(text) == bytes.size && memcmp(bytes.data, text, bytes.size) == 0;
}

const char *hlo_get_field_number_text(struct nx_bytes name)
{
    size_t length = strlen(HLO_FIELD_PREFIX);
    if (name.size <= length || memcmp(name.data, HLO_FIELD_PREFIX, length) != 0)
        return nullptr;
    const char *number = (const char *)name.data + length;
    return strspn(number, "0123456789.") == name.size - length ? number : nullptr;
}

void hlo_select_attribute_specs(const struct hlo_instruction *instruction,
                                struct hlo_attribute_spec_list *specs)
{
    enum { ABSENT, PRESENT, LISTED };
    uint8_t states[HLO_ATTRIBUTE_COUNT] = {ABSENT};
    for (size_t i = 0; i < instruction->attribute_count; i++)
        states[instruction->attributes[i].key] = PRESENT;
    specs->count = 0;
    for (size_t i = 0; i < hlo_attribute_spec_count; i++) {
        const struct hlo_attribute_spec *spec = &hlo_attribute_specs[i];
        bool is_mandatory = spec->opcode == (int)instruction->opcode && !spec->optional;
        if (is_mandatory ||
            (states[spec->key] == PRESENT && hlo_is_spec_applicable(spec, instruction->opcode))) {
            specs->items[specs->count++] = spec;
            states[spec->key] = LISTED;
        }
    }
}

const struct hlo_attribute_spec *hlo_find_attribute_spec(struct nx_bytes name,
                                                         enum hlo_opcode opcode, bool frontend)
{
    for (size_t i = 0; i < hlo_attribute_spec_count; i++) {
        const struct hlo_attribute_spec *spec = &hlo_attribute_specs[i];
        if (hlo_is_spec_applicable(spec, opcode) && spec->name &&
            (spec->syntax == HLO_SYNTAX_FRONTEND) == frontend &&
            hlo_bytes_equal_string(name, spec->name))
            return spec;
    }
    return nullptr;
}

const struct hlo_keyword *hlo_find_keyword_by_text(const struct hlo_keyword *keywords,
                                                   struct nx_bytes text)
{
    for (; keywords->text; keywords++)
        if (hlo_bytes_equal_string(text, keywords->text))
            return keywords;
    return nullptr;
}

const struct hlo_keyword *hlo_find_keyword_by_value(const struct hlo_keyword *keywords,
                                                    int64_t value)
{
    for (; keywords->text; keywords++)
        if (keywords->value == value)
            return keywords;
    return nullptr;
}

bool hlo_fail_unknown_keyword(struct nx_arena *arena, const struct hlo_attribute_spec *spec,
                              const char *found, struct nx_error *error)
{
    struct nx_text choices = nx_text_new(arena);
    for (const struct hlo_keyword *keyword = spec->keywords; keyword->text; keyword++) {
        if (keyword != spec->keywords)
            nx_text_add(&choices, keyword[1].text ? ", " : " or ");
        nx_text_add(&choices, keyword->text);
    }
    return nx_fail(error, "expected %s for %s, found %s", choices.data, spec->name, found);
}
