/* Tokenizer for HLO text. Letters and decimal points do not depend on the locale. */
#include "text/scanner.h"

#include "base/number.h"
#include "base/quoting.h"
#include "format/attribute_specs.h"

#include <locale.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

struct scanner scan_open(struct nx_arena *arena, struct nx_bytes text, const char *name,
                         struct nx_error *error)
{
    return (struct scanner){
        .start = text.data,
        .cursor = text.data,
        .end = text.size ? text.data + text.size : text.data,
        .file = name,
        .arena = arena,
        .scratch = nx_arena_new(arena),
        .error = error,
    };
}

static bool is_whitespace(int c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static bool is_digit(int c)
{
    return c >= '0' && c <= '9';
}

bool scan_is_identifier_character(int c)
{
    return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_' || c == '.' ||
           c == '-';
}

static bool has_prefix(const struct scanner *s, const char *text)
{
    for (const uint8_t *cursor = s->cursor; *text; cursor++, text++)
        if (cursor == s->end || *cursor != (uint8_t)*text)
            return false;
    return true;
}

static bool skip_block_comment(struct scanner *s)
{
    if (!has_prefix(s, "/*"))
        return false;
    const uint8_t *close = memmem(s->cursor + 2, (size_t)(s->end - s->cursor - 2), "*/", 2);
    if (close)
        s->cursor = close + 2;
    else
        scan_fail(s, s->cursor, "this comment is never closed: expected '*/'");
    return true;
}

static bool skip_line_comment(struct scanner *s)
{
    if (*s->cursor != '#' && !has_prefix(s, "//"))
        return false;
    while (s->cursor < s->end && *s->cursor != '\n' && *s->cursor != '\r')
        s->cursor++;
    return true;
}

int scan_skip_whitespace(struct scanner *s)
{
    while (s->cursor < s->end) {
        int c = *s->cursor;
        if (is_whitespace(c))
            s->cursor++;
        else if ((c != '/' && c != '#') || !(skip_block_comment(s) || skip_line_comment(s)))
            return c;
    }
    return SCAN_END;
}

bool scan_accept_text(struct scanner *s, const char *text)
{
    scan_peek(s);
    if (!has_prefix(s, text))
        return false;
    s->cursor += strlen(text);
    return true;
}

void scan_expect(struct scanner *s, const char *text)
{
    if (!scan_accept_text(s, text) && !s->failed)
        scan_fail_expected(s, nx_format(s->scratch, "'%s'", text));
}

bool scan_has_next_item(struct scanner *s, size_t count, char close)
{
    if (scan_accept(s, close))
        return false;
    if (count > 0 && !scan_accept(s, ',') && !s->failed)
        scan_fail_expected(s, nx_format(s->scratch, "',' or '%c'", close));
    return !s->failed;
}

struct nx_bytes scan_identifier(struct scanner *s)
{
    const uint8_t *start = scan_get_position(s), *cursor = start;
    while (cursor < s->end && scan_is_identifier_character(*cursor))
        cursor++;
    s->cursor = cursor;
    return (struct nx_bytes){start, (size_t)(cursor - start)};
}

bool scan_keyword(struct scanner *s, const char *keyword)
{
    if (scan_peek(s) != keyword[0])
        return false;
    struct nx_bytes token = scan_identifier(s);
    if (hlo_bytes_equal_string(token, keyword))
        return true;
    s->cursor = token.data;
    return false;
}

struct nx_bytes scan_name(struct scanner *s, const char *description)
{
    scan_accept(s, '%');
    struct nx_bytes name = scan_identifier(s);
    if (name.size == 0)
        scan_fail_expected(s, description);
    return name;
}

bool scan_is_at_digit(struct scanner *s)
{
    return is_digit(scan_peek(s));
}

bool scan_digits(struct scanner *s, uint64_t *value)
{
    const uint8_t *cursor = s->cursor;
    uint64_t parsed = 0;
    for (; cursor < s->end && is_digit(*cursor); cursor++)
        if (ckd_mul(&parsed, parsed, 10) || ckd_add(&parsed, parsed, *cursor - '0'))
            return false;
    if (cursor == s->cursor)
        return false;
    s->cursor = cursor;
    *value = parsed;
    return true;
}

int64_t scan_integer(struct scanner *s)
{
    const uint8_t *start = scan_get_position(s);
    bool negative = scan_accept_adjacent(s, '-');
    uint64_t magnitude = 0;
    if (scan_digits(s, &magnitude) && magnitude <= (uint64_t)INT64_MAX + negative)
        return (int64_t)(negative ? 0 - magnitude : magnitude);
    s->cursor = start;
    scan_fail_expected(s, "a 64-bit integer");
    return 0;
}

double scan_real(struct scanner *s)
{
    const uint8_t *start = scan_get_position(s), *stop = start;
    while (stop < s->end && (scan_is_identifier_character(*stop) || *stop == '+'))
        stop++;
    size_t length = (size_t)(stop - start);
    char short_copy[64] = {0}, *parse_end = nullptr;
    const char *copy = length < sizeof short_copy
                           ? memcpy(short_copy, start, length)
                           : nx_strndup(s->scratch, (const char *)start, length);

    locale_t c_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    double value = c_locale ? strtod_l(copy, &parse_end, c_locale) : 0;
    if (c_locale)
        freelocale(c_locale);
    if (length > 0 && parse_end == copy + length)
        s->cursor = stop;
    else
        scan_fail_expected(s, "a number");
    return value;
}

void scan_integers(struct scanner *s, const char *open, char close, hlo_int_list *list)
{
    scan_expect(s, open);
    for (size_t i = 0; scan_has_next_item(s, i, close); i++)
        NX_PUSH(s->scratch, list, scan_integer(s));
}

static bool is_quote(int c)
{
    return c == '"' || c == '\'';
}

/* Skips a quoted string, and returns the text between its quotes. */
static struct nx_bytes skip_quoted_string(struct scanner *s)
{
    const uint8_t *open = s->cursor;
    const uint8_t *close = nx_find_closing_quote(open, s->end);
    if (close) {
        s->cursor = close + 1;
        return (struct nx_bytes){open + 1, (size_t)(close - open - 1)};
    }
    scan_fail(s, open, "this string is never closed: expected a second %c", *open);
    return (struct nx_bytes){open, 0};
}

/* Reads up to `max_digits` digits of an escape. */
static uint8_t parse_escaped_number(const uint8_t **cursor, const uint8_t *end, int base,
                                    size_t max_digits)
{
    char digits[4] = {0}, *parse_end;
    memcpy(digits, *cursor, NX_MIN(max_digits, (size_t)(end - *cursor)));
    unsigned long value = strtoul(digits, &parse_end, base);
    *cursor += parse_end - digits;
    return (uint8_t)value;
}

/* Decodes one C escape sequence. `*cursor` points just past the backslash. */
static uint8_t parse_escape(const uint8_t **cursor, const uint8_t *end)
{
    static const char letters[] = "abfnrtv", control_codes[] = "\a\b\f\n\r\t\v";
    if (**cursor >= '0' && **cursor <= '7')
        return parse_escaped_number(cursor, end, 8, 3);
    uint8_t c = *(*cursor)++;
    if (c == 'x')
        return parse_escaped_number(cursor, end, 16, 2);
    const char *letter = memchr(letters, c, sizeof letters - 1);
    return letter ? (uint8_t)control_codes[letter - letters] : c;
}

static struct nx_bytes unescape_string(struct nx_arena *arena, struct nx_bytes text)
{
    if (!memchr(text.data, '\\', text.size))
        return text;
    uint8_t *unescaped = NX_NEW(arena, uint8_t, text.size);
    size_t size = 0;
    for (const uint8_t *cursor = text.data, *end = cursor + text.size; cursor < end;) {
        uint8_t c = *cursor++;
        unescaped[size++] = c == '\\' && cursor < end ? parse_escape(&cursor, end) : c;
    }
    return (struct nx_bytes){unescaped, size};
}

struct nx_bytes scan_string(struct scanner *s)
{
    const uint8_t *start = scan_get_position(s);
    if (is_quote(scan_peek(s)))
        return unescape_string(s->scratch, skip_quoted_string(s));
    if (scan_accept_adjacent(s, '{'))
        scan_skip_group(s, start);
    else
        scan_fail_expected(s, "a string in quotes");
    return (struct nx_bytes){start, s->failed ? 0 : (size_t)(s->cursor - start)};
}

static bool is_opening_bracket(int c)
{
    return c == '{' || c == '(' || c == '[';
}

static bool is_closing_bracket(int c)
{
    return c == '}' || c == ')' || c == ']';
}

void scan_skip_group(struct scanner *s, const uint8_t *open)
{
    size_t depth = 1;
    while (s->cursor < s->end) {
        if (is_quote(*s->cursor)) {
            skip_quoted_string(s);
        } else if (!skip_block_comment(s)) {
            int c = *s->cursor++;
            depth += is_opening_bracket(c);
            if (is_closing_bracket(c) && --depth == 0)
                return;
        }
    }
    scan_fail(s, open, "this '%c' is never closed", *open);
}

void scan_skip_value(struct scanner *s)
{
    const uint8_t *start = scan_get_position(s);
    while (s->cursor < s->end && !is_whitespace(*s->cursor) && *s->cursor != ',' &&
           !is_closing_bracket(*s->cursor)) {
        if (is_quote(*s->cursor))
            skip_quoted_string(s);
        else if (is_opening_bracket(*s->cursor++))
            scan_skip_group(s, s->cursor - 1);
    }
    if (s->cursor == start)
        scan_fail_expected(s, "a value");
}

struct nx_bytes scan_value(struct scanner *s)
{
    const uint8_t *start = scan_get_position(s);
    bool is_shape = scan_identifier(s).size > 0 && scan_accept_adjacent(s, '[');
    s->cursor = start;
    scan_skip_value(s);
    if (is_shape && has_prefix(s, " {"))
        scan_skip_value(s);
    return (struct nx_bytes){start, s->failed ? 0 : (size_t)(s->cursor - start)};
}
