/* Reads an HloModuleProto in protobuf's text format, by converting it to the binary format. */
#include "format/attribute_specs.h"
#include "hlo/entries.h"
#include "hlo/io.h"
#include "hlo/reader.h"
#include "hlo/wire.h"
#include "text/scanner.h"
#include "textproto/schema.h"

constexpr int MAX_MESSAGE_DEPTH = 200;
/* Field numbers of binary/hlo.proto. */
constexpr int SHAPE_UNKNOWN_TYPE = 1000;
constexpr int INSTRUCTION_UNKNOWN_ATTRIBUTE = 1003;
constexpr int ENTRY_KEY = 1;
constexpr int ENTRY_VALUE = 2;

typedef NX_LIST(struct nx_bytes) name_list;

struct converter {
    struct scanner *s;
    struct wire_output out;
    size_t depth;
    name_list *unknown_names; /* of the current instruction, or null where they are ignored */
};

static void convert_fields(struct converter *c, const struct textproto_field *fields, int close);

static const struct textproto_field *find_field(const struct textproto_field *fields,
                                                struct nx_bytes name)
{
    for (; fields && fields->name; fields++)
        if (hlo_bytes_equal_string(name, fields->name))
            return fields;
    return nullptr;
}

static void put_scalar(struct converter *c, unsigned number, uint64_t value)
{
    /* Unlike wire_put_integer(), this writes a 0, which may be an item of a repeated field. */
    wire_put_varint(&c->out, number << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
    wire_put_varint(&c->out, value);
}

static void convert_integer(struct converter *c, unsigned number)
{
    uint64_t value = 0;
    if (!scan_is_at_digit(c->s) || !scan_digits(c->s, &value))
        value = (uint64_t)scan_integer(c->s);
    put_scalar(c, number, value);
}

static void convert_real(struct converter *c, const struct textproto_field *field)
{
    double value = scan_real(c->s);
    float narrow_value = (float)value;
    bool is_double = field->kind == TEXTPROTO_DOUBLE;
    wire_put_varint(&c->out, field->number << 3 | (is_double ? PROTOBUF_C_WIRE_TYPE_64BIT
                                                             : PROTOBUF_C_WIRE_TYPE_32BIT));
    wire_put_raw(&c->out, is_double ? (struct nx_bytes){(const uint8_t *)&value, sizeof value}
                                    : (struct nx_bytes){(const uint8_t *)&narrow_value,
                                                        sizeof narrow_value});
}

static bool is_at_string(struct scanner *s)
{
    return scan_peek(s) == '"' || scan_peek(s) == '\'';
}

/* Adjacent strings are concatenated. */
static void convert_strings(struct converter *c, unsigned number)
{
    if (!is_at_string(c->s))
        scan_fail_expected(c->s, "a string in quotes");
    struct wire_mark mark = wire_begin_field(&c->out, number);
    while (is_at_string(c->s))
        wire_put_raw(&c->out, scan_string(c->s));
    wire_end_field(&c->out, mark);
}

static void convert_enumerator(struct converter *c, const struct textproto_field *field)
{
    const uint8_t *position = scan_get_position(c->s);
    struct nx_bytes name = scan_identifier(c->s);
    for (const struct textproto_enumerator *item = field->enumerators; item->name; item++)
        if (hlo_bytes_equal_string(name, item->name)) {
            put_scalar(c, field->number, (uint64_t)item->value);
            return;
        }
    if (c->unknown_names && name.size > 0)
        NX_PUSH(c->s->scratch, c->unknown_names, name);
    else
        scan_fail(c->s, position, "expected a value of %s, such as %s", field->name,
                  field->enumerators->name);
}

static void convert_element_type(struct converter *c, unsigned number)
{
    constexpr int BUFFER_TYPE = 34;
    struct nx_bytes name = scan_identifier(c->s);
    char *lower_name = nx_strndup(c->s->scratch, (const char *)name.data, name.size);
    for (char *cursor = lower_name; *cursor; cursor++)
        *cursor = (char)(*cursor >= 'A' && *cursor <= 'Z' ? *cursor | 0x20 : *cursor);
    enum nx_type type = strcmp(lower_name, "opaque_type") == 0
                            ? NX_OPAQUE
                            : nx_find_type_by_name(lower_name, name.size);
    if (name.size == 0)
        scan_fail_expected(c->s, "an element type, such as F32");
    else if (strcmp(lower_name, "buffer") == 0)
        put_scalar(c, number, BUFFER_TYPE);
    else if (type == NX_INVALID || type == NX_UNKNOWN)
        wire_put_string(&c->out, SHAPE_UNKNOWN_TYPE, lower_name);
    else
        put_scalar(c, number, (uint64_t)nx_types[type].xla_number);
}

/* message: '{' fields '}' | '<' fields '>' */
static void convert_braced_fields(struct converter *c, const struct textproto_field *fields)
{
    bool is_angled = scan_accept(c->s, '<');
    if (!is_angled)
        scan_expect(c->s, "{");
    if (++c->depth > MAX_MESSAGE_DEPTH)
        scan_fail(c->s, c->s->cursor, "messages are nested deeper than the limit of %d",
                  MAX_MESSAGE_DEPTH);
    convert_fields(c, fields, is_angled ? '>' : '}');
    scan_expect(c->s, is_angled ? ">" : "}");
    c->depth--;
}

static void put_unknown_attribute(struct converter *c, struct nx_bytes name)
{
    struct wire_mark mark = wire_begin_field(&c->out, INSTRUCTION_UNKNOWN_ATTRIBUTE);
    wire_put_bytes(&c->out, ENTRY_KEY, name);
    wire_put_string(&c->out, ENTRY_VALUE, "\"\"");
    wire_end_field(&c->out, mark);
}

static void convert_message(struct converter *c, const struct textproto_field *field)
{
    name_list unknown_names = {}, *outer_names = c->unknown_names;
    if (field->kind != TEXTPROTO_MESSAGE)
        c->unknown_names = field->kind == TEXTPROTO_INSTRUCTION ? &unknown_names : nullptr;
    struct wire_mark mark = wire_begin_field(&c->out, field->number);
    convert_braced_fields(c, field->fields);
    for (size_t i = 0; i < unknown_names.count; i++)
        put_unknown_attribute(c, unknown_names.items[i]);
    wire_end_field(&c->out, mark);
    c->unknown_names = outer_names;
}

static void skip_value(struct converter *c)
{
    if (scan_peek(c->s) == '{' || scan_peek(c->s) == '<') {
        name_list *outer_names = c->unknown_names;
        c->unknown_names = nullptr;
        convert_braced_fields(c, nullptr);
        c->unknown_names = outer_names;
    } else if (is_at_string(c->s)) {
        while (is_at_string(c->s))
            scan_string(c->s);
    } else if (scan_identifier(c->s).size == 0) {
        scan_fail_expected(c->s, "a value");
    } else if (scan_accept_adjacent(c->s, '+')) { /* the exponent of a number such as 1e+20 */
        scan_identifier(c->s);
    }
}

static void convert_value(struct converter *c, const struct textproto_field *field)
{
    enum textproto_kind kind = field ? field->kind : TEXTPROTO_SKIPPED;
    if ((kind == TEXTPROTO_ENUM || kind == TEXTPROTO_ELEMENT_TYPE) && scan_is_at_digit(c->s))
        kind = TEXTPROTO_INTEGER;
    switch (kind) {
    case TEXTPROTO_SKIPPED:
        skip_value(c);
        break;
    case TEXTPROTO_INTEGER:
        convert_integer(c, field->number);
        break;
    case TEXTPROTO_FLOAT:
    case TEXTPROTO_DOUBLE:
        convert_real(c, field);
        break;
    case TEXTPROTO_BYTES:
        convert_strings(c, field->number);
        break;
    case TEXTPROTO_ENUM:
        convert_enumerator(c, field);
        break;
    case TEXTPROTO_ELEMENT_TYPE:
        convert_element_type(c, field->number);
        break;
    case TEXTPROTO_MESSAGE:
    case TEXTPROTO_INSTRUCTION:
    case TEXTPROTO_DESCRIPTION:
        convert_message(c, field);
        break;
    }
}

/* fields: (name ':'? (value | '[' value,... ']') (',' | ';')?)* */
static void convert_fields(struct converter *c, const struct textproto_field *fields, int close)
{
    struct scanner *s = c->s;
    while (scan_peek(s) != close && scan_peek(s) != SCAN_END) {
        struct nx_bytes name = scan_identifier(s);
        if (name.size == 0)
            scan_fail_expected(s, "a field name");
        const struct textproto_field *field = find_field(fields, name);
        if (!field && c->unknown_names)
            NX_PUSH(s->scratch, c->unknown_names, name);
        scan_accept(s, ':');
        if (scan_accept(s, '['))
            for (size_t count = 0; scan_has_next_item(s, count, ']'); count++)
                convert_value(c, field);
        else
            convert_value(c, field);
        if (!scan_accept(s, ','))
            scan_accept(s, ';');
    }
}

/* Returns the table that has the next field name, or null. Consumes the name. */
static const struct textproto_field *identify_message(struct scanner *s)
{
    struct nx_bytes name = scan_identifier(s);
    return find_field(textproto_wrapper_fields, name)  ? textproto_wrapper_fields
           : find_field(textproto_module_fields, name) ? textproto_module_fields
                                                       : nullptr;
}

[[nodiscard]] static struct hlo_module *read_textproto(struct nx_arena *arena, struct nx_bytes text,
                                                       const char *name, struct nx_error *error)
{
    struct scanner s = scan_open(arena, text, name, error), lookahead = s;
    struct converter c = {.s = &s, .out = wire_output_new(s.scratch, 0)};
    convert_fields(&c, identify_message(&lookahead), SCAN_END);
    struct nx_bytes binary = s.failed ? (struct nx_bytes){} : wire_finish_output(arena, &c.out);
    nx_arena_free(s.scratch);
    return s.failed ? nullptr
                    : hlo_read_binary(arena, binary,
                                      nx_format(arena, "%s, converted to binary", name), error);
}

/* HLO text may also start with `name {`, but no colon follows the names and braces. */
static enum hlo_match match_textproto(struct nx_arena *arena, struct nx_bytes prefix)
{
    struct nx_error ignored;
    struct scanner s = scan_open(arena, prefix, "", &ignored);
    enum hlo_match match = HLO_MATCH_NO;
    if (identify_message(&s)) {
        while (scan_accept(&s, '{') || scan_accept(&s, '<'))
            scan_identifier(&s);
        match = scan_peek(&s) == ':'        ? HLO_MATCH_YES
                : scan_peek(&s) == SCAN_END ? HLO_MATCH_MAYBE
                                            : HLO_MATCH_NO;
    }
    nx_arena_free(s.scratch);
    return match;
}

const struct hlo_reader hlo_textproto_reader = {true, match_textproto, read_textproto};
