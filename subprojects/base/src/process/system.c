/* Clock, path and signal helpers for programs that spawn subprocesses. */
#include "base/process.h"

#include "base/list.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

int64_t get_monotonic_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

bool write_all(int fd, const void *bytes, size_t size)
{
    for (size_t total_written = 0; total_written < size;) {
        ssize_t written = write(fd, (const char *)bytes + total_written, size - total_written);
        if (written >= 0)
            total_written += (size_t)written;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

bool read_text(const char *path, char *out, size_t capacity)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    size_t size = 0;
    ssize_t bytes_read = fd < 0 ? -1 : 1;
    while (bytes_read > 0 && size + 1 < capacity) {
        bytes_read = read(fd, out + size, capacity - size - 1);
        size += bytes_read > 0 ? (size_t)bytes_read : 0;
    }
    out[size] = '\0';
    if (fd >= 0)
        close(fd);
    return bytes_read >= 0;
}

const char *make_absolute_path(struct nx_arena *arena, const char *path)
{
    char working_directory[PATH_MAX];
    if (path[0] == '/' || !getcwd(working_directory, sizeof working_directory))
        return nx_strdup(arena, path);
    return nx_format(arena, "%s/%s", strcmp(working_directory, "/") == 0 ? "" : working_directory,
                     path);
}

const char *get_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

const char *get_invoked_path(void)
{
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

const char *get_executable_path(struct nx_arena *arena)
{
    char path[PATH_MAX];
    /* If AT_BASE is 0, ld.so was invoked directly, and /proc/self/exe points to ld.so. */
    ssize_t size = getauxval(AT_BASE) ? readlink("/proc/self/exe", path, sizeof path) : 0;
    if (size > 0)
        return nx_strndup(arena, path, (size_t)size);
    return realpath(get_invoked_path(), path) ? nx_strdup(arena, path) : nullptr;
}

const char *const *split_search_path(struct nx_arena *arena, const char *list)
{
    NX_LIST(const char *) entries = {0};
    char *rest = list ? nx_strdup(arena, list) : nullptr;
    for (const char *entry; (entry = strsep(&rest, ":"));)
        if (*entry)
            NX_PUSH(arena, &entries, make_absolute_path(arena, entry));
    NX_PUSH(arena, &entries, nullptr);
    return entries.items;
}

struct nx_short_text get_signal_name(int signal_number)
{
    struct nx_short_text name;
    const char *abbreviation = sigabbrev_np(signal_number);
    if (abbreviation)
        snprintf(name.text, sizeof name.text, "SIG%s", abbreviation);
    else
        snprintf(name.text, sizeof name.text, "signal %d", signal_number);
    return name;
}

void die_by_signal(int signal_number)
{
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, signal_number);
    signal(signal_number, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &mask, nullptr);
    raise(signal_number);
    _exit(128 + signal_number); /* PID 1 of a container ignores signals that it raises */
}

bool signal_when_orphaned(pid_t parent, int signal_number)
{
    prctl(PR_SET_PDEATHSIG, signal_number);
    return getppid() == parent;
}

int await_signal(const sigset_t *set, int64_t timeout_ms)
{
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000};
    int signal_number = sigtimedwait(set, nullptr, timeout_ms < 0 ? nullptr : &timeout);
    return signal_number < 0 ? 0 : signal_number;
}
