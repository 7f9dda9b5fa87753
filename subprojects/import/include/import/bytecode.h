/* The container format of MLIR bytecode, shared by the reader and the cache key. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define BYTECODE_MAGIC "ML\xefR"

enum section_id {
    SECTION_STRINGS,
    SECTION_DIALECTS,
    SECTION_ENTRIES,
    SECTION_OFFSETS,
    SECTION_IR,
    SECTION_RESOURCES,
    SECTION_RESOURCE_OFFSETS,
    SECTION_DIALECT_VERSION,
    SECTION_PROPERTIES,
    SECTION_COUNT
};

/* Set in a section's id byte if an alignment follows the section's length. */
constexpr int SECTION_IS_ALIGNED = 0x80;

/* Returns the number of bytes that follow `first_byte` in a varint: its count of trailing zeros. */
static inline size_t mlir_get_varint_tail_size(uint8_t first_byte)
{
    return (size_t)__builtin_ctz(first_byte | 0x100);
}

/* Decodes a varint. `tail` must hold mlir_get_varint_tail_size(first_byte) bytes. */
static inline uint64_t mlir_decode_varint(uint8_t first_byte, const uint8_t *tail)
{
    size_t tail_size = mlir_get_varint_tail_size(first_byte);
    uint64_t value = 0;
    for (size_t i = 0; i < tail_size; i++)
        value |= (uint64_t)tail[i] << 8 * i;
    return first_byte ? (value << 8 | first_byte) >> (tail_size + 1) : value;
}
