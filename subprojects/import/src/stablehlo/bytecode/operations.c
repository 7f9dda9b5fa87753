/* Decodes the IR section. Values are numbered in definition order. A region's numbers start after
 * those of its enclosing regions, or at 0 if it is isolated from above. */
#include "bytecode/decoder.h"

#include "import/stablehlo.h"

constexpr int HAS_ATTRIBUTES = 0x01;
constexpr int HAS_RESULTS = 0x02;
constexpr int HAS_OPERANDS = 0x04;
constexpr int HAS_SUCCESSORS = 0x08;
constexpr int HAS_REGIONS = 0x10;
constexpr int HAS_USE_ORDERS = 0x20;
constexpr int HAS_PROPERTIES = 0x40;
constexpr int KNOWN_MASK_BITS = 0x7f;

/* The range of value numbers that a region has not yet assigned. */
struct numbering {
    size_t next, end;
};

static void define_values(struct decoder *decoder, const struct cursor *cursor,
                          struct numbering *numbering, struct mlir_value *values, size_t count)
{
    if (count > numbering->end - numbering->next)
        mlir_fail_at(decoder->file, cursor->position,
                     "a region defines more values than it declares");
    for (size_t i = 0; i < count; i++)
        decoder->values.items[numbering->next++] = &values[i];
}

/* Skips use-list orders, which do not affect semantics. */
static void skip_use_orders(struct cursor *cursor, size_t value_count)
{
    for (size_t order_count = value_count > 1 ? read_count(cursor) : 1; order_count > 0;
         order_count--) {
        if (value_count > 1)
            read_varint(cursor);
        for (size_t remaining = check_count(cursor, read_flagged_varint(cursor, &(bool){false}));
             remaining > 0; remaining--)
            read_varint(cursor);
    }
}

static void decode_results(struct decoder *decoder, struct cursor *cursor,
                           struct mlir_operation *operation)
{
    operation->result_count = (uint32_t)read_count(cursor);
    operation->results = NX_NEW(decoder->file->scratch, struct mlir_value, operation->result_count);
    for (size_t i = 0; i < operation->result_count; i++) {
        operation->results[i].shape =
            mlir_type_to_shape(decoder->file, operation->position, mlir_read_type(decoder, cursor));
        operation->results[i].operation = operation;
    }
}

static void decode_operands(struct decoder *decoder, struct cursor *cursor,
                            struct mlir_operation *operation)
{
    operation->operand_count = (uint32_t)read_count(cursor);
    operation->operands =
        NX_NEW(decoder->file->scratch, struct mlir_value *, operation->operand_count);
    for (size_t i = 0; i < operation->operand_count; i++) {
        size_t number = check_index(cursor, read_varint(cursor),
                                    decoder->values.count - decoder->first_value, "value");
        operation->operands[i] = decoder->values.items[decoder->first_value + number];
        if (!operation->operands[i])
            mlir_fail_at(decoder->file, operation->position,
                         "operand %zu of %s is not defined before this use", i,
                         operation->definition->name);
    }
}

static void decode_block(struct decoder *decoder, struct cursor *cursor, struct mlir_region *region,
                         struct numbering numbering);

static void decode_region(struct decoder *decoder, struct cursor *cursor,
                          struct mlir_region *region)
{
    uint64_t block_count = read_varint(cursor);
    if (block_count == 0)
        return;
    if (block_count > 1)
        mlir_fail_at(decoder->file, cursor->position,
                     "expected a region to have one block, found multiple blocks");
    size_t outer_value_count = decoder->values.count, count = read_count(cursor);
    for (size_t i = 0; i < count; i++)
        NX_PUSH(decoder->file->scratch, &decoder->values, nullptr);
    mlir_charge_budget(decoder->file, cursor->position, count, sizeof(void *));
    decode_block(decoder, cursor, region,
                 (struct numbering){outer_value_count, outer_value_count + count});
    decoder->values.count = outer_value_count;
}

static void decode_regions(struct decoder *decoder, struct cursor *cursor,
                           struct mlir_operation *operation)
{
    bool is_isolated;
    operation->region_count =
        (uint32_t)check_count(cursor, read_flagged_varint(cursor, &is_isolated));
    mlir_charge_budget(decoder->file, cursor->position, operation->region_count,
                       sizeof(struct mlir_region));
    operation->regions =
        NX_NEW(decoder->file->scratch, struct mlir_region, operation->region_count);
    mlir_check_depth(decoder->file, operation->position, ++decoder->region_depth,
                     STABLEHLO_MAX_REGION_DEPTH, "regions");
    size_t first_value = decoder->first_value;
    if (is_isolated)
        decoder->first_value = decoder->values.count;

    bool is_nested = is_isolated && decoder->version >= MIN_VERSION_NESTED_SECTIONS;
    enum section_id id = SECTION_IR;
    struct cursor nested = is_nested ? mlir_read_section(decoder, cursor, &id) : (struct cursor){0};
    if (id != SECTION_IR)
        mlir_fail_at(decoder->file, nested.position,
                     "expected a section of operations, found section %d", id);
    for (size_t i = 0; i < operation->region_count; i++)
        decode_region(decoder, is_nested ? &nested : cursor, &operation->regions[i]);
    mlir_expect_end(&nested, "a region");
    decoder->first_value = first_value;
    decoder->region_depth--;
}

static struct mlir_operation *decode_operation(struct decoder *decoder, struct cursor *cursor)
{
    struct mlir_operation *operation = NX_NEW(decoder->file->scratch, struct mlir_operation, 1);
    operation->position = cursor->position;
    struct operation_name *name =
        &decoder->names
             .items[check_index(cursor, read_varint(cursor), decoder->names.count, "operator")];
    if (!name->definition)
        mlir_resolve_name(decoder, operation->position, name);
    operation->definition = name->definition;
    uint8_t encoding_mask = read_byte(cursor);
    if (encoding_mask & (HAS_SUCCESSORS | ~KNOWN_MASK_BITS))
        mlir_fail_at(
            decoder->file, operation->position,
            "%s: encoding mask 0x%02x has successors or unknown bits (supported bits: 0x%02x)",
            name->definition->name, encoding_mask, KNOWN_MASK_BITS & ~HAS_SUCCESSORS);
    operation->metadata = mlir_read_location(decoder, cursor);
    const struct mlir_attribute *dictionary =
        encoding_mask & HAS_ATTRIBUTES ? mlir_read_attribute(decoder, cursor) : nullptr;
    if (encoding_mask & HAS_PROPERTIES) {
        size_t index =
            check_index(cursor, read_varint(cursor), decoder->properties.count, "property");
        mlir_decode_properties(decoder, &decoder->properties.items[index], name, operation);
    }
    if (dictionary)
        mlir_add_dictionary(decoder, dictionary, operation);
    if (encoding_mask & HAS_RESULTS)
        decode_results(decoder, cursor, operation);
    if (encoding_mask & HAS_OPERANDS)
        decode_operands(decoder, cursor, operation);
    if (encoding_mask & HAS_USE_ORDERS)
        skip_use_orders(cursor, operation->result_count);
    if (encoding_mask & HAS_REGIONS)
        decode_regions(decoder, cursor, operation);
    return operation;
}

static void decode_arguments(struct decoder *decoder, struct cursor *cursor,
                             struct mlir_region *region)
{
    size_t count = region->argument_count = read_count(cursor);
    region->arguments = NX_NEW(decoder->file->scratch, struct mlir_value, count);
    region->argument_metadata = NX_NEW(decoder->file->scratch, const struct hlo_origin *, count);
    for (size_t i = 0; i < count; i++) {
        mlir_position position = cursor->position;
        bool has_location = true;
        uint64_t type = decoder->version >= MIN_VERSION_OPTIONAL_LOCATIONS
                            ? read_flagged_varint(cursor, &has_location)
                            : read_varint(cursor);
        region->arguments[i].shape =
            mlir_type_to_shape(decoder->file, position, mlir_get_type(decoder, cursor, type));
        if (has_location)
            region->argument_metadata[i] = mlir_read_location(decoder, cursor);
    }
    if (decoder->version >= MIN_VERSION_USE_ORDERS && read_byte(cursor))
        skip_use_orders(cursor, count);
}

static void decode_block(struct decoder *decoder, struct cursor *cursor, struct mlir_region *region,
                         struct numbering numbering)
{
    bool has_arguments;
    size_t count = check_count(cursor, read_flagged_varint(cursor, &has_arguments));
    if (has_arguments)
        decode_arguments(decoder, cursor, region);
    define_values(decoder, cursor, &numbering, region->arguments, region->argument_count);
    for (size_t i = 0; i < count; i++) {
        struct mlir_operation *operation = decode_operation(decoder, cursor);
        define_values(decoder, cursor, &numbering, operation->results, operation->result_count);
        mlir_append_operation(region, operation);
    }
}

struct mlir_region mlir_decode_module(struct mlir_file *file, struct nx_bytes bytecode)
{
    struct decoder decoder = mlir_decoder_new(file, bytecode);
    struct mlir_region top_region = {0};
    decode_block(&decoder, &decoder.ir, &top_region, (struct numbering){0});
    mlir_expect_end(&decoder.ir, "the module");
    return top_region;
}
