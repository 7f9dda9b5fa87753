/* Decodes and encodes shapes in binary HLO. Each shape is converted once, and then shared. */
#include "binary/encode.h"
#include "binary/reader.h"
#include "hlo/entries.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* XLA defines 36 type numbers, so a number from TYPE_NUMBER_LIMIT up indicates corruption. */
constexpr int BUFFER_TYPE = 34;
constexpr int TYPE_NUMBER_LIMIT = 256;

[[nodiscard]] static const struct hlo_placement *decode_placement(struct reader *r,
                                                                  const Wire__Shape__Layout *layout)
{
    hlo_int_list tiles = {0};
    for (size_t i = 0; i < layout->n_tiles; i++) {
        NX_PUSH(r->arena, &tiles, (int64_t)layout->tiles[i]->n_dimensions);
        for (size_t k = 0; k < layout->tiles[i]->n_dimensions; k++)
            NX_PUSH(r->arena, &tiles, layout->tiles[i]->dimensions[k]);
    }
    return hlo_copy_placement(
        r->arena, (struct hlo_placement){hlo_list_to_ints(&tiles), layout->tail_alignment,
                                         layout->element_bits, layout->memory_space});
}

[[nodiscard]] static struct hlo_shape *decode_array(struct reader *r, Wire__Shape *shape,
                                                    enum nx_type type)
{
    uint32_t bounded = 0, unbounded = 0;
    for (size_t i = 0; i < shape->n_dimensions && i < HLO_MAX_RANK; i++) {
        if (shape->dimensions[i] == INT64_MIN) {
            shape->dimensions[i] = HLO_UNBOUNDED_DIMENSION;
            unbounded |= UINT32_C(1) << i;
        } else if (i < shape->n_is_dynamic_dimension && shape->is_dynamic_dimension[i]) {
            bounded |= UINT32_C(1) << i;
        }
    }
    struct hlo_ints layout = {0};
    if (shape->layout)
        layout = REPEATED(shape->layout, minor_to_major);
    struct hlo_shape *array = hlo_make_checked_array(r->arena, type, REPEATED(shape, dimensions),
                                                     layout, bounded || unbounded, r->error);
    if (!array)
        return nullptr;
    array->bounded = bounded;
    array->unbounded = unbounded;
    if (shape->layout && hlo_is_array(array))
        array->placement = decode_placement(r, shape->layout);
    return array;
}

[[nodiscard]] static const struct hlo_shape *
decode_shape_cached(struct reader *r, struct nx_bytes message, size_t depth);

[[nodiscard]] static const struct hlo_shape *decode_tuple(struct reader *r,
                                                          const Wire__Shape *shape, size_t depth)
{
    if (!hlo_check_tuple_depth(depth, r->error))
        return nullptr;
    const struct hlo_shape **elements =
        NX_NEW(r->scratch, const struct hlo_shape *, shape->n_tuple_shapes);
    for (size_t i = 0; i < shape->n_tuple_shapes; i++) {
        elements[i] = decode_shape_cached(r, wire_data_to_bytes(shape->tuple_shapes[i]), depth + 1);
        if (!elements[i])
            return nullptr;
    }
    return hlo_make_checked_tuple(r->arena, elements, shape->n_tuple_shapes, r->error);
}

[[nodiscard]] static const struct hlo_shape *decode_buffer(struct reader *r,
                                                           const Wire__Shape *shape, size_t depth)
{
    const struct hlo_shape *inner = decode_tuple(r, shape, depth);
    if (!inner)
        return nullptr;
    if (inner->element_count != 1 || !hlo_is_array(inner->elements[0])) {
        nx_fail(r->error, "expected a buffer to hold one array");
        return nullptr;
    }
    struct hlo_shape *buffer = nx_copy_array(r->arena, inner->elements[0], 1, sizeof *buffer);
    buffer->is_buffer = true;
    return buffer;
}

[[nodiscard]] static const struct hlo_shape *
decode_unknown_type(struct reader *r, Wire__Shape *shape, const char *name)
{
    struct hlo_shape *array = decode_array(r, shape, NX_UNKNOWN);
    if (array)
        array->unknown_type = name;
    return array;
}

[[nodiscard]] static const struct hlo_shape *decode_shape(struct reader *r, struct nx_bytes message,
                                                          size_t depth)
{
    Wire__Shape *shape = wire_unpack_message(r->scratch, &wire__shape__descriptor, message);
    if (!shape) {
        nx_fail(r->error, "expected a shape, found malformed data");
        return nullptr;
    }
    if (shape->element_type == BUFFER_TYPE)
        return decode_buffer(r, shape, depth);
    if (shape->element_type > 0 && shape->element_type < TYPE_NUMBER_LIMIT) {
        enum nx_type type = nx_find_type_by_xla_number((int)shape->element_type);
        if (type == NX_INVALID)
            return decode_unknown_type(r, shape,
                                       nx_format(r->arena, "type%" PRId64, shape->element_type));
        return type == NX_TUPLE ? decode_tuple(r, shape, depth) : decode_array(r, shape, type);
    }
    struct nx_bytes name = wire_data_to_bytes(shape->unknown_type);
    if (hlo_is_possible_type_name(name))
        return decode_unknown_type(r, shape,
                                   nx_strndup(r->arena, (const char *)name.data, name.size));
    nx_fail(r->error, "expected one of XLA's element types, found type number %" PRId64,
            shape->element_type);
    return nullptr;
}

[[nodiscard]] static const struct hlo_shape *
decode_shape_cached(struct reader *r, struct nx_bytes message, size_t depth)
{
    struct memo_slot *slot = memo_find_by_content(r->shapes, message);
    if (!slot->value) {
        /* Decoding a tuple element may evict the slot, so the key is set again. */
        const struct hlo_shape *shape = decode_shape(r, message, depth);
        *slot = (struct memo_slot){.key = message, .value = shape};
    }
    return slot->value;
}

const struct hlo_shape *hlo_try_decode_shape(struct reader *r, struct nx_bytes message)
{
    return decode_shape_cached(r, message, 0);
}

const struct hlo_shape *hlo_decode_shape(struct reader *r, struct nx_bytes message)
{
    const struct hlo_shape *shape = r->failed ? nullptr : decode_shape_cached(r, message, 0);
    if (!shape && !r->failed)
        reader_locate_error(r, message.data);
    return shape;
}

static void encode_placement(struct nx_arena *arena, const struct hlo_placement *placement,
                             Wire__Shape__Layout *out)
{
    NX_LIST(Wire__Shape__Tile *) tiles = {0};
    const int64_t *tiles_data = placement->tiles.items;
    for (size_t i = 0; i < placement->tiles.count; i += (size_t)tiles_data[i] + 1) {
        Wire__Shape__Tile *tile = NX_NEW(arena, Wire__Shape__Tile, 1);
        wire__shape__tile__init(tile);
        SET_REPEATED(tile, dimensions,
                     ((struct hlo_ints){tiles_data + i + 1, (size_t)tiles_data[i]}));
        NX_PUSH(arena, &tiles, tile);
    }
    out->tiles = tiles.items;
    out->n_tiles = tiles.count;
    out->tail_alignment = placement->tail_alignment;
    out->element_bits = placement->element_bits;
    out->memory_space = placement->memory_space;
}

/* An unknown type from HLO text has no number, so an nxcc-specific field stores `name`. */
static void encode_unknown_type(const char *name, Wire__Shape *out)
{
    char *end = nullptr;
    long number = nx_starts_with(name, "type") && name[4] > '0' ? strtol(name + 4, &end, 10) : 0;
    bool numbered = number > 0 && number < TYPE_NUMBER_LIMIT && *end == '\0' &&
                    number != BUFFER_TYPE && nx_find_type_by_xla_number((int)number) == NX_INVALID;
    out->element_type = numbered ? number : 0;
    out->unknown_type = wire_bytes_to_data(hlo_string_to_bytes(numbered ? nullptr : name));
}

static struct nx_bytes encode_buffer(struct nx_arena *arena, struct nx_bytes array)
{
    ProtobufCBinaryData inner = wire_bytes_to_data(array);
    Wire__Shape out = WIRE__SHAPE__INIT;
    out.element_type = BUFFER_TYPE;
    out.n_tuple_shapes = 1;
    out.tuple_shapes = &inner;
    return wire_pack_message(arena, &out.base);
}

static struct nx_bytes encode_shape(struct nx_arena *arena, struct memo memo,
                                    const struct hlo_shape *shape)
{
    int64_t buffer[HLO_MAX_RANK], dims[HLO_MAX_RANK], is_dynamic[HLO_MAX_RANK];
    for (size_t i = 0; i < shape->rank; i++) {
        dims[i] = shape->unbounded >> i & 1 ? INT64_MIN : shape->dims[i];
        is_dynamic[i] = hlo_is_dynamic_dimension(shape, i);
    }
    Wire__Shape__Layout layout = WIRE__SHAPE__LAYOUT__INIT;
    struct hlo_ints minor_to_major = hlo_get_minor_to_major(shape, buffer);
    SET_REPEATED(&layout, minor_to_major, minor_to_major);
    if (shape->placement)
        encode_placement(arena, shape->placement, &layout);

    Wire__Shape out = WIRE__SHAPE__INIT;
    out.element_type = nx_types[shape->type].xla_number;
    if (shape->type == NX_UNKNOWN)
        encode_unknown_type(hlo_get_type_name(shape), &out);
    out.n_dimensions = shape->rank;
    out.dimensions = dims;
    out.n_is_dynamic_dimension = shape->dynamic ? shape->rank : 0;
    out.is_dynamic_dimension = is_dynamic;
    out.layout = hlo_is_array(shape) ? &layout : nullptr;
    out.n_tuple_shapes = shape->element_count;
    if (shape->element_count > 0)
        out.tuple_shapes = NX_NEW(arena, ProtobufCBinaryData, shape->element_count);
    for (size_t i = 0; i < shape->element_count; i++)
        out.tuple_shapes[i] = wire_bytes_to_data(hlo_encode_shape(arena, memo, shape->elements[i]));
    struct nx_bytes bytes = wire_pack_message(arena, &out.base);
    return shape->is_buffer ? encode_buffer(arena, bytes) : bytes;
}

struct nx_bytes hlo_encode_shape(struct nx_arena *arena, struct memo memo,
                                 const struct hlo_shape *shape)
{
    const struct memo_slot *slot = memo_find_by_address(memo, shape, 0);
    if (slot->value)
        return memo_get_bytes(slot);
    struct nx_bytes bytes = encode_shape(arena, memo, shape); /* may evict the slot */
    return memo_store_bytes(memo_find_by_address(memo, shape, 0), bytes);
}
