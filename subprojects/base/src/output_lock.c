/* The output lock is a file in the output's directory. The worker holds the flock(), and the
 * process that later commits or rolls back the output unlinks the file, so a waiter also waits for
 * the unlink. */
#include "base/output_lock.h"

#include "base/file.h"
#include "base/machine.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int POLL_MS = 10;
constexpr int STALE_AFTER_MS = 3000;

static const char *get_sidecar_path(struct nx_arena *arena, const char *path, const char *suffix)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return nx_format(arena, "%.*s.%.200s.nxcc-%s", (int)(name - path), path, name, suffix);
}

static const char *get_backup_path(struct nx_arena *arena, const char *path, long owner_pid)
{
    return get_sidecar_path(arena, path, nx_format(arena, "%ld", owner_pid));
}

/* Returns the PID stored in the lock file, or 0. */
static long read_owner_pid(int lock_fd)
{
    char text[24] = "";
    return pread(lock_fd, text, sizeof text - 1, 0) > 0 ? strtol(text, nullptr, 10) : 0;
}

[[nodiscard]] static bool wait_until_unlinked(int fd)
{
    struct stat status;
    for (int elapsed_ms = 0; elapsed_ms < STALE_AFTER_MS; elapsed_ms += POLL_MS) {
        if (fstat(fd, &status) != 0 || status.st_nlink == 0)
            return true;
        usleep(POLL_MS * 1000);
    }
    return false;
}

[[nodiscard]] static int acquire_lock_file(const char *lock_path)
{
    for (;;) {
        int fd = open(lock_path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        bool created = fd >= 0;
        if (!created && errno != EEXIST)
            return -1;
        if (!created)
            fd = open(lock_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
        if (fd < 0 && errno != ENOENT)
            return -1;
        if (fd < 0)
            continue;
        /* On a file system without flock(), only the existence of the file provides exclusion. */
        while (flock(fd, LOCK_EX) != 0 && errno == EINTR)
            continue;
        if (created || !wait_until_unlinked(fd))
            return fd;
        close(fd);
    }
}

bool nx_output_lock_acquire(struct nx_arena *arena, const char *path, struct nx_output_lock *lock)
{
    const char *lock_path = get_sidecar_path(arena, path, "lock");
    int lock_fd = acquire_lock_file(lock_path); /* never closed: locked until exit */
    if (lock_fd < 0)
        return false;
    /* If the previous owner was killed along with its watchdog, restore its backup. */
    long stale_pid = read_owner_pid(lock_fd);
    if (stale_pid && access(path, F_OK) != 0)
        rename(get_backup_path(arena, path, stale_pid), path);
    dprintf(lock_fd, "%-11d\n", (int)getpid());
    *lock = (struct nx_output_lock){lock_path, get_backup_path(arena, path, getpid()), getpid()};
    return true;
}

enum nx_lock_owner nx_output_lock_find_owner(struct nx_arena *arena, const char *path,
                                             struct nx_output_lock *lock)
{
    const char *lock_path = get_sidecar_path(arena, path, "lock");
    int lock_fd = open(lock_path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (lock_fd < 0)
        return NX_LOCK_OWNER_NONE;
    long owner_pid = read_owner_pid(lock_fd);
    close(lock_fd);
    if (owner_pid == 0)
        return NX_LOCK_OWNER_NONE;
    *lock = (struct nx_output_lock){lock_path, get_backup_path(arena, path, owner_pid), owner_pid};
    for (pid_t pid = getpid(); pid > 0; pid = nx_get_parent_pid(pid))
        if (pid == owner_pid)
            return NX_LOCK_OWNER_SELF;
    return NX_LOCK_OWNER_OTHER;
}

void nx_commit_or_roll_back_output(const char *path, const char *backup_path, bool succeeded)
{
    struct stat backup;
    bool has_backup = lstat(backup_path, &backup) == 0;
    if (succeeded && access(path, F_OK) == 0) {
        int fd = has_backup ? open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
        if (fd >= 0) {
            nx_copy_permissions(fd, &backup);
            close(fd);
        }
        unlink(backup_path);
    } else if (!has_backup) {
        unlink(path);
    } else if (rename(backup_path, path) == 0) {
        unlink(backup_path); /* rename() does nothing if the two are links to one file */
    }
}
