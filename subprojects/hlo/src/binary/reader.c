/* Fields of binary HLO, and errors as "file: byte N: message". */
#include "binary/reader.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

bool reader_locate_error(struct reader *r, const uint8_t *position)
{
    r->failed = true;
    return nx_add_error_context(r->error, "%s: byte %td", r->file_name, position - r->file.data);
}

bool reader_fail(struct reader *r, const uint8_t *position, const char *format, ...)
{
    if (r->failed)
        return false;
    char message[sizeof r->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    nx_fail(r->error, "%s", message);
    nx_set_hint(r->error,
                "the file is corrupt, or is not an HloModuleProto; export the model again");
    return reader_locate_error(r, position);
}

void reader_fail_malformed(struct reader *r, const struct wire_cursor *cursor,
                           const struct wire_field *field, const char *description)
{
    if (!field->bytes.data) {
        reader_fail(r, cursor->position, "expected a protobuf field of %s, found the byte 0x%02x",
                    description, *cursor->position);
        return;
    }
    reader_fail(r, cursor->position,
                "expected %" PRIu64 " bytes for field %" PRIu64 " of %s, found only %td",
                field->value, field->number, description, cursor->end - field->bytes.data);
    if (cursor->end == r->file.data + r->file.size)
        nx_set_hint(r->error, "the file seems to be truncated; copy or export it again");
}

static bool check_wire_type(struct reader *r, const struct wire_field *field,
                            ProtobufCWireType type, const char *description)
{
    return field->type == type ||
           reader_fail(r, field->start, "expected %s in field %" PRIu64 ", found wire type %d",
                       description, field->number, (int)field->type);
}

struct nx_bytes reader_get_bytes(struct reader *r, const struct wire_field *field)
{
    bool is_valid =
        check_wire_type(r, field, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, "a string or message");
    return (struct nx_bytes){field->bytes.data, is_valid ? field->bytes.size : 0};
}

int64_t reader_get_integer(struct reader *r, const struct wire_field *field)
{
    check_wire_type(r, field, PROTOBUF_C_WIRE_TYPE_VARINT, "an integer");
    return (int64_t)field->value;
}

void reader_append_integers(struct reader *r, const struct wire_field *field, hlo_int_list *list)
{
    bool packed = field->type != PROTOBUF_C_WIRE_TYPE_VARINT;
    struct wire_cursor cursor =
        wire_open_cursor(packed ? reader_get_bytes(r, field) : field->bytes);
    while (cursor.position < cursor.end) {
        uint64_t value;
        if (!wire_read_varint(&cursor, &value)) {
            reader_fail(r, field->start, "expected complete varints in field %" PRIu64,
                        field->number);
            return;
        }
        NX_PUSH(r->scratch, list, (int64_t)value);
    }
}
