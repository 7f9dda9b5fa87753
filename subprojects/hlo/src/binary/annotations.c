/* The attributes of format/annotations.h in binary HLO. */
#include "binary/annotations.h"

#include "format/annotations.h"

#include <math.h>
#include <string.h>

static void decode_output_aliases(struct reader *r, const Wire__Attributes *message,
                                  struct hlo_instruction *instruction)
{
    hlo_int_list list = {0};
    for (size_t i = 0; i < message->n_output_aliases; i++) {
        const Wire__Aliases__Entry *entry = message->output_aliases[i];
        hlo_add_output_alias(r->scratch, &list,
                             (struct hlo_alias){HLO_MUST_ALIAS, entry->parameter_number,
                                                REPEATED(entry, parameter_index),
                                                REPEATED(entry, output_index)});
    }
    hlo_set_ints(r->arena, instruction, HLO_ATTR_OUTPUT_ALIASES, hlo_list_to_ints(&list));
}

[[nodiscard]] static bool decode_operand_layouts(struct reader *r, const Wire__Attributes *message,
                                                 struct hlo_instruction *instruction)
{
    hlo_int_list list = {0};
    for (size_t i = 0; i < message->n_operand_layouts; i++) {
        const struct hlo_shape *shape =
            hlo_try_decode_shape(r, wire_data_to_bytes(message->operand_layouts[i]));
        if (!shape)
            return false;
        hlo_add_layouts(r->scratch, &list, shape);
    }
    hlo_set_ints(r->arena, instruction, HLO_ATTR_OPERAND_LAYOUTS, hlo_list_to_ints(&list));
    return true;
}

bool hlo_decode_annotations(struct reader *r, const Wire__Attributes *message,
                            struct hlo_instruction *instruction)
{
    if (message->n_output_aliases > 0)
        decode_output_aliases(r, message, instruction);
    const Wire__Accuracy__Tolerance *tolerance_message =
        message->accuracy ? message->accuracy->tolerance : nullptr;
    if (tolerance_message && !isnan(tolerance_message->atol) && !isnan(tolerance_message->rtol))
        hlo_set_bytes(r->arena, instruction, HLO_ATTR_TOLERANCE,
                      &(struct hlo_tolerance){tolerance_message->atol, tolerance_message->rtol,
                                              tolerance_message->ulps},
                      sizeof(struct hlo_tolerance));
    return instruction->opcode != HLO_CUSTOM_CALL || !message->constrain_layout ||
           decode_operand_layouts(r, message, instruction);
}

static void encode_output_aliases(struct nx_arena *arena, struct hlo_ints remaining,
                                  Wire__Attributes *out)
{
    NX_LIST(Wire__Aliases__Entry *) entries = {0};
    for (struct hlo_alias alias; hlo_read_next_output_alias(&remaining, &alias);) {
        Wire__Aliases__Entry *entry = NX_NEW(arena, Wire__Aliases__Entry, 1);
        wire__aliases__entry__init(entry);
        SET_REPEATED(entry, output_index, alias.output_index);
        entry->parameter_number = alias.parameter;
        SET_REPEATED(entry, parameter_index, alias.parameter_index);
        NX_PUSH(arena, &entries, entry);
    }
    out->output_aliases = entries.items;
    out->n_output_aliases = entries.count;
}

static void encode_tolerance(struct nx_arena *arena, struct nx_bytes value, Wire__Attributes *out)
{
    struct hlo_tolerance tolerance;
    memcpy(&tolerance, value.data, sizeof tolerance);
    Wire__Accuracy__Tolerance *tolerance_message = NX_NEW(arena, Wire__Accuracy__Tolerance, 1);
    wire__accuracy__tolerance__init(tolerance_message);
    tolerance_message->atol = tolerance.atol;
    tolerance_message->rtol = tolerance.rtol;
    tolerance_message->ulps = tolerance.ulps;
    if (!out->accuracy) {
        out->accuracy = NX_NEW(arena, Wire__Accuracy, 1);
        wire__accuracy__init(out->accuracy);
    }
    out->accuracy->tolerance = tolerance_message;
}

void hlo_encode_annotations(struct nx_arena *arena, const struct hlo_instruction *instruction,
                            Wire__Attributes *out)
{
    encode_output_aliases(arena, hlo_get_ints(instruction, HLO_ATTR_OUTPUT_ALIASES), out);
    struct nx_bytes tolerance = hlo_get_bytes(instruction, HLO_ATTR_TOLERANCE);
    if (tolerance.size > 0)
        encode_tolerance(arena, tolerance, out);
}
