/* Access to the members of a protobuf-c message by field number, for table-driven code. */
#pragma once

#include "format/attribute_specs.h"

#include <protobuf-c/protobuf-c.h>

struct member {
    const ProtobufCFieldDescriptor *field;
    void *value;   /* for a repeated field, the address of the array pointer */
    size_t *count; /* NULL unless the field is repeated */
};

static inline struct member get_member(void *message, const ProtobufCFieldDescriptor *field)
{
    char *base = message;
    bool repeated = field->label == PROTOBUF_C_LABEL_REPEATED;
    return (struct member){field, base + field->offset,
                           repeated ? (size_t *)(base + field->quantifier_offset) : nullptr};
}

/* `message` must have a field with this `number`. */
static inline struct member find_member(void *message, unsigned number)
{
    const ProtobufCMessageDescriptor *descriptor = ((ProtobufCMessage *)message)->descriptor;
    return get_member(message, protobuf_c_message_descriptor_get_field(descriptor, number));
}

/* The field number of the dimension list, which is the only field of Window and Padding. */
constexpr int WRAPPED_DIMENSIONS = 1;

static inline bool is_dimension_wrapper(const ProtobufCMessageDescriptor *descriptor)
{
    return descriptor->n_fields == 1 && descriptor->fields[0].type == PROTOBUF_C_TYPE_MESSAGE;
}
