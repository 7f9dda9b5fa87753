#include "binary/elements.h"

#include <string.h>

unsigned hlo_get_element_field(enum nx_type type)
{
    /* The field number of any other type equals its XLA type number. */
    static const unsigned legacy_fields[NX_TYPE_COUNT] = {
        [NX_PRED] = 2, [NX_U8] = 3,    [NX_S32] = 4,  [NX_S64] = 5,  [NX_U32] = 6,
        [NX_U64] = 7,  [NX_F32] = 8,   [NX_F64] = 9,  [NX_F16] = 11, [NX_C64] = 12,
        [NX_S8] = 15,  [NX_BF16] = 13, [NX_U16] = 16, [NX_S16] = 17, [NX_C128] = 18,
    };
    return legacy_fields[type] ? legacy_fields[type] : (unsigned)nx_types[type].xla_number;
}

bool hlo_has_varint_elements(enum nx_type type)
{
    return type == NX_PRED || (nx_is_integer(type) && nx_types[type].bits >= 32);
}

void *hlo_reorder_elements(struct nx_arena *arena, const struct hlo_shape *shape, const void *data,
                           bool to_row_major)
{
    size_t width = nx_types[shape->type].bytes, count = hlo_count_elements(shape);
    char *copy = nx_alloc(arena, count, width);
    int64_t strides[HLO_MAX_RANK], index[HLO_MAX_RANK] = {0}, logical = 0;
    hlo_compute_strides(shape, strides);
    for (size_t stored = 0; stored < count; stored++) {
        size_t from = to_row_major ? stored : (size_t)logical;
        size_t to = to_row_major ? (size_t)logical : stored;
        memcpy(copy + to * width, (const char *)data + from * width, width);
        for (size_t i = 0; i < shape->rank; i++) {
            int64_t axis = shape->layout[i];
            logical += strides[axis];
            if (++index[axis] < shape->dims[axis])
                break;
            logical -= strides[axis] * shape->dims[axis];
            index[axis] = 0;
        }
    }
    return copy;
}
