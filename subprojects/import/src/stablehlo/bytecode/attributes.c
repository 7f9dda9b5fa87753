/* Decodes attributes. An entry starts with a dialect-specific code, which indexes the dialect's
 * table of encodings. */
#include "bytecode/decoder.h"

#include "tensor/element.h"

typedef const struct mlir_attribute *decode_function(struct decoder *decoder,
                                                     struct cursor *cursor);

/* A decoding function, or a field layout. Each field is a type letter and a name:
 *   s  signed varint   l  list of signed varints   n  varint      b  byte
 *   t  type            w  string                   a  attribute   o  optional attribute
 *   m  attribute list  f  varint flag, then an attribute if the flag is not 0
 *   d  a double's bits, as a signed varint
 *   z  byte flag, then a signed varint if the flag is not 0 */
struct encoding {
    decode_function *decode;
    enum mlir_attribute_kind kind;
    const char *layout;
};

static const struct mlir_attribute *decode_string(struct decoder *decoder, struct cursor *cursor)
{
    return mlir_make_string(decoder->file, mlir_read_string(decoder, cursor));
}

static const struct mlir_attribute *decode_typed_string(struct decoder *decoder,
                                                        struct cursor *cursor)
{
    const struct mlir_attribute *string = decode_string(decoder, cursor);
    read_varint(cursor);
    return string;
}

static const struct mlir_attribute *decode_type_attribute(struct decoder *decoder,
                                                          struct cursor *cursor)
{
    return MLIR_ATTRIBUTE(decoder->file, MLIR_TYPE, .type = mlir_read_type(decoder, cursor));
}

static const struct mlir_attribute *decode_unit(struct decoder *decoder, struct cursor *)
{
    return mlir_make_integer(decoder->file, 1);
}

static const struct mlir_attribute *decode_count(struct decoder *decoder, struct cursor *cursor)
{
    return mlir_make_integer(decoder->file, (int64_t)read_varint(cursor));
}

static const struct mlir_attribute *decode_enumerator(struct decoder *decoder,
                                                      struct cursor *cursor)
{
    return MLIR_ATTRIBUTE(decoder->file, MLIR_ENUMERATOR, .integer = (int64_t)read_varint(cursor));
}

static const struct mlir_attribute *decode_list(struct decoder *decoder, struct cursor *cursor)
{
    return mlir_make_integers(decoder->file, mlir_read_signed_list(cursor));
}

static const struct mlir_attribute *decode_pair(struct decoder *decoder, struct cursor *cursor)
{
    int64_t *pair = NX_NEW(decoder->file->scratch, int64_t, 2);
    pair[0] = read_signed_varint(cursor);
    pair[1] = read_signed_varint(cursor);
    return mlir_make_integers(decoder->file, (struct hlo_ints){pair, 2});
}

static const struct mlir_attribute *decode_dictionary(struct decoder *decoder,
                                                      struct cursor *cursor)
{
    struct mlir_entries entries = {.count = read_count(cursor)};
    entries.items = NX_NEW(decoder->file->scratch, struct mlir_entry, entries.count);
    for (size_t i = 0; i < entries.count; i++) {
        const struct mlir_attribute *name = mlir_read_attribute(decoder, cursor);
        if (name->kind != MLIR_STRING)
            mlir_fail_at(decoder->file, cursor->position,
                         "expected a string as the name of an attribute");
        entries.items[i].name = name->string;
        entries.items[i].value = mlir_read_attribute(decoder, cursor);
    }
    return MLIR_ATTRIBUTE(decoder->file, MLIR_DICTIONARY, .entries = entries);
}

/* Reads a type, then the bits of an integer or a float: one byte if the width is at most 8. */
static const struct mlir_attribute *decode_scalar(struct decoder *decoder, struct cursor *cursor)
{
    enum nx_type type = mlir_read_type(decoder, cursor)->element;
    if (type == NX_INVALID || nx_is_complex(type))
        return nullptr;
    unsigned width = nx_types[type].bits, unused_bits = 64 - width;
    uint64_t bits = (width <= 8 ? read_byte(cursor) : (uint64_t)read_signed_varint(cursor))
                    << unused_bits;
    if (nx_types[type].class == NX_CLASS_SIGNED)
        return mlir_make_integer(decoder->file, (int64_t)bits >> unused_bits);
    bits >>= unused_bits;
    if (!nx_is_float(type))
        return mlir_make_integer(decoder->file, (int64_t)bits);
    const void *element = nx_copy_array(decoder->file->scratch, &bits, 1, sizeof bits);
    return MLIR_ATTRIBUTE(decoder->file, MLIR_REAL, .real = nx_get_double(type, element, 0));
}

/* Returns nullptr for an unsupported type. The constant is then opaque, which is an error only if a
 * value has that type. */
static const struct hlo_shape *read_tensor_type(struct decoder *decoder, struct cursor *cursor)
{
    const struct hlo_shape *shape = mlir_read_type(decoder, cursor)->shape;
    return shape && hlo_is_array(shape) && !shape->dynamic ? shape : nullptr;
}

static const struct mlir_attribute *decode_tensor(struct decoder *decoder, struct cursor *cursor)
{
    const struct hlo_shape *shape = read_tensor_type(decoder, cursor);
    return shape ? mlir_make_tensor(decoder->file, shape,
                                    mlir_make_blob(decoder->file, mlir_read_blob(cursor)))
                 : nullptr;
}

static const struct mlir_attribute *decode_resource(struct decoder *decoder, struct cursor *cursor)
{
    const struct hlo_shape *shape = read_tensor_type(decoder, cursor);
    size_t index = check_index(cursor, read_varint(cursor), decoder->resources.count, "resource");
    return shape ? mlir_make_tensor(decoder->file, shape, &decoder->resources.items[index])
                 : nullptr;
}

/* A dense array stores one boolean per byte, unlike a tensor. */
static const struct mlir_attribute *decode_array(struct decoder *decoder, struct cursor *cursor)
{
    enum nx_type type = mlir_read_type(decoder, cursor)->element;
    if (!nx_is_integer(type) && type != NX_PRED)
        return nullptr;
    uint64_t count = read_varint(cursor);
    struct nx_bytes bytes = mlir_read_blob(cursor);
    if (count > bytes.size || count * nx_types[type].bytes != bytes.size)
        mlir_fail_at(decoder->file, bytes.data,
                     "the array size of %zu bytes does not match its element count", bytes.size);
    const void *elements = nx_copy_array(decoder->file->scratch, bytes.data, bytes.size, 1);
    int64_t *items = NX_NEW(decoder->file->scratch, int64_t, count);
    for (size_t i = 0; i < count; i++)
        items[i] = nx_get_integer(type, elements, i);
    return mlir_make_integers(decoder->file, (struct hlo_ints){items, count});
}

static const struct mlir_attribute *decode_double(struct decoder *decoder, struct cursor *cursor)
{
    int64_t bits = read_signed_varint(cursor);
    double real;
    memcpy(&real, &bits, sizeof real);
    return MLIR_ATTRIBUTE(decoder->file, MLIR_REAL, .real = real);
}

static const struct mlir_attribute *decode_field(struct decoder *decoder, struct cursor *cursor,
                                                 char type_letter)
{
    switch (type_letter) {
    case 's':
        return mlir_make_integer(decoder->file, read_signed_varint(cursor));
    case 'z':
        return read_byte(cursor) ? decode_field(decoder, cursor, 's') : nullptr;
    case 'd':
        return decode_double(decoder, cursor);
    case 'l':
        return decode_list(decoder, cursor);
    case 'n':
        return decode_count(decoder, cursor);
    case 'b':
        return mlir_make_integer(decoder->file, read_byte(cursor));
    case 't':
        return decode_type_attribute(decoder, cursor);
    case 'w':
        return decode_string(decoder, cursor);
    case 'a':
        return mlir_read_attribute(decoder, cursor);
    case 'o':
        return mlir_read_optional_attribute(decoder, cursor);
    case 'f':
        return read_varint(cursor) ? mlir_read_attribute(decoder, cursor) : nullptr;
    default:
        return mlir_read_attribute_list(decoder, cursor);
    }
}

static const struct mlir_attribute *decode_fields(struct decoder *decoder, struct cursor *cursor,
                                                  enum mlir_attribute_kind kind, const char *layout)
{
    struct mlir_entries entries = {0};
    while (*layout) {
        const char *name = layout + strlen("s:");
        size_t length = strcspn(name, " ");
        struct mlir_entry entry = {.name = {(const uint8_t *)name, length},
                                   .value = decode_field(decoder, cursor, *layout)};
        if (entry.value)
            NX_PUSH(decoder->file->scratch, &entries, entry);
        layout = name + length + (name[length] == ' ');
    }
    return MLIR_ATTRIBUTE(decoder->file, kind, .entries = entries);
}

static const struct mlir_attribute *decode_convolution(struct decoder *decoder,
                                                       struct cursor *cursor)
{
    struct mlir_entries fields = {0};
    for (size_t i = 0; i < NX_COUNT(mlir_convolution_fields); i++)
        mlir_add_entry(decoder->file, &fields, mlir_convolution_fields[i],
                       decode_field(decoder, cursor, i % 3 == 2 ? 'l' : 's'));
    return MLIR_ATTRIBUTE(decoder->file, MLIR_FIELDS, .entries = fields);
}

/* Gather and scatter dimension numbers gained two lists in StableHLO 1.1. The older layout is three
 * lists and one integer; the newer one is always longer. */
static bool has_batching_dims(struct cursor cursor)
{
    for (int i = 0; i < 3; i++)
        mlir_read_signed_list(&cursor);
    read_varint(&cursor);
    return get_remaining_size(&cursor) > 0;
}

static const struct mlir_attribute *decode_gather(struct decoder *decoder, struct cursor *cursor)
{
    return decode_fields(decoder, cursor, MLIR_FIELDS,
                         has_batching_dims(*cursor)
                             ? "l:offset_dims l:collapsed_slice_dims l:operand_batching_dims "
                               "l:start_indices_batching_dims l:start_index_map s:index_vector_dim"
                             : "l:offset_dims l:collapsed_slice_dims l:start_index_map "
                               "s:index_vector_dim");
}

static const struct mlir_attribute *decode_scatter(struct decoder *decoder, struct cursor *cursor)
{
    return decode_fields(decoder, cursor, MLIR_FIELDS,
                         has_batching_dims(*cursor)
                             ? "l:update_window_dims l:inserted_window_dims l:input_batching_dims "
                               "l:scatter_indices_batching_dims l:scatter_dims_to_operand_dims "
                               "s:index_vector_dim"
                             : "l:update_window_dims l:inserted_window_dims "
                               "l:scatter_dims_to_operand_dims s:index_vector_dim");
}

/* Reads a dimension sharding's axes. An open dimension ends with the string "?". Skips the
 * priority. */
static const struct mlir_attribute *decode_dimension(struct decoder *decoder, struct cursor *cursor)
{
    const struct mlir_attribute *axes = mlir_read_attribute_list(decoder, cursor);
    bool is_closed = read_byte(cursor) != 0;
    read_varint(cursor);
    if (is_closed)
        return axes;
    struct mlir_list items = {0};
    for (size_t i = 0; i < axes->list.count; i++)
        NX_PUSH(decoder->file->scratch, &items, axes->list.items[i]);
    NX_PUSH(decoder->file->scratch, &items,
            mlir_make_string(decoder->file, mlir_string_to_bytes("?")));
    return MLIR_ATTRIBUTE(decoder->file, MLIR_LIST, .list = items);
}

/* clang-format off */
#define TABLE(encodings) {encodings, NX_COUNT(encodings)}
#define FUNCTION(function) {.decode = (function)}
#define FIELDS(list) {.kind = MLIR_FIELDS, .layout = (list)}
#define STRUCTURE(list) {.kind = MLIR_DICTIONARY, .layout = (list)}
#define ENUMERATOR FUNCTION(decode_enumerator)
#define ACCURACY STRUCTURE("d:atol d:rtol s:ulps a:mode")
#define ALIAS STRUCTURE("l:output_tuple_indices s:operand_index l:operand_tuple_indices")
/* clang-format on */

static const struct encoding builtin_encodings[] = {
    [0] = FUNCTION(mlir_read_attribute_list),
    [1] = FUNCTION(decode_dictionary),
    [2] = FUNCTION(decode_string),
    [3] = FUNCTION(decode_typed_string),
    [4] = FUNCTION(mlir_read_attribute), /* a symbol */
    [6] = FUNCTION(decode_type_attribute),
    [7] = FUNCTION(decode_unit),
    [8] = FUNCTION(decode_scalar),
    [9] = FUNCTION(decode_scalar),
    [16] = FUNCTION(decode_resource),
    [17] = FUNCTION(decode_array),
    [18] = FUNCTION(decode_tensor),
};

static const struct encoding stablehlo_encodings[] = {
    [1] = FIELDS("s:channel_id s:channel_type"),
    [2] = ENUMERATOR,
    [3] = ENUMERATOR,
    [4] = FUNCTION(decode_convolution),
    [5] = FIELDS("l:lhs_batching_dimensions l:rhs_batching_dimensions "
                 "l:lhs_contracting_dimensions l:rhs_contracting_dimensions"),
    [6] = ENUMERATOR,
    [7] = FUNCTION(decode_gather),
    [8] = ENUMERATOR,
    [9] = ENUMERATOR,
    [10] = ENUMERATOR,
    [11] = FUNCTION(decode_scatter),
    [12] = ENUMERATOR,
    [13] = FUNCTION(decode_list), /* bounds */
    [14] = ALIAS,
    [15] = FIELDS("t:lhs_precision_type t:rhs_precision_type t:accumulation_type "
                  "s:lhs_component_count s:rhs_component_count s:num_primitive_operations "
                  "b:allow_imprecise_accumulation"),
    [16] = ENUMERATOR,
    [17] = ACCURACY,
    [18] = STRUCTURE("a:mesh m:axes"),
    [19] = FUNCTION(decode_pair),
    [20] = STRUCTURE("w:name f:part"),
    [21] = STRUCTURE("w:name s:size"),
    [22] = STRUCTURE("a:axes o:device_ids"),
    [23] = STRUCTURE("s:scale_idx z:zero_idx l:strides l:steps l:block_sizes"),
    [24] = STRUCTURE("o:lhs o:rhs"),
    [25] = STRUCTURE("s:num_non_zero s:block_size s:dimension s:stride s:idx"),
    [26] = STRUCTURE("o:lhs o:rhs"),
};

static const struct encoding vhlo_encodings[] = {
    [1] = FUNCTION(mlir_read_attribute_list),
    [2] = FUNCTION(decode_count), /* a boolean */
    [3] = ENUMERATOR,
    [4] = ENUMERATOR,
    [5] = ENUMERATOR,
    [6] = FUNCTION(decode_dictionary),
    [7] = ENUMERATOR,
    [8] = FUNCTION(decode_scalar),
    [9] = FUNCTION(decode_scalar),
    [10] = ALIAS,
    [11] = ENUMERATOR,
    [12] = ENUMERATOR,
    [13] = ENUMERATOR,
    [14] = FUNCTION(decode_string),
    [15] = FUNCTION(decode_tensor),
    [16] = ENUMERATOR,
    [17] = FUNCTION(decode_type_attribute),
    [18] = FUNCTION(decode_list), /* bounds */
    [19] = ENUMERATOR,
    [20] = ACCURACY,
    [21] = FUNCTION(decode_pair),
    [22] = STRUCTURE("a:name f:part"),
    [23] = STRUCTURE("a:mesh a:axes"),
    [24] = STRUCTURE("a:name s:size"),
    [25] = STRUCTURE("a:axes o:device_ids"),
};

static const struct encoding chlo_encodings[] = {ENUMERATOR, ENUMERATOR};

static const struct encoding sdy_encodings[] = {
    [0] = FUNCTION(mlir_read_attribute_list), /* manual axes */
    [1] = STRUCTURE("w:name s:size"),
    [2] = STRUCTURE("m:axes l:device_ids"),
    [3] = FUNCTION(decode_pair),
    [4] = STRUCTURE("w:name o:part"),
    [5] = FUNCTION(decode_dimension),
    [6] = STRUCTURE("a:mesh m:dimensions m:replicated"),
    [7] = FUNCTION(mlir_read_attribute_list), /* a sharding for each value */
    [15] = STRUCTURE("a:mesh m:dimensions m:replicated m:unreduced"),
    [16] = FUNCTION(mlir_read_attribute_list), /* like code 7, with unreduced axes */
};

static const struct {
    const struct encoding *encodings;
    size_t count;
} tables[DIALECT_OTHER + 1] = {
    [DIALECT_BUILTIN] = TABLE(builtin_encodings), [DIALECT_CHLO] = TABLE(chlo_encodings),
    [DIALECT_SDY] = TABLE(sdy_encodings),         [DIALECT_STABLEHLO] = TABLE(stablehlo_encodings),
    [DIALECT_VHLO] = TABLE(vhlo_encodings),
};

const struct mlir_attribute *mlir_decode_attribute(struct decoder *decoder, struct cursor *cursor,
                                                   enum dialect dialect)
{
    uint64_t code = tables[dialect].count > 0 ? read_varint(cursor) : 0;
    if (code >= tables[dialect].count)
        return nullptr;
    const struct encoding *encoding = &tables[dialect].encodings[code];
    if (encoding->layout)
        return decode_fields(decoder, cursor, encoding->kind, encoding->layout);
    return encoding->decode ? encoding->decode(decoder, cursor) : nullptr;
}
