/* The MLIR bytecode reader. It indexes the tables first, and decodes each entry lazily, because
 * entries reference one another in any order. */
#pragma once

#include "bytecode/cursor.h"
#include "mlir/operation.h"

/* The first bytecode version that has each feature. */
constexpr int MIN_VERSION_DIALECT_VERSIONS = 1;
constexpr int MIN_VERSION_NESTED_SECTIONS = 2;
constexpr int MIN_VERSION_USE_ORDERS = 3;
constexpr int MIN_VERSION_OPTIONAL_LOCATIONS = 4;
constexpr int MIN_VERSION_PROPERTIES = 5;
constexpr int MAX_BYTECODE_VERSION = 6;

enum dialect {
    DIALECT_BUILTIN,
    DIALECT_CHLO,
    DIALECT_QUANT,
    DIALECT_SDY,
    DIALECT_STABLEHLO,
    DIALECT_VHLO,
    DIALECT_OTHER,
};

/* An attribute, a location or a type. */
struct entry {
    struct nx_bytes bytes;
    const void *decoded;
    enum dialect dialect : 8;
    bool is_text;
    bool is_location; /* `decoded` points to a location's metadata */
};

struct operation_name {
    struct nx_bytes dialect, name;
    bool is_registered; /* if false, the producer stored the properties as a dictionary */
    /* Resolved at the first use. */
    const struct mlir_operator *definition;
    const char *layouts;
    bool is_versioned;
};

/* Operations with equal properties share one entry. */
struct properties {
    struct nx_bytes bytes;
    const struct operation_name *decoded_for;
    struct mlir_entries decoded;
};

struct decoder {
    struct mlir_file *file;
    mlir_position start; /* start of the bytecode, which may be embedded in the file */
    uint64_t version;
    struct cursor ir;
    NX_LIST(struct nx_bytes) strings, dialects;
    NX_LIST(struct properties) properties;
    NX_LIST(struct operation_name) names;
    NX_LIST(struct entry) attributes, types;
    NX_LIST(struct mlir_blob) resources;
    size_t depth, region_depth;
    struct nx_map *operators;
    /* The values of the open regions. Operand indices are relative to `first_value`. */
    NX_LIST(struct mlir_value *) values;
    size_t first_value;
};

/* ---- sections.c ---- */

struct decoder mlir_decoder_new(struct mlir_file *file, struct nx_bytes bytecode);
struct cursor mlir_read_section(const struct decoder *decoder, struct cursor *cursor,
                                enum section_id *id);
struct nx_bytes mlir_read_string(const struct decoder *decoder, struct cursor *cursor);

/* ---- entries.c ---- */

const struct mlir_attribute *mlir_get_attribute(struct decoder *decoder,
                                                const struct cursor *cursor, uint64_t index);
const struct mlir_attribute *mlir_read_attribute(struct decoder *decoder, struct cursor *cursor);
/* Returns nullptr if the attribute is absent. */
const struct mlir_attribute *mlir_read_optional_attribute(struct decoder *decoder,
                                                          struct cursor *cursor);
/* Reads a count, then that many attributes. */
const struct mlir_attribute *mlir_read_attribute_list(struct decoder *decoder,
                                                      struct cursor *cursor);
const struct mlir_type *mlir_get_type(struct decoder *decoder, const struct cursor *cursor,
                                      uint64_t index);
const struct mlir_type *mlir_read_type(struct decoder *decoder, struct cursor *cursor);
const struct hlo_origin *mlir_read_location(struct decoder *decoder, struct cursor *cursor);

/* ---- attributes.c and types.c. Each decodes one entry; an opaque attribute yields nullptr.
 * ---- */

const struct mlir_attribute *mlir_decode_attribute(struct decoder *decoder, struct cursor *cursor,
                                                   enum dialect dialect);
const struct mlir_type *mlir_decode_type(struct decoder *decoder, struct cursor *cursor,
                                         enum dialect dialect);

/* ---- properties.c ---- */

void mlir_resolve_name(struct decoder *decoder, mlir_position position,
                       struct operation_name *name);
/* Initializes the attributes of `operation` from `properties`. */
void mlir_decode_properties(struct decoder *decoder, struct properties *properties,
                            const struct operation_name *name, struct mlir_operation *operation);
void mlir_add_dictionary(struct decoder *decoder, const struct mlir_attribute *dictionary,
                         struct mlir_operation *operation);

/* ---- operations.c ---- */

struct mlir_region mlir_decode_module(struct mlir_file *file, struct nx_bytes bytecode);
