/* The MLIR text lexer. Tokens are scanned on demand, because each custom assembly format has its
 * own. */
#include "text/parser.h"

#include "base/quoting.h"
#include "import/stablehlo.h"

#include <stdckdint.h>
#include <stdlib.h>

struct parser mlir_parser_new(struct mlir_file *file, struct nx_bytes text)
{
    struct nx_arena *arena = file->scratch;
    return (struct parser){
        .file = file,
        .position = text.data,
        .end = text.data + text.size,
        .types = nx_map_new(arena),
        .aliases = nx_map_new(arena),
        .locations = nx_map_new(arena),
        .resources = nx_map_new(arena),
        .operators = nx_map_new(arena),
        .names = nx_map_new(arena),
    };
}

void mlir_skip_whitespace(struct parser *parser)
{
    mlir_position cursor = parser->position;
    while (cursor < parser->end) {
        if (*cursor == ' ' || *cursor == '\n' || *cursor == '\t' || *cursor == '\r') {
            cursor++;
        } else if (*cursor == '/' && cursor + 1 < parser->end && cursor[1] == '/') {
            while (cursor < parser->end && *cursor != '\n' && *cursor != '\r')
                cursor++;
        } else {
            break;
        }
    }
    parser->position = cursor;
}

static bool is_identifier_character(uint8_t c)
{
    return is_letter(c) || is_digit(c) || c == '.' || c == '$';
}

void mlir_fail_expected(struct parser *parser, const char *description)
{
    mlir_position position = get_token_position(parser), token_end = position;
    if (position == parser->end)
        mlir_fail_at(parser->file, position, "expected %s, found the end of the file", description);
    bool is_identifier =
        is_identifier_character(*token_end) || *token_end == '%' || *token_end == '#';
    do
        token_end++;
    while (token_end < parser->end &&
           (is_identifier ? is_identifier_character(*token_end) : (*token_end & 0xc0) == 0x80));
    const char *found =
        mlir_quote_text(parser->file, (struct nx_bytes){position, (size_t)(token_end - position)});
    if (*position >= 0x80)
        mlir_fail_with_hint(
            parser->file, position,
            "outside strings and comments, MLIR is ASCII; an editor or a web page may have "
            "replaced a space, a dash or a quote",
            "expected %s, found %s, which is not ASCII", description, found);
    mlir_fail_at(parser->file, position, "expected %s, found %s", description, found);
}

void mlir_expect_byte(struct parser *parser, char c)
{
    if (!accept_byte(parser, c))
        mlir_fail_expected(parser, (char[]){'\'', c, '\'', '\0'});
}

static bool is_next_text(struct parser *parser, const char *text)
{
    return peek_byte(parser) == (uint8_t)text[0] &&
           mlir_starts_with(
               (struct nx_bytes){parser->position, (size_t)(parser->end - parser->position)}, text);
}

bool mlir_accept_text(struct parser *parser, const char *text)
{
    if (!is_next_text(parser, text))
        return false;
    parser->position += strlen(text);
    return true;
}

void mlir_expect_text(struct parser *parser, const char *text)
{
    if (!mlir_accept_text(parser, text))
        mlir_fail_expected(parser, nx_format(parser->file->scratch, "'%s'", text));
}

bool mlir_accept_keyword(struct parser *parser, const char *keyword)
{
    if (!is_next_text(parser, keyword))
        return false;
    mlir_position resume_position = parser->position + strlen(keyword);
    if (resume_position < parser->end && is_identifier_character(*resume_position))
        return false;
    parser->position = resume_position;
    return true;
}

void mlir_expect_keyword(struct parser *parser, const char *keyword)
{
    if (!mlir_accept_keyword(parser, keyword))
        mlir_fail_expected(parser, nx_format(parser->file->scratch, "'%s'", keyword));
}

bool mlir_has_next_item(struct parser *parser, size_t index, char closing)
{
    if (accept_byte(parser, closing))
        return false;
    if (index > 0 && !accept_byte(parser, ','))
        mlir_fail_expected(parser, nx_format(parser->file->scratch, "',' or '%c'", closing));
    return true;
}

static struct nx_bytes get_text_since(const struct parser *parser, mlir_position start)
{
    return (struct nx_bytes){start, (size_t)(parser->position - start)};
}

struct nx_bytes mlir_scan_identifier(struct parser *parser)
{
    bool is_identifier = is_letter(peek_byte(parser));
    mlir_position start = parser->position, cursor = start;
    while (is_identifier && cursor < parser->end && is_identifier_character(*cursor))
        cursor++;
    parser->position = cursor;
    return get_text_since(parser, start);
}

struct nx_bytes mlir_scan_name(struct parser *parser)
{
    mlir_position start = get_token_position(parser), cursor = start + 1;
    /* In `!t->...` the dash belongs to the arrow. */
    while (cursor < parser->end &&
           (is_identifier_character(*cursor) ||
            (*cursor == '-' && (cursor + 1 == parser->end || cursor[1] != '>'))))
        cursor++;
    parser->position = cursor;
    if (cursor == start + 1)
        mlir_fail_expected(parser, "a name");
    return get_text_since(parser, start);
}

/* Skips a string literal, and returns the raw bytes between its quotes. */
static struct nx_bytes skip_string(struct parser *parser)
{
    mlir_position start = parser->position + 1,
                  quote = nx_find_closing_quote(parser->position, parser->end);
    if (!quote)
        mlir_fail_with_hint(parser->file, start - 1,
                            "the file may be truncated; copy or export it again",
                            "the string literal has no closing quote");
    parser->position = quote + 1;
    return (struct nx_bytes){start, (size_t)(quote - start)};
}

struct nx_bytes mlir_scan_string(struct parser *parser)
{
    if (peek_byte(parser) != '"')
        mlir_fail_expected(parser, "a string");
    struct nx_bytes raw = skip_string(parser);
    if (memchr(raw.data, '\n', raw.size))
        mlir_fail_at(parser->file, raw.data - 1,
                     "the string literal has no closing quote on its line");
    if (!memchr(raw.data, '\\', raw.size))
        return raw;
    uint8_t *unescaped = NX_NEW(parser->file->scratch, uint8_t, raw.size);
    size_t size = 0;
    for (mlir_position cursor = raw.data; cursor < raw.data + raw.size; cursor++) {
        if (*cursor != '\\') {
            unescaped[size++] = *cursor;
            continue;
        }
        uint8_t c = *++cursor;
        if (decode_hex_digit(c) < 16 && decode_hex_digit(cursor[1]) < 16)
            unescaped[size++] = (uint8_t)(decode_hex_digit(c) << 4 | decode_hex_digit(*++cursor));
        else if (c == 'n' || c == 't')
            unescaped[size++] = c == 'n' ? '\n' : '\t';
        else if (c == '"' || c == '\\')
            unescaped[size++] = c;
        else
            mlir_fail_at(parser->file, cursor - 1,
                         "expected n, t, \", \\ or two hexadecimal digits after \\");
    }
    return (struct nx_bytes){unescaped, size};
}

struct nx_bytes mlir_scan_key(struct parser *parser)
{
    if (peek_byte(parser) == '"')
        return mlir_scan_string(parser);
    struct nx_bytes keyword = mlir_scan_identifier(parser);
    if (keyword.size == 0)
        mlir_fail_expected(parser, "a name");
    return keyword;
}

struct nx_bytes mlir_scan_symbol(struct parser *parser)
{
    mlir_expect_byte(parser, '@');
    return mlir_scan_key(parser);
}

/* Returns false if the value overflows 64 bits. */
static bool scan_digits(struct parser *parser, unsigned base, uint64_t *out)
{
    mlir_position cursor = parser->position;
    uint64_t value = 0;
    bool overflow = false;
    for (; cursor < parser->end && decode_hex_digit(*cursor) < base; cursor++) {
        overflow |= ckd_mul(&value, value, base);
        overflow |= ckd_add(&value, value, decode_hex_digit(*cursor));
    }
    if (cursor == parser->position)
        mlir_fail_expected(parser, "a number");
    parser->position = cursor;
    *out = value;
    return !overflow;
}

uint64_t mlir_scan_decimal(struct parser *parser)
{
    mlir_position position = get_token_position(parser);
    uint64_t value;
    if (!scan_digits(parser, 10, &value) || value > INT64_MAX)
        mlir_fail_at(parser->file, position, "the number does not fit in 63 bits");
    return value;
}

static void skip_digits(struct parser *parser)
{
    while (parser->position < parser->end && is_digit(*parser->position))
        parser->position++;
}

/* fraction: ('.' digits?)? (('e' | 'E') ('+' | '-')? digits)? */
static bool skip_fraction(struct parser *parser)
{
    mlir_position start = parser->position;
    if (is_adjacent(parser, '.')) {
        parser->position++;
        skip_digits(parser);
    }
    if (is_adjacent(parser, 'e') || is_adjacent(parser, 'E')) {
        parser->position++;
        parser->position += is_adjacent(parser, '+') || is_adjacent(parser, '-');
        scan_digits(parser, 10, &(uint64_t){0});
    }
    return parser->position != start;
}

/* strtod() needs a NUL-terminated copy, because the file buffer has no terminator. */
static double parse_double(struct parser *parser, struct nx_bytes text)
{
    char stack_buffer[64] = "";
    char *copy = text.size < sizeof stack_buffer
                     ? stack_buffer
                     : NX_NEW(parser->file->scratch, char, text.size + 1);
    return strtod(memcpy(copy, text.data, text.size), nullptr);
}

/* number: '-'? ('0x' hexadecimal | digits fraction) */
struct number mlir_scan_number(struct parser *parser)
{
    struct number number = {.position = get_token_position(parser)};
    number.is_negative = accept_byte(parser, '-');
    number.is_hex = mlir_accept_text(parser, "0x");
    mlir_position digits = parser->position;
    bool fits = scan_digits(parser, number.is_hex ? 16 : 10, &number.magnitude);
    number.is_real = !number.is_hex && skip_fraction(parser);
    if (!fits && !number.is_real)
        mlir_fail_at(parser->file, number.position, "the number does not fit in 64 bits");
    number.real = number.is_real ? parse_double(parser, get_text_since(parser, digits))
                                 : (double)number.magnitude;
    if (number.is_negative)
        number.real = -number.real;
    return number;
}

int64_t mlir_scan_integer(struct parser *parser)
{
    struct number number = mlir_scan_number(parser);
    if (number.is_real || number.magnitude > (uint64_t)INT64_MAX + number.is_negative) {
        parser->position = number.position;
        mlir_fail_expected(parser, "a 64-bit integer");
    }
    return (int64_t)(number.is_negative ? 0 - number.magnitude : number.magnitude);
}

struct hlo_ints mlir_scan_integers(struct parser *parser)
{
    hlo_int_list list = {0};
    mlir_expect_byte(parser, '[');
    while (mlir_has_next_item(parser, list.count, ']'))
        NX_PUSH(parser->file->scratch, &list, mlir_scan_integer(parser));
    return hlo_list_to_ints(&list);
}

void mlir_skip_brackets(struct parser *parser)
{
    size_t depth = 0;
    do {
        uint8_t c = peek_byte(parser);
        if (parser->position == parser->end)
            mlir_fail_expected(parser, "a closing bracket");
        if (c == '"') {
            skip_string(parser);
            continue;
        }
        parser->position++;
        if (c == '-' && is_adjacent(parser, '>'))
            parser->position++;
        else if (c == '(' || c == '[' || c == '{' || c == '<')
            depth++;
        else if ((c == ')' || c == ']' || c == '}' || c == '>') && depth > 0)
            depth--;
    } while (depth > 0);
}

void mlir_enter_nesting(struct parser *parser)
{
    mlir_check_depth(parser->file, parser->position, ++parser->depth, STABLEHLO_MAX_NESTING,
                     "attributes, types or locations");
}

void mlir_leave_nesting(struct parser *parser)
{
    parser->depth--;
}
