/* Parses operations, regions and value names in text, including the generic operation format. */
#include "text/parser.h"

#include "import/stablehlo.h"

static void bind_name(struct parser *parser, struct nx_bytes name, struct mlir_value *values,
                      size_t count)
{
    void **slot = nx_map_get_slot(parser->names, name.data, name.size);
    struct binding *binding = *slot;
    if (!binding)
        *slot = binding = NX_NEW(parser->file->scratch, struct binding, 1);
    if (binding->values)
        mlir_fail_at(parser->file, name.data, "%s is already defined",
                     mlir_quote_text(parser->file, name));
    *binding = (struct binding){values, count};
    NX_PUSH(parser->file->scratch, &parser->in_scope, binding);
}

static struct nx_bytes scan_value_name(struct parser *parser)
{
    if (peek_byte(parser) != '%')
        mlir_fail_expected(parser, "a value, such as %0");
    return mlir_scan_name(parser);
}

/* operand: name ('#' digits)? */
void mlir_parse_operand(struct parser *parser)
{
    struct nx_bytes name = scan_value_name(parser);
    const struct binding *binding = nx_map_get(parser->names, name.data, name.size);
    if (!binding || !binding->values)
        mlir_fail_at(parser->file, parser->position == parser->end ? parser->end : name.data,
                     "%s is not defined before this use", mlir_quote_text(parser->file, name));
    uint64_t index =
        is_adjacent(parser, '#') && accept_byte(parser, '#') ? mlir_scan_decimal(parser) : 0;
    if (index >= binding->count)
        mlir_fail_at(parser->file, name.data, "%s has only %zu results, numbered from 0",
                     mlir_quote_text(parser->file, name), binding->count);
    NX_PUSH(parser->file->scratch, &parser->operands, &binding->values[index]);
}

void mlir_parse_operand_list(struct parser *parser)
{
    mlir_expect_byte(parser, '(');
    for (size_t i = 0; mlir_has_next_item(parser, i, ')'); i++)
        mlir_parse_operand(parser);
}

void mlir_append_attribute(struct parser *parser, struct statement *statement, const char *name,
                           const struct mlir_attribute *value)
{
    mlir_add_attribute(parser->file, parser->position, &statement->operation->attributes,
                       mlir_string_to_bytes(name), value);
}

void mlir_accept_attributes(struct parser *parser, struct statement *statement)
{
    if (peek_byte(parser) != '{')
        return;
    struct mlir_entries entries = mlir_parse_dictionary(parser);
    for (size_t i = 0; i < entries.count; i++)
        mlir_add_attribute(parser->file, parser->position, &statement->operation->attributes,
                           entries.items[i].name, entries.items[i].value);
}

struct argument mlir_parse_argument(struct parser *parser, const struct mlir_attribute **attributes)
{
    struct argument argument = {.name = scan_value_name(parser)};
    mlir_expect_byte(parser, ':');
    argument.type = mlir_parse_type(parser);
    if (attributes) {
        struct mlir_entries entries =
            peek_byte(parser) == '{' ? mlir_parse_dictionary(parser) : (struct mlir_entries){0};
        *attributes = MLIR_ATTRIBUTE(parser->file, MLIR_DICTIONARY, .entries = entries);
    }
    if (mlir_accept_keyword(parser, "loc")) {
        argument.location = get_token_position(parser);
        mlir_skip_brackets(parser);
    }
    return argument;
}

void mlir_parse_arguments(struct parser *parser, argument_list *arguments)
{
    mlir_expect_byte(parser, '(');
    for (size_t i = 0; mlir_has_next_item(parser, i, ')'); i++)
        NX_PUSH(parser->file->scratch, arguments, mlir_parse_argument(parser, nullptr));
}

static void bind_arguments(struct parser *parser, struct mlir_region *region,
                           const argument_list *arguments)
{
    struct nx_arena *arena = parser->file->scratch;
    region->argument_count = arguments->count;
    region->arguments = NX_NEW(arena, struct mlir_value, arguments->count);
    region->argument_metadata = NX_NEW(arena, const struct hlo_origin *, arguments->count);
    for (size_t i = 0; i < arguments->count; i++) {
        const struct argument *argument = &arguments->items[i];
        region->arguments[i].shape =
            mlir_type_to_shape(parser->file, argument->name.data, argument->type);
        bind_name(parser, argument->name, &region->arguments[i], 1);
        if (argument->location)
            NX_PUSH(arena, &parser->pending_locations,
                    (struct pending_location){argument->location, &region->argument_metadata[i]});
    }
}

struct mlir_region *mlir_add_regions(struct parser *parser, struct statement *statement,
                                     size_t count)
{
    statement->operation->region_count = (uint32_t)count;
    return statement->operation->regions = NX_NEW(parser->file->scratch, struct mlir_region, count);
}

void mlir_parse_region_list(struct parser *parser, struct statement *statement)
{
    NX_LIST(struct mlir_region) regions = {0};
    mlir_expect_byte(parser, '(');
    while (mlir_has_next_item(parser, regions.count, ')')) {
        struct mlir_region region = {0};
        mlir_parse_region(parser, &region, nullptr);
        NX_PUSH(parser->file->scratch, &regions, region);
    }
    statement->operation->regions = regions.items;
    statement->operation->region_count = (uint32_t)regions.count;
}

void mlir_set_results(struct parser *parser, struct statement *statement, size_t count)
{
    struct mlir_operation *operation = statement->operation;
    operation->result_count = (uint32_t)count;
    operation->results = NX_NEW(parser->file->scratch, struct mlir_value, count);
    for (size_t i = 0; i < count; i++) {
        const struct mlir_type *type =
            parser->type_stack.items[parser->type_stack.count - count + i];
        operation->results[i].shape = mlir_type_to_shape(parser->file, operation->position, type);
        operation->results[i].operation = operation;
    }
}

void mlir_check_operand_types(struct parser *parser, struct statement *statement,
                              mlir_position position, size_t count)
{
    struct mlir_file *file = parser->file;
    size_t operand_count = parser->operands.count - statement->first_operand;
    if (count != operand_count)
        mlir_fail_at(file, position, "expected a type for each of the %zu operands, found %zu",
                     operand_count, count);
    for (size_t i = 0; i < count; i++) {
        const struct hlo_shape *actual =
            parser->operands.items[statement->first_operand + i]->shape;
        const struct hlo_shape *declared = mlir_type_to_shape(
            file, position, parser->type_stack.items[parser->type_stack.count - count + i]);
        if (!hlo_shape_equal(actual, declared))
            mlir_fail_at(file, position, "operand %zu is declared as %s, but it was defined as %s",
                         i, hlo_shape_to_text(file->scratch, declared),
                         hlo_shape_to_text(file->scratch, actual));
    }
}

/* signature: ':' ('(' type,... ')' | types) '->' results | ':' types
 * Without an arrow, the results have the trailing types. */
void mlir_parse_signature(struct parser *parser, struct statement *statement)
{
    mlir_expect_byte(parser, ':');
    mlir_position position = get_token_position(parser);
    size_t initial_type_count = parser->type_stack.count;
    bool is_parenthesized = peek_byte(parser) == '(';
    size_t count = is_parenthesized ? mlir_push_result_types(parser) : mlir_push_types(parser);
    if (is_parenthesized || peek_byte(parser) == '-') {
        mlir_expect_text(parser, "->");
        mlir_check_operand_types(parser, statement, position, count);
        count = mlir_push_result_types(parser);
    } else if (statement->operation->definition->result_count != HLO_ANY &&
               count > (size_t)statement->operation->definition->result_count) {
        count = (size_t)statement->operation->definition->result_count;
    }
    mlir_set_results(parser, statement, count);
    parser->type_stack.count = initial_type_count;
}

/* '(' operand,... ')' ('<' dictionary '>')? regions? dictionary? signature */
static void parse_generic_form(struct parser *parser, struct statement *statement)
{
    mlir_parse_operand_list(parser);
    if (accept_byte(parser, '<')) {
        mlir_accept_attributes(parser, statement);
        mlir_expect_byte(parser, '>');
    }
    if (peek_byte(parser) == '(')
        mlir_parse_region_list(parser, statement);
    mlir_accept_attributes(parser, statement);
    mlir_parse_signature(parser, statement);
}

const struct mlir_operator *mlir_parse_operator(struct parser *parser)
{
    mlir_position position = get_token_position(parser);
    struct nx_bytes name = peek_byte(parser) == '"' ? mlir_scan_string(parser)
                                                    : mlir_scan_identifier(parser),
                    qualified_name = name;
    if (parser->position == position || parser->position == parser->end)
        mlir_fail_expected(parser, parser->position == position ? "an operation"
                                                                : "the rest of the operation");
    if (mlir_equals_text(name, "module"))
        qualified_name = mlir_string_to_bytes("builtin.module");
    else if (mlir_equals_text(name, "return") || mlir_equals_text(name, "call"))
        qualified_name =
            mlir_string_to_bytes(mlir_equals_text(name, "call") ? "func.call" : "func.return");
    const struct mlir_operator *definition = mlir_find_operator(parser->operators, qualified_name);
    if (!definition)
        mlir_reject_operator(parser->file, position, name);
    return definition;
}

/* names: (name (':' digits)?),... '='. Binds the names to `results` unless it is nullptr. Returns
 * the result count. */
static size_t parse_result_names(struct parser *parser, struct mlir_value *results)
{
    size_t total = 0;
    do {
        struct nx_bytes name = scan_value_name(parser);
        uint64_t count = accept_byte(parser, ':') ? mlir_scan_decimal(parser) : 1;
        if (count == 0 || count > HLO_MAX_TUPLE_LEAVES)
            mlir_fail_at(parser->file, name.data, "expected from 1 to %d results",
                         HLO_MAX_TUPLE_LEAVES);
        if (results)
            bind_name(parser, name, results + total, count);
        total += count;
    } while (accept_byte(parser, ','));
    mlir_expect_byte(parser, '=');
    return total;
}

/* Result names enter scope only after the operation, so they are parsed a second time here. */
static void bind_results(struct parser *parser, const struct statement *statement)
{
    const struct mlir_operation *operation = statement->operation;
    if (statement->named_result_count != operation->result_count)
        mlir_fail_at(parser->file, operation->position,
                     "%zu results are named, but the operation has %u",
                     statement->named_result_count, operation->result_count);
    mlir_position resume_position = parser->position;
    parser->position = operation->position;
    parse_result_names(parser, operation->results);
    parser->position = resume_position;
}

/* operation: names? (string generic | word custom) location? */
static struct mlir_operation *parse_operation(struct parser *parser)
{
    struct mlir_operation *operation = NX_NEW(parser->file->scratch, struct mlir_operation, 1);
    struct statement statement = {.operation = operation, .first_operand = parser->operands.count};
    operation->position = get_token_position(parser);
    if (peek_byte(parser) == '%')
        statement.named_result_count = parse_result_names(parser, nullptr);
    bool is_generic = peek_byte(parser) == '"';
    operation->definition = mlir_parse_operator(parser);
    if (is_generic)
        parse_generic_form(parser, &statement);
    else
        mlir_parse_custom_form(parser, &statement);
    mlir_accept_location(parser, &operation->metadata);

    operation->operand_count = (uint32_t)(parser->operands.count - statement.first_operand);
    if (operation->operand_count > 0)
        operation->operands =
            nx_copy_array(parser->file->scratch, parser->operands.items + statement.first_operand,
                          operation->operand_count, sizeof(void *));
    parser->operands.count = statement.first_operand;
    if (statement.named_result_count > 0)
        bind_results(parser, &statement);
    return operation;
}

/* region: '{' ('^' name arguments? ':')? operation* '}' */
void mlir_parse_region(struct parser *parser, struct mlir_region *region,
                       const argument_list *arguments)
{
    size_t outer_binding_count = parser->in_scope.count;
    argument_list block_arguments = {0};
    mlir_check_depth(parser->file, get_token_position(parser), ++parser->region_depth,
                     STABLEHLO_MAX_REGION_DEPTH, "regions");
    mlir_expect_byte(parser, '{');
    if (peek_byte(parser) == '^') {
        mlir_scan_name(parser);
        if (!arguments && peek_byte(parser) == '(')
            mlir_parse_arguments(parser, &block_arguments);
        mlir_expect_byte(parser, ':');
    }
    bind_arguments(parser, region, arguments ? arguments : &block_arguments);
    while (!accept_byte(parser, '}')) {
        if (peek_byte(parser) == '^')
            mlir_fail_at(parser->file, parser->position,
                         "expected a region to have one block, found another");
        mlir_append_operation(region, parse_operation(parser));
    }
    while (parser->in_scope.count > outer_binding_count)
        parser->in_scope.items[--parser->in_scope.count]->values = nullptr;
    parser->region_depth--;
}

/* alias: '!' name '=' type | '#' name '=' (attribute | 'loc' '(' location ')') */
static void parse_alias(struct parser *parser)
{
    struct nx_bytes name = mlir_scan_name(parser);
    mlir_expect_byte(parser, '=');
    const void *value;
    if (name.data[0] == '!') {
        value = mlir_parse_type(parser);
    } else if (mlir_accept_keyword(parser, "loc")) {
        mlir_define_location(parser, name);
        return;
    } else {
        value = mlir_parse_attribute(parser);
    }
    *nx_map_get_slot(parser->aliases, name.data, name.size) = (void *)value;
}

/* file: (alias | operation | '{-#' resources)* */
struct mlir_region mlir_parse_module(struct mlir_file *file)
{
    struct parser state = mlir_parser_new(file, file->bytes), *parser = &state;
    struct mlir_region top_region = {0};
    while (get_token_position(parser) < parser->end) {
        if (peek_byte(parser) == '#' || peek_byte(parser) == '!')
            parse_alias(parser);
        else if (mlir_accept_text(parser, "{-#"))
            mlir_parse_resources(parser);
        else
            mlir_append_operation(&top_region, parse_operation(parser));
    }
    mlir_resolve_locations(parser);
    return top_region;
}
