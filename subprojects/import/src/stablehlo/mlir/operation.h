/* The parsed module that the text and bytecode readers produce, and the operator table that they
 * share with the lowering. A value is defined before its uses, and a region has one block. */
#pragma once

#include "base/map.h"
#include "mlir/attribute.h"

struct mlir_value {
    const struct hlo_shape *shape;
    struct mlir_operation *operation; /* nullptr for a region argument */
    struct hlo_instruction *lowered;
    const struct mlir_region
        *captured_by; /* owner of the last capture list that included this value */
};

struct mlir_region {
    size_t argument_count;
    struct mlir_value *arguments;
    const struct hlo_origin **argument_metadata;
    struct mlir_operation *first, *last;
};

struct mlir_operation {
    const struct mlir_operator *definition;
    mlir_position position;
    const struct hlo_origin *metadata; /* may be nullptr */
    const char *name;                  /* the name of its lowered instructions */
    uint32_t operand_count, result_count, region_count;
    struct mlir_value **operands;
    struct mlir_value *results;
    struct mlir_region *regions;
    struct mlir_entries attributes;
    struct mlir_operation *next;
};

/* The custom assembly format that follows an operator's name. text/syntax.c has each grammar. */
enum mlir_syntax {
    SYNTAX_DEFAULT,
    SYNTAX_BARRIER,
    SYNTAX_CALL,
    SYNTAX_COMPARE,
    SYNTAX_COMPOSITE,
    SYNTAX_CONSTANT,
    SYNTAX_CONVOLUTION,
    SYNTAX_FUNCTION,
    SYNTAX_MANUAL,
    SYNTAX_MESH,
    SYNTAX_MODULE,
    SYNTAX_PRECISION,
    SYNTAX_REDUCE,
    SYNTAX_RETURN,
    SYNTAX_SCAN,
    SYNTAX_SHARDED,
    SYNTAX_SLICE,
    SYNTAX_TOP_K,
    SYNTAX_TUPLE_ELEMENT,
    SYNTAX_WHILE,
};

enum mlir_field_form {
    FIELD_CUSTOM, /* read by the operator's lowering function */
    FIELD_INTEGER,
    FIELD_INTEGER_OR_ZERO,
    FIELD_LIST, /* a single integer is accepted as a list */
    FIELD_LIST_OR_EMPTY,
    FIELD_REAL,
};

/* An attribute that has a keyword in the custom assembly format, or that is copied unchanged to the
 * instruction. */
struct mlir_field {
    const char *name;
    const char *keyword; /* two fields with one keyword are written `keyword = first x second` */
    enum mlir_field_form form;
    enum hlo_attribute_key key;
};

struct lowering;
typedef void mlir_lowering(struct lowering *lowering);

struct mlir_operator {
    const char *name;
    mlir_lowering *lower;
    int operand_count, result_count, region_count; /* each may be HLO_ANY */
    enum hlo_opcode opcode; /* for lowering functions shared by several operators */
    enum mlir_syntax syntax;
    const struct mlir_field *fields; /* terminated by a field with a null name */
    /* The property names, which bytecode omits, in sorted order. `?` marks an optional property,
     * and `|` separates the layouts of different releases. */
    const char *properties;
    /* The layouts of VHLO's _v1, _v2 and so on, if they differ from `properties`. */
    const char *versions;
};

/* Returns nullptr if no operator is called `name`. `cache` memoizes lookups. */
[[nodiscard]] const struct mlir_operator *mlir_find_operator(struct nx_map *cache,
                                                             struct nx_bytes name);
[[noreturn]] void mlir_reject_operator(struct mlir_file *file, mlir_position position,
                                       struct nx_bytes name);

static inline void mlir_append_operation(struct mlir_region *region,
                                         struct mlir_operation *operation)
{
    *(region->last ? &region->last->next : &region->first) = operation;
    region->last = operation;
}
