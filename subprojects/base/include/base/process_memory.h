/* Memory limits and OOM-kill counters. Paths are resolved under `root`, which is "" except in
 * tests. */
#pragma once

#include "base/arena.h"

#include <stdint.h>

/* A count of the processes that the OOM killer has killed. */
struct oom_counter {
    const char *path; /* NULL if no counter file is readable */
    const char *kind; /* "cgroup v2", "cgroup v1" or "system" */
    uint64_t before, after;
};

enum oom_classification { OOM_UNKNOWN, OOM_NOT_SEEN, OOM_KERNEL, OOM_NXCC_LIMIT };

struct memory_limit {
    uint64_t bytes;
    const char *source; /* such as "cgroup v2" or "physical memory"; NULL if nothing is known */
};

/* Reads the counter of this process's cgroup, or failing that, of the whole system. */
struct oom_counter oom_counter_start(struct nx_arena *arena, const char *root);
/* Reads `counter` again, and classifies the change. */
enum oom_classification oom_counter_finish(struct oom_counter *counter);

/* Returns the lowest of `user_limit` (0 for none), the cgroup limits, physical memory and
 * RLIMIT_AS. */
struct memory_limit memory_get_effective_limit(struct nx_arena *arena, const char *root,
                                               uint64_t user_limit);
/* Returns a sampling interval in which `resident_bytes` cannot grow far past `limit`. */
uint64_t memory_get_sampling_delay_ms(uint64_t resident_bytes, uint64_t limit);
/* The largest resident size of this process, or of any child that it has reaped. */
uint64_t memory_get_peak_rss(void);
