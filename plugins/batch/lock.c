/* The lock of an entry in AWS's cache is an exclusively created file, on which other processes wait
 * without a timeout. AWS's locks are empty. nxcc's contain an owner id and are held with flock(),
 * so that the watchdog can remove them after a kill, and the next run can if the watchdog was
 * killed too. */
#include "lock.h"

#include "base/output_lock.h"
#include "graph.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

const char *lock_get_prefix(struct nx_arena *arena)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    return nx_format(arena, "nxcc %s ", host);
}

[[nodiscard]] static bool write_owner_id(int fd, const char *text)
{
    flock(fd, LOCK_EX | LOCK_NB);
    fchmod(fd, 0666);
    return write(fd, text, strlen(text)) == (ssize_t)strlen(text);
}

/* With O_TMPFILE, the lock file appears atomically with its owner id, so a kill cannot leave an
 * empty lock. */
int lock_acquire(const struct batch *batch, struct nx_arena *arena, struct graph *graph)
{
    struct nxcc_host *host = batch->command->host;
    host->declare_lock(host, graph->lock_path, batch->lock_text);
    int fd = open(graph->entry, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    bool is_tmpfile = fd >= 0;
    if (!is_tmpfile &&
        (fd = open(graph->lock_path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666)) < 0)
        return errno;
    errno = ENOSPC; /* for a short write */
    if (write_owner_id(fd, batch->lock_text) &&
        (!is_tmpfile || linkat(AT_FDCWD, nx_format(arena, "/proc/self/fd/%d", fd), AT_FDCWD,
                               graph->lock_path, AT_SYMLINK_FOLLOW) == 0)) {
        graph->lock_fd = fd;
        return 0;
    }
    int error_number = errno;
    if (!is_tmpfile)
        unlink(graph->lock_path);
    close(fd);
    return error_number;
}

static bool has_content_prefix(int fd, const char *prefix)
{
    char text[256];
    size_t length = strlen(prefix);
    return read(fd, text, sizeof text) >= (ssize_t)length && memcmp(text, prefix, length) == 0;
}

/* Checks the owner id first: the lock may have been removed, and acquired by another process. */
void lock_release(const struct batch *batch, struct graph *graph)
{
    int fd = open(graph->lock_path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    bool is_owner = fd >= 0 && has_content_prefix(fd, batch->lock_text);
    if (fd >= 0)
        close(fd);
    if (is_owner)
        unlink(graph->lock_path);
    if (graph->lock_fd >= 0)
        close(graph->lock_fd);
    graph->lock_fd = -1;
}

/* On some shared file systems flock() is local to a host, so locks from other hosts are never
 * removed. */
bool lock_remove_if_stale(struct nx_arena *arena, const char *path)
{
    struct stat fd_status, path_status;
    int fd = open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool removed = has_content_prefix(fd, lock_get_prefix(arena)) &&
                   flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &fd_status) == 0 &&
                   stat(path, &path_status) == 0 && fd_status.st_ino == path_status.st_ino &&
                   unlink(path) == 0;
    close(fd);
    return removed;
}

void lock_roll_back_output(struct nx_arena *arena, const struct graph *graph)
{
    const char *neff = graph_get_neff_path(arena, graph);
    struct nx_output_lock output_lock;
    if (nx_output_lock_find_owner(arena, neff, &output_lock) == NX_LOCK_OWNER_NONE)
        return;
    int fd = open(output_lock.lock_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    if (flock(fd, LOCK_EX | LOCK_NB) == 0) {
        nx_commit_or_roll_back_output(neff, output_lock.backup_path, false);
        unlink(output_lock.lock_path);
    }
    close(fd);
}
