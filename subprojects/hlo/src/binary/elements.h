/* How a LiteralProto stores its elements. */
#pragma once

#include "hlo/shape.h"

/* Returns the number of the LiteralProto field that stores elements of `type`. */
unsigned hlo_get_element_field(enum nx_type type);
/* Returns true if elements of `type` are varints, and false if they are little-endian bytes. */
bool hlo_has_varint_elements(enum nx_type type);

/* Returns a copy of `data`, reordered from the layout of `shape` to row-major, or the reverse. */
void *hlo_reorder_elements(struct nx_arena *arena, const struct hlo_shape *shape, const void *data,
                           bool to_row_major);
