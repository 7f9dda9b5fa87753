/* Element types and layouts at the boundary with PJRT. */
#pragma once

#include "hlo/shape.h"

/* Returns NX_INVALID unless `number` is a PJRT_Buffer_Type of arrays. */
enum nx_type pjrt_number_to_type(int32_t number);
/* Returns 0 if PJRT has no number for `type`. */
int32_t pjrt_type_to_number(enum nx_type type);

/* Both convert `count` elements in place. NumPy ignores the unused bits of a byte, and takes any
 * nonzero byte as true; the engine requires the forms in tensor/type.h. */
void pjrt_import_elements(enum nx_type type, void *data, size_t count);
void pjrt_export_elements(enum nx_type type, void *data, size_t count);

/* Returns the row-major layout, which every array has. A PJRT layout object is its static text,
 * such as "{1,0}". `rank` must not exceed HLO_MAX_RANK. */
const char *pjrt_get_row_major_layout(size_t rank);
[[nodiscard]] bool pjrt_check_rank(size_t rank, struct nx_error *error);
