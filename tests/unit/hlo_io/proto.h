/* A minimal protobuf encoder, so that the reader is not tested against nxcc's writer. */
#pragma once

#include "support.h"

static inline struct nx_bytes join_bytes(const struct nx_bytes *parts, size_t count)
{
    struct nx_text text = nx_text_new(test_arena);
    for (size_t i = 0; i < count; i++)
        nx_text_add_bytes(&text, parts[i].data, parts[i].size);
    return (struct nx_bytes){(const uint8_t *)text.data, text.size};
}

#define JOIN(...)                                                                                  \
    join_bytes((struct nx_bytes[]){__VA_ARGS__}, NX_COUNT(((struct nx_bytes[]){__VA_ARGS__})))

static inline struct nx_bytes encode_varint(uint64_t value)
{
    uint8_t *bytes = NX_NEW(test_arena, uint8_t, 10);
    size_t size = 0;
    do {
        bytes[size++] = (uint8_t)((value & 0x7f) | (value > 0x7f ? 0x80 : 0));
        value >>= 7;
    } while (value != 0);
    return (struct nx_bytes){bytes, size};
}

static inline struct nx_bytes encode_integer(unsigned number, int64_t value)
{
    return JOIN(encode_varint(number << 3), encode_varint((uint64_t)value));
}

static inline struct nx_bytes encode_field(unsigned number, struct nx_bytes content)
{
    return JOIN(encode_varint(number << 3 | 2), encode_varint(content.size), content);
}

#define MESSAGE(number, ...) encode_field(number, JOIN(__VA_ARGS__))
#define EMPTY BYTES("")
#define SCALAR encode_integer(2, nx_types[NX_F32].xla_number)

static inline struct nx_bytes encode_instruction(const char *opcode, struct nx_bytes shape,
                                                 struct nx_bytes extra_fields)
{
    return MESSAGE(2, encode_field(1, string_to_bytes(opcode)),
                   encode_field(2, string_to_bytes(opcode)), encode_field(3, shape), extra_fields);
}

/* Returns a module with one computation. Its id and root id are 0 unless `content` sets them. */
static inline struct nx_bytes encode_module(struct nx_bytes content)
{
    return JOIN(encode_field(1, BYTES("m")), MESSAGE(3, encode_field(1, BYTES("main")), content));
}
