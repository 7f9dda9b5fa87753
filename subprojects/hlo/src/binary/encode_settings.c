/* Encodes the module-level fields of binary HLO: the inverse of decode_settings.c. */
#include "binary/encode.h"

#include "format/writing.h"
#include "hlo/entries.h"
#include "hlo/signature.h"

#include <string.h>

Wire__Frontend *hlo_encode_frontend(struct nx_arena *arena, struct nx_bytes entries)
{
    NX_LIST(Wire__Frontend__Entry *) list = {0};
    for (struct hlo_entry entry; hlo_read_next_entry(&entries, &entry);) {
        Wire__Frontend__Entry *item = NX_NEW(arena, Wire__Frontend__Entry, 1);
        wire__frontend__entry__init(item);
        item->key = wire_bytes_to_data(entry.name);
        item->value = wire_bytes_to_data(entry.value);
        NX_PUSH(arena, &list, item);
    }
    Wire__Frontend *out = NX_NEW(arena, Wire__Frontend, 1);
    wire__frontend__init(out);
    out->entries = list.items;
    out->n_entries = list.count;
    return out;
}

static struct nx_bytes encode_alias(struct nx_arena *arena, const struct hlo_alias *alias)
{
    Wire__Aliases__Entry out = WIRE__ALIASES__ENTRY__INIT;
    SET_REPEATED(&out, output_index, alias->output_index);
    out.parameter_number = alias->parameter;
    SET_REPEATED(&out, parameter_index, alias->parameter_index);
    out.kind = alias->kind;
    return wire_pack_message(arena, &out.base);
}

static struct nx_bytes encode_donor(struct nx_arena *arena, const struct hlo_alias *alias)
{
    Wire__Donors__Entry out = WIRE__DONORS__ENTRY__INIT;
    out.parameter_number = alias->parameter;
    SET_REPEATED(&out, parameter_index, alias->parameter_index);
    return wire_pack_message(arena, &out.base);
}

static void write_aliases(struct wire_output *out, const struct hlo_module *module,
                          bool select_donors)
{
    constexpr int ENTRY_FIELD = 1;
    struct hlo_aliases aliases = hlo_select_valid_aliases(out->scratch, module, select_donors);
    if (aliases.count == 0)
        return;
    struct wire_mark mark =
        wire_begin_field(out, select_donors ? WIRE_MODULE_DONORS : WIRE_MODULE_ALIASES);
    for (size_t i = 0; i < aliases.count; i++)
        wire_put_bytes(
            out, ENTRY_FIELD,
            (select_donors ? encode_donor : encode_alias)(out->scratch, &aliases.items[i]));
    wire_end_field(out, mark);
}

static void write_frontend(struct wire_output *out, struct nx_bytes entries)
{
    if (entries.size > 0)
        wire_put_bytes(
            out, WIRE_MODULE_FRONTEND,
            wire_pack_message(out->scratch, &hlo_encode_frontend(out->scratch, entries)->base));
}

void hlo_write_settings(struct wire_output *out, const struct hlo_module *module)
{
    write_aliases(out, module, false);
    write_aliases(out, module, true);
    write_frontend(out, module->frontend);
    if (hlo_is_entry_layout_valid(module))
        wire_put_raw(out, module->binary_settings);
}

void hlo_write_labels(struct wire_output *out, const struct hlo_module *module)
{
    struct nx_text labels = nx_text_new(out->scratch);
    struct nx_bytes remaining = module->frontend;
    for (struct hlo_entry entry; hlo_read_next_entry(&remaining, &entry);)
        if (nx_starts_with((const char *)entry.name.data, HLO_OUTPUT_LABEL))
            hlo_entries_add(&labels, entry.name, entry.value);
    write_frontend(out, hlo_text_to_bytes(&labels));
}
