/* The analyses that follow the search for the casts. Each sets its own fields of the report. */
#pragma once

#include "graph.h"

/* Finds an operand or result of `cast` that its format cannot represent. */
[[nodiscard]] bool compare_find_range_errors(struct compare_session *session,
                                             const struct compare_value *cast,
                                             struct nx_error *error);

/* Returns true if the cast of `value` changes a constant that it reads. */
bool compare_reads_altered_constant(const struct compare_value *value);
/* Lists each constant that `cast` reads, and whose rounding alone causes a mismatch. */
[[nodiscard]] bool compare_measure_constants(struct compare_session *session,
                                             const struct compare_value *cast,
                                             struct nx_error *error);
/* Lists the scalar constants that a cast rounds to 0 or 1, which disables an epsilon or a decay. */
void compare_list_degenerate_constants(struct compare_session *session);
