/* Constants in text. Their elements are listed in row-major order whatever the layout. */
#include "text/nan.h"
#include "text/parser.h"

#include <stdlib.h>

struct array {
    const struct hlo_shape *shape;
    void *data;
    size_t parsed_count;
};

/* payload: '(' hexadecimal ')' */
static void parse_nan_payload(struct scanner *s, enum nx_type type, void *data, size_t index,
                              bool negative)
{
    struct nx_bytes token = scan_identifier(s);
    char *end;
    uint64_t payload =
        strtoull(nx_strndup(s->scratch, (const char *)token.data, token.size), &end, 16);
    uint64_t infinity = hlo_get_infinity_bits(type);
    if (*end || payload == 0 || (infinity && payload > hlo_get_payload_mask(infinity))) {
        s->cursor = token.data;
        scan_fail_expected(s, "a NaN payload that fits the type");
    }
    scan_expect(s, ")");
    if (infinity) {
        uint64_t bits = (uint64_t)negative << (nx_types[type].bits - 1) | infinity | payload;
        memcpy((char *)data + index * nx_types[type].bytes, &bits, nx_types[type].bytes);
    }
}

static void parse_float(struct scanner *s, enum nx_type type, void *data, size_t index)
{
    double value = scan_real(s);
    nx_set_double(type, data, index, value);
    if (isnan(value) && scan_accept_adjacent(s, '('))
        parse_nan_payload(s, type, data, index, signbit(value));
}

static void parse_integer(struct scanner *s, enum nx_type type, void *data, size_t index)
{
    const uint8_t *position = scan_get_position(s);
    bool is_signed = nx_types[type].class == NX_CLASS_SIGNED,
         negative = scan_accept_adjacent(s, '-');
    uint64_t max_value = UINT64_MAX >> (64 - nx_types[type].bits) >> is_signed;
    uint64_t max_negative_magnitude = is_signed ? max_value + 1 : 0, magnitude = 0;
    bool is_integer = scan_digits(s, &magnitude) &&
                      (s->cursor == s->end || !scan_is_identifier_character(*s->cursor));
    if (is_integer && magnitude <= (negative ? max_negative_magnitude : max_value)) {
        nx_set_integer(type, data, index, (int64_t)(negative ? 0 - magnitude : magnitude));
        return;
    }
    s->cursor = position;
    scan_fail_expected(s, nx_format(s->scratch, "a value of type %s", nx_types[type].name));
}

/* element: number | 'true' | 'false' | '(' number ',' number ')' */
static void parse_element(struct scanner *s, struct array *array)
{
    enum nx_type type = array->shape->type;
    size_t index = array->parsed_count++;
    if (nx_is_float(type)) {
        parse_float(s, type, array->data, index);
    } else if (nx_is_complex(type)) {
        enum nx_type part = type == NX_C64 ? NX_F32 : NX_F64;
        scan_expect(s, "(");
        parse_float(s, part, array->data, 2 * index);
        scan_expect(s, ",");
        parse_float(s, part, array->data, 2 * index + 1);
        scan_expect(s, ")");
    } else if (type == NX_PRED && scan_keyword(s, "true")) {
        nx_set_integer(type, array->data, index, 1);
    } else if (type != NX_PRED || !scan_keyword(s, "false")) {
        parse_integer(s, type, array->data, index);
    }
}

static void fail_element_count(struct scanner *s, const uint8_t *position,
                               const struct hlo_shape *shape, size_t axis, const char *found)
{
    scan_fail(s, position, "expected %zu values along dimension %zu of %s, found %s",
              (size_t)shape->dims[axis], axis, hlo_shape_to_text(s->scratch, shape), found);
}

/* rows: element | '{' rows,... '}' */
static void parse_rows(struct scanner *s, struct array *array, size_t axis)
{
    if (axis == array->shape->rank) {
        parse_element(s, array);
        return;
    }
    size_t expected = (size_t)array->shape->dims[axis], count = 0;
    scan_expect(s, "{");
    for (; scan_has_next_item(s, count, '}'); count++) {
        if (count == expected) {
            if (!scan_accept(s, '}'))
                fail_element_count(s, s->cursor, array->shape, axis, "more");
            return;
        }
        parse_rows(s, array, axis + 1);
    }
    if (count < expected && !s->failed)
        fail_element_count(s, s->cursor - 1, array->shape, axis,
                           nx_format(s->scratch, "%zu", count));
}

static bool parse_elision(struct scanner *s)
{
    const uint8_t *position = scan_get_position(s);
    bool braced = scan_accept(s, '{');
    if (scan_accept_text(s, "...")) {
        if (braced)
            scan_expect(s, "}");
        return true;
    }
    if (!s->failed)
        s->cursor = position;
    return false;
}

[[nodiscard]] static const void *parse_array(struct scanner *s, const struct hlo_shape *shape)
{
    const uint8_t *position = scan_get_position(s);
    size_t size = hlo_count_elements(shape);
    /* Each value needs at least one character, which bounds the allocation by the file size. */
    if (size > (size_t)(s->end - position)) {
        scan_fail(s, position, "expected %zu values for %s, but the file is too short to hold them",
                  size, hlo_shape_to_text(s->scratch, shape));
        return nullptr;
    }
    struct array array = {shape, nx_alloc(s->arena, size + 1, nx_types[shape->type].bytes), 0};
    if (size > 0 || !scan_accept_text(s, "{}"))
        parse_rows(s, &array, 0);
    return array.data;
}

/* literal: '{...}' | '(' literal,... ')' | rows | 'token'. Returns false if any part is elided. */
[[nodiscard]] static bool parse_leaves(struct scanner *s, const struct hlo_shape *shape,
                                       const void **leaves)
{
    if (parse_elision(s))
        return false;
    if (shape->type == NX_UNKNOWN) {
        scan_skip_value(s);
        return false;
    }
    if (hlo_is_array(shape)) {
        *leaves = parse_array(s, shape);
        return true;
    }
    if (shape->type != NX_TUPLE) {
        scan_expect(s, nx_types[shape->type].name);
        *leaves = NX_NEW(s->arena, int64_t, 1);
        return true;
    }
    bool is_complete = true;
    scan_expect(s, "(");
    for (size_t i = 0; i < shape->element_count && !s->failed; i++) {
        if (i > 0)
            scan_expect(s, ",");
        is_complete &= parse_leaves(s, shape->elements[i], leaves);
        leaves += shape->elements[i]->leaf_count;
    }
    scan_expect(s, ")");
    return is_complete;
}

const void *const *hlo_parse_literal(struct scanner *s, const struct hlo_shape *shape)
{
    const void **leaves = NX_NEW(s->arena, const void *, shape->leaf_count + 1);
    return parse_leaves(s, shape, leaves) && !s->failed ? leaves : nullptr;
}
