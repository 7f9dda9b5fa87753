/* Reads /proc and the cgroup file systems of versions 1 and 2. */
#include "base/machine.h"

#include "base/number.h"
#include "base/text.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Copies what follows `key` on the first line that starts with it. */
[[nodiscard]] static bool read_line(const char *path, const char *key, char *rest, size_t capacity)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = nx_starts_with(line, key);
    fclose(file);
    if (found)
        snprintf(rest, capacity, "%s", line + strlen(key));
    return found;
}

bool nx_read_keyed_integer(const char *path, const char *key, uint64_t *value)
{
    char text[256], *end;
    if (!read_line(path, key, text, sizeof text))
        return false;
    long long parsed = strtoll(text, &end, 10);
    if (end == text || parsed < 0)
        return false;
    *value = (uint64_t)parsed;
    return true;
}

pid_t nx_get_parent_pid(pid_t pid)
{
    char path[64];
    uint64_t parent = 0;
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    nx_read_keyed_integer(path, "PPid:", &parent);
    return (pid_t)parent;
}

static bool has_controller(char *controllers, const char *controller)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, controller) == 0)
            return true;
    return false;
}

/* A line of /proc/self/cgroup is "ID:CONTROLLERS:PATH". On a host with both versions, a controller
 * belongs to version 1 if that lists it. */
struct nx_cgroups nx_find_cgroups(struct nx_arena *arena, const char *root, const char *controller)
{
    struct nx_cgroups cgroups = {0};
    char line[4096], path[sizeof line] = "";
    FILE *file = fopen(nx_format(arena, "%s/proc/self/cgroup", root), "re");
    if (!file)
        return cgroups;
    while (cgroups.version != 1 && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest || (*controllers && !has_controller(controllers, controller)))
            continue;
        cgroups.version = *controllers ? 1 : 2;
        snprintf(path, sizeof path, "%s", strcmp(rest, "/\n") == 0 ? "" : strsep(&rest, "\n"));
    }
    fclose(file);

    const char *mount = cgroups.version == 1 ? nx_format(arena, "/%s", controller) : "";
    while (cgroups.version) {
        NX_PUSH(arena, &cgroups.directories,
                nx_format(arena, "%s/sys/fs/cgroup%s%s", root, mount, path));
        char *slash = strrchr(path, '/');
        if (!slash)
            break;
        *slash = '\0';
    }
    return cgroups;
}

/* Returns the value of `key` in `file`, or 0 if it is absent, "max" or -1. */
static uint64_t read_cgroup_value(struct nx_arena *arena, const char *directory, const char *file,
                                  const char *key)
{
    uint64_t value = 0;
    nx_read_keyed_integer(nx_format(arena, "%s/%s", directory, file), key, &value);
    return value;
}

static uint64_t read_memory_limit(struct nx_arena *arena, int version, const char *directory)
{
    static const uint64_t min_unlimited_value = UINT64_C(1) << 62; /* how version 1 writes "max" */
    uint64_t limit = read_cgroup_value(arena, directory,
                                       version == 1 ? "memory.limit_in_bytes" : "memory.max", "");
    return limit && limit < min_unlimited_value ? limit : UINT64_MAX;
}

uint64_t nx_get_cgroup_memory_limit(struct nx_arena *arena, const struct nx_cgroups *cgroups)
{
    uint64_t minimum = UINT64_MAX;
    for (size_t i = 0; i < cgroups->directories.count; i++) {
        uint64_t limit = read_memory_limit(arena, cgroups->version, cgroups->directories.items[i]);
        minimum = NX_MIN(minimum, limit);
    }
    return minimum;
}

/* Returns the cgroup's memory usage, excluding the page cache. */
static uint64_t read_unreclaimable_bytes(struct nx_arena *arena, int version, const char *directory)
{
    bool is_v1 = version == 1;
    uint64_t used =
        read_cgroup_value(arena, directory, is_v1 ? "memory.usage_in_bytes" : "memory.current", "");
    uint64_t cached = read_cgroup_value(arena, directory, "memory.stat",
                                        is_v1 ? "total_active_file " : "active_file ") +
                      read_cgroup_value(arena, directory, "memory.stat",
                                        is_v1 ? "total_inactive_file " : "inactive_file ");
    return used - NX_MIN(used, cached);
}

uint64_t nx_get_available_memory(const char *root)
{
    struct nx_arena *arena = nx_arena_new_scratch();
    uint64_t available = UINT64_MAX;
    if (nx_read_keyed_integer(nx_format(arena, "%s/proc/meminfo", root),
                              "MemAvailable:", &available))
        available *= 1024;
    struct nx_cgroups cgroups = nx_find_cgroups(arena, root, "memory");
    for (size_t i = 0; i < cgroups.directories.count; i++) {
        uint64_t limit = read_memory_limit(arena, cgroups.version, cgroups.directories.items[i]);
        if (limit == UINT64_MAX)
            continue;
        uint64_t used_bytes =
            read_unreclaimable_bytes(arena, cgroups.version, cgroups.directories.items[i]);
        uint64_t free_bytes = limit - NX_MIN(limit, used_bytes);
        available = NX_MIN(available, free_bytes);
    }
    nx_arena_free(arena);
    return available;
}

/* Returns the quota in CPUs, or 0. In cgroup v2, cpu.max holds "QUOTA PERIOD". */
static double read_cpu_quota(struct nx_arena *arena, int version, const char *directory)
{
    uint64_t quota = 0, period = 0;
    char text[256], *end;
    if (version == 1) {
        quota = read_cgroup_value(arena, directory, "cpu.cfs_quota_us", "");
        period = quota ? read_cgroup_value(arena, directory, "cpu.cfs_period_us", "") : 0;
    } else if (read_line(nx_format(arena, "%s/cpu.max", directory), "", text, sizeof text)) {
        quota = strtoull(text, &end, 10);
        period = strtoull(end, nullptr, 10);
    }
    return period ? (double)quota / (double)period : 0;
}

double nx_get_cgroup_cpu_quota(const char *root)
{
    struct nx_arena *arena = nx_arena_new_scratch();
    struct nx_cgroups cgroups = nx_find_cgroups(arena, root, "cpu");
    double minimum = 0;
    for (size_t i = 0; i < cgroups.directories.count; i++) {
        double quota = read_cpu_quota(arena, cgroups.version, cgroups.directories.items[i]);
        if (quota > 0 && (minimum == 0 || quota < minimum))
            minimum = quota;
    }
    nx_arena_free(arena);
    return minimum;
}

unsigned nx_count_usable_cpus(const char *root)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    double quota = nx_get_cgroup_cpu_quota(root);
    if (quota > 0 && quota < (double)count)
        count = (long)quota + (quota > (double)(long)quota);
    return count > 1 ? (unsigned)count : 1;
}
