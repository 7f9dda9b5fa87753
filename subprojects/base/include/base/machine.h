/* The memory and CPUs available to this process, from /proc and the cgroups. Paths are resolved
 * under `root`, which is "" except in tests. */
#pragma once

#include "base/list.h"

#include <stdint.h>
#include <sys/types.h>

/* Reads the integer after `key` at the start of a line of `path`. Returns false if there is
 * none. */
bool nx_read_keyed_integer(const char *path, const char *key, uint64_t *value);
/* Returns the parent of `pid`, or 0 if `pid` does not exist. */
pid_t nx_get_parent_pid(pid_t pid);

/* This process's cgroup, then its ancestors. Inside a container only the upper ones may exist. */
struct nx_cgroups {
    int version; /* 1 or 2; 0 if there is no cgroup */
    NX_LIST(const char *) directories;
};

/* `controller` is "memory" or "cpu". */
struct nx_cgroups nx_find_cgroups(struct nx_arena *arena, const char *root, const char *controller);
/* Returns the lowest memory limit of `cgroups`, or UINT64_MAX. */
uint64_t nx_get_cgroup_memory_limit(struct nx_arena *arena, const struct nx_cgroups *cgroups);

/* Returns the bytes that can be allocated without swapping or exceeding a cgroup limit, or
 * UINT64_MAX if unknown. The page cache counts as free. */
uint64_t nx_get_available_memory(const char *root);
/* Returns the lowest cgroup quota in CPUs, such as 1.5, or 0 if there is none. */
double nx_get_cgroup_cpu_quota(const char *root);
/* Returns the CPU count of the affinity mask, capped at the rounded-up quota; at least 1. */
unsigned nx_count_usable_cpus(const char *root);
