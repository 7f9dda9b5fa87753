/* The descendants of this process. A subreaper inherits each one whose parent exits. */
#pragma once

#include <signal.h>
#include <stdint.h>

/* The first argument of a watchdog process, which kills and reaps its own descendants. */
#define WATCHDOG_FLAG "--internal-keeper="
#define WATCHDOG_KILL SIGRTMIN /* makes a watchdog kill its descendants immediately */

/* Becomes a subreaper. */
void tree_adopt_orphans(void);
/* Tags this process and its future descendants with `marker`, for tree_kill_descendants(). */
void tree_set_marker(pid_t marker);
/* Kills and reaps the descendants of a subreaper: those with `marker`, or all if it is 0. SIGKILL
 * follows SIGTERM after `grace_ms`, or as soon as a blocked WATCHDOG_KILL arrives. */
void tree_kill_descendants(int64_t grace_ms, pid_t marker);
/* Returns the total RSS of the descendants of `root`. Above `pss_threshold` it returns their PSS,
 * which counts a shared page once but is slower to read. */
uint64_t tree_get_resident_bytes(pid_t root, uint64_t pss_threshold);
