#include "tensor/type.h"

#include <string.h>

const struct nx_type_info nx_types[NX_TYPE_COUNT] = {
#define X(id, name, number, class, bits, bytes) {name, number, NX_CLASS_##class, bits, bytes},
#include "tensor/types.def"
#undef X
};

enum nx_type nx_find_type_by_name(const char *name, size_t length)
{
    for (enum nx_type type = 0; type < NX_TYPE_COUNT; type++)
        if (strlen(nx_types[type].name) == length && memcmp(nx_types[type].name, name, length) == 0)
            return type;
    return NX_INVALID;
}

enum nx_type nx_find_type_by_xla_number(int xla_number)
{
    switch (xla_number) {
#define X(id, name, number, ...)                                                                   \
    case number:                                                                                   \
        return NX_##id;
#include "tensor/types.def"
#undef X
    default:
        return NX_INVALID;
    }
}
