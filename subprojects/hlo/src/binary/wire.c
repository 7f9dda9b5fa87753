#include "hlo/wire.h"

#include <string.h>

constexpr int ONE_BYTE_LENGTH_LIMIT = 0x80; /* below this, a length takes one byte */
constexpr int MIN_DEFERRED_BYTES = 1 << 10;

bool wire_is_message(struct nx_bytes bytes)
{
    struct wire_cursor cursor = wire_open_cursor(bytes);
    for (struct wire_field field; wire_read_field(&cursor, &field);)
        continue;
    return cursor.position == cursor.end;
}

bool wire_is_message_prefix(struct nx_bytes prefix, uint64_t limit)
{
    struct wire_cursor cursor = wire_open_cursor(prefix);
    struct wire_field field;
    while (wire_read_field(&cursor, &field))
        continue;
    bool is_header_truncated = cursor.end - cursor.position < (ptrdiff_t)2 * WIRE_MAX_VARINT_BYTES;
    return is_header_truncated || (field.bytes.size > 0 && field.bytes.size <= limit);
}

static void grow_output(struct wire_output *out, size_t capacity)
{
    uint8_t *new_data = NX_NEW(out->scratch, uint8_t, capacity);
    out->data = out->size ? memcpy(new_data, out->data, out->size) : new_data;
    out->capacity = capacity;
}

struct wire_output wire_output_new(struct nx_arena *scratch, size_t expected_size)
{
    struct wire_output out = {.scratch = scratch};
    grow_output(&out, expected_size + MIN_DEFERRED_BYTES);
    return out;
}

/* Returns space for `size` bytes, which must not exceed MIN_DEFERRED_BYTES. */
static inline uint8_t *reserve_bytes(struct wire_output *out, size_t size)
{
    if (__builtin_expect(out->capacity - out->size < size, false))
        grow_output(out, 2 * out->capacity);
    return out->data + out->size;
}

static size_t encode_varint(uint8_t *bytes, uint64_t value)
{
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

void wire_put_varint(struct wire_output *out, uint64_t value)
{
    out->size += encode_varint(reserve_bytes(out, WIRE_MAX_VARINT_BYTES), value);
}

static inline void write_field_header(struct wire_output *out, unsigned number,
                                      ProtobufCWireType type, uint64_t value)
{
    uint8_t *bytes = reserve_bytes(out, (size_t)2 * WIRE_MAX_VARINT_BYTES);
    size_t size = encode_varint(bytes, number << 3 | type);
    out->size += size + encode_varint(bytes + size, value);
}

void wire_put_raw(struct wire_output *out, struct nx_bytes bytes)
{
    if (bytes.size >= MIN_DEFERRED_BYTES) {
        NX_PUSH(out->scratch, &out->insertions, (struct wire_insertion){out->size, bytes});
        out->inserted += bytes.size;
    } else if (bytes.size > 0) {
        memcpy(reserve_bytes(out, bytes.size), bytes.data, bytes.size);
        out->size += bytes.size;
    }
}

void wire_put_integer(struct wire_output *out, unsigned number, uint64_t value)
{
    if (value != 0)
        write_field_header(out, number, PROTOBUF_C_WIRE_TYPE_VARINT, value);
}

void wire_put_bytes(struct wire_output *out, unsigned number, struct nx_bytes bytes)
{
    write_field_header(out, number, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, bytes.size);
    wire_put_raw(out, bytes);
}

void wire_put_string(struct wire_output *out, unsigned number, const char *text)
{
    wire_put_bytes(out, number, (struct nx_bytes){(const uint8_t *)text, strlen(text)});
}

/* Reserves one byte for the length. wire_end_field() inserts any further length bytes after it. */
struct wire_mark wire_begin_field(struct wire_output *out, unsigned number)
{
    write_field_header(out, number, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, 0);
    NX_PUSH(out->scratch, &out->insertions, (struct wire_insertion){.offset = out->size});
    return (struct wire_mark){out->insertions.count - 1, out->size + out->inserted};
}

void wire_end_field(struct wire_output *out, struct wire_mark mark)
{
    struct wire_insertion *suffix = &out->insertions.items[mark.insertion];
    size_t length = out->size + out->inserted - mark.position;
    if (length < ONE_BYTE_LENGTH_LIMIT) {
        out->data[suffix->offset - 1] = (uint8_t)length;
        out->insertions.count = mark.insertion;
        return;
    }
    uint8_t *bytes = NX_NEW(out->scratch, uint8_t, WIRE_MAX_VARINT_BYTES);
    suffix->bytes = (struct nx_bytes){bytes + 1, encode_varint(bytes, length) - 1};
    out->data[suffix->offset - 1] = bytes[0];
    out->inserted += suffix->bytes.size;
}

struct nx_bytes wire_finish_output(struct nx_arena *arena, const struct wire_output *out)
{
    uint8_t *message = NX_NEW(arena, uint8_t, out->size + out->inserted), *cursor = message;
    size_t copied = 0;
    for (size_t i = 0; i < out->insertions.count; i++) {
        struct wire_insertion insertion = out->insertions.items[i];
        cursor = mempcpy(cursor, out->data + copied, insertion.offset - copied);
        cursor = mempcpy(cursor, insertion.bytes.data, insertion.bytes.size);
        copied = insertion.offset;
    }
    memcpy(cursor, out->data + copied, out->size - copied);
    return (struct nx_bytes){message, out->size + out->inserted};
}

struct nx_bytes wire_pack_message(struct nx_arena *arena, const ProtobufCMessage *message)
{
    uint8_t *bytes = NX_NEW(arena, uint8_t, protobuf_c_message_get_packed_size(message));
    return (struct nx_bytes){bytes, protobuf_c_message_pack(message, bytes)};
}

struct budget {
    struct nx_arena *arena;
    size_t remaining;
};

static void *allocate_from_budget(void *context, size_t size)
{
    struct budget *budget = context;
    if (size > budget->remaining)
        return nullptr;
    budget->remaining -= size;
    return nx_alloc(budget->arena, size, 1);
}

static void skip_free(void *, void *)
{
}

void *wire_unpack_message(struct nx_arena *arena, const ProtobufCMessageDescriptor *descriptor,
                          struct nx_bytes bytes)
{
    /* protobuf-c merges repeated occurrences of a message field in quadratic space. Messages that
     * XLA writes stay far below this budget. */
    struct budget budget = {arena, 128 * bytes.size + (16 << 10)};
    ProtobufCAllocator allocator = {allocate_from_budget, skip_free, &budget};
    return protobuf_c_message_unpack(descriptor, &allocator, bytes.size, bytes.data);
}
