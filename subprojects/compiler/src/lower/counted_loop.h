/* Loops over one dimension, for expansions whose size must not grow with it. */
#pragma once

#include "lower/math.h"

/* Emits one iteration, and updates the `values` that it changes. `step` is an s64 scalar that
 * counts from 0. */
typedef void opt_loop_body(struct hlo_builder *b, struct hlo_instruction *step,
                           struct hlo_instruction **values, const void *context);

/* Emits a loop of `trip_count` iterations, and replaces `values` with its results. */
void opt_emit_counted_loop(struct hlo_builder *b, int64_t trip_count,
                           struct hlo_instruction **values, size_t count, opt_loop_body *body,
                           const void *context);

/* Returns the slice of `x` at `index` along `axis`. That axis is retained with size 1. */
struct hlo_instruction *opt_emit_dynamic_slice(struct hlo_builder *b, struct hlo_instruction *x,
                                               size_t axis, struct hlo_instruction *index);
/* Returns `x` with the slice at `index` along `axis` replaced by `slice`. */
struct hlo_instruction *opt_emit_dynamic_update(struct hlo_builder *b, struct hlo_instruction *x,
                                                size_t axis, struct hlo_instruction *index,
                                                struct hlo_instruction *slice);
