/* Prints attributes as HLO text: the inverse of parse_attribute.c. Invalid modules are printed for
 * diagnosis too, so no function here assumes a verified module. */
#include "format/attribute_specs.h"
#include "hlo/frontend.h"
#include "text/printer.h"
#include "text/scanner.h"

#include <inttypes.h>

static int64_t get_list_item(const struct hlo_instruction *instruction, enum hlo_attribute_key key,
                             size_t index)
{
    struct hlo_ints values = hlo_get_ints(instruction, key);
    return index < values.count ? values.items[index] : 0;
}

static void print_grid(struct nx_text *out, const struct hlo_instruction *instruction,
                       const enum hlo_attribute_key *keys, size_t key_count)
{
    for (size_t i = 0; i < hlo_get_ints(instruction, keys[0]).count; i++)
        for (size_t k = 0; k < key_count; k++)
            nx_text_printf(out, "%s%" PRId64,
                           k   ? "_"
                           : i ? "x"
                               : "",
                           get_list_item(instruction, keys[k], i));
}

static bool has_default_values(const struct hlo_instruction *instruction,
                               const struct hlo_window_part *part)
{
    for (size_t k = 0; k < part->key_count; k++) {
        struct hlo_ints values = hlo_get_ints(instruction, part->keys[k]);
        for (size_t i = 0; i < values.count; i++)
            if (values.items[i] != part->default_value || part->keys[k] == HLO_ATTR_WINDOW_SIZE)
                return false;
    }
    return true;
}

static void print_window(struct nx_text *out, const struct hlo_instruction *instruction)
{
    nx_text_add(out, "{");
    for (size_t i = 0; i < HLO_WINDOW_PART_COUNT; i++) {
        const struct hlo_window_part *part = &hlo_window_parts[i];
        if (has_default_values(instruction, part))
            continue;
        nx_text_printf(out, "%s%s=", i ? " " : "", part->name);
        print_grid(out, instruction, part->keys, part->key_count);
    }
    nx_text_add(out, "}");
}

static void print_labels(struct nx_text *out, const struct hlo_instruction *instruction)
{
    for (size_t i = 0; i < HLO_LABEL_PART_COUNT; i++) {
        const struct hlo_label_part *part = &hlo_label_parts[i];
        struct hlo_ints dims = hlo_get_ints(instruction, part->key);
        nx_text_add(out, part->separator);
        for (size_t dim = 0; dim < dims.count && dim < HLO_MAX_RANK; dim++) {
            int role = hlo_ints_find(dims, (int64_t)dim);
            nx_text_add_bytes(out, role >= 0 && role < HLO_MAX_RANK ? &part->labels[role] : "?", 1);
        }
    }
}

static void print_slice(struct nx_text *out, const struct hlo_instruction *instruction)
{
    struct hlo_ints starts = hlo_get_ints(instruction, HLO_ATTR_SLICE_START);
    nx_text_add(out, "{");
    for (size_t i = 0; i < starts.count; i++) {
        nx_text_printf(out, "%s[%" PRId64 ":%" PRId64, i ? ", " : "", starts.items[i],
                       get_list_item(instruction, HLO_ATTR_SLICE_LIMIT, i));
        int64_t stride = get_list_item(instruction, HLO_ATTR_SLICE_STRIDE, i);
        if (stride != 1)
            nx_text_printf(out, ":%" PRId64, stride);
        nx_text_add(out, "]");
    }
    nx_text_add(out, "}");
}

/* Prints `ids` in `count` groups of `sizes`, or in pairs if `sizes` is NULL. */
static void print_groups(struct nx_text *out, struct hlo_ints ids, const int64_t *sizes,
                         size_t count)
{
    nx_text_add(out, "{");
    for (size_t i = 0; i < count; i++) {
        size_t size = sizes ? (size_t)sizes[i] : 2;
        nx_text_add(out, i ? "," : "");
        hlo_print_ints(out, (struct hlo_ints){ids.items, size});
        ids.items += size;
    }
    nx_text_add(out, "}");
}

static void print_rows(struct nx_text *out, const struct hlo_instruction *instruction,
                       struct hlo_ints values)
{
    const struct hlo_shape *shape =
        (instruction->operand_count ? instruction->operands[0] : instruction)->shape;
    size_t width = shape->element_count ? shape->elements[0]->rank : shape->rank;
    if (width == 0 || values.count % width != 0)
        width = values.count;
    for (size_t i = 0; i < values.count; i += width) {
        nx_text_add(out, i ? "," : "{");
        hlo_print_ints(out, (struct hlo_ints){values.items + i, width});
    }
    nx_text_add(out, "}");
}

static void print_name(struct nx_text *out, struct nx_bytes name)
{
    bool is_identifier = name.size > 0;
    for (size_t i = 0; i < name.size; i++)
        is_identifier &= scan_is_identifier_character(name.data[i]);
    if (is_identifier)
        nx_text_add_bytes(out, name.data, name.size);
    else
        hlo_print_string(out, name);
}

static void print_keyword(struct nx_text *out, const struct hlo_attribute_spec *spec, int64_t value)
{
    const struct hlo_keyword *keyword = hlo_find_keyword_by_value(spec->keywords, value);
    if (keyword)
        nx_text_add(out, keyword->text);
    else
        nx_text_printf(out, "%" PRId64, value);
}

static void print_value(struct nx_text *out, const struct hlo_instruction *instruction,
                        const struct hlo_attribute_spec *spec)
{
    static const enum hlo_attribute_key paddings[] = {HLO_ATTR_PAD_LOW, HLO_ATTR_PAD_HIGH,
                                                      HLO_ATTR_PAD_INTERIOR};
    struct hlo_ints values = hlo_get_ints(instruction, spec->key);
    switch (spec->syntax) {
    case HLO_SYNTAX_INT:
    case HLO_SYNTAX_SINGLE:
        nx_text_printf(out, "%" PRId64, hlo_get_int(instruction, spec->key));
        break;
    case HLO_SYNTAX_KEYWORD:
        print_keyword(out, spec, hlo_get_int(instruction, spec->key));
        break;
    case HLO_SYNTAX_ROWS:
        print_rows(out, instruction, values);
        break;
    case HLO_SYNTAX_KEYWORDS:
        for (size_t i = 0; i < values.count; i++) {
            nx_text_add(out, i ? "," : "{");
            print_keyword(out, spec, values.items[i]);
        }
        nx_text_add(out, "}");
        break;
    case HLO_SYNTAX_VERBATIM:
    case HLO_SYNTAX_LITERAL:
        nx_text_add_bytes(out, values.items, hlo_get_bytes(instruction, spec->key).size);
        break;
    case HLO_SYNTAX_ALIASES:
        hlo_print_output_aliases(out, values);
        break;
    case HLO_SYNTAX_LAYOUTS:
        hlo_print_operand_layouts(out, instruction);
        break;
    case HLO_SYNTAX_ACCURACY:
        if (spec->key == HLO_ATTR_TOLERANCE)
            hlo_print_tolerance(out, hlo_get_bytes(instruction, spec->key));
        else
            nx_text_add(out, "{mode=highest}");
        break;
    case HLO_SYNTAX_REAL:
        hlo_print_float(out, NX_F32, &(float){(float)hlo_get_real(instruction, spec->key)}, 0);
        break;
    case HLO_SYNTAX_LIST:
        hlo_print_ints(out, values);
        break;
    case HLO_SYNTAX_NAME:
        print_name(out, hlo_get_bytes(instruction, spec->key));
        break;
    case HLO_SYNTAX_SHARDING:
        nx_text_add(out, hlo_get_string(instruction, spec->key));
        break;
    case HLO_SYNTAX_STRING:
        hlo_print_string(out, hlo_get_bytes(instruction, spec->key));
        break;
    case HLO_SYNTAX_WINDOW:
        print_window(out, instruction);
        break;
    case HLO_SYNTAX_LABELS:
        print_labels(out, instruction);
        break;
    case HLO_SYNTAX_SLICE:
        print_slice(out, instruction);
        break;
    case HLO_SYNTAX_PADDING:
        print_grid(out, instruction, paddings, NX_COUNT(paddings));
        break;
    case HLO_SYNTAX_GROUPS:
        print_groups(out, hlo_get_ints(instruction, HLO_ATTR_REPLICA_IDS), values.items,
                     values.count);
        break;
    case HLO_SYNTAX_PAIRS:
        print_groups(out, values, nullptr, values.count / 2);
        break;
    case HLO_SYNTAX_ORDER:
        nx_text_add(out, "WEAK");
        break;
    case HLO_SYNTAX_NONE:
    case HLO_SYNTAX_UNKNOWN:
    case HLO_SYNTAX_FRONTEND:
        break;
    }
}

void hlo_print_entries(struct nx_text *out, struct nx_bytes entries)
{
    for (struct hlo_entry item; hlo_read_next_entry(&entries, &item);) {
        nx_text_printf(out, ", %s=", (const char *)item.name.data);
        nx_text_add_bytes(out, item.value.data, item.value.size);
    }
}

void hlo_print_frontend_attributes(struct nx_text *out, struct nx_bytes entries)
{
    const char *separator = ", frontend_attributes={";
    for (struct hlo_entry item; hlo_read_next_entry(&entries, &item); separator = ",") {
        nx_text_add(out, separator);
        print_name(out, item.name);
        nx_text_add(out, "=");
        hlo_print_string(out, item.value);
        nx_text_add(out, entries.size ? "" : "}");
    }
}

void hlo_print_attributes(struct nx_text *out, const struct hlo_instruction *instruction)
{
    struct hlo_attribute_spec_list specs;
    hlo_select_attribute_specs(instruction, &specs);
    int64_t api_version = hlo_get_int(instruction, HLO_ATTR_API_VERSION);
    if (instruction->opcode == HLO_CUSTOM_CALL && api_version == 0)
        nx_text_add(out, HLO_UNSPECIFIED_API);
    for (size_t i = 0; i < specs.count; i++) {
        const struct hlo_attribute_spec *spec = specs.items[i];
        if (spec->syntax == HLO_SYNTAX_FRONTEND) {
            hlo_print_frontend_attributes(out,
                                          hlo_list_frontend_attributes(out->arena, instruction));
            return;
        }
        if (spec->syntax == HLO_SYNTAX_UNKNOWN)
            hlo_print_entries(out, hlo_get_bytes(instruction, spec->key));
        if (!spec->name || (spec->key == HLO_ATTR_API_VERSION && api_version == HLO_ORIGINAL_API))
            continue;
        nx_text_printf(out, ", %s=", spec->name);
        print_value(out, instruction, spec);
    }
}

void hlo_add_frontend_texts(struct nx_text *texts, struct nx_bytes entries)
{
    for (struct hlo_entry item; hlo_read_next_entry(&entries, &item);) {
        const char *name =
            nx_format(texts->arena, "frontend_attributes.%s", (const char *)item.name.data);
        hlo_entries_add(texts, hlo_string_to_bytes(name), item.value);
    }
}

struct nx_bytes hlo_format_attributes(struct nx_arena *arena,
                                      const struct hlo_instruction *instruction)
{
    struct hlo_attribute_spec_list specs;
    hlo_select_attribute_specs(instruction, &specs);
    struct nx_text texts = nx_text_new(arena), value = nx_text_new(arena);
    for (size_t i = 0; i < specs.count && specs.items[i]->syntax != HLO_SYNTAX_FRONTEND; i++) {
        const struct hlo_attribute_spec *spec = specs.items[i];
        if (!spec->name)
            continue;
        value.size = 0;
        print_value(&value, instruction, spec);
        hlo_entries_add(&texts, hlo_string_to_bytes(spec->name), hlo_text_to_bytes(&value));
    }
    struct nx_bytes unknown = hlo_get_bytes(instruction, HLO_ATTR_UNKNOWN);
    nx_text_add_bytes(&texts, unknown.data, unknown.size);
    hlo_add_frontend_texts(&texts, hlo_list_frontend_attributes(arena, instruction));
    return hlo_text_to_bytes(&texts);
}
