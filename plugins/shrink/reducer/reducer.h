/* Finds a small module that has the same failure as a large one. The caller's oracle defines the
 * failure. One evaluation may take minutes, so the search minimizes their number. It is
 * deterministic: the same results lead to the same candidates. */
#pragma once

#include "base/activity.h"
#include "hlo/ir.h"

/* A verified module and its serialization, valid only during the call that receives it. */
struct shrink_candidate {
    const struct hlo_module *module;
    struct nx_bytes bytes;
};

constexpr int SHRINK_MAX_BATCH_SIZE = 64;
#define SHRINK_STOP SIZE_MAX

struct shrink_oracle {
    /* Returns the index of the first candidate that still fails, `count` if none does, or
     * SHRINK_STOP. The search continues from that candidate, which may temporarily be larger than
     * the previous one. */
    size_t (*first_failing)(void *context, const struct shrink_candidate *candidates, size_t count);
    void *context;
    size_t batch_size;                  /* candidates per call: 1 to SHRINK_MAX_BATCH_SIZE */
    const struct nx_activity *activity; /* notified of each step; may be NULL */
    /* Set if the search left instructions untested because its gains became too small. May be NULL.
     */
    bool *has_stopped_early;
};

/* `module` must be verified and failing. `reported_name` is the instruction that the error message
 * names, or NULL; it may be ambiguous. Returns the last failing module, allocated in `arena`. */
const struct hlo_module *shrink_module(struct nx_arena *arena, const struct hlo_module *module,
                                       const char *reported_name,
                                       const struct shrink_oracle *oracle);

/* Returns a copy without names, source locations or the values of large constants. Every
 * instruction keeps its index. Without `keeps_small_constants`, only scalars keep their values: use
 * that for the result of a search, which may have reduced a weight to a few elements. */
struct hlo_module *shrink_anonymize(struct nx_arena *arena, const struct hlo_module *original,
                                    bool keeps_small_constants);
