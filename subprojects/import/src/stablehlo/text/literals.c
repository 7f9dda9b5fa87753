/* Parses constants in text. The type follows the elements, so the elements are skipped first, and
 * then decoded directly into the module's arena. */
#include "text/parser.h"

#include "mlir/tensor.h"
#include "tensor/element.h"

constexpr int ALIGNMENT_DIGITS = 8;

struct literal {
    const struct hlo_shape *shape;
    uint8_t *elements;
    size_t element_count;
};

/* Parses a string of "0x" and hexadecimal digit pairs, ignoring the first `skipped_digits`
 * digits. */
static struct nx_bytes parse_hex(struct parser *parser, size_t skipped_digits)
{
    mlir_position position = get_token_position(parser);
    struct nx_bytes text = mlir_scan_string(parser);
    skipped_digits += strlen("0x");
    if (!mlir_starts_with(text, "0x") || text.size < skipped_digits || text.size % 2 != 0)
        mlir_fail_at(parser->file, position, "expected \"0x\" and pairs of hexadecimal digits");
    size_t size = (text.size - skipped_digits) / 2;
    uint8_t *restrict bytes = mlir_allocate_tensor(parser->file, position, size);
    const uint8_t *restrict digits = text.data + skipped_digits;
    unsigned digit_bits = 0;
    for (size_t i = 0; i < size; i++) {
        unsigned high = decode_hex_digit(digits[2 * i]), low = decode_hex_digit(digits[2 * i + 1]);
        digit_bits |= high | low;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    if (digit_bits >= 16)
        mlir_fail_at(parser->file, position, "expected only hexadecimal digits in this string");
    return (struct nx_bytes){bytes, size};
}

[[noreturn]] static void fail_invalid_value(struct parser *parser, struct number number,
                                            enum nx_type type)
{
    parser->position = number.position;
    mlir_fail_expected(parser,
                       nx_format(parser->file->scratch, "a value of type %s", nx_types[type].name));
}

/* A hexadecimal literal is the float's bit pattern. */
static void parse_real(struct parser *parser, enum nx_type type, uint8_t *elements, size_t index)
{
    struct number number = mlir_scan_number(parser);
    unsigned bits = nx_types[type].bits, bytes = nx_types[type].bytes;
    if (!number.is_hex)
        nx_set_double(type, elements, index, number.real);
    else if (number.is_negative || (bits < 64 && number.magnitude >> bits))
        fail_invalid_value(parser, number, type);
    else
        memcpy(elements + index * bytes, &number.magnitude, bytes);
}

/* MLIR's iN is signless, so it accepts both the signed and the unsigned range. */
static void parse_integer(struct parser *parser, enum nx_type type, uint8_t *elements, size_t index)
{
    struct number number = mlir_scan_number(parser);
    uint64_t max_unsigned = UINT64_MAX >> (64 - nx_types[type].bits);
    uint64_t max_negative_magnitude =
        nx_types[type].class == NX_CLASS_UNSIGNED ? 0 : max_unsigned / 2 + 1;
    if (number.is_real ||
        number.magnitude > (number.is_negative ? max_negative_magnitude : max_unsigned))
        fail_invalid_value(parser, number, type);
    nx_set_integer(type, elements, index,
                   (int64_t)(number.is_negative ? 0 - number.magnitude : number.magnitude));
}

/* element: number | 'true' | 'false' | '(' number ',' number ')' */
static void parse_element(struct parser *parser, struct literal *literal)
{
    enum nx_type type = literal->shape->type;
    size_t index = literal->element_count++;
    if (nx_is_float(type)) {
        parse_real(parser, type, literal->elements, index);
    } else if (nx_is_complex(type)) {
        enum nx_type component_type = type == NX_C64 ? NX_F32 : NX_F64;
        mlir_expect_byte(parser, '(');
        parse_real(parser, component_type, literal->elements, 2 * index);
        mlir_expect_byte(parser, ',');
        parse_real(parser, component_type, literal->elements, 2 * index + 1);
        mlir_expect_byte(parser, ')');
    } else if (type == NX_PRED && mlir_accept_keyword(parser, "true")) {
        literal->elements[index] = 1;
    } else if (type != NX_PRED || !mlir_accept_keyword(parser, "false")) {
        parse_integer(parser, type, literal->elements, index);
    }
}

/* rows: element | '[' rows,... ']' */
static void parse_rows(struct parser *parser, struct literal *literal, size_t axis)
{
    if (axis == literal->shape->rank) {
        parse_element(parser, literal);
        return;
    }
    size_t expected = (size_t)literal->shape->dims[axis], count = 0;
    mlir_position position = get_token_position(parser);
    mlir_expect_byte(parser, '[');
    for (; mlir_has_next_item(parser, count, ']'); count++) {
        if (count == expected) {
            count++;
            break;
        }
        parse_rows(parser, literal, axis + 1);
    }
    if (count != expected)
        mlir_fail_at(parser->file, position,
                     "expected %zu values along dimension %zu of %s, found %s", expected, axis,
                     hlo_shape_to_text(parser->file->scratch, literal->shape),
                     count > expected ? "more" : nx_format(parser->file->scratch, "%zu", count));
}

static struct nx_bytes parse_elements(struct parser *parser, const struct hlo_shape *shape,
                                      size_t text_size)
{
    if (peek_byte(parser) == '"')
        return parse_hex(parser, 0);
    bool is_list = peek_byte(parser) == '[';
    size_t count = is_list ? hlo_count_elements(shape) : peek_byte(parser) != '>';
    if (count > text_size || (count == 0 && hlo_count_elements(shape) > 0))
        mlir_fail_at(parser->file, parser->position, "expected the %zu values of %s, found fewer",
                     hlo_count_elements(shape), hlo_shape_to_text(parser->file->scratch, shape));
    size_t size = count * nx_types[shape->type].bytes;
    struct literal literal = {
        .shape = shape, .elements = mlir_allocate_tensor(parser->file, parser->position, size)};
    if (is_list)
        parse_rows(parser, &literal, 0);
    else if (count > 0)
        parse_element(parser, &literal);
    /* A bit-packed boolean splat of true is the single byte 0xff. */
    if (shape->type == NX_PRED && count == 1 && literal.elements[0])
        literal.elements[0] = 0xff;
    return (struct nx_bytes){literal.elements, size};
}

/* ':' type. Returns nullptr for an unsupported type, which is an error only if a value has it. */
static const struct hlo_shape *parse_literal_type(struct parser *parser,
                                                  const struct mlir_type **type)
{
    mlir_expect_byte(parser, ':');
    mlir_position position = get_token_position(parser);
    *type = mlir_parse_type(parser);
    if ((*type)->kind == MLIR_UNSUPPORTED)
        return nullptr;
    const struct hlo_shape *shape = mlir_type_to_shape(parser->file, position, *type);
    if (!hlo_is_array(shape) || shape->dynamic)
        mlir_fail_at(parser->file, position,
                     "expected a constant to be a tensor with a static shape");
    return shape;
}

/* Elements contain no '>', but a comment between them may. */
static void skip_elements(struct parser *parser)
{
    size_t left = (size_t)(parser->end - parser->position);
    mlir_position closing =
        is_adjacent(parser, '<') ? memchr(parser->position, '>', left) : nullptr;
    size_t size = closing ? (size_t)(closing - parser->position) : 0;
    if (closing && !memchr(parser->position, '/', size))
        parser->position = closing + 1;
    else
        mlir_skip_brackets(parser);
}

/* '<' (rows | element | string)? '>' ':' type */
const struct mlir_attribute *mlir_parse_dense(struct parser *parser)
{
    if (peek_byte(parser) != '<')
        mlir_fail_expected(parser, "'<'");
    mlir_position start = parser->position;
    skip_elements(parser);
    const struct mlir_type *type;
    const struct hlo_shape *shape = parse_literal_type(parser, &type);
    if (!shape)
        return MLIR_ATTRIBUTE(parser->file, MLIR_TYPE, .type = type);
    mlir_position resume_position = parser->position;
    parser->position = start + 1;
    struct nx_bytes bytes = parse_elements(parser, shape, (size_t)(resume_position - start));
    mlir_expect_byte(parser, '>');
    parser->position = resume_position;
    return mlir_make_tensor(parser->file, shape, mlir_make_blob(parser->file, bytes));
}

static struct mlir_blob *get_resource(struct parser *parser, struct nx_bytes key)
{
    void **slot = nx_map_get_slot(parser->resources, key.data, key.size);
    if (!*slot)
        *slot = nx_copy_array(parser->file->scratch, &(struct mlir_blob){.key = key}, 1,
                              sizeof(struct mlir_blob));
    return *slot;
}

/* '<' key '>' ':' type */
const struct mlir_attribute *mlir_parse_dense_resource(struct parser *parser)
{
    mlir_expect_byte(parser, '<');
    const struct mlir_blob *blob = get_resource(parser, mlir_scan_key(parser));
    mlir_expect_byte(parser, '>');
    const struct mlir_type *type;
    const struct hlo_shape *shape = parse_literal_type(parser, &type);
    return shape ? mlir_make_tensor(parser->file, shape, blob)
                 : MLIR_ATTRIBUTE(parser->file, MLIR_TYPE, .type = type);
}

/* blobs: '{' (key ':' string),... '}'. Each blob starts with its alignment. */
static void parse_blobs(struct parser *parser)
{
    mlir_expect_byte(parser, '{');
    for (size_t i = 0; mlir_has_next_item(parser, i, '}'); i++) {
        struct mlir_blob *blob = get_resource(parser, mlir_scan_key(parser));
        mlir_expect_byte(parser, ':');
        blob->bytes = parse_hex(parser, ALIGNMENT_DIGITS);
        blob->present = true;
    }
}

/* (key ':' '{' (key ':' blobs),... '}'),... '#-}' */
void mlir_parse_resources(struct parser *parser)
{
    while (!mlir_accept_text(parser, "#-}")) {
        bool is_dialect_resources = mlir_equals_text(mlir_scan_key(parser), "dialect_resources");
        mlir_expect_byte(parser, ':');
        mlir_expect_byte(parser, '{');
        for (size_t i = 0; mlir_has_next_item(parser, i, '}'); i++) {
            bool is_builtin = mlir_equals_text(mlir_scan_key(parser), "builtin");
            mlir_expect_byte(parser, ':');
            if (is_dialect_resources && is_builtin)
                parse_blobs(parser);
            else
                mlir_skip_brackets(parser);
        }
        accept_byte(parser, ',');
    }
}
