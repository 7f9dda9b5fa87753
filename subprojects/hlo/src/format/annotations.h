/* Structured attributes that only other compilers interpret. The IR stores each as a list of
 * integers; the text and binary formats share these conversions. */
#pragma once

#include "hlo/reading.h"

/* Appends `alias` to a value of HLO_ATTR_OUTPUT_ALIASES. `alias.parameter` is an operand index. */
void hlo_add_output_alias(struct nx_arena *arena, hlo_int_list *list, struct hlo_alias alias);
/* Removes the first alias from `remaining`. Returns false if `remaining` is empty. */
bool hlo_read_next_output_alias(struct hlo_ints *remaining, struct hlo_alias *alias);

/* Appends the layout of each leaf, for HLO_ATTR_OPERAND_LAYOUTS. */
void hlo_add_layouts(struct nx_arena *arena, hlo_int_list *list, const struct hlo_shape *shape);
/* Returns `shape` with the first layouts of `remaining`, and removes them from `remaining`. */
const struct hlo_shape *hlo_apply_next_layouts(struct nx_arena *arena,
                                               const struct hlo_shape *shape,
                                               struct hlo_ints *remaining);

/* The value of HLO_ATTR_TOLERANCE. */
struct hlo_tolerance {
    double atol, rtol;
    int64_t ulps;
};
