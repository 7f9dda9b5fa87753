/* Vectorized computations: a scalar computation applied elementwise to arrays of arguments. */
#pragma once

#include "kernel.h"

struct rt_vectorized;

/* Vectorizes `computation`; its results are the leaves of the root. Returns NULL and sets
 * `setup->error` on failure. */
[[nodiscard]] const struct rt_vectorized *
rt_vectorize_computation(struct rt_setup *setup, const struct hlo_computation *computation);
/* Vectorizes a computation that rt_is_elementwise() accepts, with the `count` instructions in
 * `values` as results. Reads only the arguments that `values` depend on. */
[[nodiscard]] const struct rt_vectorized *
rt_vectorize_values(struct rt_setup *setup, const struct hlo_computation *computation,
                    struct hlo_instruction *const *values, size_t count);

/* Returns true if `computation` can run as array operations. Otherwise it is called per element. */
bool rt_is_elementwise(const struct hlo_computation *computation);
/* Returns how many of the `available` threads may run it concurrently: a called computation may
 * update the random state. */
unsigned rt_vectorized_get_thread_count(const struct rt_vectorized *vectorized, unsigned available);
/* Returns the cost per element, in the units of rt_parallel_for(). */
size_t rt_vectorized_get_cost(const struct rt_vectorized *vectorized);
size_t rt_vectorized_get_scratch_bytes(const struct rt_vectorized *vectorized);

/* `arguments` and `results` are dense arrays of `count` elements. A result may alias an argument of
 * the same type. `caller` is the call of the enclosing kernel. */
void rt_vectorized_run(const struct rt_vectorized *vectorized, size_t count, void *const *results,
                       const void *const *arguments, void *scratch, const struct rt_call *caller);
