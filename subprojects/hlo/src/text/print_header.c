/* Prints the settings after `HloModule name`: the inverse of parse_header.c. */
#include "format/writing.h"
#include "hlo/entries.h"
#include "text/printer.h"

#include <inttypes.h>

static void print_aliases(struct nx_text *out, const struct hlo_module *module, bool select_donors)
{
    struct hlo_aliases aliases = hlo_select_valid_aliases(out->arena, module, select_donors);
    for (size_t i = 0; i < aliases.count; i++) {
        const struct hlo_alias *alias = &aliases.items[i];
        nx_text_add(out, i ? ", " : "{ ");
        if (!select_donors) {
            hlo_print_ints(out, alias->output_index);
            nx_text_add(out, ": ");
        }
        nx_text_printf(out, "(%" PRId64 ", ", alias->parameter);
        hlo_print_ints(out, alias->parameter_index);
        if (!select_donors)
            nx_text_add(out, alias->kind == HLO_MUST_ALIAS ? ", must-alias" : ", may-alias");
        nx_text_add(out, i + 1 < aliases.count ? ")" : ") }");
    }
}

static void print_entry_layout(struct nx_text *out, const struct hlo_module *module)
{
    size_t count = module->entry->parameters.count;
    nx_text_add(out, "{(");
    for (size_t i = 0; i < count; i++) {
        nx_text_add(out, i ? ", " : "");
        hlo_print_shape_with_layout(out, hlo_get_boundary_shape(module, i));
    }
    nx_text_add(out, ")->");
    hlo_print_shape_with_layout(out, hlo_get_boundary_shape(module, count));
    nx_text_add(out, "}");
}

/* Adds `value` to `texts` under `name` unless it is empty, and clears `value`. */
static void add_setting(struct nx_text *texts, const char *name, struct nx_text *value)
{
    if (value->size > 0)
        hlo_entries_add(texts, hlo_string_to_bytes(name), hlo_text_to_bytes(value));
    value->size = 0;
}

static struct nx_text format_entry_settings(struct nx_arena *arena, const struct hlo_module *module)
{
    struct nx_text texts = nx_text_new(arena), value = nx_text_new(arena);
    print_aliases(&value, module, false);
    add_setting(&texts, "input_output_alias", &value);
    print_aliases(&value, module, true);
    add_setting(&texts, "buffer_donor", &value);
    print_entry_layout(&value, module);
    add_setting(&texts, "entry_computation_layout", &value);
    return texts;
}

struct nx_bytes hlo_format_settings(struct nx_arena *arena, const struct hlo_module *module)
{
    struct nx_text texts = format_entry_settings(arena, module);
    hlo_add_frontend_texts(&texts, module->frontend);
    return hlo_text_to_bytes(&texts);
}

void hlo_print_settings(struct nx_text *out, const struct hlo_module *module)
{
    struct nx_text texts = format_entry_settings(out->arena, module);
    hlo_print_entries(out, hlo_text_to_bytes(&texts));
    if (hlo_is_entry_layout_valid(module))
        hlo_print_entries(out, module->text_settings);
    hlo_print_frontend_attributes(out, module->frontend);
}
