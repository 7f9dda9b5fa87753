#include "base/lock_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_linked_at(int fd, const char *path)
{
    struct stat opened, named;
    return fstat(fd, &opened) == 0 && lstat(path, &named) == 0 && opened.st_ino == named.st_ino;
}

bool nx_lock_file_acquire(const char *path, void (*on_wait)(void *context), void *context,
                          struct nx_error *error)
{
    for (bool has_waited = false;;) {
        int fd = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0666);
        if (fd < 0)
            return nx_fail_errno(error, errno, "cannot open the lock file %s", path);
        struct stat status;
        /* Other users of the directory must be able to open the file, regardless of the umask. */
        if (fstat(fd, &status) == 0 && status.st_nlink == 1 && status.st_size == 0)
            fchmod(fd, 0666);
        if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
            if (errno != EWOULDBLOCK)
                return true;
            if (!has_waited)
                on_wait(context);
            has_waited = true;
            TEMP_FAILURE_RETRY(flock(fd, LOCK_EX));
        }
        if (is_linked_at(fd, path))
            return true;
        close(fd);
    }
}
