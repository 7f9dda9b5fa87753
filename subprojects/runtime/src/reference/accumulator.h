/* Per-lane accumulators for reduce and reduce-window, with any combiner and any number of input
 * arrays. Offsets and strides count elements of the instruction's inputs or results. */
#pragma once

#include "reference/fold.h"
#include "reference/loops.h"
#include "reference/space.h"
#include "reference/vectorized.h"

constexpr int RT_LANES = 1024;

struct rt_combiner {
    size_t arity;
    struct rt_combiner_array *arrays;
    const struct rt_reducer *fold;                     /* NULL if `vectorized` is used */
    const struct rt_vectorized *vectorized;            /* NULL if `fold` is used */
    struct rt_elementwise widen, to_total, from_total; /* for `fold`; `widen.run` may be NULL */
    size_t vectorized_scratch, cost;
    size_t levels, counts_offset; /* levels of partial totals; scratch offset of their counts */
    struct rt_thread_scratch scratch;
};

/* Fills `combiner` for `instruction`, whose operands are the inputs followed by their initial
 * values. Each lane will accumulate at most `max_length` elements. */
[[nodiscard]] bool rt_combiner_prepare(struct rt_setup *setup,
                                       const struct hlo_instruction *instruction, size_t max_length,
                                       struct rt_combiner *combiner, size_t *scratch_bytes);
unsigned rt_combiner_get_thread_count(const struct rt_combiner *combiner, unsigned available);

/* The accumulator lanes of one thread. */
struct rt_accumulator {
    const struct rt_combiner *combiner;
    const struct rt_call *call;
    char *scratch;
};

static inline struct rt_accumulator rt_make_accumulator(const struct rt_combiner *combiner,
                                                        const struct rt_call *call, unsigned thread)
{
    return (struct rt_accumulator){combiner, call,
                                   rt_get_thread_scratch(call, combiner->scratch, thread)};
}

/* Sets the first `count` lanes to the initial value. */
void rt_accumulator_start(const struct rt_accumulator *self, size_t count);
/* For each of `rows` rows, accumulates element i of `input` into lane `first_lane` + i. */
void rt_accumulate_rows(const struct rt_accumulator *self, size_t first_lane,
                        struct rt_strided_range input, size_t rows, ptrdiff_t row_stride);
/* Accumulates the `count` contiguous input elements at `offset` into `lane`. */
void rt_accumulate_range(const struct rt_accumulator *self, size_t lane, size_t count,
                         ptrdiff_t offset);
/* Writes the first `output.count` lanes to the results. */
void rt_accumulator_finish(const struct rt_accumulator *self, struct rt_strided_range output);
/* Inclusive scan: accumulates `line` into lane 0, and writes each prefix total to the same position
 * in the results. Requires `combiner->fold`. */
void rt_accumulate_scan(const struct rt_accumulator *self, struct rt_strided_range line);

/* Copies `run` from the inputs to the results, for an in-place scan with a vectorized combiner. */
void rt_copy_to_results(const struct rt_accumulator *self, struct rt_strided_range run);
/* Replaces each result element in `run` with the combination of the result elements at the relative
 * offsets `*left` and `right`. If `left` is NULL, the initial value is the left operand. */
void rt_combine_results(const struct rt_accumulator *self, struct rt_strided_range run,
                        const ptrdiff_t *left, ptrdiff_t right);
