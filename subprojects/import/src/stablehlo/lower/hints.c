/* Attributes that do not affect values on the host, but that the IR preserves for printing,
 * comparison and serialization. A malformed one is dropped. */
#include "lower/lowering.h"

#include "hlo/frontend.h"

/* Returns the index of `value` in `keywords`, which is also XLA's enum value, or 0 if it is
 * absent. */
static int64_t get_enumerator_or_zero(const struct mlir_attribute *value, const char *keywords)
{
    int64_t number = value ? shlo_find_enumerator(value, keywords) : 0;
    return number > 0 ? number : 0;
}

static void copy_precision(struct lowering *lowering, const struct mlir_attribute *list)
{
    int64_t precisions[2];
    if (list->kind != MLIR_LIST || list->list.count != NX_COUNT(precisions))
        return;
    for (size_t i = 0; i < NX_COUNT(precisions); i++)
        precisions[i] = get_enumerator_or_zero(list->list.items[i], "DEFAULT HIGH HIGHEST");
    if (precisions[0] || precisions[1])
        hlo_set_ints(lowering->arena, lowering->main_instruction, HLO_ATTR_OPERAND_PRECISION,
                     (struct hlo_ints){precisions, NX_COUNT(precisions)});
}

static const char *get_type_name(const struct mlir_attribute *value)
{
    return value && value->kind == MLIR_TYPE && value->type->name ? value->type->name : "";
}

static int64_t get_integer_or_zero(const struct mlir_attribute *value)
{
    return value && value->kind == MLIR_INTEGER ? value->integer : 0;
}

static void copy_dot_algorithm(struct lowering *lowering, const struct mlir_attribute *precision)
{
    /* Indexed by XLA's PrecisionConfig::Algorithm value. */
    static const struct {
        const char *input_type, *accumulation_type;
        int64_t pass_count;
    } algorithms[] = {
        [1] = {"f8", "f32", 1},    [3] = {"f16", "f16", 1},  [4] = {"f16", "f32", 1},
        [5] = {"bf16", "bf16", 1}, [6] = {"bf16", "f32", 1}, [7] = {"bf16", "f32", 3},
        [8] = {"bf16", "f32", 6},  [9] = {"tf32", "f32", 1}, [10] = {"tf32", "f32", 3},
        [11] = {"f32", "f32", 1},  [12] = {"f64", "f64", 1}, [13] = {"bf16", "f32", 9},
    };
    const char *accumulation_type =
        get_type_name(shlo_find_attribute(lowering, "accumulation_type"));
    int64_t pass_count =
        get_integer_or_zero(shlo_find_attribute(lowering, "num_primitive_operations"));
    bool is_fast =
        get_integer_or_zero(shlo_find_attribute(lowering, "allow_imprecise_accumulation"));
    for (size_t i = 0; i < NX_COUNT(algorithms); i++)
        if (algorithms[i].input_type && algorithms[i].pass_count == pass_count &&
            mlir_starts_with(mlir_string_to_bytes(get_type_name(precision)),
                             algorithms[i].input_type) &&
            strcmp(accumulation_type, algorithms[i].accumulation_type) == 0)
            hlo_set_int(lowering->arena, lowering->main_instruction, HLO_ATTR_DOT_ALGORITHM,
                        (int64_t)i + (i == 1 && is_fast));
}

static double get_tolerance(const struct mlir_attribute *accuracy, const char *name)
{
    const struct mlir_attribute *value = mlir_find_member(accuracy, name, MLIR_REAL);
    return value && value->real > 0 ? value->real : 0;
}

static void copy_accuracy(struct lowering *lowering, const struct mlir_attribute *accuracy)
{
    enum accuracy_mode { DEFAULT, HIGHEST, TOLERANCE };
    const struct mlir_attribute *mode = mlir_find_member(accuracy, "mode", MLIR_STRING);
    int64_t kind =
        get_enumerator_or_zero(mode ? mode : mlir_find_member(accuracy, "mode", MLIR_ENUMERATOR),
                               "DEFAULT HIGHEST TOLERANCE");
    hlo_set_int(lowering->arena, lowering->main_instruction, HLO_ATTR_HIGHEST_ACCURACY,
                kind == HIGHEST);
    if (kind != TOLERANCE)
        return;
    int64_t ulps = get_integer_or_zero(mlir_find_member(accuracy, "ulps", MLIR_INTEGER));
    struct {
        double atol, rtol;
        int64_t ulps;
    } tolerance = {get_tolerance(accuracy, "atol"), get_tolerance(accuracy, "rtol"),
                   ulps > 0 ? ulps : 0};
    hlo_set_bytes(lowering->arena, lowering->main_instruction, HLO_ATTR_TOLERANCE, &tolerance,
                  sizeof tolerance);
}

/* XLA stores a composite's name, attributes and version as frontend attributes of the call. */
static void copy_composite(struct lowering *lowering, const struct mlir_attribute *name)
{
    static const struct mlir_attribute empty_dictionary = {.kind = MLIR_DICTIONARY};
    const struct mlir_attribute *attributes = shlo_find_attribute(lowering, "composite_attributes");
    struct mlir_entries entries = {0};
    mlir_add_entry(lowering->file, &entries, "composite.name", name);
    mlir_add_entry(lowering->file, &entries, "composite.attributes",
                   attributes ? attributes : &empty_dictionary);
    mlir_add_entry(lowering->file, &entries, "composite.version",
                   mlir_make_integer(lowering->file, get_integer_or_zero(shlo_find_attribute(
                                                         lowering, "version"))));
    hlo_set_int(lowering->arena, lowering->main_instruction, HLO_ATTR_IS_COMPOSITE, 1);
    hlo_add_frontend_attributes(
        lowering->arena, lowering->main_instruction,
        shlo_encode_frontend_attributes(
            lowering, MLIR_ATTRIBUTE(lowering->file, MLIR_DICTIONARY, .entries = entries)));
}

static void copy_api_version(struct lowering *lowering, const struct mlir_attribute *version)
{
    constexpr int MAX_API_VERSION = 4;
    bool is_number = version->kind == MLIR_INTEGER || version->kind == MLIR_ENUMERATOR;
    if (is_number && version->integer >= 0 && version->integer <= MAX_API_VERSION)
        hlo_set_int(lowering->arena, lowering->main_instruction, HLO_ATTR_API_VERSION,
                    version->integer);
}

static void copy_feed_config(struct lowering *lowering, const struct mlir_attribute *config)
{
    if (config->kind == MLIR_STRING)
        shlo_set_text(lowering, lowering->main_instruction, HLO_ATTR_FEED_CONFIG, config->string);
}

static const struct {
    const char *name;
    void (*copy)(struct lowering *lowering, const struct mlir_attribute *value);
    int opcode;                  /* the opcode that it applies to, or HLO_ANY */
    enum hlo_attribute_key flag; /* the boolean attribute to set if `copy` is nullptr */
} hints[] = {
    {"precision_config", copy_precision, HLO_ANY, 0},
    {"lhs_precision_type", copy_dot_algorithm, HLO_DOT, 0},
    {"result_accuracy", copy_accuracy, HLO_ANY, 0},
    {"name", copy_composite, HLO_CALL, 0},
    {"api_version", copy_api_version, HLO_CUSTOM_CALL, 0},
    {"infeed_config", copy_feed_config, HLO_INFEED, 0},
    {"outfeed_config", copy_feed_config, HLO_OUTFEED, 0},
    {"indices_are_sorted", nullptr, HLO_ANY, HLO_ATTR_INDICES_ARE_SORTED},
    {"unique_indices", nullptr, HLO_ANY, HLO_ATTR_UNIQUE_INDICES},
};

void shlo_copy_hint(struct lowering *lowering, const struct mlir_entry *attribute)
{
    for (size_t i = 0; i < NX_COUNT(hints); i++) {
        if (!mlir_equals_text(attribute->name, hints[i].name) ||
            (hints[i].opcode != HLO_ANY &&
             hints[i].opcode != (int)lowering->main_instruction->opcode))
            continue;
        if (hints[i].copy)
            hints[i].copy(lowering, attribute->value);
        else
            hlo_set_int(lowering->arena, lowering->main_instruction, hints[i].flag,
                        get_integer_or_zero(attribute->value) != 0);
    }
}
