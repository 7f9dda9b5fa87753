/* Builds and executes variants of the model: uncast, cast, or with only some of the casts. */
#pragma once

#include "probes.h"

struct compare_variant {
    const char *purpose; /* for the progress line */
    struct opt_settings settings;
    /* If `cast_count` is not 0, every other value is exempt from auto-cast. */
    const struct compare_value *const *casts;
    size_t cast_count;
    /* If set, this constant is replaced with `constant_data`. */
    const struct compare_value *constant;
    const void *constant_data;
    const struct compare_probes *probes; /* may be null */
};

struct compare_variant compare_make_cast_variant(const struct compare_session *session,
                                                 const char *purpose);
struct compare_variant compare_make_reference_variant(const struct compare_session *session,
                                                      const char *purpose);

/* Executes the lowered `module`. `observer` may be null. */
[[nodiscard]] bool compare_execute_module(struct compare_session *session,
                                          const struct hlo_module *module,
                                          const struct compare_variant *variant,
                                          const struct rt_observer *observer, void **outputs,
                                          struct nx_error *error);
[[nodiscard]] bool compare_execute_variant(struct compare_session *session,
                                           const struct compare_variant *variant, void **outputs,
                                           struct nx_error *error);
/* Executes `variant`, and sets `*error_ratio` to the largest one of its outputs. */
[[nodiscard]] bool compare_measure_variant(struct compare_session *session,
                                           const struct compare_variant *variant,
                                           double *error_ratio, struct nx_error *error);
