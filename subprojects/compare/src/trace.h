/* Probes every computed value in both runs, and finds where the error jumps. */
#pragma once

#include "non_finite.h"

/* One execution of a value whose error is notable. */
struct compare_event {
    const struct compare_value *value; /* null if there is none */
    struct compare_position position;
    struct nx_difference difference;
};

struct compare_value_trace {
    size_t execution_count; /* in the reference */
    size_t sequence;        /* order of the first execution, from 1 */
    double reference_peak;
    double max_error;
    bool has_lost_integers;
    /* The ratio of the value's error to that of its operands, or 0 if it is small. */
    double jump;
    struct compare_event jump_event;
    /* At the first execution with more non-finite numbers than the reference; otherwise zero. */
    struct nx_difference non_finite_difference;
    /* The origin of an infinity that the value absorbs at `jump_event`, as rsqrt does. */
    struct compare_origin absorbed;
};

struct compare_trace {
    struct compare_value_trace *values; /* by value index */
    double flops;                       /* an estimate for one execution */
    /* The earliest origins of non-finite outputs. The second is only for those that differ. */
    struct compare_origin reference_origin, cast_origin;
    struct compare_event first_outside; /* the first value with a finite number outside tolerance */

    struct compare_recording *recording; /* null if the outputs match */
};

/* Traces the reference and, on a mismatch, the cast run. Sets `session->trace`. */
[[nodiscard]] bool compare_trace_runs(struct compare_session *session, struct nx_error *error);
/* Finds the first value that is outside the tolerance if `cast` is the only cast. */
[[nodiscard]] bool compare_trace_single_cast(struct compare_session *session,
                                             const struct compare_value *cast,
                                             struct compare_event *out, struct nx_error *error);
/* Returns the FLOPs of all executions of `value`, or 0 if it is no matmul. */
double compare_count_matmul_flops(const struct compare_session *session,
                                  const struct compare_value *value);
