/* Records are contiguous. Each has a checksum, because a crashing command can corrupt the memory,
 * and a path truncated by a NUL would name a parent directory that must not be removed. */
#include "common/path_journal.h"

#include "base/hash.h"
#include "base/number.h"
#include "base/output_lock.h"
#include "base/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_REMOVAL_DEPTH = 64;

struct header {
    uint64_t checksum;
    uint32_t size, kind; /* the size is of the two strings that follow */
};

static uint64_t compute_checksum(uint32_t kind, const char *bytes, size_t size)
{
    return nx_hash(kind, bytes, size);
}

bool journal_append(struct path_journal *journal, struct journal_entry entry)
{
    size_t path_size = strlen(entry.path) + 1, detail_size = strlen(entry.detail) + 1;
    size_t size = path_size + detail_size;
    size_t offset = atomic_fetch_add(&journal->used, sizeof(struct header) + size);
    if (offset > sizeof journal->bytes ||
        sizeof(struct header) + size > sizeof journal->bytes - offset)
        return false;
    char *strings = journal->bytes + offset + sizeof(struct header);
    memcpy(strings, entry.path, path_size);
    memcpy(strings + path_size, entry.detail, detail_size);
    struct header header = {compute_checksum(entry.kind, strings, size), (uint32_t)size,
                            entry.kind};
    memcpy(journal->bytes + offset, &header, sizeof header);
    return true;
}

bool journal_read_next(const struct path_journal *journal, enum journal_entry_kind kind,
                       size_t *cursor, struct journal_entry *entry)
{
    size_t used = NX_MIN(journal->used, sizeof journal->bytes);
    struct header header;
    while (*cursor + sizeof header < used) {
        memcpy(&header, journal->bytes + *cursor, sizeof header);
        const char *strings = journal->bytes + *cursor + sizeof header;
        *cursor += sizeof header + header.size;
        if (*cursor <= used && header.kind == kind &&
            header.checksum == compute_checksum(kind, strings, header.size)) {
            *entry = (struct journal_entry){kind, strings, strings + strlen(strings) + 1};
            return true;
        }
    }
    return false;
}

/* Removes `name` recursively, without following symbolic links. nftw() is not async-signal-safe. */
static void remove_tree(int parent, const char *name, int depth)
{
    if (unlinkat(parent, name, 0) == 0 || depth == MAX_REMOVAL_DEPTH)
        return;
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    struct dirent64 entries[2];
    for (ssize_t size; (size = getdents64(fd, entries, sizeof entries)) > 0;) {
        for (ssize_t offset = 0; offset < size;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + offset);
            if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
                remove_tree(fd, entry->d_name, depth + 1);
            offset += entry->d_reclen;
        }
    }
    close(fd);
    unlinkat(parent, name, AT_REMOVEDIR);
}

static void remove_lock(const char *path, const char *owner_text)
{
    char text[257];
    struct stat opened, named;
    int fd = open(path, O_RDWR | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    bool can_remove = *owner_text
                          ? read_text(path, text, sizeof text) && strcmp(text, owner_text) == 0
                          : flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (can_remove && fstat(fd, &opened) == 0 && stat(path, &named) == 0 &&
        opened.st_ino == named.st_ino)
        unlink(path);
    close(fd);
}

void journal_commit_or_roll_back(const struct path_journal *journal, bool succeeded)
{
    struct journal_entry entry;
    for (size_t cursor = 0; journal_read_next(journal, JOURNAL_GUARD, &cursor, &entry);)
        nx_commit_or_roll_back_output(entry.path, entry.detail, succeeded);
    /* A backup remains at this point only if the command died inside guard_output(). */
    for (size_t cursor = 0; journal_read_next(journal, JOURNAL_BACKUP, &cursor, &entry);)
        if (access(entry.path, F_OK) != 0)
            rename(entry.detail, entry.path);
    for (size_t cursor = 0; journal_read_next(journal, JOURNAL_TEMPORARY, &cursor, &entry);)
        remove_tree(AT_FDCWD, entry.path, 0);
    for (size_t cursor = 0; journal_read_next(journal, JOURNAL_LOCK, &cursor, &entry);)
        remove_lock(entry.path, entry.detail);
}
