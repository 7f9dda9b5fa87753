/* Parses the MLIR bytecode container: a header, then sections in any order. */
#include "bytecode/decoder.h"

#include <inttypes.h>

constexpr int PADDING_BYTE = 0xcb;
constexpr int RESOURCE_BLOB = 0;

struct cursor mlir_read_section(const struct decoder *decoder, struct cursor *cursor,
                                enum section_id *id)
{
    mlir_position position = cursor->position;
    uint8_t id_byte = read_byte(cursor);
    if ((id_byte & ~SECTION_IS_ALIGNED) >= SECTION_COUNT)
        mlir_fail_at(decoder->file, position, "expected a section, found the unknown id %d",
                     id_byte & ~SECTION_IS_ALIGNED);
    *id = id_byte & ~SECTION_IS_ALIGNED;
    uint64_t size = read_varint(cursor),
             alignment = id_byte & SECTION_IS_ALIGNED ? read_varint(cursor) : 1;
    if (alignment == 0)
        mlir_fail_at(decoder->file, position, "expected a section's alignment, found 0");
    while ((size_t)(cursor->position - decoder->start) % alignment != 0)
        if (read_byte(cursor) != PADDING_BYTE)
            mlir_fail_at(decoder->file, cursor->position - 1,
                         "expected padding before a section's data");
    return mlir_read_range(cursor, size);
}

struct nx_bytes mlir_read_string(const struct decoder *decoder, struct cursor *cursor)
{
    return decoder->strings
        .items[check_index(cursor, read_varint(cursor), decoder->strings.count, "string")];
}

/* The lengths are in reverse order, so the strings are sliced from the end of the section. */
static void read_strings(struct decoder *decoder, struct cursor cursor)
{
    decoder->strings.count = read_count(&cursor);
    decoder->strings.items =
        NX_NEW(decoder->file->scratch, struct nx_bytes, decoder->strings.count);
    for (size_t i = decoder->strings.count; i-- > 0;) {
        uint64_t size = read_varint(&cursor);
        if (size == 0 || size > get_remaining_size(&cursor))
            mlir_fail_at(decoder->file, cursor.position,
                         "a string of %" PRIu64 " bytes does not fit its section", size);
        cursor.end -= size;
        decoder->strings.items[i] = (struct nx_bytes){cursor.end, size - 1};
    }
    mlir_expect_end(&cursor, "the string section");
}

static struct nx_bytes read_flagged_string(const struct decoder *decoder, struct cursor *cursor,
                                           uint64_t minimum_version, bool *flag)
{
    uint64_t index = decoder->version >= minimum_version ? read_flagged_varint(cursor, flag)
                                                         : read_varint(cursor);
    return decoder->strings.items[check_index(cursor, index, decoder->strings.count, "string")];
}

static struct nx_bytes read_dialect(const struct decoder *decoder, struct cursor *cursor)
{
    return decoder->dialects
        .items[check_index(cursor, read_varint(cursor), decoder->dialects.count, "dialect")];
}

static void read_dialects(struct decoder *decoder, struct cursor cursor)
{
    struct nx_arena *arena = decoder->file->scratch;
    for (size_t remaining = read_count(&cursor); remaining > 0; remaining--) {
        bool has_version = false;
        NX_PUSH(arena, &decoder->dialects,
                read_flagged_string(decoder, &cursor, MIN_VERSION_DIALECT_VERSIONS, &has_version));
        if (has_version)
            mlir_read_section(decoder, &cursor, &(enum section_id){0});
    }
    if (decoder->version >= MIN_VERSION_OPTIONAL_LOCATIONS)
        read_varint(&cursor); /* total number of operation names */
    while (get_remaining_size(&cursor) > 0) {
        struct operation_name name = {.dialect = read_dialect(decoder, &cursor)};
        for (size_t remaining = read_count(&cursor); remaining > 0; remaining--) {
            name.name =
                read_flagged_string(decoder, &cursor, MIN_VERSION_PROPERTIES, &name.is_registered);
            NX_PUSH(arena, &decoder->names, name);
        }
    }
}

static enum dialect find_dialect(struct nx_bytes name)
{
    static const char *const names[DIALECT_OTHER] = {"builtin", "chlo",      "quant",
                                                     "sdy",     "stablehlo", "vhlo"};
    size_t i = 0;
    while (i < DIALECT_OTHER && !mlir_equals_text(name, names[i]))
        i++;
    return (enum dialect)i;
}

/* Attributes precede types. Both are grouped by dialect. */
static void read_entries(struct decoder *decoder, struct cursor offsets, struct cursor data)
{
    decoder->attributes.count = read_count(&offsets);
    decoder->types.count = read_count(&offsets);
    size_t total = decoder->attributes.count + decoder->types.count;
    struct entry *entries = NX_NEW(decoder->file->scratch, struct entry, total);
    decoder->attributes.items = entries;
    decoder->types.items = entries + decoder->attributes.count;
    for (size_t entry_count = 0; entry_count < total;) {
        enum dialect dialect = find_dialect(read_dialect(decoder, &offsets));
        for (size_t remaining = read_count(&offsets); remaining > 0; remaining--) {
            bool is_encoded;
            struct cursor bytes =
                mlir_read_range(&data, read_flagged_varint(&offsets, &is_encoded));
            entries[check_index(&offsets, entry_count++, total, "entry")] =
                (struct entry){.bytes = {bytes.position, get_remaining_size(&bytes)},
                               .dialect = dialect,
                               .is_text = !is_encoded};
        }
    }
    mlir_expect_end(&offsets, "the offset section");
}

static void read_properties(struct decoder *decoder, struct cursor cursor)
{
    decoder->properties.count = read_count(&cursor);
    decoder->properties.items =
        NX_NEW(decoder->file->scratch, struct properties, decoder->properties.count);
    for (size_t i = 0; i < decoder->properties.count; i++)
        decoder->properties.items[i].bytes = mlir_read_blob(&cursor);
    mlir_expect_end(&cursor, "the properties section");
}

/* A blob consists of an alignment, a length, padding and data. An elided blob is empty. */
static struct mlir_blob read_resource(const struct decoder *decoder, struct cursor *offsets,
                                      struct cursor *data)
{
    struct mlir_blob blob = {.key = mlir_read_string(decoder, offsets)};
    struct cursor entry = mlir_read_range(data, read_varint(offsets));
    blob.present = read_byte(offsets) == RESOURCE_BLOB && get_remaining_size(&entry) > 0;
    if (blob.present) {
        read_varint(&entry);
        uint64_t size = read_varint(&entry);
        if (size > get_remaining_size(&entry))
            mlir_fail_truncated(&entry, size);
        blob.bytes = (struct nx_bytes){entry.end - size, size};
    }
    return blob;
}

/* External resource groups come first, and are skipped because no module references them. */
static void read_resources(struct decoder *decoder, struct cursor offsets, struct cursor data)
{
    size_t external_group_count = read_count(&offsets);
    for (size_t group = 0; get_remaining_size(&offsets) > 0; group++) {
        read_varint(&offsets);
        for (size_t remaining = read_count(&offsets); remaining > 0; remaining--) {
            struct mlir_blob blob = read_resource(decoder, &offsets, &data);
            if (group >= external_group_count)
                NX_PUSH(decoder->file->scratch, &decoder->resources, blob);
        }
    }
}

static void read_header(struct decoder *decoder, struct cursor *cursor)
{
    mlir_read_range(cursor, strlen(BYTECODE_MAGIC));
    mlir_position position = cursor->position;
    decoder->version = read_varint(cursor);
    if (decoder->version > MAX_BYTECODE_VERSION)
        mlir_fail_with_hint(decoder->file, position, "upgrade nxcc, or save the model as text",
                            "MLIR bytecode version %" PRIu64 " is not supported; the maximum is %d",
                            decoder->version, MAX_BYTECODE_VERSION);
    while (read_byte(cursor) != '\0') /* the producer's name */
        ;
}

struct decoder mlir_decoder_new(struct mlir_file *file, struct nx_bytes bytecode)
{
    struct decoder decoder = {.file = file, .start = bytecode.data};
    struct cursor cursor = {file, bytecode.data, bytecode.data + bytecode.size};
    struct cursor sections[SECTION_COUNT] = {0};
    decoder.operators = nx_map_new(file->scratch);
    read_header(&decoder, &cursor);
    while (get_remaining_size(&cursor) > 0) {
        mlir_position position = cursor.position;
        enum section_id id;
        struct cursor section = mlir_read_section(&decoder, &cursor, &id);
        if (sections[id].file)
            mlir_fail_at(file, position, "section %d occurs twice", id);
        sections[id] = section;
    }
    for (int id = 0; id <= SECTION_IR; id++)
        if (!sections[id].file)
            mlir_fail_at(file, cursor.end, "section %d is missing", id);

    read_strings(&decoder, sections[SECTION_STRINGS]);
    read_dialects(&decoder, sections[SECTION_DIALECTS]);
    read_entries(&decoder, sections[SECTION_OFFSETS], sections[SECTION_ENTRIES]);
    if (sections[SECTION_PROPERTIES].file)
        read_properties(&decoder, sections[SECTION_PROPERTIES]);
    if (sections[SECTION_RESOURCES].file && sections[SECTION_RESOURCE_OFFSETS].file)
        read_resources(&decoder, sections[SECTION_RESOURCE_OFFSETS], sections[SECTION_RESOURCES]);
    decoder.ir = sections[SECTION_IR];
    return decoder;
}
