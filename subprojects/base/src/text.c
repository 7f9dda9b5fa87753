#include "base/text.h"

#include "base/list.h"
#include "base/number.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct nx_text nx_text_new(struct nx_arena *arena)
{
    constexpr int INITIAL_CAPACITY = 64;
    return (struct nx_text){arena, nx_alloc(arena, INITIAL_CAPACITY, 1), 0, INITIAL_CAPACITY};
}

static void reserve_capacity(struct nx_text *text, size_t size)
{
    if (size < text->capacity - text->size)
        return;
    size_t capacity = NX_MAX(2 * text->capacity, text->size + size + 1);
    text->data = memcpy(nx_alloc(text->arena, capacity, 1), text->data, text->size);
    text->capacity = capacity;
}

void nx_text_add_bytes(struct nx_text *text, const void *bytes, size_t size)
{
    reserve_capacity(text, size);
    if (size)
        memcpy(text->data + text->size, bytes, size);
    text->size += size;
    text->data[text->size] = '\0';
}

void nx_text_add(struct nx_text *text, const char *string)
{
    nx_text_add_bytes(text, string, strlen(string));
}

void nx_text_vprintf(struct nx_text *text, const char *format, va_list arguments)
{
    va_list arguments_copy;
    va_copy(arguments_copy, arguments);
    size_t free_bytes = text->capacity - text->size;
    int length = vsnprintf(text->data + text->size, free_bytes, format, arguments);
    if (length > 0 && (size_t)length >= free_bytes) {
        reserve_capacity(text, (size_t)length);
        vsnprintf(text->data + text->size, (size_t)length + 1, format, arguments_copy);
    }
    va_end(arguments_copy);
    text->size += (size_t)NX_MAX(length, 0);
    text->data[text->size] = '\0';
}

void nx_text_printf(struct nx_text *text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    nx_text_vprintf(text, format, arguments);
    va_end(arguments);
}

char *nx_format(struct nx_arena *arena, const char *format, ...)
{
    struct nx_text text = nx_text_new(arena);
    va_list arguments;
    va_start(arguments, format);
    nx_text_vprintf(&text, format, arguments);
    va_end(arguments);
    return text.data;
}

/* Returns true for C0 and C1 controls, line separators and bidirectional overrides. */
static bool is_control_character(uint32_t code_point)
{
    return code_point < 0x20 || (code_point >= 0x7f && code_point < 0xa0) ||
           (code_point >= 0x2028 && code_point <= 0x202e) ||
           (code_point >= 0x2066 && code_point <= 0x2069);
}

/* The length of the printable UTF-8 character at `bytes`, or 0. */
static size_t get_printable_length(const uint8_t *bytes, size_t available)
{
    static const uint32_t min_code_points[] = {0, 0, 0x80, 0x800, 0x10000};
    uint8_t lead = bytes[0];
    size_t length = lead < 0x80 ? 1 : lead < 0xc0 ? 0 : lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
    if (length == 0 || length > available || lead >= 0xf8)
        return 0;
    uint32_t code_point = length == 1 ? lead : lead & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code_point = code_point << 6 | (bytes[i] & 0x3f);
    }
    bool valid = code_point >= min_code_points[length] && code_point <= 0x10ffff &&
                 (code_point < 0xd800 || code_point > 0xdfff);
    return valid && !is_control_character(code_point) ? length : 0;
}

constexpr int ESCAPE_LENGTH = sizeof "\\x00" - 1;

size_t nx_escape_text(char *out, size_t capacity, const char *text, size_t length)
{
    if (capacity == 0)
        return 0;
    const uint8_t *bytes = (const uint8_t *)text;
    size_t written = 0;
    for (size_t i = 0; i < length;) {
        size_t character_size = get_printable_length(bytes + i, length - i);
        size_t output_size = character_size ? character_size : ESCAPE_LENGTH;
        if (output_size >= capacity - written)
            break;
        if (character_size)
            memcpy(out + written, bytes + i, character_size);
        else
            snprintf(out + written, ESCAPE_LENGTH + 1, "\\x%02x", bytes[i]);
        written += output_size;
        i += character_size ? character_size : 1;
    }
    out[written] = '\0';
    return written;
}

const char *nx_make_printable(struct nx_arena *arena, const char *text)
{
    size_t length = strlen(text);
    char *out = nx_alloc(arena, length + 1, ESCAPE_LENGTH);
    nx_escape_text(out, (length + 1) * ESCAPE_LENGTH, text, length);
    return out;
}
