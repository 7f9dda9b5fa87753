/* Parallel loops on a thread pool. */
#pragma once

#include <stddef.h>

constexpr int RT_MAX_THREADS = 256;
constexpr int RT_CACHE_LINE = 64;

/* `thread` is below the number of threads given, and no two running tasks share one. */
typedef void rt_task(void *context, size_t begin, size_t end, unsigned thread);

/* Calls `task` on subranges of [0, count). `cost` estimates the scalar operations per item. The
 * caller runs all items, as thread 0, if the total cost is low, the call is nested in a task, or
 * there is no current pool. */
void rt_parallel_for(unsigned threads, size_t count, size_t cost, rt_task *task, void *context);

struct rt_thread_pool;

/* Sets the pool that rt_parallel_for() uses on the calling thread. Returns the previous one. Both
 * may be null. */
struct rt_thread_pool *rt_set_current_pool(struct rt_thread_pool *pool);

/* Returns true if rt_parallel_for() would use several threads for a total of `cost`. */
bool rt_should_parallelize(size_t cost);

/* Returns the thread count that the affinity mask and the cgroup quota allow. */
unsigned rt_count_available_threads(void);
