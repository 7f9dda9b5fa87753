/* Reads the counters and limits from /proc and the cgroups. */
#include "base/process_memory.h"

#include "base/machine.h"
#include "base/number.h"

#include <sys/resource.h>

static const char *get_cgroup_label(const struct nx_cgroups *cgroups)
{
    return cgroups->version == 1 ? "cgroup v1" : "cgroup v2";
}

static bool read_initial_count(struct oom_counter *counter, const char *path, const char *kind)
{
    if (!nx_read_keyed_integer(path, "oom_kill ", &counter->before))
        return false;
    counter->path = path;
    counter->kind = kind;
    return true;
}

struct oom_counter oom_counter_start(struct nx_arena *arena, const char *root)
{
    struct oom_counter counter = {0};
    struct nx_cgroups cgroups = nx_find_cgroups(arena, root, "memory");
    for (size_t i = 0; i < cgroups.directories.count; i++) {
        const char *path = nx_format(arena, "%s/%s", cgroups.directories.items[i],
                                     cgroups.version == 1 ? "memory.oom_control" : "memory.events");
        if (read_initial_count(&counter, path, get_cgroup_label(&cgroups)))
            return counter;
    }
    read_initial_count(&counter, nx_format(arena, "%s/proc/vmstat", root), "system");
    return counter;
}

enum oom_classification oom_counter_finish(struct oom_counter *counter)
{
    if (!counter->path || !nx_read_keyed_integer(counter->path, "oom_kill ", &counter->after))
        return OOM_UNKNOWN;
    return counter->after > counter->before ? OOM_KERNEL : OOM_NOT_SEEN;
}

static void lower_limit(struct memory_limit *limit, uint64_t bytes, const char *source)
{
    if (bytes && bytes != UINT64_MAX && (!limit->source || bytes < limit->bytes))
        *limit = (struct memory_limit){bytes, source};
}

struct memory_limit memory_get_effective_limit(struct nx_arena *arena, const char *root,
                                               uint64_t user_limit)
{
    struct memory_limit limit = {0};
    uint64_t total_kib;
    lower_limit(&limit, user_limit, "--memory-limit");
    struct nx_cgroups cgroups = nx_find_cgroups(arena, root, "memory");
    lower_limit(&limit, nx_get_cgroup_memory_limit(arena, &cgroups), get_cgroup_label(&cgroups));
    if (nx_read_keyed_integer(nx_format(arena, "%s/proc/meminfo", root), "MemTotal:", &total_kib))
        lower_limit(&limit, total_kib * 1024, "physical memory");
    struct rlimit address_space;
    if (getrlimit(RLIMIT_AS, &address_space) == 0)
        lower_limit(&limit, address_space.rlim_cur, "ulimit -v");
    return limit;
}

uint64_t memory_get_peak_rss(void)
{
    struct rusage self, children;
    getrusage(RUSAGE_SELF, &self);
    getrusage(RUSAGE_CHILDREN, &children);
    return (uint64_t)NX_MAX(self.ru_maxrss, children.ru_maxrss) * 1024;
}

uint64_t memory_get_sampling_delay_ms(uint64_t resident_bytes, uint64_t limit)
{
    /* A thread takes about a millisecond to touch this many new bytes. */
    constexpr int BYTES_PER_MS = 4 << 20;
    constexpr int MIN_DELAY_MS = 4;
    constexpr int MAX_DELAY_MS = 25;
    uint64_t free_bytes = limit > resident_bytes ? limit - resident_bytes : 0;
    return NX_MIN(NX_MAX(free_bytes / BYTES_PER_MS, MIN_DELAY_MS), MAX_DELAY_MS);
}
