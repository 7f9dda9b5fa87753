/* The schema that maps names in protobuf's text format to wire numbers. Each table ends with an
 * entry whose name is null. */
#pragma once

enum textproto_kind {
    TEXTPROTO_SKIPPED,
    TEXTPROTO_INTEGER,
    TEXTPROTO_FLOAT,
    TEXTPROTO_DOUBLE,
    TEXTPROTO_BYTES,
    TEXTPROTO_ENUM,
    TEXTPROTO_ELEMENT_TYPE, /* XLA's PrimitiveType, whose names are in tensor/types.def */
    TEXTPROTO_MESSAGE,
    TEXTPROTO_INSTRUCTION, /* a message whose unknown fields, at any depth, are unknown attributes
                            */
    TEXTPROTO_DESCRIPTION, /* a message within an instruction whose unknown fields are ignored */
};

struct textproto_enumerator {
    const char *name;
    int value;
};

struct textproto_field {
    const char *name;
    unsigned number;
    enum textproto_kind kind;
    union {
        const struct textproto_field *fields;
        const struct textproto_enumerator *enumerators;
    };
};

extern const struct textproto_field *const textproto_module_fields;
extern const struct textproto_field textproto_wrapper_fields[];
