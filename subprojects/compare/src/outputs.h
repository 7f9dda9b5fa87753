/* Applies the tolerance to the outputs of a run. */
#pragma once

#include "graph.h"

/* Compares each of `actual` with the same one of `reference`. Returns true if all of them pass. */
bool compare_evaluate_outputs(const struct compare_session *session, const void *const *actual,
                              void *const *reference, struct compare_output *outputs);
/* Sets `passed` and `outputs` of the report from `cast_outputs`. */
void compare_report_outputs(struct compare_session *session);
/* Returns the largest `error_ratio` of `cast_outputs`. */
double compare_compute_error_ratio(const struct compare_session *session);
