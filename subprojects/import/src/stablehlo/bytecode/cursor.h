/* A bounds-checked cursor over a byte range of MLIR bytecode. */
#pragma once

#include "import/bytecode.h"
#include "mlir/file.h"

struct cursor {
    struct mlir_file *file;
    mlir_position position, end;
};

static inline size_t get_remaining_size(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->position);
}

[[noreturn]] void mlir_fail_truncated(const struct cursor *cursor, uint64_t expected_size);
uint64_t mlir_read_long_varint(struct cursor *cursor);

static inline uint8_t read_byte(struct cursor *cursor)
{
    if (cursor->position == cursor->end)
        mlir_fail_truncated(cursor, 1);
    return *cursor->position++;
}

/* Reads a varint. The number of trailing zero bits in its first byte is the number of bytes that
 * follow. */
static inline uint64_t read_varint(struct cursor *cursor)
{
    if (cursor->position < cursor->end && (*cursor->position & 1))
        return *cursor->position++ >> 1;
    if (get_remaining_size(cursor) < sizeof(uint64_t) || *cursor->position == 0)
        return mlir_read_long_varint(cursor);
    uint64_t word;
    memcpy(&word, cursor->position, sizeof word);
    unsigned length = (unsigned)__builtin_ctz(*cursor->position) + 1;
    cursor->position += length;
    return word << (64 - 8 * length) >> (64 - 7 * length);
}

/* Reads a varint whose least significant bit is `*flag`. */
static inline uint64_t read_flagged_varint(struct cursor *cursor, bool *flag)
{
    uint64_t number = read_varint(cursor);
    *flag = number & 1;
    return number >> 1;
}

static inline int64_t read_signed_varint(struct cursor *cursor)
{
    uint64_t number = read_varint(cursor);
    return (int64_t)(number >> 1 ^ (0 - (number & 1)));
}

/* Each item occupies at least one byte, so a `count` above the remaining size is rejected. */
static inline size_t check_count(const struct cursor *cursor, uint64_t count)
{
    if (count > get_remaining_size(cursor) || count > UINT32_MAX)
        mlir_fail_truncated(cursor, count);
    return count;
}

static inline size_t read_count(struct cursor *cursor)
{
    return check_count(cursor, read_varint(cursor));
}

[[noreturn]] void mlir_fail_index(const struct cursor *cursor, uint64_t index, size_t count,
                                  const char *description);

static inline size_t check_index(const struct cursor *cursor, uint64_t index, size_t count,
                                 const char *description)
{
    if (index >= count)
        mlir_fail_index(cursor, index, count, description);
    return index;
}

struct cursor mlir_read_range(struct cursor *cursor, uint64_t size);
/* Reads a length, then that many bytes. */
struct nx_bytes mlir_read_blob(struct cursor *cursor);
/* Reads a count, then that many signed varints. */
struct hlo_ints mlir_read_signed_list(struct cursor *cursor);
/* Throws if `cursor` has trailing bytes, which indicate an unknown layout. */
void mlir_expect_end(const struct cursor *cursor, const char *description);

#define UNKNOWN_LAYOUT_HINT                                                                        \
    "unversioned bytecode differs between releases of MLIR; save the model as text, or as a "      \
    "portable "                                                                                    \
    "artifact (`stablehlo-translate --serialize --target=1.0.0`)"
