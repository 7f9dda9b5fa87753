/* Parses the custom assembly formats. Each produces the same attributes as the generic format. */
#include "text/parser.h"

/* end: dictionary? signature */
static void parse_attributes_and_signature(struct parser *parser, struct statement *statement)
{
    mlir_accept_attributes(parser, statement);
    mlir_parse_signature(parser, statement);
}

/* operands: (operand ','?)* */
static void parse_operands(struct parser *parser)
{
    while (peek_byte(parser) == '%') {
        mlir_parse_operand(parser);
        if (!accept_byte(parser, ','))
            break;
    }
}

/* A number here has no type suffix; a following ':' starts the operation's signature. */
static const struct mlir_attribute *parse_value(struct parser *parser)
{
    if (peek_byte(parser) == '<')
        return MLIR_ATTRIBUTE(parser->file, MLIR_FIELDS, .entries = mlir_parse_fields(parser));
    if (peek_byte(parser) == '"')
        return mlir_make_string(parser->file, mlir_scan_string(parser));
    if (peek_byte(parser) == '-' || is_digit(peek_byte(parser)))
        return mlir_make_integer(parser->file, mlir_scan_integer(parser));
    return mlir_parse_attribute(parser);
}

static const struct mlir_field *parse_keyword(struct parser *parser,
                                              const struct mlir_operator *definition)
{
    struct nx_bytes keyword = mlir_scan_identifier(parser);
    for (const struct mlir_field *field = definition->fields; field && field->name; field++)
        if (field->keyword && mlir_equals_text(keyword, field->keyword))
            return field;
    mlir_fail_with_hint(
        parser->file, keyword.data,
        "if a newer StableHLO wrote it, export the model as a portable artifact for an "
        "older version",
        "%s has the unknown attribute %s", definition->name,
        mlir_quote_text(parser->file, keyword));
}

/* pairs: (keyword '=' value ('x' value)? ','?)* */
static void parse_keyword_attributes(struct parser *parser, struct statement *statement)
{
    while (is_letter(peek_byte(parser))) {
        const struct mlir_field *field = parse_keyword(parser, statement->operation->definition);
        mlir_expect_byte(parser, '=');
        mlir_append_attribute(parser, statement, field->name, parse_value(parser));
        if (field[1].keyword && strcmp(field[1].keyword, field->keyword) == 0) {
            mlir_expect_byte(parser, 'x');
            mlir_append_attribute(parser, statement, field[1].name, parse_value(parser));
        }
        if (!accept_byte(parser, ','))
            break;
    }
}

/* operands ('[' operands ']' ',')? pairs end. Only dot_general has bracketed operands. */
static void parse_default_form(struct parser *parser, struct statement *statement)
{
    parse_operands(parser);
    if (accept_byte(parser, '[')) {
        parse_operands(parser);
        mlir_expect_byte(parser, ']');
        mlir_expect_byte(parser, ',');
    }
    parse_keyword_attributes(parser, statement);
    parse_attributes_and_signature(parser, statement);
}

/* dictionary? (operands signature | '(' ')') */
static void parse_barrier(struct parser *parser, struct statement *statement)
{
    mlir_accept_attributes(parser, statement);
    if (peek_byte(parser) == '(') {
        mlir_parse_operand_list(parser);
        return;
    }
    parse_operands(parser);
    mlir_parse_signature(parser, statement);
}

/* symbol '(' operand,... ')' end. The symbol is the operator's first field. */
static void parse_call(struct parser *parser, struct statement *statement)
{
    mlir_append_attribute(parser, statement, statement->operation->definition->fields->name,
                          mlir_make_string(parser->file, mlir_scan_symbol(parser)));
    mlir_parse_operand_list(parser);
    parse_attributes_and_signature(parser, statement);
}

/* direction ',' operands type? end */
static void parse_compare(struct parser *parser, struct statement *statement)
{
    mlir_append_attribute(parser, statement, "comparison_direction",
                          mlir_make_string(parser->file, mlir_scan_key(parser)));
    mlir_expect_byte(parser, ',');
    parse_operands(parser);
    if (is_letter(peek_byte(parser)))
        mlir_append_attribute(parser, statement, "compare_type",
                              mlir_make_string(parser->file, mlir_scan_identifier(parser)));
    parse_attributes_and_signature(parser, statement);
}

/* string operands regions? end */
static void parse_composite(struct parser *parser, struct statement *statement)
{
    mlir_append_attribute(parser, statement, "name",
                          mlir_make_string(parser->file, mlir_scan_string(parser)));
    parse_operands(parser);
    if (peek_byte(parser) == '(')
        mlir_parse_region_list(parser, statement);
    parse_attributes_and_signature(parser, statement);
}

/* dictionary? attribute | '(' ')' generic */
static void parse_constant(struct parser *parser, struct statement *statement)
{
    if (peek_byte(parser) == '(') {
        mlir_parse_operand_list(parser);
        if (accept_byte(parser, '<')) {
            mlir_accept_attributes(parser, statement);
            mlir_expect_byte(parser, '>');
        }
        parse_attributes_and_signature(parser, statement);
        return;
    }
    mlir_accept_attributes(parser, statement);
    mlir_position position = get_token_position(parser);
    const struct mlir_attribute *value = mlir_parse_attribute(parser);
    if (value->kind == MLIR_TYPE)
        mlir_type_to_shape(parser->file, position, value->type);
    if (value->kind != MLIR_TENSOR)
        mlir_fail_at(parser->file, position,
                     "expected a tensor, as dense<...> or dense_resource<...>");
    mlir_append_attribute(parser, statement, "value", value);
    statement->operation->result_count = 1;
    statement->operation->results = NX_NEW(parser->file->scratch, struct mlir_value, 1);
    statement->operation->results->shape = value->tensor->shape;
    statement->operation->results->operation = statement->operation;
}

/* '(' operand,... ')' 'dim_numbers' '=' dimensions ',' 'window' '=' '{' pairs '}' end */
static void parse_convolution(struct parser *parser, struct statement *statement)
{
    mlir_parse_operand_list(parser);
    mlir_expect_keyword(parser, "dim_numbers");
    mlir_expect_byte(parser, '=');
    mlir_append_attribute(parser, statement, "dimension_numbers",
                          mlir_parse_convolution_dimensions(parser));
    mlir_expect_byte(parser, ',');
    mlir_expect_keyword(parser, "window");
    mlir_expect_byte(parser, '=');
    mlir_expect_byte(parser, '{');
    parse_keyword_attributes(parser, statement);
    mlir_expect_byte(parser, '}');
    parse_attributes_and_signature(parser, statement);
}

static const struct mlir_attribute *make_list(struct parser *parser, struct mlir_list list)
{
    return MLIR_ATTRIBUTE(parser->file, MLIR_LIST, .list = list);
}

/* type dictionary?. The type is pushed. */
static const struct mlir_attribute *parse_annotated_type(struct parser *parser)
{
    NX_PUSH(parser->file->scratch, &parser->type_stack, mlir_parse_type(parser));
    struct mlir_entries entries =
        peek_byte(parser) == '{' ? mlir_parse_dictionary(parser) : (struct mlir_entries){0};
    return MLIR_ATTRIBUTE(parser->file, MLIR_DICTIONARY, .entries = entries);
}

/* ('->' (type | '(' (type dictionary?),... ')'))? */
static struct mlir_types parse_function_results(struct parser *parser, struct statement *statement)
{
    if (!mlir_accept_text(parser, "->"))
        return (struct mlir_types){0};
    if (!accept_byte(parser, '('))
        return mlir_pop_types(parser, mlir_push_result_types(parser));
    struct mlir_list attributes = {0};
    while (mlir_has_next_item(parser, attributes.count, ')'))
        NX_PUSH(parser->file->scratch, &attributes, parse_annotated_type(parser));
    mlir_append_attribute(parser, statement, "res_attrs", make_list(parser, attributes));
    return mlir_pop_types(parser, attributes.count);
}

/* visibility? symbol '(' argument,... ')' results ('attributes' dictionary)? region?
 * A declaration has types for its arguments, and no region. */
static void parse_function(struct parser *parser, struct statement *statement)
{
    argument_list arguments = {0};
    struct mlir_list attributes = {0};
    if (is_letter(peek_byte(parser)))
        mlir_append_attribute(parser, statement, "sym_visibility",
                              mlir_make_string(parser->file, mlir_scan_identifier(parser)));
    mlir_append_attribute(parser, statement, "sym_name",
                          mlir_make_string(parser->file, mlir_scan_symbol(parser)));
    mlir_expect_byte(parser, '(');
    while (mlir_has_next_item(parser, attributes.count, ')')) {
        const struct mlir_attribute *argument_attributes;
        if (peek_byte(parser) == '%') {
            NX_PUSH(parser->file->scratch, &arguments,
                    mlir_parse_argument(parser, &argument_attributes));
            NX_PUSH(parser->file->scratch, &parser->type_stack,
                    arguments.items[arguments.count - 1].type);
        } else {
            argument_attributes = parse_annotated_type(parser);
        }
        NX_PUSH(parser->file->scratch, &attributes, argument_attributes);
    }
    mlir_append_attribute(parser, statement, "arg_attrs", make_list(parser, attributes));
    struct mlir_types inputs = mlir_pop_types(parser, attributes.count);
    const struct mlir_type *type =
        mlir_make_function_type(parser->file, inputs, parse_function_results(parser, statement));
    mlir_append_attribute(parser, statement, "function_type",
                          MLIR_ATTRIBUTE(parser->file, MLIR_TYPE, .type = type));
    if (mlir_accept_keyword(parser, "attributes"))
        mlir_accept_attributes(parser, statement);
    struct mlir_region *body = mlir_add_regions(parser, statement, 1);
    if (peek_byte(parser) == '{' || arguments.count > 0)
        mlir_parse_region(parser, body, &arguments);
}

/* '(' operand,... ')' 'in_shardings' '=' shardings 'out_shardings' '=' shardings
 * 'manual_axes' '=' axes arguments region end */
static void parse_manual(struct parser *parser, struct statement *statement)
{
    static const char *const names[] = {"in_shardings", "out_shardings", "manual_axes"};
    argument_list arguments = {0};
    mlir_parse_operand_list(parser);
    for (size_t i = 0; i < NX_COUNT(names); i++) {
        mlir_expect_keyword(parser, names[i]);
        mlir_expect_byte(parser, '=');
        mlir_append_attribute(parser, statement, names[i],
                              i < 2 ? mlir_parse_shardings(parser)
                                    : mlir_parse_manual_axes(parser));
    }
    mlir_parse_arguments(parser, &arguments);
    mlir_parse_region(parser, mlir_add_regions(parser, statement, 1), &arguments);
    parse_attributes_and_signature(parser, statement);
}

/* symbol '=' mesh dictionary? */
static void parse_named_mesh(struct parser *parser, struct statement *statement)
{
    mlir_append_attribute(parser, statement, "sym_name",
                          mlir_make_string(parser->file, mlir_scan_symbol(parser)));
    mlir_expect_byte(parser, '=');
    mlir_append_attribute(parser, statement, "mesh", mlir_parse_mesh(parser));
    mlir_accept_attributes(parser, statement);
}

/* symbol? ('attributes' dictionary)? region */
static void parse_builtin_module(struct parser *parser, struct statement *statement)
{
    if (peek_byte(parser) == '@')
        mlir_append_attribute(parser, statement, "sym_name",
                              mlir_make_string(parser->file, mlir_scan_symbol(parser)));
    if (mlir_accept_keyword(parser, "attributes"))
        mlir_accept_attributes(parser, statement);
    mlir_parse_region(parser, mlir_add_regions(parser, statement, 1), nullptr);
}

/* operands 'format' '=' 'e' digits 'm' digits end */
static void parse_precision(struct parser *parser, struct statement *statement)
{
    parse_operands(parser);
    mlir_expect_keyword(parser, "format");
    mlir_expect_byte(parser, '=');
    mlir_expect_byte(parser, 'e');
    mlir_append_attribute(parser, statement, "exponent_bits",
                          mlir_make_integer(parser->file, (int64_t)mlir_scan_decimal(parser)));
    mlir_expect_byte(parser, 'm');
    mlir_append_attribute(parser, statement, "mantissa_bits",
                          mlir_make_integer(parser->file, (int64_t)mlir_scan_decimal(parser)));
    parse_attributes_and_signature(parser, statement);
}

/* Builds the region that `applies` abbreviates: one operation on two scalars of the input type. */
static void make_reducer(struct parser *parser, struct statement *statement,
                         const struct mlir_operator *definition)
{
    struct nx_arena *arena = parser->file->scratch;
    enum nx_type type = parser->operands.items[statement->first_operand]->shape->type;
    struct mlir_value *values = NX_NEW(arena, struct mlir_value, 3);
    struct mlir_value **uses = NX_NEW(arena, struct mlir_value *, 3);
    struct mlir_operation *operations = NX_NEW(arena, struct mlir_operation, 2);
    if (!hlo_is_array(parser->operands.items[statement->first_operand]->shape))
        mlir_fail_at(parser->file, statement->operation->position, "expected a tensor to reduce");
    const struct hlo_shape *scalar =
        hlo_make_array_shape(parser->file->arena, type, (struct hlo_ints){0});
    for (size_t i = 0; i < 3; i++) {
        values[i].shape = scalar;
        uses[i] = &values[i];
    }
    values[2].operation = &operations[0];
    operations[0] = (struct mlir_operation){definition,         statement->operation->position,
                                            .operand_count = 2, .result_count = 1,
                                            .operands = uses,   .results = &values[2]};
    operations[1] = (struct mlir_operation){
        mlir_find_operator(parser->operators, mlir_string_to_bytes("stablehlo.return")),
        statement->operation->position, .operand_count = 1, .operands = &uses[2]};
    struct mlir_region *region = mlir_add_regions(parser, statement, 1);
    region->argument_count = 2;
    region->arguments = values;
    region->argument_metadata = NX_NEW(arena, const struct hlo_origin *, 2);
    mlir_append_operation(region, &operations[0]);
    mlir_append_operation(region, &operations[1]);
}

/* 'reducer' ('(' argument ',' argument ')')* region. The text has one pair per input, but the
 * region takes the first arguments of all pairs, then the second arguments. */
static void parse_reducer(struct parser *parser, struct statement *statement)
{
    argument_list arguments = {0}, second_arguments = {0};
    mlir_expect_keyword(parser, "reducer");
    while (accept_byte(parser, '(')) {
        NX_PUSH(parser->file->scratch, &arguments, mlir_parse_argument(parser, nullptr));
        mlir_expect_byte(parser, ',');
        NX_PUSH(parser->file->scratch, &second_arguments, mlir_parse_argument(parser, nullptr));
        mlir_expect_byte(parser, ')');
    }
    for (size_t i = 0; i < second_arguments.count; i++)
        NX_PUSH(parser->file->scratch, &arguments, second_arguments.items[i]);
    mlir_parse_region(parser, mlir_add_regions(parser, statement, 1), &arguments);
}

/* ('(' operand 'init' ':' operand ')'),... ('applies' operator)? 'across' pairs end reducer? */
static void parse_reduce(struct parser *parser, struct statement *statement)
{
    NX_LIST(struct mlir_value *) initial_values = {0};
    do {
        mlir_expect_byte(parser, '(');
        mlir_parse_operand(parser);
        mlir_expect_keyword(parser, "init");
        mlir_expect_byte(parser, ':');
        mlir_parse_operand(parser);
        NX_PUSH(parser->file->scratch, &initial_values,
                parser->operands.items[--parser->operands.count]);
        mlir_expect_byte(parser, ')');
    } while (accept_byte(parser, ','));
    for (size_t i = 0; i < initial_values.count; i++)
        NX_PUSH(parser->file->scratch, &parser->operands, initial_values.items[i]);
    const struct mlir_operator *reducer_operator =
        mlir_accept_keyword(parser, "applies") ? mlir_parse_operator(parser) : nullptr;
    mlir_expect_keyword(parser, "across");
    parse_keyword_attributes(parser, statement);
    parse_attributes_and_signature(parser, statement);
    if (reducer_operator)
        make_reducer(parser, statement, reducer_operator);
    else
        parse_reducer(parser, statement);
}

/* dictionary? (operands dictionary? ':' types)? */
static void parse_return(struct parser *parser, struct statement *statement)
{
    mlir_accept_attributes(parser, statement);
    if (peek_byte(parser) != '%')
        return;
    parse_operands(parser);
    mlir_accept_attributes(parser, statement);
    mlir_expect_byte(parser, ':');
    mlir_position position = get_token_position(parser);
    size_t count = mlir_push_types(parser);
    mlir_check_operand_types(parser, statement, position, count);
    parser->type_stack.count -= count;
}

/* '(' operand,... ')' 'inits' '(' operand,... ')' 'dimension' '=' integer
 * ('attributes' dictionary)? region signature */
static void parse_scan(struct parser *parser, struct statement *statement)
{
    mlir_parse_operand_list(parser);
    mlir_expect_keyword(parser, "inits");
    mlir_parse_operand_list(parser);
    mlir_expect_keyword(parser, "dimension");
    mlir_expect_byte(parser, '=');
    mlir_append_attribute(parser, statement, "dimension",
                          mlir_make_integer(parser->file, mlir_scan_integer(parser)));
    if (mlir_accept_keyword(parser, "attributes"))
        mlir_accept_attributes(parser, statement);
    mlir_parse_region(parser, mlir_add_regions(parser, statement, 1), nullptr);
    mlir_parse_signature(parser, statement);
}

/* operand sharding end */
static void parse_sharded(struct parser *parser, struct statement *statement)
{
    mlir_parse_operand(parser);
    mlir_append_attribute(parser, statement, "sharding", mlir_parse_sharding(parser));
    parse_attributes_and_signature(parser, statement);
}

/* operand '[' (start ':' limit (':' stride)?),... ']' end */
static void parse_slice(struct parser *parser, struct statement *statement)
{
    struct nx_arena *arena = parser->file->scratch;
    hlo_int_list starts = {0}, limits = {0}, strides = {0};
    mlir_parse_operand(parser);
    mlir_expect_byte(parser, '[');
    while (mlir_has_next_item(parser, starts.count, ']')) {
        NX_PUSH(arena, &starts, mlir_scan_integer(parser));
        mlir_expect_byte(parser, ':');
        NX_PUSH(arena, &limits, mlir_scan_integer(parser));
        NX_PUSH(arena, &strides, accept_byte(parser, ':') ? mlir_scan_integer(parser) : 1);
    }
    mlir_append_attribute(parser, statement, "start_indices",
                          mlir_make_integers(parser->file, hlo_list_to_ints(&starts)));
    mlir_append_attribute(parser, statement, "limit_indices",
                          mlir_make_integers(parser->file, hlo_list_to_ints(&limits)));
    mlir_append_attribute(parser, statement, "strides",
                          mlir_make_integers(parser->file, hlo_list_to_ints(&strides)));
    parse_attributes_and_signature(parser, statement);
}

/* '(' operands pairs ')' end */
static void parse_top_k(struct parser *parser, struct statement *statement)
{
    mlir_expect_byte(parser, '(');
    parse_operands(parser);
    parse_keyword_attributes(parser, statement);
    mlir_expect_byte(parser, ')');
    parse_attributes_and_signature(parser, statement);
}

/* operand '[' integer ']' end */
static void parse_tuple_element(struct parser *parser, struct statement *statement)
{
    mlir_parse_operand(parser);
    mlir_expect_byte(parser, '[');
    mlir_append_attribute(parser, statement, "index",
                          mlir_make_integer(parser->file, mlir_scan_integer(parser)));
    mlir_expect_byte(parser, ']');
    parse_attributes_and_signature(parser, statement);
}

/* '(' (name '=' operand),... ')' (':' types)? ('attributes' dictionary)? 'cond' region 'do' region
 */
static void parse_while(struct parser *parser, struct statement *statement)
{
    argument_list arguments = {0};
    mlir_expect_byte(parser, '(');
    while (mlir_has_next_item(parser, arguments.count, ')')) {
        if (peek_byte(parser) != '%')
            mlir_fail_expected(parser, "a name for the loop's value");
        NX_PUSH(parser->file->scratch, &arguments,
                (struct argument){.name = mlir_scan_name(parser)});
        mlir_expect_byte(parser, '=');
        mlir_parse_operand(parser);
    }
    if (arguments.count > 0) {
        mlir_expect_byte(parser, ':');
        mlir_position position = get_token_position(parser);
        mlir_check_operand_types(parser, statement, position, mlir_push_types(parser));
    }
    mlir_set_results(parser, statement, arguments.count);
    for (size_t i = arguments.count; i-- > 0;)
        arguments.items[i].type = parser->type_stack.items[--parser->type_stack.count];
    if (mlir_accept_keyword(parser, "attributes"))
        mlir_accept_attributes(parser, statement);
    struct mlir_region *regions = mlir_add_regions(parser, statement, 2);
    mlir_expect_keyword(parser, "cond");
    mlir_parse_region(parser, &regions[0], &arguments);
    mlir_expect_keyword(parser, "do");
    mlir_parse_region(parser, &regions[1], &arguments);
}

void mlir_parse_custom_form(struct parser *parser, struct statement *statement)
{
    static void (*const form_parsers[])(struct parser *, struct statement *) = {
        [SYNTAX_DEFAULT] = parse_default_form,
        [SYNTAX_BARRIER] = parse_barrier,
        [SYNTAX_CALL] = parse_call,
        [SYNTAX_COMPARE] = parse_compare,
        [SYNTAX_COMPOSITE] = parse_composite,
        [SYNTAX_CONSTANT] = parse_constant,
        [SYNTAX_CONVOLUTION] = parse_convolution,
        [SYNTAX_FUNCTION] = parse_function,
        [SYNTAX_MANUAL] = parse_manual,
        [SYNTAX_MESH] = parse_named_mesh,
        [SYNTAX_MODULE] = parse_builtin_module,
        [SYNTAX_PRECISION] = parse_precision,
        [SYNTAX_REDUCE] = parse_reduce,
        [SYNTAX_RETURN] = parse_return,
        [SYNTAX_SCAN] = parse_scan,
        [SYNTAX_SHARDED] = parse_sharded,
        [SYNTAX_SLICE] = parse_slice,
        [SYNTAX_TOP_K] = parse_top_k,
        [SYNTAX_TUPLE_ELEMENT] = parse_tuple_element,
        [SYNTAX_WHILE] = parse_while,
    };
    form_parsers[statement->operation->definition->syntax](parser, statement);
}
