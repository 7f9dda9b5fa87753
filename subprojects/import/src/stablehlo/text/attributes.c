/* Parses builtin attributes in MLIR text. */
#include "text/parser.h"

#include "tensor/element.h"

/* dictionary: '{' (key ('=' attribute)?),... '}' */
struct mlir_entries mlir_parse_dictionary(struct parser *parser)
{
    struct mlir_entries entries = {0};
    mlir_expect_byte(parser, '{');
    while (mlir_has_next_item(parser, entries.count, '}')) {
        struct mlir_entry entry = {.name = mlir_scan_key(parser)};
        entry.value = accept_byte(parser, '=') ? mlir_parse_attribute(parser)
                                               : mlir_make_integer(parser->file, 1);
        NX_PUSH(parser->file->scratch, &entries, entry);
    }
    return entries;
}

struct mlir_entries mlir_parse_fields(struct parser *parser)
{
    struct mlir_entries entries = {0};
    mlir_expect_byte(parser, '<');
    mlir_accept_keyword(parser, "raw");
    /* These lists may end with a comma. */
    while (mlir_has_next_item(parser, entries.count, '>') && !accept_byte(parser, '>')) {
        struct mlir_entry entry = {.name = mlir_scan_key(parser)};
        mlir_expect_byte(parser, '=');
        entry.value = mlir_parse_attribute(parser);
        NX_PUSH(parser->file->scratch, &entries, entry);
    }
    return entries;
}

/* list: '[' attribute,... ']' */
static const struct mlir_attribute *parse_list(struct parser *parser)
{
    struct mlir_list list = {0};
    mlir_expect_byte(parser, '[');
    while (mlir_has_next_item(parser, list.count, ']'))
        NX_PUSH(parser->file->scratch, &list, mlir_parse_attribute(parser));
    return MLIR_ATTRIBUTE(parser->file, MLIR_LIST, .list = list);
}

/* array: 'array' '<' type (':' attribute,...)? '>' */
static const struct mlir_attribute *parse_array(struct parser *parser)
{
    struct mlir_list list = {0};
    mlir_expect_byte(parser, '<');
    mlir_parse_type(parser);
    accept_byte(parser, ':');
    while (mlir_has_next_item(parser, list.count, '>'))
        NX_PUSH(parser->file->scratch, &list, mlir_parse_attribute(parser));
    return MLIR_ATTRIBUTE(parser->file, MLIR_LIST, .list = list);
}

/* number (':' type)?. A hexadecimal literal of a float type is its bit pattern. */
static const struct mlir_attribute *parse_number(struct parser *parser)
{
    struct number number = mlir_scan_number(parser);
    enum nx_type type = accept_byte(parser, ':') ? mlir_parse_type(parser)->element : NX_INVALID;
    if (nx_is_float(type)) {
        void *bytes =
            nx_copy_array(parser->file->scratch, &number.magnitude, 1, sizeof number.magnitude);
        if (!number.is_hex)
            nx_set_double(type, bytes, 0, number.real);
        else if (nx_types[type].bits < 64 && number.magnitude >> nx_types[type].bits)
            mlir_fail_at(parser->file, number.position, "the bit pattern does not fit in %s",
                         nx_types[type].name);
        return MLIR_ATTRIBUTE(parser->file, MLIR_REAL, .real = nx_get_double(type, bytes, 0));
    }
    if (number.is_real)
        return MLIR_ATTRIBUTE(parser->file, MLIR_REAL, .real = number.real);
    return mlir_make_integer(
        parser->file, (int64_t)(number.is_negative ? 0 - number.magnitude : number.magnitude));
}

static const struct mlir_attribute *parse_type_attribute(struct parser *parser)
{
    return MLIR_ATTRIBUTE(parser->file, MLIR_TYPE, .type = mlir_parse_type(parser));
}

static const struct mlir_attribute *skip_opaque(struct parser *parser)
{
    while (is_adjacent(parser, '<') || is_adjacent(parser, '(') || is_adjacent(parser, '['))
        mlir_skip_brackets(parser);
    if (accept_byte(parser, ':'))
        mlir_parse_type(parser);
    return MLIR_ATTRIBUTE(parser->file, .kind = MLIR_OPAQUE);
}

static const struct mlir_attribute *parse_keyword(struct parser *parser)
{
    struct nx_bytes keyword = mlir_scan_identifier(parser);
    if (keyword.size == 0)
        mlir_fail_expected(parser, "an attribute");
    if (mlir_equals_text(keyword, "dense"))
        return mlir_parse_dense(parser);
    if (mlir_equals_text(keyword, "array"))
        return parse_array(parser);
    if (mlir_equals_text(keyword, "dense_resource"))
        return mlir_parse_dense_resource(parser);
    if (mlir_equals_text(keyword, "true") || mlir_equals_text(keyword, "unit") ||
        mlir_equals_text(keyword, "false"))
        return mlir_make_integer(parser->file, keyword.data[0] != 'f');
    /* The custom assembly formats write enumerators unquoted and in upper case. */
    if (keyword.data[0] <= 'Z')
        return mlir_make_string(parser->file, keyword);
    if (is_adjacent(parser, '(') || is_adjacent(parser, '[') || mlir_equals_text(keyword, "sparse"))
        return skip_opaque(parser);
    parser->position = keyword.data;
    return parse_type_attribute(parser);
}

/* '#' alias | '#' dialect ('.' name)? ('<' ... '>')? */
static const struct mlir_attribute *parse_alias_or_dialect_attribute(struct parser *parser)
{
    struct nx_bytes name = mlir_scan_name(parser);
    if (peek_byte(parser) == '<' || memchr(name.data, '.', name.size)) {
        const struct mlir_attribute *dialect_attribute = mlir_parse_dialect_attribute(parser, name);
        return dialect_attribute ? dialect_attribute : skip_opaque(parser);
    }
    const struct mlir_attribute *value = nx_map_get(parser->aliases, name.data, name.size);
    if (value)
        return value;
    if (!mlir_starts_with(name, "#loc"))
        mlir_fail_at(parser->file, name.data, "the alias %s is not defined",
                     mlir_quote_text(parser->file, name));
    return MLIR_ATTRIBUTE(parser->file, .kind = MLIR_OPAQUE);
}

/* symbol ('::' symbol)* */
static const struct mlir_attribute *parse_symbol_reference(struct parser *parser)
{
    const struct mlir_attribute *value = mlir_make_string(parser->file, mlir_scan_symbol(parser));
    while (mlir_accept_text(parser, "::")) {
        mlir_scan_symbol(parser);
        value = MLIR_ATTRIBUTE(parser->file, .kind = MLIR_OPAQUE);
    }
    return value;
}

/* string (':' type)? */
static const struct mlir_attribute *parse_string(struct parser *parser)
{
    const struct mlir_attribute *value = mlir_make_string(parser->file, mlir_scan_string(parser));
    if (accept_byte(parser, ':'))
        mlir_parse_type(parser);
    return value;
}

static const struct mlir_attribute *parse_by_first_byte(struct parser *parser)
{
    uint8_t first = peek_byte(parser);
    switch (first) {
    case '"':
        return parse_string(parser);
    case '@':
        return parse_symbol_reference(parser);
    case '[':
        return parse_list(parser);
    case '{':
        return MLIR_ATTRIBUTE(parser->file, MLIR_DICTIONARY,
                              .entries = mlir_parse_dictionary(parser));
    case '<': /* a struct within a struct, where the name may be omitted */
        return MLIR_ATTRIBUTE(parser->file, MLIR_DICTIONARY, .entries = mlir_parse_fields(parser));
    case '#':
        return parse_alias_or_dialect_attribute(parser);
    case '(':
    case '!':
        return parse_type_attribute(parser);
    default:
        return first == '-' || is_digit(first) ? parse_number(parser) : parse_keyword(parser);
    }
}

const struct mlir_attribute *mlir_parse_attribute(struct parser *parser)
{
    mlir_enter_nesting(parser);
    const struct mlir_attribute *value = parse_by_first_byte(parser);
    mlir_leave_nesting(parser);
    return value;
}
