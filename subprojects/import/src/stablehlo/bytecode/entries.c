/* Looks up attributes, types and locations by index. Cyclic references hit the nesting limit. */
#include "bytecode/decoder.h"

#include "import/stablehlo.h"
#include "mlir/location.h"
#include "text/parser.h"

enum location_code {
    LOCATION_CALL_SITE = 10,
    LOCATION_FILE,
    LOCATION_FUSED,
    LOCATION_FUSED_WITH_METADATA,
    LOCATION_NAME,
    LOCATION_RANGE = 22,
};

static struct cursor open_entry(struct decoder *decoder, const struct entry *entry)
{
    mlir_check_depth(decoder->file, entry->bytes.data, ++decoder->depth, STABLEHLO_MAX_NESTING,
                     "attributes, types or locations");
    return (struct cursor){decoder->file, entry->bytes.data, entry->bytes.data + entry->bytes.size};
}

/* An entry without a binary encoding is stored as NUL-terminated text. */
static struct parser open_text(struct decoder *decoder, const struct entry *entry)
{
    struct nx_bytes text = {entry->bytes.data, entry->bytes.size - (entry->bytes.size > 0)};
    struct parser parser = mlir_parser_new(decoder->file, text);
    parser.depth = decoder->depth;
    return parser;
}

const struct mlir_attribute *mlir_get_attribute(struct decoder *decoder,
                                                const struct cursor *cursor, uint64_t index)
{
    static const struct mlir_attribute opaque = {.kind = MLIR_OPAQUE};
    struct entry *entry =
        &decoder->attributes
             .items[check_index(cursor, index, decoder->attributes.count, "attribute")];
    if (entry->is_location)
        return &opaque;
    if (entry->decoded)
        return entry->decoded;

    struct cursor entry_cursor = open_entry(decoder, entry);
    const struct mlir_attribute *value;
    if (entry->is_text) {
        struct parser parser = open_text(decoder, entry);
        value = mlir_parse_attribute(&parser);
    } else if ((value = mlir_decode_attribute(decoder, &entry_cursor, entry->dialect))) {
        mlir_expect_end(&entry_cursor, "an attribute");
    }
    decoder->depth--;
    if (!value)
        return &opaque;
    entry->decoded = value;
    return value;
}

const struct mlir_attribute *mlir_read_attribute(struct decoder *decoder, struct cursor *cursor)
{
    return mlir_get_attribute(decoder, cursor, read_varint(cursor));
}

const struct mlir_attribute *mlir_read_optional_attribute(struct decoder *decoder,
                                                          struct cursor *cursor)
{
    bool present;
    uint64_t index = read_flagged_varint(cursor, &present);
    return present ? mlir_get_attribute(decoder, cursor, index) : nullptr;
}

const struct mlir_attribute *mlir_read_attribute_list(struct decoder *decoder,
                                                      struct cursor *cursor)
{
    struct mlir_list list = {.count = read_count(cursor)};
    list.items = NX_NEW(decoder->file->scratch, const struct mlir_attribute *, list.count);
    for (size_t i = 0; i < list.count; i++)
        list.items[i] = mlir_read_attribute(decoder, cursor);
    return MLIR_ATTRIBUTE(decoder->file, MLIR_LIST, .list = list);
}

const struct mlir_type *mlir_get_type(struct decoder *decoder, const struct cursor *cursor,
                                      uint64_t index)
{
    struct entry *entry =
        &decoder->types.items[check_index(cursor, index, decoder->types.count, "type")];
    if (entry->decoded)
        return entry->decoded;

    struct cursor entry_cursor = open_entry(decoder, entry);
    const struct mlir_type *type;
    if (entry->is_text) {
        struct parser parser = open_text(decoder, entry);
        type = mlir_parse_type(&parser);
    } else if ((type = mlir_decode_type(decoder, &entry_cursor, entry->dialect))->kind !=
               MLIR_UNSUPPORTED) {
        mlir_expect_end(&entry_cursor, "a type");
    }
    decoder->depth--;
    entry->decoded = type;
    return type;
}

const struct mlir_type *mlir_read_type(struct decoder *decoder, struct cursor *cursor)
{
    return mlir_get_type(decoder, cursor, read_varint(cursor));
}

static struct nx_bytes read_string_attribute(struct decoder *decoder, struct cursor *cursor)
{
    const struct mlir_attribute *value = mlir_read_attribute(decoder, cursor);
    if (value->kind != MLIR_STRING)
        mlir_fail_at(decoder->file, cursor->position, "expected a string in a location");
    return value->string;
}

/* Decodes only what the metadata needs; skips callers and column numbers. */
static const struct hlo_origin *decode_location(struct decoder *decoder, struct cursor *cursor)
{
    const struct hlo_origin *metadata = nullptr;
    struct nx_bytes text;
    switch (read_varint(cursor)) {
    case LOCATION_CALL_SITE:
        return mlir_read_location(decoder, cursor);
    case LOCATION_FILE:
        text = read_string_attribute(decoder, cursor);
        return mlir_make_file_location(decoder->file, text, read_varint(cursor));
    case LOCATION_RANGE:
        text = read_string_attribute(decoder, cursor);
        return mlir_make_file_location(decoder->file, text,
                                       read_varint(cursor) > 0 ? read_varint(cursor) : 0);
    case LOCATION_NAME:
        text = read_string_attribute(decoder, cursor);
        return mlir_make_name_location(decoder->file, text, mlir_read_location(decoder, cursor));
    case LOCATION_FUSED:
    case LOCATION_FUSED_WITH_METADATA:
        for (size_t remaining = read_count(cursor); remaining > 0; remaining--)
            metadata =
                mlir_fuse_locations(decoder->file, metadata, mlir_read_location(decoder, cursor));
        return metadata;
    default:
        return nullptr;
    }
}

const struct hlo_origin *mlir_read_location(struct decoder *decoder, struct cursor *cursor)
{
    struct entry *entry = &decoder->attributes.items[check_index(
        cursor, read_varint(cursor), decoder->attributes.count, "location")];
    if (entry->is_location)
        return entry->decoded;
    if (entry->decoded || entry->is_text || entry->dialect != DIALECT_BUILTIN)
        return nullptr;
    struct cursor entry_cursor = open_entry(decoder, entry);
    const struct hlo_origin *metadata = decode_location(decoder, &entry_cursor);
    decoder->depth--;
    entry->is_location = true;
    entry->decoded = metadata;
    return metadata;
}
