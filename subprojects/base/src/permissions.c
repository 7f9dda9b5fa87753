/* Copies the owner and mode of a replaced file to its replacement. */
#include "base/file.h"

#include <sys/stat.h>
#include <unistd.h>

void nx_copy_permissions(int fd, const struct stat *replaced)
{
    /* Only root can change the owner. If the group cannot be preserved either, limit the group's
     * permissions to those of others, so that the new group gains no access. */
    mode_t mode = replaced->st_mode & 0777;
    struct stat status;
    if (fchown(fd, replaced->st_uid, replaced->st_gid) != 0 &&
        fchown(fd, (uid_t)-1, replaced->st_gid) != 0 && fstat(fd, &status) == 0 &&
        status.st_gid != replaced->st_gid)
        mode &= ~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3;
    fchmod(fd, mode); /* some file systems have no modes */
}
