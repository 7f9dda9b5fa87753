/* A string builder, and escaping of untrusted text for display. */
#pragma once

#include "base/arena.h"

#include <stdarg.h>
#include <stdint.h>
#include <string.h>

struct nx_bytes {
    const uint8_t *data;
    size_t size;
};

static inline bool nx_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* A growing string, always NUL-terminated. */
struct nx_text {
    struct nx_arena *arena;
    char *data;
    size_t size, capacity;
};

struct nx_text nx_text_new(struct nx_arena *arena);
void nx_text_add(struct nx_text *text, const char *string);
void nx_text_add_bytes(struct nx_text *text, const void *bytes, size_t size);
void nx_text_printf(struct nx_text *text, const char *format, ...) NX_PRINTF(2, 3);
void nx_text_vprintf(struct nx_text *text, const char *format, va_list arguments) NX_PRINTF(2, 0);

/* Copies `text` as valid UTF-8 on one line: control characters and invalid bytes become \xNN.
 * Truncates at a character boundary to fit `capacity`. Returns the length written. */
size_t nx_escape_text(char *out, size_t capacity, const char *text, size_t length);
/* Returns a copy of `text`, escaped by nx_escape_text(). */
const char *nx_make_printable(struct nx_arena *arena, const char *text);

/* Such as "512 B" or "1.5 GiB". Use as nx_format_size(n).text within one expression. */
struct nx_short_text {
    char text[32];
};
struct nx_short_text nx_format_size(uint64_t bytes);

/* Returns the candidate closest to the misspelled `name`, or NULL if none is close. */
const char *nx_find_closest_match(const char *name, const char *const *candidates, size_t count);
