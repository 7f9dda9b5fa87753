/* An output is written as an anonymous file (O_TMPFILE) in its final directory, then linked and
 * renamed into place. On a file system without O_TMPFILE, it is created under a temporary name. */
#include "base/file.h"

#include "base/clock.h"
#include "base/output_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_SYMLINK_DEPTH = 40;
constexpr int MAX_NAME_ATTEMPTS = 1000;
constexpr int READER_POLL_MS = 10;
constexpr int MAX_STALL_MS = 1000;
constexpr int COPY_BYTES = 1 << 30;

struct nx_output {
    struct nx_arena *arena;
    const char *name; /* for messages */
    const char *path, *directory;
    const char *temporary_path; /* exists while this is set */
    int fd;
    bool is_direct;
    uint64_t deadline; /* by nx_get_monotonic_ns(); 0 for none */
};

static void discard_output(void *resource)
{
    struct nx_output *output = resource;
    if (output->fd >= 0)
        close(output->fd);
    if (output->temporary_path)
        unlink(output->temporary_path);
}

static bool fail_write(const struct nx_output *output, int errno_value, struct nx_error *error)
{
    nx_fail_errno(error, errno_value, "cannot write %s", output->name);
    if (errno_value == ENOSPC || errno_value == EDQUOT || errno_value == EFBIG)
        return nx_set_hint(
            error, "free disk space, or choose another path; any existing file is untouched");
    if (errno_value == ETIMEDOUT)
        return nx_set_hint(error,
                           "nothing is reading it; start its reader, or name a regular file");
    if (errno_value == ENOENT)
        return nx_set_hint(error, "create its directory first");
    return nx_set_hint(error, "choose a file in a directory that you can write to");
}

static const char *get_parent_directory(struct nx_arena *arena, const char *path)
{
    return dirname(nx_strdup(arena, path));
}

const char *nx_follow_links(struct nx_arena *arena, const char *path)
{
    char target[PATH_MAX];
    for (int i = 0; i < MAX_SYMLINK_DEPTH; i++) {
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0)
            break;
        target[length] = '\0';
        path = target[0] == '/'
                   ? nx_strdup(arena, target)
                   : nx_format(arena, "%s/%s", get_parent_directory(arena, path), target);
    }
    return path;
}

[[nodiscard]] static int link_tmpfile(const struct nx_output *output, const char *name)
{
    const char *source = nx_format(output->arena, "/proc/self/fd/%d", output->fd);
    return linkat(AT_FDCWD, source, AT_FDCWD, name, AT_SYMLINK_FOLLOW);
}

/* Links the file under a temporary name, or creates it if it is not open. Sets errno on failure. */
[[nodiscard]] static bool assign_temporary_name(struct nx_output *output)
{
    bool is_anonymous = output->fd >= 0;
    for (int i = 0; i < MAX_NAME_ATTEMPTS; i++) {
        const char *name =
            nx_format(output->arena, "%s/.nxcc-%d-%d.tmp", output->directory, (int)getpid(), i);
        if (!is_anonymous)
            output->fd = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (is_anonymous ? link_tmpfile(output, name) == 0 : output->fd >= 0) {
            output->temporary_path = name;
            return true;
        }
        if (errno != EEXIST)
            break;
    }
    return false;
}

/* `existing` describes the file to replace, or is NULL. Sets errno on failure. */
[[nodiscard]] static bool open_replacement(struct nx_output *output, const char *path,
                                           const struct stat *existing)
{
    output->path = nx_follow_links(output->arena, path);
    output->directory = get_parent_directory(output->arena, output->path);
    /* rename() ignores the target's mode, so check that it is not write-protected. */
    if (existing && access(output->path, W_OK) != 0)
        return false;
    if (access("/proc/self/fd", F_OK) == 0)
        output->fd = open(output->directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
    if (output->fd < 0 && !assign_temporary_name(output))
        return false;
    if (existing)
        nx_copy_permissions(output->fd, existing);
    return true;
}

static bool is_past_deadline(const struct nx_output *output)
{
    return output->deadline && nx_get_monotonic_ns() >= output->deadline;
}

/* Sets errno on failure. */
[[nodiscard]] static bool open_directly(struct nx_output *output, const char *path,
                                        const struct stat *status)
{
    output->is_direct = true;
    /* A file without links, reached through /dev/fd, has no name to replace. */
    if (S_ISREG(status->st_mode) && nx_find_shared_stream(path) < 0) {
        output->fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
        return output->fd >= 0;
    }
    while ((output->fd = nx_open_to_append(path)) < 0 && errno == ENXIO &&
           S_ISFIFO(status->st_mode)) {
        if (is_past_deadline(output)) {
            errno = ETIMEDOUT;
            break;
        }
        usleep(READER_POLL_MS * 1000);
    }
    return output->fd >= 0;
}

struct nx_output *nx_output_open(struct nx_arena *arena, const char *path, struct nx_error *error)
{
    return nx_output_open_with_timeout(arena, path, -1, error);
}

struct nx_output *nx_output_open_with_timeout(struct nx_arena *arena, const char *path,
                                              int64_t timeout_ms, struct nx_error *error)
{
    struct nx_output *output = NX_NEW(arena, struct nx_output, 1);
    *output = (struct nx_output){.arena = arena, .name = nx_make_printable(arena, path), .fd = -1};
    if (timeout_ms >= 0)
        output->deadline = nx_get_monotonic_ns() + (uint64_t)timeout_ms * 1000000;
    nx_arena_own(arena, discard_output, output);
    if (path[0] == '\0') {
        nx_fail(error, "the name of the output file is empty");
        return nullptr;
    }

    struct stat existing;
    bool exists = stat(path, &existing) == 0, opened = false;
    if (!exists && errno == ENOENT && path[strlen(path) - 1] == '/') {
        errno = EISDIR;
    } else if (exists && (!S_ISREG(existing.st_mode) || existing.st_nlink == 0 ||
                          nx_find_shared_stream(path) >= 0)) {
        opened = open_directly(output, path, &existing);
    } else if (exists || errno == ENOENT) {
        opened = open_replacement(output, nx_strdup(arena, path), exists ? &existing : nullptr);
    }
    if (opened)
        return output;
    fail_write(output, errno, error);
    return nullptr;
}

const char *nx_output_get_temporary_path(const struct nx_output *output)
{
    return output->temporary_path;
}

void nx_output_set_mode(struct nx_output *output, unsigned mode)
{
    if (!output->is_direct)
        fchmod(output->fd, mode);
}

/* Handles errno after a failed write. Waits and returns true if the write should be retried. */
[[nodiscard]] static bool wait_for_retry(const struct nx_output *output, struct nx_error *error)
{
    if (errno != EAGAIN)
        return errno == EINTR || fail_write(output, errno, error);
    struct pollfd writable = {.fd = output->fd, .events = POLLOUT};
    return poll(&writable, 1, MAX_STALL_MS) != 0 || !is_past_deadline(output) ||
           fail_write(output, ETIMEDOUT, error);
}

bool nx_output_write(struct nx_output *output, const void *bytes, size_t size,
                     struct nx_error *error)
{
    for (size_t total_written = 0; total_written < size;) {
        ssize_t written =
            write(output->fd, (const char *)bytes + total_written, size - total_written);
        if (written >= 0)
            total_written += (size_t)written;
        else if (!wait_for_retry(output, error))
            return false;
    }
    return true;
}

bool nx_output_copy(struct nx_output *output, int fd, uint64_t offset, struct nx_error *error)
{
    /* copy_file_range() shares blocks where possible, but fails across file systems. */
    off_t position = (off_t)offset;
    while (copy_file_range(fd, &position, output->fd, nullptr, COPY_BYTES, 0) > 0)
        continue;
    char buffer[64 << 10];
    ssize_t size;
    for (; (size = pread(fd, buffer, sizeof buffer, position)) > 0; position += size)
        if (!nx_output_write(output, buffer, (size_t)size, error))
            return false;
    return size == 0 || fail_write(output, errno, error);
}

[[nodiscard]] static bool move_to_final_path(struct nx_output *output, struct nx_error *error)
{
    /* linkat() cannot replace a file, so only a new output can skip the temporary name. */
    bool is_anonymous = !output->is_direct && !output->temporary_path;
    if (is_anonymous && link_tmpfile(output, output->path) != 0 && !assign_temporary_name(output))
        return fail_write(output, errno, error);

    /* A network file system may report ENOSPC only on close(). */
    int fd = output->fd;
    output->fd = -1;
    if (close(fd) != 0 ||
        (output->temporary_path && rename(output->temporary_path, output->path) != 0))
        return fail_write(output, errno, error);
    output->temporary_path = nullptr;
    return true;
}

/* If another run holds the output lock, copies `fd` to its backup path, so that a rollback restores
 * this output. A hard link is unsafe: that run's subprocess may still write to the file in
 * place. */
[[nodiscard]] static bool update_backup(const struct nx_output *output, int fd, struct stat *copied,
                                        struct nx_error *error)
{
    struct nx_output_lock lock;
    struct stat existing;
    if (nx_output_lock_find_owner(output->arena, output->path, &lock) != NX_LOCK_OWNER_OTHER)
        return true;
    if (stat(lock.backup_path, &existing) == 0) {
        if (existing.st_ino == copied->st_ino)
            return true;
        nx_copy_permissions(fd, &existing);
    }
    struct nx_output *copy = nx_output_open(output->arena, lock.backup_path, error);
    if (!copy || !nx_output_copy(copy, fd, 0, error))
        return false;
    fstat(copy->fd, copied);
    if (!move_to_final_path(copy, error))
        return false;
    if (access(lock.lock_path, F_OK) != 0)
        unlink(lock.backup_path); /* the lock owner exited during the copy */
    return true;
}

bool nx_output_commit(struct nx_output *output, struct nx_error *error)
{
    int fd = output->is_direct ? -1 : fcntl(output->fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0)
        return move_to_final_path(output, error);
    /* Update the backup before the rename, because the lock owner may exit at any time, and after
     * it, because another run may have acquired the lock. */
    struct stat copied = {0};
    bool committed = update_backup(output, fd, &copied, error) &&
                     move_to_final_path(output, error) && update_backup(output, fd, &copied, error);
    close(fd);
    return committed;
}

bool nx_file_write(struct nx_arena *arena, const char *path, struct nx_bytes bytes,
                   struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct nx_output *output = nx_output_open(scratch, path, error);
    bool written = output && nx_output_write(output, bytes.data, bytes.size, error) &&
                   nx_output_commit(output, error);
    nx_arena_free(scratch);
    return written;
}

bool nx_make_directories(const char *path, struct nx_error *error)
{
    char partial[PATH_MAX];
    size_t length = strlen(path);
    int errno_value = length == 0 ? ENOENT : length >= sizeof partial ? ENAMETOOLONG : 0;
    for (size_t end = 1; errno_value == 0 && end <= length; end++) {
        if (end < length && path[end] != '/')
            continue;
        memcpy(partial, path, end);
        partial[end] = '\0';
        struct stat status;
        errno_value = mkdir(partial, 0777) == 0 ? 0 : errno;
        if (errno_value != 0 && stat(partial, &status) == 0)
            errno_value = S_ISDIR(status.st_mode) ? 0 : ENOTDIR;
    }
    if (errno_value == 0)
        return true;
    nx_escape_text(partial, sizeof partial, path, length);
    nx_fail_errno(error, errno_value, "cannot create the directory %s", partial);
    return nx_set_hint(error, "choose a directory that you can write to");
}
