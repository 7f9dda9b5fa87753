/* Element types. In memory every tensor is dense, row-major and little-endian. A pred is a byte
 * holding 0 or 1. A type under 8 bits takes a byte, sign-extended if it is a signed integer. */
#pragma once

#include <stddef.h>

enum nx_type {
#define X(id, ...) NX_##id,
#include "tensor/types.def"
#undef X
    NX_TYPE_COUNT
};

enum nx_type_class {
    NX_CLASS_NONE,
    NX_CLASS_PRED,
    NX_CLASS_SIGNED,
    NX_CLASS_UNSIGNED,
    NX_CLASS_FLOAT,
    NX_CLASS_COMPLEX,
    NX_CLASS_UNKNOWN,
};

struct nx_type_info {
    const char *name;
    int xla_number;
    enum nx_type_class class;
    unsigned bits, bytes;
};

extern const struct nx_type_info nx_types[NX_TYPE_COUNT];

/* Both return NX_INVALID if no type matches. */
enum nx_type nx_find_type_by_name(const char *name, size_t length);
enum nx_type nx_find_type_by_xla_number(int xla_number);

static inline bool nx_is_float(enum nx_type type)
{
    return nx_types[type].class == NX_CLASS_FLOAT;
}

static inline bool nx_is_integer(enum nx_type type)
{
    return nx_types[type].class == NX_CLASS_SIGNED || nx_types[type].class == NX_CLASS_UNSIGNED;
}

static inline bool nx_is_complex(enum nx_type type)
{
    return nx_types[type].class == NX_CLASS_COMPLEX;
}
