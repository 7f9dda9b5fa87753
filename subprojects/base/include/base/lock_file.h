/* An exclusive lock that spans NFS clients. There, flock() needs a regular file that is open for
 * writing; on a directory it excludes only the processes of one host. */
#pragma once

#include "base/error.h"

/* Creates and locks the file `path` until this process exits. If another process holds it, calls
 * `on_wait` once and blocks. Any process that holds the flock() may unlink the file. On a file
 * system without flock(), succeeds without a lock. */
[[nodiscard]] bool nx_lock_file_acquire(const char *path, void (*on_wait)(void *context),
                                        void *context, struct nx_error *error);
