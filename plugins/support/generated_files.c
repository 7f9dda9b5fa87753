/* A file's name does not prove that nxcc wrote it. The proof is an extended attribute that holds
 * the file's fingerprint, which no longer matches once the file is modified, renamed or copied. */
#include "command.h"

#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define FINGERPRINT_ATTRIBUTE "user.nxcc.generated"
#define META_SUFFIX ".meta"

static const char *join_path(const struct command *command, const char *parent, const char *name)
{
    return *parent && *name ? nx_format(command->arena, "%s/%s", parent, name)
           : *parent        ? parent
                            : name;
}

/* Returns NULL unless the file is regular, and is not a stream such as standard output. */
static const char *compute_fingerprint(const struct command *command, const char *directory,
                                       const char *name)
{
    const char *path = join_path(command, directory, name);
    struct stat parent, file;
    if (stat(directory, &parent) != 0 || stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        nx_find_shared_stream(path) >= 0)
        return nullptr;
    return nx_format(command->arena, "%jx %jx %jx %jx.%lx %s", (uintmax_t)parent.st_ino,
                     (uintmax_t)file.st_ino, (uintmax_t)file.st_size,
                     (uintmax_t)file.st_mtim.tv_sec, (unsigned long)file.st_mtim.tv_nsec, name);
}

void command_mark_generated(const struct command *command, const char *directory, const char *name)
{
    const char *fingerprint = compute_fingerprint(command, directory, name);
    if (fingerprint)
        setxattr(join_path(command, directory, name), FINGERPRINT_ATTRIBUTE, fingerprint,
                 strlen(fingerprint), 0);
}

static bool is_generated(const struct command *command, const char *directory, const char *name)
{
    const char *fingerprint = compute_fingerprint(command, directory, name);
    char stored[PATH_MAX] = "";
    return fingerprint &&
           getxattr(join_path(command, directory, name), FINGERPRINT_ATTRIBUTE, stored,
                    sizeof stored - 1) > 0 &&
           strcmp(stored, fingerprint) == 0;
}

/* Returns true if `name` exists, and resolving it follows a symbolic link below `directory`. */
static bool is_behind_link(const struct command *command, const char *directory, const char *name)
{
    char parent[PATH_MAX], target[PATH_MAX];
    return realpath(directory, parent) && realpath(join_path(command, directory, name), target) &&
           strcmp(target, join_path(command, parent, name) + (strcmp(parent, "/") == 0)) != 0;
}

bool command_check_replaceable(const struct command *command, const char *directory,
                               const char *name, struct nx_error *error)
{
    if (!compute_fingerprint(command, directory, name) ||
        !is_behind_link(command, directory, name) || is_generated(command, directory, name))
        return true;
    nx_fail(error, "%s leads through a symbolic link to a file that nxcc did not write there",
            nx_make_printable(command->arena, join_path(command, directory, name)));
    return nx_set_hint(error,
                       "remove the link or its target, or name another directory; nothing was "
                       "overwritten");
}

/* A .meta file holds the dtype of the file that it is named after, and is needed while that exists.
 */
static bool describes_existing_file(const struct command *command, const char *path)
{
    const char *suffix = strrchr(path, '.');
    return suffix && strcmp(suffix, META_SUFFIX) == 0 &&
           access(nx_strndup(command->arena, path, (size_t)(suffix - path)), F_OK) == 0;
}

size_t command_remove_stale(const struct command *command, const char *directory,
                            const char *subdirectory, const char *pattern)
{
    struct nxcc_host *host = command->host;
    /* Sorted, so each file precedes its .meta file. */
    struct nx_string_list names =
        command_list_directory(command, join_path(command, directory, subdirectory), pattern);
    size_t removed_count = 0, retained_count = 0;
    const char *first_retained = nullptr;
    for (size_t i = 0; i < names.count; i++) {
        const char *name = join_path(command, subdirectory, names.items[i]);
        const char *path = join_path(command, directory, name);
        if (host->use_of_file(host, path) || !compute_fingerprint(command, directory, name) ||
            describes_existing_file(command, path))
            continue;
        if (is_generated(command, directory, name) && !is_behind_link(command, directory, name) &&
            unlink(path) == 0)
            removed_count++;
        else if (retained_count++ == 0)
            first_retained = nx_make_printable(command->arena, path);
    }
    if (retained_count > 0)
        host->warning(
            host, nullptr,
            nx_format(command->arena, "%s%s is not a result of this command, and was not removed",
                      first_retained,
                      retained_count > 1
                          ? nx_format(command->arena, " (and %zu more)", retained_count - 1)
                          : ""),
            "nxcc removes only unmodified files that it can prove it wrote in this directory");
    return removed_count;
}
