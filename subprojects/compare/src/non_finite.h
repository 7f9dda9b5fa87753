/* Tracks, during one execution, the origin of each value's NaNs and infinities. */
#pragma once

#include "graph.h"

struct compare_origin {
    const struct compare_value *value; /* null if there is none */
    struct compare_position position;
    size_t sequence; /* execution order; 0 for an input */
    bool is_mask;    /* an infinity that the model states, rather than computes */
};

struct compare_tracker;

/* `is_cast` states whether the tracked run applies the casts. */
struct compare_tracker *compare_tracker_new(struct nx_arena *arena,
                                            const struct compare_session *session, bool is_cast);
/* Must receive every execution of every traced value, in order. `stats` are those of `data`. */
void compare_track_value(struct compare_tracker *tracker, const struct compare_value *value,
                         const struct compare_position *position, const void *data,
                         const struct nx_tensor_stats *stats);
/* Returns the origin of the non-finite numbers in the latest values of `producers`, preferring a
 * NaN to an infinity, and any other infinity to a mask. */
struct compare_origin compare_find_origin(struct compare_tracker *tracker,
                                          const struct compare_producers *producers, size_t rank);
