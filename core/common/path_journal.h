/* Append-only log of the paths that a command has declared. It is in shared memory, so that another
 * process can clean up after the command is killed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum journal_entry_kind {
    JOURNAL_INPUT = 1, /* `detail` is the path as written on the command line */
    JOURNAL_OUTPUT,    /* likewise */
    JOURNAL_TEMPORARY,
    JOURNAL_LOCK,   /* `detail` is the file's content while owned, or empty for a flock() */
    JOURNAL_BACKUP, /* the existing file is about to be renamed to `detail` */
    JOURNAL_GUARD,  /* the backup is complete, and the command may write `path` */
    JOURNAL_VENDOR  /* AWS's compiler, or empty if not found; `detail` is its name */
};

struct path_journal {
    _Atomic size_t used;
    char bytes[4 << 20];
};

struct journal_entry {
    enum journal_entry_kind kind;
    const char *path, *detail; /* `path` is absolute */
};

/* Appends `entry`. Returns false if the journal is full. Thread-safe. */
[[nodiscard]] bool journal_append(struct path_journal *journal, struct journal_entry entry);
/* Iterates over the entries of `kind` that have a valid checksum. `*cursor` starts at 0. */
[[nodiscard]] bool journal_read_next(const struct path_journal *journal,
                                     enum journal_entry_kind kind, size_t *cursor,
                                     struct journal_entry *entry);
/* Commits or rolls back the guarded outputs, and removes temporary files. Async-signal-safe. */
void journal_commit_or_roll_back(const struct path_journal *journal, bool succeeded);
