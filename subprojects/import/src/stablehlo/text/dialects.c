/* Parses StableHLO, CHLO and Shardy attributes in text. lower/mesh.h describes the representation
 * of meshes and shardings. */
#include "text/parser.h"

static const struct mlir_attribute *make_dictionary(struct parser *parser,
                                                    struct mlir_entries entries)
{
    return MLIR_ATTRIBUTE(parser->file, MLIR_DICTIONARY, .entries = entries);
}

static const struct mlir_attribute *
parse_delimited_list(struct parser *parser, char opening, char closing,
                     const struct mlir_attribute *parse_item(struct parser *))
{
    struct mlir_list list = {0};
    mlir_expect_byte(parser, opening);
    for (size_t i = 0; mlir_has_next_item(parser, i, closing); i++) {
        const struct mlir_attribute *value = parse_item(parser);
        if (value)
            NX_PUSH(parser->file->scratch, &list, value);
    }
    return MLIR_ATTRIBUTE(parser->file, MLIR_LIST, .list = list);
}

/* layout: '[' (letter | digits),... ']'. `names` holds the field names for the two `letters`, then
 * for the spatial dimensions. */
static void parse_layout(struct parser *parser, const char letters[2], const char *const names[3],
                         struct mlir_entries *fields)
{
    mlir_position position = get_token_position(parser);
    int64_t *spatial = NX_NEW(parser->file->scratch, int64_t, HLO_MAX_RANK),
            named_dimensions[2] = {0};
    uint64_t seen_mask = 0;
    size_t rank = 0;
    mlir_expect_byte(parser, '[');
    for (; mlir_has_next_item(parser, rank, ']'); rank++) {
        uint64_t slot = accept_byte(parser, letters[0])   ? 0
                        : accept_byte(parser, letters[1]) ? 1
                                                          : 2 + mlir_scan_decimal(parser);
        if (slot >= HLO_MAX_RANK || rank >= HLO_MAX_RANK)
            mlir_fail_at(parser->file, position, "expected at most %d dimensions", HLO_MAX_RANK);
        *(slot < 2 ? &named_dimensions[slot] : &spatial[slot - 2]) = (int64_t)rank;
        seen_mask |= UINT64_C(1) << slot;
    }
    if (rank < 2 || seen_mask != (UINT64_C(1) << rank) - 1)
        mlir_fail_at(parser->file, position,
                     "expected %c, %c and the spatial dimensions from 0, each once", letters[0],
                     letters[1]);
    for (size_t i = 0; i < 2; i++)
        mlir_add_entry(parser->file, fields, names[i],
                       mlir_make_integer(parser->file, named_dimensions[i]));
    mlir_add_entry(parser->file, fields, names[2],
                   mlir_make_integers(parser->file, (struct hlo_ints){spatial, rank - 2}));
}

/* layout 'x' layout '->' layout */
const struct mlir_attribute *mlir_parse_convolution_dimensions(struct parser *parser)
{
    struct mlir_entries fields = {0};
    parse_layout(parser, "bf", mlir_convolution_fields, &fields);
    mlir_expect_byte(parser, 'x');
    parse_layout(parser, "io", mlir_convolution_fields + 3, &fields);
    mlir_expect_text(parser, "->");
    parse_layout(parser, "bf", mlir_convolution_fields + 6, &fields);
    return MLIR_ATTRIBUTE(parser->file, MLIR_FIELDS, .entries = fields);
}

static const struct mlir_attribute *parse_struct_fields(struct parser *parser)
{
    return MLIR_ATTRIBUTE(parser->file, MLIR_FIELDS, .entries = mlir_parse_fields(parser));
}

static const struct mlir_attribute *parse_struct_dictionary(struct parser *parser)
{
    return make_dictionary(parser, mlir_parse_fields(parser));
}

/* '<' dimensions '>' | '<' 'raw' fields '>' */
static const struct mlir_attribute *parse_convolution(struct parser *parser)
{
    mlir_position start = parser->position;
    mlir_expect_byte(parser, '<');
    if (peek_byte(parser) != '[') {
        parser->position = start;
        return parse_struct_fields(parser);
    }
    const struct mlir_attribute *value = mlir_parse_convolution_dimensions(parser);
    mlir_expect_byte(parser, '>');
    return value;
}

static const struct mlir_attribute *parse_channel(struct parser *parser)
{
    struct mlir_entries fields = mlir_parse_fields(parser);
    for (size_t i = 0; i < fields.count; i++) {
        struct nx_bytes *name = &fields.items[i].name;
        if (mlir_equals_text(*name, "handle") || mlir_equals_text(*name, "type"))
            *name = mlir_string_to_bytes(mlir_equals_text(*name, "handle") ? "channel_id"
                                                                           : "channel_type");
    }
    return MLIR_ATTRIBUTE(parser->file, MLIR_FIELDS, .entries = fields);
}

/* '<' kind? enumerator '>' */
static const struct mlir_attribute *parse_enumerator(struct parser *parser)
{
    mlir_position start = parser->position;
    mlir_expect_byte(parser, '<');
    struct nx_bytes keyword = mlir_scan_identifier(parser);
    if (peek_byte(parser) != '>')
        keyword = mlir_scan_identifier(parser);
    if (keyword.size > 0 && accept_byte(parser, '>'))
        return mlir_make_string(parser->file, keyword);
    parser->position = start;
    return nullptr;
}

/* part: '(' digits ')' digits */
static void parse_sub_axis(struct parser *parser, struct mlir_entries *axis)
{
    mlir_expect_byte(parser, '(');
    int64_t *sub_axis = NX_NEW(parser->file->scratch, int64_t, 2);
    sub_axis[0] = (int64_t)mlir_scan_decimal(parser);
    mlir_expect_byte(parser, ')');
    sub_axis[1] = (int64_t)mlir_scan_decimal(parser);
    mlir_add_entry(parser->file, axis, "part",
                   mlir_make_integers(parser->file, (struct hlo_ints){sub_axis, 2}));
}

static struct mlir_entries parse_axis_name(struct parser *parser)
{
    struct mlir_entries axis = {0};
    mlir_add_entry(parser->file, &axis, "name",
                   mlir_make_string(parser->file, mlir_scan_string(parser)));
    return axis;
}

/* '<' 'name' '=' string (',' 'sub_axis_info' '=' part)? '>' */
static const struct mlir_attribute *parse_axis_reference(struct parser *parser)
{
    mlir_expect_byte(parser, '<');
    mlir_expect_keyword(parser, "name");
    mlir_expect_byte(parser, '=');
    struct mlir_entries axis = parse_axis_name(parser);
    if (accept_byte(parser, ',')) {
        mlir_expect_keyword(parser, "sub_axis_info");
        mlir_expect_byte(parser, '=');
        mlir_accept_keyword(parser, "#stablehlo.sub_axis_info");
        bool is_bracketed = accept_byte(parser, '<');
        parse_sub_axis(parser, &axis);
        if (is_bracketed)
            mlir_expect_byte(parser, '>');
    }
    mlir_expect_byte(parser, '>');
    return make_dictionary(parser, axis);
}

/* string '=' digits */
static const struct mlir_attribute *parse_mesh_axis(struct parser *parser)
{
    struct mlir_entries axis = parse_axis_name(parser);
    mlir_expect_byte(parser, '=');
    mlir_add_entry(parser->file, &axis, "size",
                   mlir_make_integer(parser->file, mlir_scan_integer(parser)));
    return make_dictionary(parser, axis);
}

/* mesh: '<' '[' axis,... ']' (',' 'device_ids' '=' integers)? '>' */
const struct mlir_attribute *mlir_parse_mesh(struct parser *parser)
{
    struct mlir_entries mesh = {0};
    mlir_expect_byte(parser, '<');
    mlir_add_entry(parser->file, &mesh, "axes",
                   parse_delimited_list(parser, '[', ']', parse_mesh_axis));
    if (accept_byte(parser, ',')) {
        mlir_expect_keyword(parser, "device_ids");
        mlir_expect_byte(parser, '=');
        mlir_add_entry(parser->file, &mesh, "device_ids",
                       mlir_make_integers(parser->file, mlir_scan_integers(parser)));
    }
    mlir_expect_byte(parser, '>');
    return make_dictionary(parser, mesh);
}

/* axis: string (':' part)? | '?' */
static const struct mlir_attribute *parse_axis(struct parser *parser)
{
    if (accept_byte(parser, '?'))
        return mlir_make_string(parser->file, mlir_string_to_bytes("?"));
    struct mlir_entries axis = parse_axis_name(parser);
    if (accept_byte(parser, ':'))
        parse_sub_axis(parser, &axis);
    return make_dictionary(parser, axis);
}

/* dimension: '{' axis,... '}' priority? */
static const struct mlir_attribute *parse_dimension(struct parser *parser)
{
    const struct mlir_attribute *axes = parse_delimited_list(parser, '{', '}', parse_axis);
    mlir_scan_identifier(parser);
    return axes;
}

/* sharding: '<' (symbol | 'mesh' mesh) ',' '[' dimension,... ']' (',' word '=' word? '{' ... '}')*
 * '>' */
const struct mlir_attribute *mlir_parse_sharding(struct parser *parser)
{
    struct mlir_entries sharding = {0};
    bool is_supported = true;
    mlir_expect_byte(parser, '<');
    mlir_add_entry(parser->file, &sharding, "mesh",
                   mlir_accept_keyword(parser, "mesh")
                       ? mlir_parse_mesh(parser)
                       : mlir_make_string(parser->file, mlir_scan_symbol(parser)));
    mlir_expect_byte(parser, ',');
    mlir_add_entry(parser->file, &sharding, "dimensions",
                   parse_delimited_list(parser, '[', ']', parse_dimension));
    while (accept_byte(parser, ',')) {
        struct mlir_entry entry = {.name = mlir_scan_key(parser)};
        mlir_expect_byte(parser, '=');
        struct nx_bytes reduction = mlir_scan_identifier(parser);
        is_supported &= reduction.size == 0 || mlir_equals_text(reduction, "sum");
        entry.value = parse_delimited_list(parser, '{', '}', parse_axis);
        NX_PUSH(parser->file->scratch, &sharding, entry);
    }
    mlir_expect_byte(parser, '>');
    return is_supported ? make_dictionary(parser, sharding)
                        : MLIR_ATTRIBUTE(parser->file, .kind = MLIR_OPAQUE);
}

/* '[' sharding,... ']' */
const struct mlir_attribute *mlir_parse_shardings(struct parser *parser)
{
    return parse_delimited_list(parser, '[', ']', mlir_parse_sharding);
}

static const struct mlir_attribute *parse_sharding_per_value(struct parser *parser)
{
    mlir_expect_byte(parser, '<');
    const struct mlir_attribute *shardings = mlir_parse_shardings(parser);
    mlir_expect_byte(parser, '>');
    return shardings;
}

static const struct mlir_attribute *parse_manual_axis(struct parser *parser)
{
    return mlir_make_string(parser->file, mlir_scan_string(parser));
}

/* '{' string,... '}' */
const struct mlir_attribute *mlir_parse_manual_axes(struct parser *parser)
{
    return parse_delimited_list(parser, '{', '}', parse_manual_axis);
}

/* '<' 'manual_axes' axes '>' */
static const struct mlir_attribute *parse_sdy_manual_axes(struct parser *parser)
{
    if (!mlir_accept_text(parser, "<manual_axes"))
        return nullptr;
    const struct mlir_attribute *axes = mlir_parse_manual_axes(parser);
    mlir_expect_byte(parser, '>');
    return axes;
}

static const struct {
    const char *name;
    const struct mlir_attribute *(*parse)(struct parser *parser);
} attribute_parsers[] = {
    {"#chlo", parse_enumerator},
    {"#chlo.ragged_dot", parse_struct_fields},
    {"#sdy", parse_sdy_manual_axes},
    {"#sdy.mesh", mlir_parse_mesh},
    {"#sdy.sharding", mlir_parse_sharding},
    {"#sdy.sharding_per_value", parse_sharding_per_value},
    {"#stablehlo", parse_enumerator},
    {"#stablehlo.axis_ref", parse_axis_reference},
    {"#stablehlo.block_scaling_config", parse_struct_dictionary},
    {"#stablehlo.channel_handle", parse_channel},
    {"#stablehlo.conv", parse_convolution},
    {"#stablehlo.dot", parse_struct_fields},
    {"#stablehlo.dot_algorithm", parse_struct_fields},
    {"#stablehlo.gather", parse_struct_fields},
    {"#stablehlo.mesh", parse_struct_dictionary},
    {"#stablehlo.mesh_axis", parse_struct_dictionary},
    {"#stablehlo.output_operand_alias", parse_struct_dictionary},
    {"#stablehlo.replica_group_mesh_axes", parse_struct_dictionary},
    {"#stablehlo.result_accuracy", parse_struct_dictionary},
    {"#stablehlo.result_accuracy_mode", parse_enumerator},
    {"#stablehlo.scatter", parse_struct_fields},
    {"#stablehlo.sparsity_config", parse_struct_dictionary},
    {"#stablehlo.tensor_block_scaling_config", parse_struct_dictionary},
    {"#stablehlo.tensor_sparsity_config", parse_struct_dictionary},
};

const struct mlir_attribute *mlir_parse_dialect_attribute(struct parser *parser,
                                                          struct nx_bytes name)
{
    for (size_t i = 0; i < NX_COUNT(attribute_parsers); i++)
        if (mlir_equals_text(name, attribute_parsers[i].name))
            return attribute_parsers[i].parse(parser);
    return nullptr;
}
