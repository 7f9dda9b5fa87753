/* The out-of-line read functions and error reporting of a bytecode cursor. */
#include "bytecode/cursor.h"

#include <inttypes.h>

void mlir_fail_truncated(const struct cursor *cursor, uint64_t expected_size)
{
    mlir_fail_at(cursor->file, cursor->end, "expected %" PRIu64 " more bytes in this %s, found %zu",
                 expected_size,
                 cursor->end == cursor->file->bytes.data + cursor->file->bytes.size
                     ? "file"
                     : "section or entry",
                 get_remaining_size(cursor));
}

void mlir_fail_index(const struct cursor *cursor, uint64_t index, size_t count,
                     const char *description)
{
    mlir_fail_at(cursor->file, cursor->position,
                 "%s index %" PRIu64 " is out of range: the count is %zu", description, index,
                 count);
}

struct cursor mlir_read_range(struct cursor *cursor, uint64_t size)
{
    if (size > get_remaining_size(cursor))
        mlir_fail_truncated(cursor, size);
    cursor->position += size;
    return (struct cursor){cursor->file, cursor->position - size, cursor->position};
}

uint64_t mlir_read_long_varint(struct cursor *cursor)
{
    uint8_t first = read_byte(cursor);
    return mlir_decode_varint(first,
                              mlir_read_range(cursor, mlir_get_varint_tail_size(first)).position);
}

struct nx_bytes mlir_read_blob(struct cursor *cursor)
{
    struct cursor range = mlir_read_range(cursor, read_varint(cursor));
    return (struct nx_bytes){range.position, get_remaining_size(&range)};
}

struct hlo_ints mlir_read_signed_list(struct cursor *cursor)
{
    size_t count = read_count(cursor);
    int64_t *items = NX_NEW(cursor->file->scratch, int64_t, count);
    for (size_t i = 0; i < count; i++)
        items[i] = read_signed_varint(cursor);
    return (struct hlo_ints){items, count};
}

void mlir_expect_end(const struct cursor *cursor, const char *description)
{
    if (cursor->position != cursor->end)
        mlir_fail_with_hint(cursor->file, cursor->position, UNKNOWN_LAYOUT_HINT,
                            "%s has an unknown layout: %zu trailing bytes", description,
                            get_remaining_size(cursor));
}
