/* Assigns names to an operation's properties, which bytecode stores as an unnamed attribute
 * sequence. A VHLO operator's version selects the layout. For unversioned bytecode, the entry count
 * selects it. */
#include "bytecode/decoder.h"

#include "base/number.h"

constexpr int MAX_NAME_LENGTH = 200;

static const char *get_next_layout(const char *layouts)
{
    const char *separator = strchr(layouts, '|');
    return separator ? separator + 1 : nullptr;
}

/* Strips a suffix such as "_v2" from `name` and returns the version, or returns 0 if there is
 * none. */
static size_t strip_version(struct nx_bytes *name)
{
    if (name->size < strlen("_v1"))
        return 0;
    const uint8_t *end = name->data + name->size;
    if (end[-3] != '_' || end[-2] != 'v' || end[-1] < '1' || end[-1] > '9')
        return 0;
    name->size -= strlen("_v1");
    return (size_t)(end[-1] - '0');
}

static struct nx_bytes make_qualified_name(struct decoder *decoder, struct nx_bytes dialect,
                                           struct nx_bytes name)
{
    struct nx_text text = nx_text_new(decoder->file->scratch);
    nx_text_add_bytes(&text, dialect.data, NX_MIN(dialect.size, MAX_NAME_LENGTH));
    nx_text_add(&text, ".");
    nx_text_add_bytes(&text, name.data, NX_MIN(name.size, MAX_NAME_LENGTH));
    return (struct nx_bytes){(const uint8_t *)text.data, text.size};
}

static void resolve_versioned_name(struct decoder *decoder, mlir_position position,
                                   struct operation_name *name)
{
    struct nx_bytes get_base_name = name->name;
    size_t version = strip_version(&get_base_name);
    const char *dialect =
        mlir_equals_text(get_base_name, "func") || mlir_equals_text(get_base_name, "call")
            ? "func"
            : "stablehlo";
    name->definition = mlir_find_operator(
        decoder->operators,
        make_qualified_name(decoder, mlir_string_to_bytes(dialect), get_base_name));
    if (!name->definition || version == 0)
        mlir_reject_operator(decoder->file, position,
                             make_qualified_name(decoder, name->dialect, name->name));
    name->layouts = name->definition->versions     ? name->definition->versions
                    : name->definition->properties ? name->definition->properties
                                                   : "";
    for (size_t i = 1; name->layouts && i < version; i++)
        name->layouts = get_next_layout(name->layouts);
    if (!name->layouts)
        mlir_fail_with_hint(
            decoder->file, position,
            "upgrade nxcc, or export the model for an older version of StableHLO",
            "%s is a newer version of %s than nxcc supports",
            mlir_quote_text(decoder->file, make_qualified_name(decoder, name->dialect, name->name)),
            name->definition->name);
}

void mlir_resolve_name(struct decoder *decoder, mlir_position position, struct operation_name *name)
{
    name->is_versioned = mlir_equals_text(name->dialect, "vhlo");
    if (name->is_versioned) {
        resolve_versioned_name(decoder, position, name);
        return;
    }
    struct nx_bytes qualified_name = make_qualified_name(decoder, name->dialect, name->name);
    name->definition = mlir_find_operator(decoder->operators, qualified_name);
    if (!name->definition)
        mlir_reject_operator(decoder->file, position, qualified_name);
    name->layouts = name->definition->properties ? name->definition->properties : "";
}

void mlir_add_dictionary(struct decoder *decoder, const struct mlir_attribute *dictionary,
                         struct mlir_operation *operation)
{
    if (dictionary->kind != MLIR_DICTIONARY)
        mlir_fail_at(decoder->file, operation->position, "expected a dictionary of attributes");
    for (size_t i = 0; i < dictionary->entries.count; i++)
        mlir_add_attribute(decoder->file, operation->position, &operation->attributes,
                           dictionary->entries.items[i].name, dictionary->entries.items[i].value);
}

/* A final "..." in `layout` matches any number of entries that are not attributes. */
static bool has_entry_count(const char *layout, size_t count)
{
    size_t name_count = *layout && *layout != '|';
    for (; *layout && *layout != '|'; layout++) {
        if (*layout == '.')
            return count >= name_count;
        name_count += *layout == ' ';
    }
    return count == name_count;
}

static const char *select_layout(struct cursor cursor, const struct operation_name *name,
                                 const struct mlir_operation *operation)
{
    size_t count = 0;
    for (; get_remaining_size(&cursor) > 0; count++)
        read_varint(&cursor);
    for (const char *layout = name->layouts; layout;
         layout = name->is_versioned ? nullptr : get_next_layout(layout))
        if (has_entry_count(layout, count))
            return layout;
    mlir_fail_with_hint(cursor.file, operation->position, UNKNOWN_LAYOUT_HINT,
                        "%s has %zu properties, which matches no known layout",
                        name->definition->name, count);
}

static void decode_property_list(struct decoder *decoder, struct cursor cursor,
                                 const struct operation_name *name,
                                 struct mlir_operation *operation)
{
    if (!name->is_registered) {
        mlir_add_dictionary(decoder, mlir_read_attribute(decoder, &cursor), operation);
        return;
    }
    const char *layout = select_layout(cursor, name, operation);
    while (*layout && *layout != '|' && *layout != '.') {
        struct nx_bytes property_name = {(const uint8_t *)layout, strcspn(layout, "? |")};
        layout += property_name.size;
        /* VHLO has no optional attributes. */
        const struct mlir_attribute *value = *layout == '?' && !name->is_versioned
                                                 ? mlir_read_optional_attribute(decoder, &cursor)
                                                 : mlir_read_attribute(decoder, &cursor);
        if (value)
            mlir_add_attribute(decoder->file, operation->position, &operation->attributes,
                               property_name, value);
        layout += *layout == '?';
        layout += *layout == ' ';
    }
}

void mlir_decode_properties(struct decoder *decoder, struct properties *properties,
                            const struct operation_name *name, struct mlir_operation *operation)
{
    struct nx_bytes bytes = properties->bytes;
    if (properties->decoded_for != name) {
        mlir_charge_budget(decoder->file, operation->position, bytes.size, 1);
        decode_property_list(decoder,
                             (struct cursor){decoder->file, bytes.data, bytes.data + bytes.size},
                             name, operation);
        properties->decoded_for = name;
        properties->decoded = operation->attributes;
        /* Setting capacity to count makes the list copy-on-append. */
        properties->decoded.capacity = properties->decoded.count;
    }
    mlir_charge_budget(decoder->file, operation->position, properties->decoded.count,
                       sizeof(struct mlir_entry));
    operation->attributes = properties->decoded;
}
