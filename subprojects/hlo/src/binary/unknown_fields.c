/* Unknown attributes in binary HLO. A field that hlo.proto lacks is stored as the attribute
 * field_N="TYPE:HEX", with its wire type and bytes, so that text can represent it. An unknown
 * attribute from text is written to an nxcc-specific field. */
#include "binary/unknown_fields.h"

#include "binary/reflect.h"
#include "format/writing.h"
#include "hlo/entries.h"
#include "hlo/wire.h"
#include "text/parser.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

constexpr int MAX_FIELD_NUMBER = (1 << 29) - 1;

void hlo_mark_skipped_fields(bool *is_marked)
{
    static const unsigned structural_fields[] = {WIRE_NAME,
                                                 WIRE_INSTRUCTION_OPCODE,
                                                 WIRE_INSTRUCTION_SHAPE,
                                                 WIRE_INSTRUCTION_METADATA,
                                                 WIRE_INSTRUCTION_LITERAL,
                                                 WIRE_INSTRUCTION_ID,
                                                 WIRE_INSTRUCTION_OPERANDS,
                                                 WIRE_INSTRUCTION_CALLEES};
    for (size_t i = 0; i < NX_COUNT(structural_fields); i++)
        is_marked[structural_fields[i]] = true;
    hlo_mark_ignorable_fields(is_marked);
}

/* Returns true for a zero, or an empty string or message, which equals an absent field. */
static bool is_default(const ProtobufCMessageUnknownField *field)
{
    for (size_t i = 0; i < field->len; i++)
        if (field->data[i] != 0)
            return false;
    return true;
}

static void add_field(struct nx_text *entries, const char *path,
                      const ProtobufCMessageUnknownField *field)
{
    struct nx_text value = nx_text_new(entries->arena);
    nx_text_printf(&value, "\"%d:", (int)field->wire_type);
    for (size_t i = 0; i < field->len; i++)
        nx_text_printf(&value, "%02x", field->data[i]);
    nx_text_add(&value, "\"");
    const char *name = nx_format(entries->arena, "%s%" PRIu32, path, field->tag);
    hlo_entries_add(entries, hlo_string_to_bytes(name), hlo_text_to_bytes(&value));
}

/* No message of hlo.proto is recursive, so the recursion depth is small. */
static void add_unknown_fields(struct nx_text *entries, const char *path, ProtobufCMessage *message)
{
    for (size_t i = 0; i < message->n_unknown_fields; i++)
        if (!is_default(&message->unknown_fields[i]))
            add_field(entries, path, &message->unknown_fields[i]);
    for (size_t i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (field->type != PROTOBUF_C_TYPE_MESSAGE)
            continue;
        struct member member = get_member(message, field);
        ProtobufCMessage **inner = member.count ? *(void **)member.value : member.value;
        size_t count = member.count ? *member.count : *inner != nullptr;
        const char *inner_path =
            count ? nx_format(entries->arena, "%s%" PRIu32 ".", path, field->id) : nullptr;
        for (size_t k = 0; k < count; k++)
            add_unknown_fields(entries, inner_path, inner[k]);
    }
}

void hlo_decode_unknown(struct nx_arena *scratch, struct nx_arena *arena, Wire__Attributes *message,
                        struct hlo_instruction *instruction)
{
    struct nx_text entries = nx_text_new(scratch);
    for (size_t i = 0; i < message->n_unknown; i++) {
        struct nx_bytes name = wire_data_to_bytes(message->unknown[i]->key);
        struct nx_bytes value = wire_data_to_bytes(message->unknown[i]->value);
        if (hlo_parses_as_unknown_attribute(scratch, name, value, instruction->opcode))
            hlo_entries_add(&entries, name, value);
        else
            hlo_entries_add(&entries, hlo_string_to_bytes("damaged"), hlo_string_to_bytes("true"));
    }
    add_unknown_fields(&entries, HLO_FIELD_PREFIX, &message->base);
    hlo_set_entries(arena, instruction, HLO_ATTR_UNKNOWN, hlo_text_to_bytes(&entries));
}

static bool is_unknown_number(unsigned long number)
{
    bool skipped[WIRE_FIRST_PRIVATE_FIELD] = {0};
    hlo_mark_skipped_fields(skipped);
    return number <= MAX_FIELD_NUMBER && number != WIRE_NAME_LENGTH &&
           (number >= WIRE_FIRST_PRIVATE_FIELD || !skipped[number]) &&
           !protobuf_c_message_descriptor_get_field(&wire__attributes__descriptor,
                                                    (unsigned)number);
}

/* Converts `entry` to `field`. Returns false unless add_field() reproduces `entry` exactly. */
[[nodiscard]] static bool restore_field(struct nx_arena *arena, struct hlo_entry entry,
                                        ProtobufCMessageUnknownField *field)
{
    constexpr int HEX_OFFSET = 3;
    const char *digits = hlo_get_field_number_text(entry.name),
               *value = (const char *)entry.value.data;
    unsigned long number = digits ? strtoul(digits, nullptr, 10) : 0;
    if (!is_unknown_number(number) || entry.value.size <= HEX_OFFSET)
        return false;
    size_t size = (entry.value.size - HEX_OFFSET - 1) / 2;
    uint8_t *encoded = NX_NEW(arena, uint8_t, size + 1);
    encoded[0] = 1 << 3 | (value[1] & 7);
    for (size_t i = 0; i < size; i++) {
        const char *pair = value + HEX_OFFSET + 2 * i;
        encoded[i + 1] = (uint8_t)strtoul((char[]){pair[0], pair[1], '\0'}, nullptr, 16);
    }
    *field = (ProtobufCMessageUnknownField){(uint32_t)number, encoded[0] & 7, size, encoded + 1};

    struct wire_cursor cursor = wire_open_cursor((struct nx_bytes){encoded, size + 1});
    if (!wire_read_field(&cursor, &(struct wire_field){0}) || cursor.position != cursor.end ||
        is_default(field))
        return false;
    struct nx_text original = nx_text_new(arena), round_tripped = nx_text_new(arena);
    hlo_entries_add(&original, entry.name, entry.value);
    add_field(&round_tripped, HLO_FIELD_PREFIX, field);
    return original.size == round_tripped.size &&
           memcmp(original.data, round_tripped.data, original.size) == 0;
}

void hlo_encode_unknown(struct nx_arena *arena, const struct hlo_instruction *instruction,
                        Wire__Attributes *out)
{
    NX_LIST(ProtobufCMessageUnknownField) fields = {0};
    NX_LIST(Wire__Frontend__Entry *) others = {0};
    struct nx_bytes remaining = hlo_get_bytes(instruction, HLO_ATTR_UNKNOWN);
    for (struct hlo_entry entry; hlo_read_next_entry(&remaining, &entry);) {
        ProtobufCMessageUnknownField field;
        if (restore_field(arena, entry, &field)) {
            NX_PUSH(arena, &fields, field);
            continue;
        }
        Wire__Frontend__Entry *other = NX_NEW(arena, Wire__Frontend__Entry, 1);
        wire__frontend__entry__init(other);
        other->key = wire_bytes_to_data(entry.name);
        other->value = wire_bytes_to_data(entry.value);
        NX_PUSH(arena, &others, other);
    }
    out->base.unknown_fields = fields.items;
    out->base.n_unknown_fields = (unsigned)fields.count;
    out->unknown = others.items;
    out->n_unknown = others.count;
}
