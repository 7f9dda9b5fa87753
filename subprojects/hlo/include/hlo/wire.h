/* Protobuf framing for the container messages: module, computation, instruction and literal.
 * protobuf-c would copy each of them at every nesting level, constants included, and cannot report
 * the byte offset of an error. It decodes and encodes their contents (hlo.proto). */
#pragma once

#include "base/list.h"
#include "base/text.h"

#include <protobuf-c/protobuf-c.h>

/* Field numbers. */
constexpr int WIRE_FIRST_PRIVATE_FIELD = 1000; /* the first nxcc-specific number */
constexpr int WIRE_NAME = 1;                   /* of a module, computation or instruction */
constexpr int WIRE_NAME_LENGTH = 1100;         /* the length without the uniquifying suffix */
constexpr int WIRE_MODULE_ENTRY_NAME = 2;
constexpr int WIRE_MODULE_COMPUTATION = 3;
constexpr int WIRE_MODULE_PROGRAM_SHAPE = 4;
constexpr int WIRE_MODULE_ENTRY_ID = 6;
constexpr int WIRE_MODULE_ALIASES = 8;
constexpr int WIRE_MODULE_IS_DYNAMIC = 11;
constexpr int WIRE_MODULE_OUTPUT_SHARDING = 12;
constexpr int WIRE_MODULE_PARAMETER_SHARDINGS = 14;
constexpr int WIRE_MODULE_DEVICES = 15;
constexpr int WIRE_MODULE_AUTO_SHARDING = 16;
constexpr int WIRE_MODULE_FRAMES = 17;
constexpr int WIRE_MODULE_DONORS = 18;
constexpr int WIRE_MODULE_FRONTEND = 19;
constexpr int WIRE_MODULE_PAYLOAD = 22;
constexpr int WIRE_MODULE_REPLICAS = 1000; /* in host format 1, times the partitions */
constexpr int WIRE_MODULE_PARTITIONS = 1010;
constexpr int WIRE_MODULE_RESOLVED_RANKS = 1011;
constexpr int WIRE_MODULE_GLOBAL_SHAPES = 1012;
constexpr int WIRE_COMPUTATION_INSTRUCTION = 2;
constexpr int WIRE_COMPUTATION_PROGRAM_SHAPE = 4;
constexpr int WIRE_COMPUTATION_ID = 5;
constexpr int WIRE_COMPUTATION_ROOT_ID = 6;
constexpr int WIRE_COMPUTATION_THREAD = 8;
constexpr int WIRE_PROGRAM_PARAMETER = 1;
constexpr int WIRE_PROGRAM_RESULT = 2;
constexpr int WIRE_PROGRAM_PARAMETER_NAME = 3;
constexpr int WIRE_INSTRUCTION_OPCODE = 2;
constexpr int WIRE_INSTRUCTION_SHAPE = 3;
constexpr int WIRE_INSTRUCTION_METADATA = 7;
constexpr int WIRE_INSTRUCTION_LITERAL = 8;
constexpr int WIRE_INSTRUCTION_OUTFEED_SHAPE = 29;
constexpr int WIRE_INSTRUCTION_ID = 35;
constexpr int WIRE_INSTRUCTION_OPERANDS = 36;
constexpr int WIRE_INSTRUCTION_CALLEES = 38;
constexpr int WIRE_INSTRUCTION_OPERAND_LAYOUT = 57;
constexpr int WIRE_INSTRUCTION_COMPARISON_TYPE = 72;
constexpr int WIRE_FRAMES_FILE = 1;
constexpr int WIRE_FRAMES_FUNCTION = 2;
constexpr int WIRE_FRAMES_LOCATION = 3;
constexpr int WIRE_FRAMES_FRAME = 4;
constexpr int WIRE_LITERAL_SHAPE = 1;
constexpr int WIRE_LITERAL_ELEMENT = 10;

constexpr int WIRE_MAX_VARINT_BYTES = 10;
constexpr int WIRE_TYPICAL_INSTRUCTION_BYTES = 96;

struct wire_cursor {
    const uint8_t *position, *end;
};

struct wire_field {
    const uint8_t *start;
    uint64_t number;
    ProtobufCWireType type;
    uint64_t value;        /* the value of a varint, or the declared length */
    struct nx_bytes bytes; /* the payload after the tag and any length */
};

static inline struct wire_cursor wire_open_cursor(struct nx_bytes message)
{
    return (struct wire_cursor){message.data,
                                message.size ? message.data + message.size : message.data};
}

[[nodiscard]] static inline bool wire_read_varint(struct wire_cursor *cursor, uint64_t *value)
{
    if (__builtin_expect(cursor->position < cursor->end && *cursor->position < 0x80, true)) {
        *value = *cursor->position++;
        return true;
    }
    uint64_t decoded = 0;
    for (unsigned shift = 0; cursor->position < cursor->end && shift < 64; shift += 7) {
        uint8_t byte = *cursor->position++;
        decoded |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            *value = decoded;
            return true;
        }
    }
    return false;
}

/* Returns false at the end of the message, or at a malformed field; then the cursor is not at
 * `end`. */
[[nodiscard, gnu::always_inline]] static inline bool wire_read_field(struct wire_cursor *cursor,
                                                                     struct wire_field *field)
{
    struct wire_cursor lookahead = *cursor;
    uint64_t tag;
    *field = (struct wire_field){.start = cursor->position};
    if (!wire_read_varint(&lookahead, &tag) || tag >> 3 == 0 || tag > UINT32_MAX)
        return false;
    field->number = tag >> 3;
    field->type = (ProtobufCWireType)(tag & 7);

    const uint8_t *payload = lookahead.position;
    if (field->type == PROTOBUF_C_WIRE_TYPE_32BIT || field->type == PROTOBUF_C_WIRE_TYPE_64BIT)
        field->value = field->type == PROTOBUF_C_WIRE_TYPE_32BIT ? 4 : 8;
    else if (field->type > PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ||
             !wire_read_varint(&lookahead, &field->value))
        return false;
    field->bytes = field->type == PROTOBUF_C_WIRE_TYPE_VARINT
                       ? (struct nx_bytes){payload, (size_t)(lookahead.position - payload)}
                       : (struct nx_bytes){lookahead.position, field->value};
    if (field->bytes.size > (size_t)(lookahead.end - field->bytes.data))
        return false;
    cursor->position = field->bytes.data + field->bytes.size;
    return true;
}

/* Returns true if `bytes` is a sequence of complete fields. */
bool wire_is_message(struct nx_bytes bytes);
/* Returns true if more bytes could complete `prefix`, with no field longer than `limit`. */
bool wire_is_message_prefix(struct nx_bytes prefix, uint64_t limit);

/* A deferred part of the output. Multi-byte lengths and large values are recorded as insertions,
 * which wire_finish_output() merges, so that they are copied only once. */
struct wire_insertion {
    size_t offset;
    struct nx_bytes bytes;
};

struct wire_output {
    struct nx_arena *scratch;
    uint8_t *data;
    size_t size, capacity;
    NX_LIST(struct wire_insertion) insertions;
    size_t inserted; /* the total size of `insertions` */
};

struct wire_mark {
    size_t insertion, position;
};

struct wire_output wire_output_new(struct nx_arena *scratch, size_t expected_size);
void wire_put_varint(struct wire_output *out, uint64_t value);
/* `bytes` must remain valid until wire_finish_output(). */
void wire_put_raw(struct wire_output *out, struct nx_bytes bytes);
/* The next three functions write a complete field. An integer field is omitted if it is 0. */
void wire_put_integer(struct wire_output *out, unsigned number, uint64_t value);
void wire_put_bytes(struct wire_output *out, unsigned number, struct nx_bytes bytes);
void wire_put_string(struct wire_output *out, unsigned number, const char *text);
/* wire_begin_field() and wire_end_field() enclose the payload of a field whose length is not yet
 * known. */
struct wire_mark wire_begin_field(struct wire_output *out, unsigned number);
void wire_end_field(struct wire_output *out, struct wire_mark mark);
struct nx_bytes wire_finish_output(struct nx_arena *arena, const struct wire_output *out);

struct nx_bytes wire_pack_message(struct nx_arena *arena, const ProtobufCMessage *message);
/* Returns NULL if `bytes` is not a valid message of type `descriptor`. */
[[nodiscard]] void *wire_unpack_message(struct nx_arena *arena,
                                        const ProtobufCMessageDescriptor *descriptor,
                                        struct nx_bytes bytes);

#define REPEATED(message, name) ((struct hlo_ints){(message)->name, (message)->n_##name})
#define SET_REPEATED(message, name, list)                                                          \
    ((message)->name = (int64_t *)(list).items, (message)->n_##name = (list).count)

static inline struct nx_bytes wire_data_to_bytes(ProtobufCBinaryData data)
{
    return (struct nx_bytes){data.data, data.len};
}

static inline ProtobufCBinaryData wire_bytes_to_data(struct nx_bytes bytes)
{
    return (ProtobufCBinaryData){bytes.size, (uint8_t *)bytes.data};
}
