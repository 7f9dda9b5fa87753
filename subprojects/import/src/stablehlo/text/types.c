/* Parses types in text. A module repeats a few tensor types many times, so they are cached. */
#include "text/parser.h"

#include "base/number.h"

constexpr int MAX_CACHED_TYPE_LENGTH = 256;

/* size: digits | '?' */
static int64_t parse_size(struct parser *parser)
{
    return accept_byte(parser, '?') ? MLIR_DYNAMIC : (int64_t)mlir_scan_decimal(parser);
}

/* encoding: '#stablehlo.bounds' '<' size,... '>' | attribute. Returns false for any other attribute
 * than bounds. */
[[nodiscard]] static bool parse_encoding(struct parser *parser, hlo_int_list *bounds)
{
    char closing = '>';
    if (mlir_accept_keyword(parser, "#stablehlo.type_extensions")) {
        mlir_expect_byte(parser, '<');
        mlir_expect_keyword(parser, "bounds");
        mlir_expect_byte(parser, '=');
        mlir_expect_byte(parser, '[');
        closing = ']';
    } else if (mlir_accept_keyword(parser, "#stablehlo.bounds")) {
        mlir_expect_byte(parser, '<');
    } else {
        mlir_parse_attribute(parser);
        return false;
    }
    while (mlir_has_next_item(parser, bounds->count, closing))
        NX_PUSH(parser->file->scratch, bounds, parse_size(parser));
    if (closing == ']')
        mlir_expect_byte(parser, '>');
    return true;
}

/* tensor: 'tensor' '<' ('*' 'x' | (size 'x')*) type (',' encoding)? '>' */
static const struct mlir_type *parse_tensor(struct parser *parser, mlir_position position)
{
    hlo_int_list dims = {0}, bounds = {0};
    mlir_expect_byte(parser, '<');
    bool is_unranked = accept_byte(parser, '*');
    if (is_unranked)
        mlir_expect_byte(parser, 'x');
    while (is_digit(peek_byte(parser)) || peek_byte(parser) == '?') {
        NX_PUSH(parser->file->scratch, &dims, parse_size(parser));
        mlir_expect_byte(parser, 'x');
    }
    const struct mlir_type *element = mlir_parse_type(parser);
    if (accept_byte(parser, ',') && !parse_encoding(parser, &bounds))
        element = mlir_make_unsupported_type(parser->file, "tensor<...> with an encoding");
    mlir_expect_byte(parser, '>');
    if (is_unranked)
        return mlir_make_unranked_type(parser->file);
    return mlir_make_tensor_type(parser->file, position, hlo_list_to_ints(&dims),
                                 hlo_list_to_ints(&bounds), element);
}

/* Only a type that ends at its first '>' is cached, so equal keys imply equal types. */
static const struct mlir_type *parse_cached_tensor(struct parser *parser)
{
    mlir_position start = parser->position;
    mlir_position last =
        memchr(start, '>', NX_MIN((size_t)(parser->end - start), MAX_CACHED_TYPE_LENGTH));
    size_t size = last ? (size_t)(last - start) + 1 : 0;
    const struct mlir_type *type = last ? nx_map_get(parser->types, start, size) : nullptr;
    if (type) {
        parser->position = last + 1;
        return type;
    }
    type = parse_tensor(parser, start - strlen("tensor"));
    if (parser->position == start + size)
        *nx_map_get_slot(parser->types, start, size) = (void *)type;
    return type;
}

static size_t push_types_until(struct parser *parser, char closing)
{
    size_t count = 0;
    for (; mlir_has_next_item(parser, count, closing); count++)
        NX_PUSH(parser->file->scratch, &parser->type_stack, mlir_parse_type(parser));
    return count;
}

/* types: type,... */
size_t mlir_push_types(struct parser *parser)
{
    size_t count = 0;
    do {
        NX_PUSH(parser->file->scratch, &parser->type_stack, mlir_parse_type(parser));
        count++;
    } while (accept_byte(parser, ','));
    return count;
}

/* results: '(' type,... ')' | type */
size_t mlir_push_result_types(struct parser *parser)
{
    if (accept_byte(parser, '('))
        return push_types_until(parser, ')');
    NX_PUSH(parser->file->scratch, &parser->type_stack, mlir_parse_type(parser));
    return 1;
}

struct mlir_types mlir_pop_types(struct parser *parser, size_t count)
{
    const struct mlir_type **items = NX_NEW(parser->file->scratch, const struct mlir_type *, count);
    for (size_t i = count; i-- > 0;)
        items[i] = parser->type_stack.items[--parser->type_stack.count];
    return (struct mlir_types){items, count};
}

/* function: '(' type,... ')' '->' results */
static const struct mlir_type *parse_function_type(struct parser *parser)
{
    struct mlir_types inputs = mlir_pop_types(parser, mlir_push_result_types(parser));
    mlir_expect_text(parser, "->");
    return mlir_make_function_type(parser->file, inputs,
                                   mlir_pop_types(parser, mlir_push_result_types(parser)));
}

static const struct mlir_type *parse_bracketed_type(struct parser *parser)
{
    mlir_expect_byte(parser, '<');
    const struct mlir_type *type = mlir_parse_type(parser);
    mlir_expect_byte(parser, '>');
    return type;
}

/* '!' alias | '!' dialect '.' name ('<' ... '>')? */
static const struct mlir_type *parse_dialect_type(struct parser *parser)
{
    struct nx_bytes name = mlir_scan_name(parser);
    if (mlir_equals_text(name, "!stablehlo.token"))
        return mlir_make_token_type(parser->file);
    /* Execution is synchronous, so a future has the type of its value. */
    if (mlir_equals_text(name, "!stablehlo.future"))
        return parse_bracketed_type(parser);
    if (is_adjacent(parser, '<')) {
        mlir_skip_brackets(parser);
    } else if (!memchr(name.data, '.', name.size)) {
        const struct mlir_type *type = nx_map_get(parser->aliases, name.data, name.size);
        if (!type)
            mlir_fail_at(parser->file, name.data, "the type alias %s is not defined",
                         mlir_quote_text(parser->file, name));
        return type;
    }
    return mlir_starts_with(name, "!quant.") ? mlir_make_quantized_type(parser->file)
                                             : mlir_make_named_type(parser->file, name);
}

static const struct mlir_type *parse_builtin_type(struct parser *parser)
{
    struct nx_bytes name = mlir_scan_identifier(parser);
    if (name.size == 0)
        mlir_fail_expected(parser, "a type");
    if (mlir_equals_text(name, "tensor"))
        return parse_cached_tensor(parser);
    if (mlir_equals_text(name, "complex"))
        return mlir_make_complex_type(parser->file, parse_bracketed_type(parser));
    if (mlir_equals_text(name, "tuple")) {
        mlir_expect_byte(parser, '<');
        return mlir_make_tuple_type(parser->file, name.data,
                                    mlir_pop_types(parser, push_types_until(parser, '>')));
    }
    if (is_adjacent(parser, '<'))
        mlir_skip_brackets(parser);
    return mlir_make_named_type(parser->file, name);
}

const struct mlir_type *mlir_parse_type(struct parser *parser)
{
    uint8_t first = peek_byte(parser);
    mlir_enter_nesting(parser);
    const struct mlir_type *type = first == '('   ? parse_function_type(parser)
                                   : first == '!' ? parse_dialect_type(parser)
                                                  : parse_builtin_type(parser);
    mlir_leave_nesting(parser);
    return type;
}
