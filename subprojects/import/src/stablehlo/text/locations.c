/* Parses locations in text. They do not affect values, so an undefined alias is an unknown
 * location: users often copy a module without its trailing alias definitions. */
#include "text/parser.h"

#include "mlir/location.h"

struct location_alias {
    mlir_position text; /* nullptr after the first visit */
    const struct hlo_origin *metadata;
};

static mlir_position skip_location(struct parser *parser)
{
    if (peek_byte(parser) != '(')
        mlir_fail_expected(parser, "'('");
    mlir_position text = parser->position;
    mlir_skip_brackets(parser);
    return text;
}

void mlir_accept_location(struct parser *parser, const struct hlo_origin **metadata)
{
    if (mlir_accept_keyword(parser, "loc"))
        NX_PUSH(parser->file->scratch, &parser->pending_locations,
                (struct pending_location){skip_location(parser), metadata});
}

void mlir_define_location(struct parser *parser, struct nx_bytes name)
{
    struct location_alias alias = {.text = skip_location(parser)};
    *nx_map_get_slot(parser->locations, name.data, name.size) =
        nx_copy_array(parser->file->scratch, &alias, 1, sizeof alias);
}

static const struct hlo_origin *parse_location(struct parser *parser);

/* '(' location ')' */
static const struct hlo_origin *parse_parenthesized_location(struct parser *parser)
{
    mlir_expect_byte(parser, '(');
    const struct hlo_origin *metadata = parse_location(parser);
    mlir_expect_byte(parser, ')');
    return metadata;
}

static const struct hlo_origin *parse_alias(struct parser *parser)
{
    struct nx_bytes name = mlir_scan_name(parser);
    struct location_alias *alias = nx_map_get(parser->locations, name.data, name.size);
    if (alias && alias->text) {
        mlir_position resume_position = parser->position;
        parser->position = alias->text;
        alias->text = nullptr;
        alias->metadata = parse_parenthesized_location(parser);
        parser->position = resume_position;
    }
    return alias ? alias->metadata : nullptr;
}

/* string ':' line (':' column ('to' line? ':' column)?)? | string ('(' location ')')? */
static const struct hlo_origin *parse_named_location(struct parser *parser)
{
    struct nx_bytes text = mlir_scan_string(parser);
    if (!accept_byte(parser, ':'))
        return mlir_make_name_location(
            parser->file, text,
            peek_byte(parser) == '(' ? parse_parenthesized_location(parser) : nullptr);
    uint64_t line = mlir_scan_decimal(parser);
    while (accept_byte(parser, ':') || mlir_accept_keyword(parser, "to"))
        if (is_digit(peek_byte(parser)))
            mlir_scan_decimal(parser);
    return mlir_make_file_location(parser->file, text, line);
}

/* 'callsite' '(' location 'at' location ')'. Only the callee is parsed, regardless of stack
 * depth. */
static const struct hlo_origin *parse_call_site(struct parser *parser)
{
    mlir_position start = skip_location(parser), resume_position = parser->position;
    parser->position = start + 1;
    const struct hlo_origin *callee = parse_location(parser);
    parser->position = resume_position;
    return callee;
}

/* 'fused' ('<' attribute '>')? '[' location,... ']' */
static const struct hlo_origin *parse_fused_location(struct parser *parser)
{
    const struct hlo_origin *metadata = nullptr;
    if (peek_byte(parser) == '<')
        mlir_skip_brackets(parser);
    mlir_expect_byte(parser, '[');
    for (size_t i = 0; mlir_has_next_item(parser, i, ']'); i++)
        metadata = mlir_fuse_locations(parser->file, metadata, parse_location(parser));
    return metadata;
}

static const struct hlo_origin *parse_location(struct parser *parser)
{
    const struct hlo_origin *metadata = nullptr;
    mlir_enter_nesting(parser);
    if (peek_byte(parser) == '#')
        metadata = parse_alias(parser);
    else if (peek_byte(parser) == '"')
        metadata = parse_named_location(parser);
    else if (mlir_accept_keyword(parser, "callsite"))
        metadata = parse_call_site(parser);
    else if (mlir_accept_keyword(parser, "fused"))
        metadata = parse_fused_location(parser);
    else if (!mlir_accept_keyword(parser, "unknown"))
        mlir_fail_expected(parser, "a location");
    mlir_leave_nesting(parser);
    return metadata;
}

void mlir_resolve_locations(struct parser *parser)
{
    for (size_t i = 0; i < parser->pending_locations.count; i++) {
        parser->position = parser->pending_locations.items[i].text;
        *parser->pending_locations.items[i].metadata = parse_parenthesized_location(parser);
    }
}
