/* The summary of a run's results, as text or as JSON. */
#pragma once

#include "support/io/inputs.h"
#include "tensor/compare.h"

struct summary {
    const struct engine_program *program;
    const struct inputs *inputs;
    const char *directory; /* NULL if the outputs were not written */
    double seconds;        /* of one execution */
    int64_t repeat;
    struct nx_tolerance tolerance;

    /* summary_measure() fills these, rank by rank. */
    size_t count;
    struct nx_tensor_stats *stats;
    struct nx_difference *differences; /* NULL without --expect */
    size_t unverified_count;           /* outputs that match, but are only NaN on random inputs */
    size_t non_finite, mismatched;     /* output counts */
};

/* `expected` may be NULL. */
void summary_measure(struct nx_arena *arena, struct summary *summary, void *const *results,
                     const void *const *expected);
[[nodiscard]] bool summary_print(struct nx_arena *arena, const struct summary *summary,
                                 struct nx_error *error);
[[nodiscard]] bool summary_print_json(struct nx_arena *arena, const struct summary *summary,
                                      struct nx_error *error);
