/* Stores samples of the reference's values in bounded memory, and compares another run with them.
 */
#pragma once

#include "graph.h"

struct compare_recording;

struct compare_measurement {
    /* Over the samples, except that `actual` and `reference` cover the entire value. */
    struct nx_difference difference;
    double error; /* relative, in Euclidean norms, over the finite samples that are no mask */
    bool has_lost_integers; /* the reference has only integers, and some of them changed */
};

/* `is_probed` is indexed by value, and determines the number of samples of each. */
struct compare_recording *compare_recording_new(struct nx_arena *arena,
                                                const struct compare_session *session,
                                                const bool *is_probed);
/* `stats` are those of `data`. Returns false if the memory limit is reached. */
bool compare_record_value(struct compare_recording *recording, const struct compare_value *value,
                          const struct compare_position *position, const void *data,
                          const struct nx_tensor_stats *stats);
/* Returns false if the reference has no record of `value` at `position`. */
[[nodiscard]] bool compare_measure_value(struct compare_recording *recording,
                                         const struct compare_value *value,
                                         const struct compare_position *position, const void *data,
                                         const struct nx_tensor_stats *stats,
                                         struct compare_measurement *out);

static inline struct nx_tensor_stats compare_compute_stats(const struct compare_value *value,
                                                           const void *data)
{
    const struct hlo_shape *shape = value->instruction->shape;
    return nx_compute_tensor_stats(shape->type, data, hlo_count_elements(shape));
}
