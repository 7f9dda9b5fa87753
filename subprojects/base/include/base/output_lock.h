/* Exclusive lock on an output path that a subprocess writes in place.
 *
 * The lock owner renames the existing file to a backup, and restores it if the subprocess fails.
 * For an output NAME, the lock file is .NAME.nxcc-lock, which holds the owner's PID, and the backup
 * is .NAME.nxcc-PID. Atomic writers need no lock: a file that they commit meanwhile becomes the
 * backup. */
#pragma once

#include "base/arena.h"

struct nx_output_lock {
    const char *lock_path;   /* to remove after the commit or rollback */
    const char *backup_path; /* the backup of the existing output file */
    long owner_pid;
};

/* Blocks until it acquires the lock on `path`, whose last component must not be a symbolic link.
 * The lock is held until this process exits. Sets errno on failure. */
[[nodiscard]] bool nx_output_lock_acquire(struct nx_arena *arena, const char *path,
                                          struct nx_output_lock *lock);
/* The owner of an output lock. An ancestor of this process counts as NX_LOCK_OWNER_SELF. */
enum nx_lock_owner { NX_LOCK_OWNER_NONE, NX_LOCK_OWNER_SELF, NX_LOCK_OWNER_OTHER };
enum nx_lock_owner nx_output_lock_find_owner(struct nx_arena *arena, const char *path,
                                             struct nx_output_lock *lock);
/* Deletes the backup if `succeeded` is true and `path` exists; otherwise restores the backup.
 * Async-signal-safe. */
void nx_commit_or_roll_back_output(const char *path, const char *backup_path, bool succeeded);
