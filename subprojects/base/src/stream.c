/* Streams shared with the parent process, which are appended to and never replaced. */
#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_SYMLINK_DEPTH = 40;

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int nx_path_to_descriptor(const char *path)
{
    char link[2 * PATH_MAX], target[PATH_MAX];
    snprintf(link, PATH_MAX, "%s%s", path[0] == '/' ? "" : "./", path);
    for (int i = 0; i < MAX_SYMLINK_DEPTH; i++) {
        ssize_t length = readlink(link, target, sizeof target - 1);
        char *name = strrchr(link, '/') + 1;
        if (length < 0 || name - link > PATH_MAX)
            break;
        target[length] = '\0';
        int fd = (int)strtol(name, nullptr, 10);
        *name = '\0';
        struct stat directory, descriptors;
        if (stat(link, &directory) == 0 && stat("/proc/self/fd", &descriptors) == 0 &&
            is_same_inode(&directory, &descriptors))
            return fd;
        memcpy(target[0] == '/' ? link : name, target, (size_t)length + 1);
    }
    return -1;
}

int nx_find_shared_stream(const char *path)
{
    struct stat file, stream;
    if (stat(path, &file) != 0 || S_ISCHR(file.st_mode))
        return -1;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && is_same_inode(&file, &stream))
            return fd;
    int fd = nx_path_to_descriptor(path);
    return fd >= 0 && (fcntl(fd, F_GETFL) & O_APPEND) ? fd : -1;
}

int nx_open_to_append(const char *path)
{
    /* After `>file`, the descriptors must share an offset, or the stream would overwrite appended
     * data. A pipe is reopened, so that O_NONBLOCK does not affect other writers. */
    struct stat status;
    int stream = nx_find_shared_stream(path);
    if (stream >= 0 && fstat(stream, &status) == 0 && !S_ISFIFO(status.st_mode))
        return fcntl(stream, F_DUPFD_CLOEXEC, 0);
    return open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
}
