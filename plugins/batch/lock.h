/* The locks of entries in AWS's cache, and of output files. */
#pragma once

#include "state.h"

/* Returns the prefix of the contents of each lock that nxcc creates on this host. */
const char *lock_get_prefix(struct nx_arena *arena);
/* Returns 0 or an errno value, which is EEXIST if another process holds the lock. */
[[nodiscard]] int lock_acquire(const struct batch *batch, struct nx_arena *arena,
                               struct graph *graph);
/* Removes the lock if this run or one of its Slurm tasks owns it. */
void lock_release(const struct batch *batch, struct graph *graph);
/* Cleans up after a compile whose watchdog was also killed: removes the partial NEFF and its lock,
 * and restores any previous NEFF. */
void lock_roll_back_output(struct nx_arena *arena, const struct graph *graph);
/* Removes the lock at `path` if a terminated nxcc on this host created it. Returns true if
 * removed. */
bool lock_remove_if_stale(struct nx_arena *arena, const char *path);
