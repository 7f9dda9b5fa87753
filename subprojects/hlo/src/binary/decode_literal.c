/* Decodes constants from binary HLO. Elements that are aligned and in memory representation are
 * used without a copy; all others are copied once. */
#include "binary/elements.h"
#include "binary/reader.h"

#include "base/number.h"
#include "tensor/element.h"
#include "text/printer.h"

/* The fields that hold an array's elements; there may be any number of them. */
struct chunks {
    NX_LIST(struct nx_bytes) list;
    size_t size;
};

static size_t count_varints(const struct chunks *chunks)
{
    size_t count = 0;
    for (size_t i = 0; i < chunks->list.count; i++)
        for (size_t j = 0; j < chunks->list.items[i].size; j++)
            count += chunks->list.items[i].data[j] < 0x80;
    return count;
}

[[nodiscard]] static const void *decode_varints(struct reader *r, const struct chunks *chunks,
                                                enum nx_type type, size_t count)
{
    void *data = nx_alloc(r->arena, count, nx_types[type].bytes);
    size_t decoded_count = 0;
    for (size_t i = 0; i < chunks->list.count; i++) {
        for (struct wire_cursor cursor = wire_open_cursor(chunks->list.items[i]);
             cursor.position < cursor.end;) {
            const uint8_t *position = cursor.position;
            uint64_t value;
            if (!wire_read_varint(&cursor, &value)) {
                reader_fail(r, position,
                            "expected an integer in this constant, found malformed data");
                return nullptr;
            }
            nx_set_integer(type, data, decoded_count++,
                           type == NX_PRED ? value != 0 : (int64_t)value);
        }
    }
    return data;
}

static const void *join_bytes(struct reader *r, const struct chunks *chunks, enum nx_type type)
{
    const struct nx_type_info *info = &nx_types[type];
    const uint8_t *first = chunks->list.items[0].data;
    if (chunks->list.count == 1 && info->bits >= 8 && (uintptr_t)first % info->bytes == 0)
        return first;
    uint8_t *data = NX_NEW(r->arena, uint8_t, chunks->size), *cursor = data;
    for (size_t i = 0; i < chunks->list.count; i++)
        cursor = mempcpy(cursor, chunks->list.items[i].data, chunks->list.items[i].size);
    for (size_t i = 0; info->bits < 8 && i < chunks->size; i++) {
        data[i] &= (1U << info->bits) - 1;
        if (info->class == NX_CLASS_SIGNED)
            nx_set_integer(type, data, i, data[i]);
    }
    return data;
}

[[nodiscard]] static const void *decode_array(struct reader *r, struct nx_bytes message,
                                              const struct hlo_shape *shape)
{
    struct chunks chunks = {0};
    struct wire_cursor cursor = wire_open_cursor(message);
    for (struct wire_field field; reader_read_field(r, &cursor, &field, "a constant");) {
        if (field.number != hlo_get_element_field(shape->type))
            continue;
        NX_PUSH(r->scratch, &chunks.list, field.bytes);
        chunks.size += field.bytes.size;
    }
    size_t count = hlo_count_elements(shape);
    if (chunks.size == 0 || r->failed)
        return count == 0 ? NX_NEW(r->arena, int64_t, 1) : nullptr;

    bool has_varints = hlo_has_varint_elements(shape->type);
    size_t expected = has_varints ? count : hlo_get_shape_bytes(shape);
    size_t found = has_varints ? count_varints(&chunks) : chunks.size;
    if (found != expected) {
        reader_fail(r, message.data, "expected %zu %s for a constant of %s, found %zu", expected,
                    has_varints ? "values" : "bytes", hlo_shape_to_text(r->scratch, shape), found);
        return nullptr;
    }
    const void *data = has_varints ? decode_varints(r, &chunks, shape->type, count)
                                   : join_bytes(r, &chunks, shape->type);
    return data && shape->layout ? hlo_reorder_elements(r->arena, shape, data, true) : data;
}

/* Returns the shape in the LiteralProto, whose layout determines the element order. */
[[nodiscard]] static const struct hlo_shape *
decode_literal_shape(struct reader *r, struct nx_bytes message, const struct hlo_shape *expected)
{
    const struct hlo_shape *shape = expected;
    struct wire_cursor cursor = wire_open_cursor(message);
    for (struct wire_field field; reader_read_field(r, &cursor, &field, "a constant");)
        if (field.number == WIRE_LITERAL_SHAPE)
            shape = hlo_decode_shape(r, reader_get_bytes(r, &field));
    if (!r->failed && !hlo_shape_equal(shape, expected))
        reader_fail(r, message.data, "expected a constant of %s, found one of %s",
                    hlo_shape_to_text(r->scratch, expected), hlo_shape_to_text(r->scratch, shape));
    return shape;
}

/* Returns false if the values of any leaf are missing. */
[[nodiscard]] static bool decode_leaves(struct reader *r, struct nx_bytes message,
                                        const struct hlo_shape *shape, const void **leaves)
{
    shape = decode_literal_shape(r, message, shape);
    if (r->failed || shape->type == NX_UNKNOWN)
        return false;
    if (shape->type != NX_TUPLE) {
        *leaves =
            hlo_is_array(shape) ? decode_array(r, message, shape) : NX_NEW(r->arena, int64_t, 1);
        return *leaves != nullptr;
    }
    bool is_complete = true;
    size_t count = 0;
    struct wire_cursor cursor = wire_open_cursor(message);
    for (struct wire_field field; reader_read_field(r, &cursor, &field, "a constant");) {
        if (field.number != WIRE_LITERAL_ELEMENT || count++ >= shape->element_count)
            continue;
        is_complete &=
            decode_leaves(r, reader_get_bytes(r, &field), shape->elements[count - 1], leaves);
        leaves += shape->elements[count - 1]->leaf_count;
    }
    if (count != 0 && count != shape->element_count)
        reader_fail(r, message.data, "expected %zu elements in a tuple constant, found %zu",
                    shape->element_count, count);
    return is_complete && count == shape->element_count;
}

const void *const *hlo_decode_literal(struct reader *r, struct nx_bytes message,
                                      const struct hlo_shape *shape)
{
    const void **leaves = NX_NEW(r->arena, const void *, shape->leaf_count);
    return decode_leaves(r, message, shape, leaves) && !r->failed ? leaves : nullptr;
}

void hlo_decode_shaped_literal(struct reader *r, struct nx_bytes message,
                               struct hlo_instruction *instruction)
{
    const struct hlo_shape *shape = nullptr;
    struct wire_cursor cursor = wire_open_cursor(message);
    for (struct wire_field field; reader_read_field(r, &cursor, &field, "a constant");)
        if (field.number == WIRE_LITERAL_SHAPE)
            shape = hlo_decode_shape(r, reader_get_bytes(r, &field));
    const void *const *leaves = shape ? hlo_decode_literal(r, message, shape) : nullptr;
    if (leaves)
        hlo_set_shaped_literal(r->arena, instruction, shape, leaves);
}
