/* Arena integration for jansson. All functions are inline, so only their callers link jansson. */
#pragma once

#include "base/text.h"

#include <jansson.h>

static inline void nx_json_release(void *value)
{
    json_decref(value);
}

/* Transfers the caller's reference to `value`, which may be NULL, to `arena`. */
static inline json_t *nx_json_own(struct nx_arena *arena, json_t *value)
{
    nx_arena_own(arena, nx_json_release, value);
    return value;
}

/* jansson's tree can be 100 times the size of its text, so the item count is limited too. */
constexpr int NX_JSON_MAX_ITEMS = 2000000;

/* Counts the commas and opening brackets outside strings, and stops once past the limit. */
static inline bool nx_json_is_too_large(struct nx_bytes text)
{
    size_t item_count = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size && item_count <= NX_JSON_MAX_ITEMS; i++) {
        uint8_t byte = text.data[i];
        if (byte == '"')
            in_string = !in_string;
        else if (in_string)
            i += byte == '\\';
        else
            item_count += byte == ',' || byte == '[' || byte == '{';
    }
    return item_count > NX_JSON_MAX_ITEMS;
}

/* Parses `text`; use this for all JSON input. `arena` owns the document. `flags` are jansson's
 * decoding flags, and `name` identifies the input in `error`. */
[[nodiscard]] static inline json_t *nx_json_parse(struct nx_arena *arena, struct nx_bytes text,
                                                  size_t flags, const char *name,
                                                  struct nx_error *error)
{
    if (nx_json_is_too_large(text)) {
        nx_fail(error, "%s has more items than the limit for JSON, which is %d",
                nx_make_printable(arena, name), NX_JSON_MAX_ITEMS);
        return nullptr;
    }
    json_error_t parse_error;
    json_t *document =
        json_loadb(text.size ? (const char *)text.data : "", text.size, flags, &parse_error);
    if (!document && !parse_error.text[0])
        nx_fail(error, "%s: there is not enough memory to read it", nx_make_printable(arena, name));
    else if (!document)
        nx_fail(error, "%s:%d:%d: expected JSON: %s", nx_make_printable(arena, name),
                parse_error.line, parse_error.column, nx_make_printable(arena, parse_error.text));
    return nx_json_own(arena, document);
}

/* Returns a new JSON string. Valid UTF-8 is copied, other text is escaped, and NULL becomes
 * null. */
static inline json_t *nx_string_to_json(struct nx_arena *arena, const char *text)
{
    if (!text)
        return json_null();
    json_t *string = json_string(text);
    return string ? string : json_string(nx_make_printable(arena, text));
}

/* Returns a new JSON array of `strings`, each converted by nx_string_to_json(). */
static inline json_t *nx_strings_to_json(struct nx_arena *arena, const char *const *strings,
                                         size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, nx_string_to_json(arena, strings[i]));
    return array;
}

/* Serializes `value` with jansson's `flags`. The text is allocated between two calls into jansson,
 * because unwinding from a failed allocation inside one would leak jansson's own memory. */
static inline struct nx_text nx_json_serialize(struct nx_arena *arena, const json_t *value,
                                               size_t flags)
{
    size_t size = json_dumpb(value, nullptr, 0, flags), capacity = size + sizeof "\n";
    char *data = NX_NEW(arena, char, capacity);
    return (struct nx_text){arena, data, json_dumpb(value, data, size, flags), capacity};
}

/* 15 digits round-trip any decimal input; 17 would expose binary rounding error. */
constexpr int NX_JSON_STYLE = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);

/* Serializes `value` on one line. */
static inline const char *nx_json_format_line(struct nx_arena *arena, const json_t *value)
{
    return nx_json_serialize(arena, value, NX_JSON_STYLE | JSON_COMPACT).data;
}

/* Serializes `value` as indented ASCII, followed by a newline and a NUL. */
static inline struct nx_bytes nx_json_format_document(struct nx_arena *arena, const json_t *value)
{
    struct nx_text text =
        nx_json_serialize(arena, value, NX_JSON_STYLE | JSON_INDENT(2) | JSON_ENSURE_ASCII);
    nx_text_add(&text, "\n");
    return (struct nx_bytes){(const uint8_t *)text.data, text.size};
}
