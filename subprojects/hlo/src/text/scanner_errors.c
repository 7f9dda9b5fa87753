/* Formats text errors: "file:line:column: message", then the line with a caret under the column.
 * Lines are counted only after an error. */
#include "text/scanner.h"

#include "hlo/reader.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* A line with a constant can be megabytes long, so the excerpt around the error is limited. */
constexpr int MAX_BYTES_BEFORE = 90;
constexpr int MAX_BYTES_AFTER = 50;

static bool is_utf8_continuation(uint8_t byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t count_characters(const uint8_t *from, const uint8_t *to)
{
    size_t count = 0;
    for (; from < to; from++)
        count += !is_utf8_continuation(*from);
    return count;
}

static bool is_line_end(const struct scanner *s, const uint8_t *cursor)
{
    return *cursor == '\n' || (*cursor == '\r' && (cursor + 1 == s->end || cursor[1] != '\n'));
}

static void add_printable(struct nx_text *text, const uint8_t *from, const uint8_t *to)
{
    size_t size = (size_t)(to - from), capacity = 4 * size + 1;
    char *copy = nx_copy_array(text->arena, from, size, 1);
    for (size_t i = 0; i < size; i++)
        if (copy[i] == '\t')
            copy[i] = ' ';
    char *printed = NX_NEW(text->arena, char, capacity);
    nx_text_add_bytes(text, printed, nx_escape_text(printed, capacity, copy, size));
}

static const char *format_excerpt(const struct scanner *s, const uint8_t *line,
                                  const uint8_t *position)
{
    const uint8_t *from = position - line > MAX_BYTES_BEFORE ? position - MAX_BYTES_BEFORE : line,
                  *to = position;
    while (from < position && is_utf8_continuation(*from))
        from++;
    while (to < s->end && to - position < MAX_BYTES_AFTER && *to != '\n' && *to != '\r')
        to++;
    bool is_truncated = to - position == MAX_BYTES_AFTER && to < s->end;
    while (is_truncated && to > position && is_utf8_continuation(*to))
        to--;

    struct nx_text text = nx_text_new(s->scratch);
    nx_text_add(&text, from > line ? "    ..." : "    ");
    add_printable(&text, from, position);
    const uint8_t *printed = (const uint8_t *)text.data;
    int indent = (int)count_characters(printed, printed + text.size);
    add_printable(&text, position, to);
    nx_text_printf(&text, "%s\n%*s^", is_truncated ? "..." : "", indent, "");
    return text.data;
}

void scan_locate_error(struct scanner *s, const uint8_t *position)
{
    /* Report the end of the file after its last character, not on an empty line. */
    if (position == s->end)
        while (position > s->start && (position[-1] == '\n' || position[-1] == '\r'))
            position--;
    size_t line_number = 1;
    const uint8_t *line = s->start;
    for (const uint8_t *cursor = s->start; cursor < position; cursor++) {
        if (is_line_end(s, cursor)) {
            line_number++;
            line = cursor + 1;
        }
    }
    nx_add_error_context(s->error, "%s:%zu:%zu", s->file, line_number,
                         count_characters(line, position) + 1);
    size_t used = strlen(s->error->message);
    snprintf(s->error->message + used, sizeof s->error->message - used, "\n%s",
             format_excerpt(s, line, position));
    s->failed = true;
    s->cursor = s->end;
}

void hlo_locate_text_error(struct nx_arena *arena, struct nx_bytes text, const char *name,
                           const uint8_t *position, struct nx_error *error)
{
    struct scanner s = scan_open(arena, text, name, error);
    scan_locate_error(&s, position);
    nx_arena_free(s.scratch);
}

void scan_fail(struct scanner *s, const uint8_t *position, const char *format, ...)
{
    if (s->failed) {
        s->cursor = s->end;
        return;
    }
    char message[sizeof s->error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    nx_fail(s->error, "%s", message);
    if (position == s->end)
        nx_set_hint(s->error, "the file seems to be truncated; copy or export it again");
    scan_locate_error(s, position);
}

void scan_fail_expected(struct scanner *s, const char *description)
{
    struct nx_bytes found = scan_identifier(s);
    if (s->failed || found.data == s->end) {
        scan_fail(s, s->end, "expected %s, found the end of the file", description);
        return;
    }
    if (found.size == 0) {
        found.size = 1;
        while (found.data + found.size < s->end && is_utf8_continuation(found.data[found.size]))
            found.size++;
    }
    scan_fail(s, found.data, "expected %s, found %s", description,
              hlo_quote_text(s->scratch, found));
}
