/* Parses attribute values: one function for each syntax of format/attribute_specs.h. */
#include "text/parser.h"

#include "hlo/entries.h"

#include <string.h>

constexpr int MAX_COLUMNS = 3;

/* Lists with one entry for each dimension. */
struct columns {
    int64_t values[MAX_COLUMNS][HLO_MAX_RANK];
    size_t rank;
};

[[nodiscard]] static bool check_rank_limit(struct scanner *s, const struct columns *columns)
{
    if (columns->rank == HLO_MAX_RANK)
        scan_fail(s, s->cursor, "more than %d dimensions, which is the limit on rank",
                  HLO_MAX_RANK);
    return !s->failed;
}

static void set_columns(struct scanner *s, struct hlo_instruction *instruction,
                        const enum hlo_attribute_key *keys, size_t count,
                        const struct columns *columns)
{
    for (size_t i = 0; i < count; i++)
        hlo_set_ints(s->arena, instruction, keys[i],
                     (struct hlo_ints){columns->values[i], columns->rank});
}

/* grid: cell ('x' cell)...   cell: integer ('_' integer)... */
static struct columns parse_grid(struct scanner *s, size_t min_count, size_t max_count)
{
    struct columns grid = {0};
    while (check_rank_limit(s, &grid)) {
        size_t count = 0;
        do
            grid.values[count++][grid.rank] = scan_integer(s);
        while (count < max_count && scan_accept_adjacent(s, '_'));
        if (count < min_count)
            scan_fail_expected(s, "'_' and the high padding");
        grid.rank++;
        if (!scan_accept_adjacent(s, 'x'))
            break;
    }
    return grid;
}

[[nodiscard]] static const struct hlo_window_part *parse_window_key(struct scanner *s)
{
    for (size_t i = 0; i < HLO_WINDOW_PART_COUNT; i++)
        if (scan_keyword(s, hlo_window_parts[i].name))
            return &hlo_window_parts[i];
    scan_fail_expected(s, "size, stride, pad, lhs_dilate, rhs_dilate, rhs_reversal or '}'");
    return nullptr;
}

/* window: '{' (key '=' grid)... '}' */
static void parse_window(struct scanner *s, struct hlo_instruction *instruction)
{
    struct columns grids[HLO_WINDOW_PART_COUNT] = {0};
    const uint8_t *position = scan_get_position(s);
    scan_expect(s, "{");
    for (const struct hlo_window_part *part;
         !scan_accept(s, '}') && (part = parse_window_key(s));) {
        scan_expect(s, "=");
        grids[part - hlo_window_parts] = parse_grid(s, part->key_count, part->key_count);
    }
    size_t rank = grids[0].rank;
    for (size_t i = 0; i < HLO_WINDOW_PART_COUNT; i++) {
        const struct hlo_window_part *part = &hlo_window_parts[i];
        struct columns *grid = &grids[i];
        if (grid->rank != 0 && grid->rank != rank)
            scan_fail(s, position,
                      "expected the window's %s to have %zu dimensions like its size, "
                      "found %zu",
                      part->name, rank, grid->rank);
        for (; grid->rank < rank; grid->rank++)
            grid->values[0][grid->rank] = part->default_value;
        set_columns(s, instruction, part->keys, part->key_count, grid);
    }
}

/* padding: grid, whose cells are low_high[_interior] */
static void parse_padding(struct scanner *s, struct hlo_instruction *instruction)
{
    static const enum hlo_attribute_key keys[] = {HLO_ATTR_PAD_LOW, HLO_ATTR_PAD_HIGH,
                                                  HLO_ATTR_PAD_INTERIOR};
    /* XLA prints no padding for a scalar, and the padding of a custom call is a keyword. */
    if (s->cursor < s->end && *s->cursor != '-' && *s->cursor != ' ' &&
        (*s->cursor < '0' || *s->cursor > '9')) {
        if (scan_is_identifier_character(*s->cursor))
            scan_identifier(s);
        return;
    }
    struct columns grid = parse_grid(s, 2, 3);
    set_columns(s, instruction, keys, NX_COUNT(keys), &grid);
}

/* slice: '{' ('[' start ':' limit [':' stride] ']'),... '}' */
static void parse_slice(struct scanner *s, struct hlo_instruction *instruction)
{
    static const enum hlo_attribute_key keys[] = {HLO_ATTR_SLICE_START, HLO_ATTR_SLICE_LIMIT,
                                                  HLO_ATTR_SLICE_STRIDE};
    struct columns ranges = {0};
    scan_expect(s, "{");
    for (; scan_has_next_item(s, ranges.rank, '}') && check_rank_limit(s, &ranges); ranges.rank++) {
        scan_expect(s, "[");
        ranges.values[0][ranges.rank] = scan_integer(s);
        scan_expect(s, ":");
        ranges.values[1][ranges.rank] = scan_integer(s);
        ranges.values[2][ranges.rank] = scan_accept(s, ':') ? scan_integer(s) : 1;
        scan_expect(s, "]");
    }
    set_columns(s, instruction, keys, NX_COUNT(keys), &ranges);
}

static void parse_label_part(struct scanner *s, struct hlo_instruction *instruction,
                             const struct hlo_label_part *part)
{
    scan_expect(s, part->separator);
    const uint8_t *start = s->cursor;
    while (s->cursor < s->end && scan_is_identifier_character(*s->cursor) && *s->cursor != '_' &&
           *s->cursor != '-')
        s->cursor++;
    size_t rank = (size_t)(s->cursor - start);
    int64_t dims[HLO_MAX_RANK];
    bool valid = rank >= 2 && rank <= HLO_MAX_RANK;
    for (size_t i = 0; valid && i < rank; i++) {
        const uint8_t *label = memchr(start, part->labels[i], rank);
        valid = label != nullptr;
        dims[i] = valid ? label - start : 0;
    }
    if (valid)
        hlo_set_ints(s->arena, instruction, part->key, (struct hlo_ints){dims, rank});
    else
        scan_fail(s, start,
                  "expected the labels %c, %c and 0, 1... once each, as in "
                  "b01f_01io->b01f",
                  part->labels[0], part->labels[1]);
}

/* pairs: '{' ('{' source ',' target '}'),... '}' */
static void parse_pairs(struct scanner *s, hlo_int_list *pairs)
{
    scan_expect(s, "{");
    for (size_t count = 0; scan_has_next_item(s, count, '}'); count++) {
        const uint8_t *position = scan_get_position(s);
        scan_integers(s, "{", '}', pairs);
        if (pairs->count != 2 * (count + 1))
            scan_fail(s, position, "expected a source and a target, such as {0,1}");
    }
}

static int64_t parse_keyword(struct scanner *s, const struct hlo_attribute_spec *spec)
{
    if (spec->ignorable && (scan_is_at_digit(s) || scan_peek(s) == '-'))
        return scan_integer(s);
    struct nx_bytes text = scan_identifier(s);
    const struct hlo_keyword *keyword = hlo_find_keyword_by_text(spec->keywords, text);
    if (!keyword && !s->failed && (!spec->ignorable || text.size == 0)) {
        hlo_fail_unknown_keyword(s->scratch, spec, hlo_quote_text(s->scratch, text), s->error);
        scan_locate_error(s, text.data);
    }
    return keyword ? keyword->value : 0;
}

/* Parses `order`, which replaces `type` in newer XLA. */
static void parse_order(struct scanner *s, struct hlo_instruction *instruction)
{
    enum comparison_order { PARTIAL, TOTAL, WEAK };
    static const struct hlo_keyword orders[] = {
        {"PARTIAL", PARTIAL}, {"TOTAL", TOTAL}, {"WEAK", WEAK}, {0}};
    int64_t order =
        parse_keyword(s, &(struct hlo_attribute_spec){.name = "order", .keywords = orders});
    /* Integers have only one order, and older XLA rejects TOTALORDER for them. */
    const struct hlo_instruction *operand =
        instruction->operand_count ? instruction->operands[0] : nullptr;
    if (operand && (nx_is_integer(operand->shape->type) || operand->shape->type == NX_PRED))
        return;
    hlo_set_int(s->arena, instruction, HLO_ATTR_TOTAL_ORDER, order == TOTAL);
    hlo_set_int(s->arena, instruction, HLO_ATTR_WEAK_ORDER, order == WEAK);
}

static void set_bytes(struct scanner *s, struct hlo_instruction *instruction,
                      enum hlo_attribute_key key, struct nx_bytes value)
{
    hlo_set_bytes(s->arena, instruction, key, value.data, value.size);
}

void hlo_parse_attribute(struct scanner *s, struct hlo_instruction *instruction,
                         const struct hlo_attribute_spec *spec)
{
    hlo_int_list list = {0};
    switch (spec->syntax) {
    case HLO_SYNTAX_INT:
        hlo_set_int(s->arena, instruction, spec->key, scan_integer(s));
        break;
    case HLO_SYNTAX_KEYWORD:
        hlo_set_int(s->arena, instruction, spec->key, parse_keyword(s, spec));
        break;
    case HLO_SYNTAX_REAL: /* a float on the wire */
        hlo_set_real(s->arena, instruction, spec->key, (float)scan_real(s));
        break;
    case HLO_SYNTAX_LIST:
        scan_integers(s, "{", '}', &list);
        hlo_set_ints(s->arena, instruction, spec->key, hlo_list_to_ints(&list));
        break;
    case HLO_SYNTAX_PAIRS:
        parse_pairs(s, &list);
        hlo_set_ints(s->arena, instruction, spec->key, hlo_list_to_ints(&list));
        break;
    case HLO_SYNTAX_SINGLE:
        hlo_set_ints(s->arena, instruction, spec->key, HLO_INTS(scan_integer(s)));
        break;
    case HLO_SYNTAX_NAME:
        set_bytes(s, instruction, spec->key,
                  scan_peek(s) == '"' ? scan_string(s) : scan_name(s, "a name"));
        break;
    case HLO_SYNTAX_SHARDING:
        if (scan_peek(s) != '{')
            scan_fail_expected(s, "a sharding in braces");
        set_bytes(s, instruction, spec->key, scan_string(s));
        break;
    case HLO_SYNTAX_STRING:
        set_bytes(s, instruction, spec->key, scan_string(s));
        break;
    case HLO_SYNTAX_WINDOW:
        parse_window(s, instruction);
        break;
    case HLO_SYNTAX_LABELS:
        for (size_t i = 0; i < HLO_LABEL_PART_COUNT; i++)
            parse_label_part(s, instruction, &hlo_label_parts[i]);
        break;
    case HLO_SYNTAX_SLICE:
        parse_slice(s, instruction);
        break;
    case HLO_SYNTAX_PADDING:
        parse_padding(s, instruction);
        break;
    case HLO_SYNTAX_ROWS:
        scan_expect(s, "{");
        for (size_t count = 0; scan_has_next_item(s, count, '}'); count++)
            scan_integers(s, "{", '}', &list);
        hlo_set_ints(s->arena, instruction, spec->key, hlo_list_to_ints(&list));
        break;
    case HLO_SYNTAX_KEYWORDS:
        scan_expect(s, "{");
        while (scan_has_next_item(s, list.count, '}'))
            NX_PUSH(s->scratch, &list, parse_keyword(s, spec));
        hlo_set_ints(s->arena, instruction, spec->key, hlo_list_to_ints(&list));
        break;
    case HLO_SYNTAX_VERBATIM:
        set_bytes(s, instruction, spec->key, scan_value(s));
        break;
    case HLO_SYNTAX_ALIASES:
        hlo_parse_output_aliases(s, instruction);
        break;
    case HLO_SYNTAX_LAYOUTS:
        hlo_parse_operand_layouts(s, instruction);
        break;
    case HLO_SYNTAX_ACCURACY:
        hlo_parse_accuracy(s, instruction);
        break;
    case HLO_SYNTAX_LITERAL:
        hlo_parse_shaped_literal(s, instruction);
        break;
    case HLO_SYNTAX_ORDER:
        parse_order(s, instruction);
        break;
    case HLO_SYNTAX_NONE:
    case HLO_SYNTAX_UNKNOWN:
    case HLO_SYNTAX_GROUPS:
    case HLO_SYNTAX_FRONTEND:
        break;
    }
}

/* frontend attributes: '{' (key '=' string),... '}', where a key is anything up to its '=' */
struct nx_bytes hlo_parse_frontend_attributes(struct scanner *s)
{
    struct nx_text entries = nx_text_new(s->scratch);
    scan_expect(s, "{");
    for (size_t count = 0; scan_has_next_item(s, count, '}'); count++) {
        bool quoted = scan_peek(s) == '"';
        struct nx_bytes key = quoted ? scan_string(s) : scan_identifier(s);
        for (; !quoted && s->cursor != s->end && ' ' < *s->cursor && !strchr("=,}", *s->cursor);
             s->cursor++)
            key.size++;
        scan_expect(s, "=");
        bool is_unquoted = scan_is_identifier_character(scan_peek(s));
        hlo_entries_add(&entries, key, is_unquoted ? scan_identifier(s) : scan_string(s));
    }
    return hlo_text_to_bytes(&entries);
}
