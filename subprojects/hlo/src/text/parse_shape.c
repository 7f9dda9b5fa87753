/* Shapes in text. */
#include "text/parser.h"

/* Has capacity above HLO_MAX_RANK, so that hlo_make_checked_array() detects and reports the excess.
 */
struct dimension_list {
    int64_t items[HLO_MAX_RANK + 1];
    size_t count;
};

static void append_dimension(struct dimension_list *list, int64_t value)
{
    if (list->count < NX_COUNT(list->items))
        list->items[list->count++] = value;
}

/* The parsed dimensions and layout of an array shape. */
struct array_parts {
    struct dimension_list dims, layout;
    uint32_t bounded, unbounded;
    struct hlo_placement placement;
};

/* dimensions: '[' (['<='] integer | '?'),... ']' */
static void parse_dimensions(struct scanner *s, struct array_parts *parts)
{
    scan_expect(s, "[");
    while (scan_has_next_item(s, parts->dims.count, ']')) {
        uint32_t bit = UINT32_C(1) << parts->dims.count % HLO_MAX_RANK;
        bool unbounded = scan_accept(s, '?');
        if (unbounded)
            parts->unbounded |= bit;
        else if (scan_accept_text(s, "<="))
            parts->bounded |= bit;
        append_dimension(&parts->dims, unbounded ? HLO_UNBOUNDED_DIMENSION : scan_integer(s));
    }
}

/* tiles: ('(' (integer | '*'),... ')')... */
static struct hlo_ints parse_tiles(struct scanner *s)
{
    hlo_int_list tiles = {0};
    while (scan_accept(s, '(')) {
        size_t first = tiles.count;
        NX_PUSH(s->arena, &tiles, 0);
        for (; scan_has_next_item(s, (size_t)tiles.items[first], ')'); tiles.items[first]++)
            NX_PUSH(s->arena, &tiles, scan_accept(s, '*') ? INT64_MIN : scan_integer(s));
    }
    return hlo_list_to_ints(&tiles);
}

static bool parse_setting(struct scanner *s, const char *prefix, int64_t *value)
{
    if (!scan_accept_text(s, prefix))
        return false;
    *value = scan_integer(s);
    scan_expect(s, ")");
    return true;
}

/* placement: ['T' tiles] ['L(' integer ')'] ['E(' integer ')'] ['S(' integer ')'] anything */
static void parse_placement(struct scanner *s, struct hlo_placement *placement)
{
    if (scan_accept(s, 'T'))
        placement->tiles = parse_tiles(s);
    while (parse_setting(s, "L(", &placement->tail_alignment) ||
           parse_setting(s, "E(", &placement->element_bits) ||
           parse_setting(s, "S(", &placement->memory_space))
        continue;
}

/* layout: '{' integer,... [':' placement] '}' */
static void parse_layout(struct scanner *s, struct array_parts *parts)
{
    const uint8_t *open = scan_get_position(s);
    if (!scan_accept(s, '{'))
        return;
    if (!scan_is_at_digit(s) && scan_peek(s) != ':' && scan_peek(s) != '}') {
        if (!s->failed)
            s->cursor = open; /* the brace opens a computation's body */
        return;
    }
    while (!scan_accept(s, ':')) {
        if (!scan_has_next_item(s, parts->layout.count, '}'))
            return;
        append_dimension(&parts->layout, scan_integer(s));
    }
    parse_placement(s, &parts->placement);
    scan_skip_group(s, open);
}

/* array: type dimensions [layout] */
[[nodiscard]] static struct hlo_shape *parse_array(struct scanner *s)
{
    struct nx_bytes name = scan_identifier(s);
    enum nx_type type = nx_find_type_by_name((const char *)name.data, name.size);
    if (type == NX_INVALID && s->cursor < s->end && *s->cursor == '[' &&
        hlo_is_possible_type_name(name))
        type = NX_UNKNOWN;
    if (type == NX_INVALID || type == NX_TUPLE) {
        bool has_dimensions = scan_accept_adjacent(s, '[');
        s->cursor = name.data;
        scan_fail_expected(s, has_dimensions ? "an element type such as f32, bf16 or s32"
                                             : "a shape such as f32[2,3]");
        return nullptr;
    }
    struct array_parts parts;
    parts.dims.count = parts.layout.count = parts.bounded = parts.unbounded = 0;
    parts.placement = (struct hlo_placement){0};
    parse_dimensions(s, &parts);
    parse_layout(s, &parts);
    if (s->failed)
        return nullptr;
    struct hlo_shape *shape = hlo_make_checked_array(
        s->arena, type, (struct hlo_ints){parts.dims.items, parts.dims.count},
        (struct hlo_ints){parts.layout.items, parts.layout.count}, parts.bounded || parts.unbounded,
        s->error);
    if (shape && hlo_is_array(shape)) {
        if (type == NX_UNKNOWN)
            shape->unknown_type = nx_strndup(s->arena, (const char *)name.data, name.size);
        shape->bounded = parts.bounded;
        shape->unbounded = parts.unbounded;
        shape->placement = hlo_copy_placement(s->arena, parts.placement);
    }
    return shape;
}

[[nodiscard]] static const struct hlo_shape *parse_shape(struct scanner *s, size_t depth);

/* tuple: '(' shape,... ')' */
[[nodiscard]] static const struct hlo_shape *parse_tuple(struct scanner *s, size_t depth)
{
    if (!hlo_check_tuple_depth(depth, s->error))
        return nullptr;
    NX_LIST(const struct hlo_shape *) elements = {0};
    while (elements.count <= HLO_MAX_TUPLE_LEAVES && scan_has_next_item(s, elements.count, ')'))
        NX_PUSH(s->scratch, &elements, parse_shape(s, depth + 1));
    return s->failed ? nullptr
                     : hlo_make_checked_tuple(s->arena, elements.items, elements.count, s->error);
}

/* buffer: 'b(' array ')' */
[[nodiscard]] static const struct hlo_shape *parse_buffer(struct scanner *s)
{
    struct hlo_shape *shape = parse_array(s);
    if (!shape)
        return nullptr;
    shape->is_buffer = hlo_is_array(shape);
    scan_expect(s, ")");
    return s->failed ? nullptr : shape;
}

/* shape: tuple | buffer | array */
[[nodiscard]] static const struct hlo_shape *parse_shape(struct scanner *s, size_t depth)
{
    const uint8_t *position = scan_get_position(s);
    const struct hlo_shape *shape = scan_accept(s, '(')         ? parse_tuple(s, depth)
                                    : scan_accept_text(s, "b(") ? parse_buffer(s)
                                                                : parse_array(s);
    if (!shape && !s->failed)
        scan_locate_error(s, position);
    return shape;
}

const struct hlo_shape *hlo_parse_shape(struct scanner *s)
{
    return parse_shape(s, 0);
}

const struct hlo_shape *hlo_parse_adjacent_shape(struct scanner *s)
{
    const uint8_t *start = scan_get_position(s), *end = s->end;
    scan_skip_value(s);
    if (s->failed)
        return nullptr;
    s->end = s->cursor;
    s->cursor = start;
    const struct hlo_shape *shape = parse_shape(s, 0);
    s->end = end;
    if (s->failed)
        s->cursor = end;
    return shape;
}

bool hlo_is_at_shape(struct scanner *s)
{
    if (scan_peek(s) == '(')
        return true;
    struct nx_bytes token = scan_identifier(s);
    bool has_dimensions = scan_accept_adjacent(s, '[') ||
                          (hlo_bytes_equal_string(token, "b") && scan_accept_adjacent(s, '('));
    s->cursor = token.data;
    return has_dimensions;
}
