/* Reads the attributes of the current operation, and records those that are unused. */
#include "lower/lowering.h"

#include "hlo/frontend.h"

#include <inttypes.h>

/* Attributes that are known not to affect values. Any other is unknown, even with a dialect
 * prefix. */
/* clang-format off */
static const char *const ignorable_names[] = {
    /* Minimum acceptable precision. The host computes in full precision. */
    "precision_config", "result_accuracy", "lhs_precision_type", "rhs_precision_type",
    "accumulation_type", "lhs_component_count", "rhs_component_count", "num_primitive_operations",
    "allow_imprecise_accumulation",
    /* Assertions and optimization hints. */
    "indices_are_sorted", "unique_indices", "known_expanding_dimensions",
    "known_nonexpanding_dimensions", "is_associative", "scan_dim_size", "no_inline", "arg_attrs",
    "res_attrs", "channel_type", "operandSegmentSizes", "resultSegmentSizes",
    /* A composite has the semantics of its decomposition. */
    "name", "version", "composite_attributes",
    /* Layouts, which XLA includes in exported modules. */
    "xla_shape", "result_layout", "source_layout",
    /* Attributes of operations that the host does not run, or runs without them. */
    "api_version", "operand_layouts", "result_layouts", "result_tilings", "output_operand_aliases",
    "infeed_config", "outfeed_config", "layout", "mhlo.literal", "mhlo.attributes", "mhlo.version",
    /* Placement, partitioning and buffer reuse. */
    "mhlo.sharding", "sdy.sharding", "sdy.sharding_rule", "sdy.sharding_origins",
    "mhlo.spmd_output_sharding", "mhlo.spmd_parameters_shardings", "mhlo.use_auto_spmd_partitioning",
    "mhlo.is_same_data_across_replicas", "mhlo.parameter_replication", "mhlo.layout_mode",
    "mhlo.memory_kind", "mhlo.cross_program_prefetches", "mhlo.input_output_alias",
    "mhlo.xla_entry_computation_parameter_layouts", "mhlo.xla_entry_computation_parameter_tiles",
    "mhlo.xla_entry_computation_result_layout", "mhlo.xla_entry_computation_result_tiles",
    "tf.aliasing_output", "jax.buffer_donor",
    /* Names, and information that is redundant with the types. */
    "mhlo.frontend_attributes", "mhlo.original_value", "mhlo.is_dynamic", "sdy.original_func_name",
    "jax.arg_info", "jax.result_info", "jax.global_constant", "jax.const", "jax.token",
    "jax.uses_shape_polymorphism", "tf.entry_function", "torch.debug_module_name",
    "torch.assume_strict_symbolic_shapes",
};
/* clang-format on */

const struct mlir_attribute *shlo_find_attribute(struct lowering *lowering, const char *name)
{
    struct mlir_entries *attributes = &lowering->operation->attributes;
    for (size_t i = 0; i < attributes->count; i++) {
        if (mlir_equals_text(attributes->items[i].name, name)) {
            attributes->items[i].used = true;
            return attributes->items[i].value;
        }
    }
    return nullptr;
}

[[noreturn]] static void fail_attribute(struct lowering *lowering, const char *name,
                                        const char *expected)
{
    const struct mlir_attribute *found = shlo_find_attribute(lowering, name);
    if (!found)
        shlo_fail_invalid(lowering, "missing the attribute '%s'", name);
    if (found->kind == MLIR_OPAQUE)
        mlir_fail_with_hint(lowering->file, lowering->operation->position,
                            "upgrade nxcc, or export the model for an older version of StableHLO",
                            "the attribute '%s' of %s has an unsupported format", name,
                            lowering->operation->definition->name);
    shlo_fail_invalid(lowering, "expected the attribute '%s' to be %s", name, expected);
}

const struct mlir_attribute *shlo_get_attribute(struct lowering *lowering, const char *name,
                                                enum mlir_attribute_kind kind)
{
    static const char *const descriptions[] = {
        [MLIR_INTEGER] = "an integer",
        [MLIR_REAL] = "a float",
        [MLIR_STRING] = "a string or a symbol",
        [MLIR_TYPE] = "a type",
        [MLIR_LIST] = "a list",
        [MLIR_DICTIONARY] = "a structure",
        [MLIR_TENSOR] = "a tensor",
    };
    const struct mlir_attribute *value = shlo_find_attribute(lowering, name);
    if (!value || value->kind != kind)
        fail_attribute(lowering, name, descriptions[kind]);
    return value;
}

int64_t shlo_get_integer(struct lowering *lowering, const char *name)
{
    return shlo_get_attribute(lowering, name, MLIR_INTEGER)->integer;
}

int64_t shlo_get_integer_or_default(struct lowering *lowering, const char *name,
                                    int64_t default_value)
{
    return shlo_find_attribute(lowering, name) ? shlo_get_integer(lowering, name) : default_value;
}

/* Padding is written as a list of pairs. */
[[nodiscard]] static bool flatten_pairs(struct lowering *lowering,
                                        const struct mlir_attribute *value, struct hlo_ints *out)
{
    hlo_int_list flat = {0};
    if (value->kind != MLIR_LIST)
        return false;
    for (size_t i = 0; i < value->list.count; i++) {
        struct hlo_ints pair;
        if (!mlir_attribute_to_integers(lowering->file, lowering->operation->position,
                                        value->list.items[i], &pair) ||
            pair.count != 2)
            return false;
        NX_PUSH(lowering->file->scratch, &flat, pair.items[0]);
        NX_PUSH(lowering->file->scratch, &flat, pair.items[1]);
    }
    *out = hlo_list_to_ints(&flat);
    return true;
}

struct hlo_ints shlo_get_list(struct lowering *lowering, const char *name)
{
    const struct mlir_attribute *value = shlo_find_attribute(lowering, name);
    struct hlo_ints list;
    if (!value ||
        !(mlir_attribute_to_integers(lowering->file, lowering->operation->position, value, &list) ||
          flatten_pairs(lowering, value, &list)))
        fail_attribute(lowering, name, "a list of integers");
    return list;
}

struct hlo_ints shlo_get_list_or_empty(struct lowering *lowering, const char *name)
{
    return shlo_find_attribute(lowering, name) ? shlo_get_list(lowering, name)
                                               : (struct hlo_ints){0};
}

size_t shlo_get_dimension(struct lowering *lowering, const char *name, size_t rank)
{
    int64_t dimension = shlo_get_integer(lowering, name);
    if (dimension < 0 || (uint64_t)dimension >= rank)
        shlo_fail_invalid(lowering, "%s is %" PRId64 ", but there are %zu dimensions", name,
                          dimension, rank);
    return (size_t)dimension;
}

int64_t shlo_find_enumerator(const struct mlir_attribute *value, const char *keywords)
{
    for (int64_t i = 0; *keywords; i++) {
        struct nx_bytes keyword = {(const uint8_t *)keywords, strcspn(keywords, " ")};
        if (value->kind == MLIR_STRING ? mlir_bytes_equal(value->string, keyword)
                                       : value->kind == MLIR_ENUMERATOR && value->integer == i)
            return i;
        keywords += keyword.size + (keywords[keyword.size] == ' ');
    }
    return -1;
}

int64_t shlo_get_enumerator(struct lowering *lowering, const char *name, const char *keywords,
                            int64_t default_value)
{
    const struct mlir_attribute *value = shlo_find_attribute(lowering, name);
    int64_t index = value ? shlo_find_enumerator(value, keywords) : default_value;
    if (index < 0)
        fail_attribute(lowering, name, nx_format(lowering->file->scratch, "one of %s", keywords));
    return index;
}

void shlo_set_text(struct lowering *lowering, struct hlo_instruction *instruction,
                   enum hlo_attribute_key key, struct nx_bytes text)
{
    mlir_charge_budget(lowering->file, lowering->operation->position, text.size, 1);
    hlo_set_bytes(lowering->arena, instruction, key, text.data, text.size);
}

void shlo_copy_fields(struct lowering *lowering, struct hlo_instruction *instruction)
{
    for (const struct mlir_field *field = lowering->operation->definition->fields; field->name;
         field++) {
        switch (field->form) {
        case FIELD_CUSTOM:
            break;
        case FIELD_INTEGER:
            hlo_set_int(lowering->arena, instruction, field->key,
                        shlo_get_integer(lowering, field->name));
            break;
        case FIELD_INTEGER_OR_ZERO:
            hlo_set_int(lowering->arena, instruction, field->key,
                        shlo_get_integer_or_default(lowering, field->name, 0));
            break;
        case FIELD_LIST:
            hlo_set_ints(lowering->arena, instruction, field->key,
                         shlo_get_list(lowering, field->name));
            break;
        case FIELD_LIST_OR_EMPTY:
            hlo_set_ints(lowering->arena, instruction, field->key,
                         shlo_get_list_or_empty(lowering, field->name));
            break;
        case FIELD_REAL:
            hlo_set_real(lowering->arena, instruction, field->key,
                         (float)shlo_get_attribute(lowering, field->name, MLIR_REAL)->real);
            break;
        }
    }
}

struct nx_bytes shlo_encode_frontend_attributes(struct lowering *lowering,
                                                const struct mlir_attribute *dictionary)
{
    struct nx_text entries = nx_text_new(lowering->file->scratch);
    for (size_t i = 0; dictionary->kind == MLIR_DICTIONARY && i < dictionary->entries.count; i++) {
        const struct mlir_entry *entry = &dictionary->entries.items[i];
        struct nx_text printed = nx_text_new(lowering->file->scratch);
        if (entry->value->kind != MLIR_STRING)
            mlir_print_attribute(lowering->file, lowering->operation->position, &printed,
                                 entry->value);
        struct nx_bytes value =
            entry->value->kind == MLIR_STRING ? entry->value->string : hlo_text_to_bytes(&printed);
        mlir_charge_budget(lowering->file, lowering->operation->position,
                           entry->name.size + value.size + sizeof *entry, 4);
        hlo_entries_add(&entries, entry->name, value);
    }
    return hlo_text_to_bytes(&entries);
}

static bool is_unknown_attribute(const struct lowering *lowering, const struct mlir_entry *entry)
{
    if (entry->used || entry->name.size == 0)
        return false;
    /* On a function or a module, only attributes with a dialect prefix have semantics. */
    enum mlir_syntax syntax = lowering->operation->definition->syntax;
    if ((syntax == SYNTAX_FUNCTION || syntax == SYNTAX_MODULE) &&
        !memchr(entry->name.data, '.', entry->name.size))
        return false;
    for (size_t i = 0; i < NX_COUNT(ignorable_names); i++)
        if (mlir_equals_text(entry->name, ignorable_names[i]))
            return false;
    return true;
}

/* The entry must be valid in HLO text, so the value is dropped and non-alphanumeric characters in
 * `name` become underscores. */
static void add_unknown_attribute(struct lowering *lowering, struct nx_text *unknown,
                                  struct nx_bytes name)
{
    struct nx_text sanitized_name = nx_text_new(lowering->file->scratch);
    mlir_charge_budget(lowering->file, lowering->operation->position, name.size, 4);
    nx_text_add(&sanitized_name, "stablehlo_");
    for (size_t i = 0; i < name.size; i++) {
        uint8_t c = name.data[i];
        bool is_alphanumeric = (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
        nx_text_add_bytes(&sanitized_name, is_alphanumeric ? &c : (const uint8_t *)"_", 1);
    }
    hlo_entries_add(unknown, hlo_text_to_bytes(&sanitized_name), mlir_string_to_bytes("\"\""));
}

void shlo_record_unknown_attributes(struct lowering *lowering, struct hlo_instruction *instruction,
                                    const struct mlir_entries *attributes)
{
    struct nx_text unknown = {0};
    for (size_t i = 0; i < attributes->count; i++) {
        if (!is_unknown_attribute(lowering, &attributes->items[i]))
            continue;
        if (!unknown.data) {
            if (!instruction)
                instruction = hlo_emit_scalar(&lowering->builder, NX_PRED, 0);
            struct nx_bytes existing = hlo_get_bytes(instruction, HLO_ATTR_UNKNOWN);
            mlir_charge_budget(lowering->file, lowering->operation->position, existing.size, 4);
            unknown = nx_text_new(lowering->file->scratch);
            if (existing.size > 0)
                nx_text_add_bytes(&unknown, existing.data, existing.size);
        }
        add_unknown_attribute(lowering, &unknown, attributes->items[i].name);
    }
    if (unknown.data)
        hlo_set_entries(lowering->arena, instruction, HLO_ATTR_UNKNOWN,
                        hlo_text_to_bytes(&unknown));
}

void shlo_copy_remaining_attributes(struct lowering *lowering, size_t first_instruction)
{
    const struct hlo_computation *computation = lowering->builder.computation;
    size_t end = computation->instructions.count;
    struct hlo_instruction *annotated_instruction = nullptr;
    if (first_instruction < end)
        annotated_instruction = lowering->main_instruction
                                    ? lowering->main_instruction
                                    : computation->instructions.items[end - 1];
    for (size_t i = 0; i < lowering->operation->attributes.count; i++) {
        const struct mlir_entry *entry = &lowering->operation->attributes.items[i];
        if (entry->used)
            continue;
        if (mlir_equals_text(entry->name, "mhlo.frontend_attributes")) {
            /* Attributes such as auto_cast must apply to every instruction that the operation
             * lowers to. */
            bool is_direct_lowering =
                lowering->main_instruction &&
                lowering->main_instruction->opcode == lowering->operation->definition->opcode;
            for (size_t k = first_instruction; k < end; k++)
                if (computation->instructions.items[k] == annotated_instruction ||
                    !is_direct_lowering)
                    hlo_add_frontend_attributes(
                        lowering->arena, computation->instructions.items[k],
                        shlo_encode_frontend_attributes(lowering, entry->value));
        }
        shlo_set_sharding(lowering, annotated_instruction ? lowering->main_instruction : nullptr,
                          entry);
        if (annotated_instruction && lowering->main_instruction)
            shlo_copy_hint(lowering, entry);
    }
    shlo_record_unknown_attributes(lowering, annotated_instruction,
                                   &lowering->operation->attributes);
}
