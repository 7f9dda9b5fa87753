/* The MLIR text parser. The comment above each function gives its grammar rule. */
#pragma once

#include "mlir/operation.h"

/* Locations are parsed last, because their aliases may be defined after the module. */
struct pending_location {
    mlir_position text;
    const struct hlo_origin **metadata;
};

/* The values that a name such as %x refers to: one value, or all results of one operation. */
struct binding {
    struct mlir_value *values; /* nullptr after its region ends */
    size_t count;
};

struct parser {
    struct mlir_file *file;
    mlir_position position, end;
    size_t depth, region_depth;
    struct nx_map *types;     /* cache, keyed by source text */
    struct nx_map *aliases;   /* type and attribute aliases, keyed by name including `!` or `#` */
    struct nx_map *locations; /* name to struct location_alias */
    struct nx_map *resources; /* key to struct mlir_blob */
    struct nx_map *operators;
    struct nx_map *names; /* name to struct binding */
    NX_LIST(struct binding *) in_scope;
    NX_LIST(struct pending_location) pending_locations;
    /* Scratch stacks that collect list items, which are then copied to an array of the exact
     * size. */
    NX_LIST(struct mlir_value *) operands;
    NX_LIST(const struct mlir_type *) type_stack;
};

struct parser mlir_parser_new(struct mlir_file *file, struct nx_bytes text);

/* ---- scan.c. Each function skips whitespace and comments first. ---- */

void mlir_skip_whitespace(struct parser *parser);

/* Returns the next byte, or 0 at the end of the input. */
static inline uint8_t peek_byte(struct parser *parser)
{
    if (parser->position < parser->end && *parser->position == ' ')
        parser->position++;
    if (parser->position < parser->end && (*parser->position <= ' ' || *parser->position == '/'))
        mlir_skip_whitespace(parser);
    return parser->position < parser->end ? *parser->position : 0;
}

static inline mlir_position get_token_position(struct parser *parser)
{
    peek_byte(parser);
    return parser->position;
}

static inline bool accept_byte(struct parser *parser, char c)
{
    bool found = peek_byte(parser) == (uint8_t)c;
    parser->position += found;
    return found;
}

static inline bool is_digit(uint8_t c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(uint8_t c)
{
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '_';
}

/* Returns the digit's value, or 16 if `c` is not a hexadecimal digit. */
static inline unsigned decode_hex_digit(uint8_t c)
{
    unsigned letter = (unsigned)(c | 0x20) - 'a';
    return is_digit(c) ? (unsigned)c - '0' : letter < 6 ? letter + 10 : 16;
}

/* Returns true if `c` is the next byte, without skipping whitespace. */
static inline bool is_adjacent(const struct parser *parser, char c)
{
    return parser->position < parser->end && *parser->position == (uint8_t)c;
}

[[noreturn]] void mlir_fail_expected(struct parser *parser, const char *description);
void mlir_expect_byte(struct parser *parser, char c);
bool mlir_accept_text(struct parser *parser, const char *text);
void mlir_expect_text(struct parser *parser, const char *text);
bool mlir_accept_keyword(struct parser *parser, const char *keyword);
void mlir_expect_keyword(struct parser *parser, const char *keyword);
/* Consumes a comma or `closing`, and returns true if item `index` follows. Use as the condition of
 * a loop over a list. */
bool mlir_has_next_item(struct parser *parser, size_t index, char closing);
/* Returns a bare identifier, or an empty string if none follows. */
struct nx_bytes mlir_scan_identifier(struct parser *parser);
/* Returns a name including its sigil, such as %x or #loc1. */
struct nx_bytes mlir_scan_name(struct parser *parser);
/* Returns the unescaped string. It points into the file if it contains no escapes. */
struct nx_bytes mlir_scan_string(struct parser *parser);
/* Returns an identifier or a string. */
struct nx_bytes mlir_scan_key(struct parser *parser);
/* '@' key, without the '@'. */
struct nx_bytes mlir_scan_symbol(struct parser *parser);
uint64_t mlir_scan_decimal(struct parser *parser);

struct number {
    mlir_position position;
    bool is_real, is_hex, is_negative;
    uint64_t magnitude;
    double real; /* the value as a double, for any literal form */
};

struct number mlir_scan_number(struct parser *parser);
int64_t mlir_scan_integer(struct parser *parser);
/* '[' integer,... ']' */
struct hlo_ints mlir_scan_integers(struct parser *parser);
/* Skips from an opening bracket to the matching closing bracket. */
void mlir_skip_brackets(struct parser *parser);
/* Track the nesting depth around a recursive rule. */
void mlir_enter_nesting(struct parser *parser);
void mlir_leave_nesting(struct parser *parser);

/* ---- types.c ---- */

const struct mlir_type *mlir_parse_type(struct parser *parser);
/* Both push onto `parser->type_stack`, and return the number of types pushed. */
size_t mlir_push_types(struct parser *parser);
size_t mlir_push_result_types(struct parser *parser);
struct mlir_types mlir_pop_types(struct parser *parser, size_t count);

/* ---- attributes.c ---- */

const struct mlir_attribute *mlir_parse_attribute(struct parser *parser);
struct mlir_entries mlir_parse_dictionary(struct parser *parser);
/* '<' (identifier '=' attribute),... '>' */
struct mlir_entries mlir_parse_fields(struct parser *parser);

/* ---- dialects.c ---- */

/* Parses the body after a `name` such as #stablehlo.dot. Returns nullptr if it is unsupported. */
const struct mlir_attribute *mlir_parse_dialect_attribute(struct parser *parser,
                                                          struct nx_bytes name);
const struct mlir_attribute *mlir_parse_convolution_dimensions(struct parser *parser);
const struct mlir_attribute *mlir_parse_mesh(struct parser *parser);
const struct mlir_attribute *mlir_parse_sharding(struct parser *parser);
const struct mlir_attribute *mlir_parse_shardings(struct parser *parser);
const struct mlir_attribute *mlir_parse_manual_axes(struct parser *parser);

/* ---- literals.c ---- */

/* Parse the text after `dense` and after `dense_resource`. */
const struct mlir_attribute *mlir_parse_dense(struct parser *parser);
const struct mlir_attribute *mlir_parse_dense_resource(struct parser *parser);
/* Parses the text after `{-#`. */
void mlir_parse_resources(struct parser *parser);

/* ---- locations.c ---- */

/* Records an optional `loc(...)`, which mlir_resolve_locations() parses later. */
void mlir_accept_location(struct parser *parser, const struct hlo_origin **metadata);
/* Records the location after `#name = loc`. */
void mlir_define_location(struct parser *parser, struct nx_bytes name);
void mlir_resolve_locations(struct parser *parser);

/* ---- operations.c ---- */

/* The state of the operation that is being parsed. */
struct statement {
    struct mlir_operation *operation;
    size_t named_result_count; /* number of values named before `=` */
    size_t first_operand;      /* index into `parser->operands` */
};

struct argument {
    struct nx_bytes name;
    const struct mlir_type *type;
    mlir_position location; /* nullptr if absent */
};

typedef NX_LIST(struct argument) argument_list;

struct mlir_region mlir_parse_module(struct mlir_file *file);
/* Pushes one operand onto `parser->operands`. */
void mlir_parse_operand(struct parser *parser);
/* '(' operand,... ')' */
void mlir_parse_operand_list(struct parser *parser);
void mlir_append_attribute(struct parser *parser, struct statement *statement, const char *name,
                           const struct mlir_attribute *value);
/* Parses an optional attribute dictionary. */
void mlir_accept_attributes(struct parser *parser, struct statement *statement);
/* name ':' type dictionary? location?. `attributes` may be nullptr. */
struct argument mlir_parse_argument(struct parser *parser,
                                    const struct mlir_attribute **attributes);
/* '(' argument,... ')' */
void mlir_parse_arguments(struct parser *parser, argument_list *arguments);
/* If `arguments` is nullptr, the region may declare block arguments. */
void mlir_parse_region(struct parser *parser, struct mlir_region *region,
                       const argument_list *arguments);
/* '(' region,... ')' */
void mlir_parse_region_list(struct parser *parser, struct statement *statement);
struct mlir_region *mlir_add_regions(struct parser *parser, struct statement *statement,
                                     size_t count);
/* Both use the top `count` types of `parser->type_stack`. */
void mlir_set_results(struct parser *parser, struct statement *statement, size_t count);
void mlir_check_operand_types(struct parser *parser, struct statement *statement,
                              mlir_position position, size_t count);
/* Parses ':' and the operation's types. */
void mlir_parse_signature(struct parser *parser, struct statement *statement);
const struct mlir_operator *mlir_parse_operator(struct parser *parser);

/* ---- syntax.c ---- */

void mlir_parse_custom_form(struct parser *parser, struct statement *statement);
