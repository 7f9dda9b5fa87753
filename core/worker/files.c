/* Enforces that no file is both read and written, or written twice. Every file of the command or
 * the driver is registered, and the second of two conflicting registrations is rejected. The paths
 * are also journaled, for cleanup and for the reproducer. */
#include "worker/files.h"

#include "base/file.h"
#include "base/file_registry.h"
#include "base/output_lock.h"
#include "base/process.h"
#include "common/driver_files.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum role { ROLE_INPUT, ROLE_PROGRAM, ROLE_OUTPUT, ROLE_REPORT, ROLE_LOG };

static const char *const role_names[] = {"the input", "the program", "the output", "--report",
                                         "the log"};

static bool is_read_only(enum role role)
{
    return role == ROLE_INPUT || role == ROLE_PROGRAM;
}

static struct {
    pthread_mutex_t lock;
    const struct invocation *invocation;
    struct shared_state *shared_state;
    struct nx_arena *arena; /* this and `registry` are created lazily */
    struct nx_file_registry *registry;
} files = {.lock = PTHREAD_MUTEX_INITIALIZER};

void files_init(const struct invocation *invocation, struct shared_state *shared_state)
{
    files.invocation = invocation;
    files.shared_state = shared_state;
}

static void lock_files(void)
{
    pthread_mutex_lock(&files.lock);
    if (files.arena)
        return;
    files.arena = nx_arena_new(nullptr);
    files.registry = nx_file_registry_new(files.arena);
    const char *executable = get_executable_path(files.arena);
    if (executable)
        nx_file_registry_add(files.registry, executable, ROLE_PROGRAM);
    if (files.invocation->report_path)
        nx_file_registry_add(files.registry, files.invocation->report_path, ROLE_REPORT);
    if (files.invocation->log_path)
        nx_file_registry_add(files.registry, files.invocation->log_path, ROLE_LOG);
}

static void unlock_files(void)
{
    pthread_mutex_unlock(&files.lock);
}

static const char *describe_file(enum role role, const char *path)
{
    return nx_format(files.arena, "%s %s", role_names[role], nx_make_printable(files.arena, path));
}

static void record_path(enum journal_entry_kind kind, const char *path, const char *detail)
{
    struct nx_arena *arena = nx_arena_new(nullptr);
    struct journal_entry entry = {kind, make_absolute_path(arena, path), detail};
    /* Inputs and outputs only serve the reproducer, so half the capacity is reserved for cleanup
     * entries. */
    struct path_journal *journal = &files.shared_state->journal;
    bool is_optional = kind == JOURNAL_INPUT || kind == JOURNAL_OUTPUT;
    bool added = (!is_optional || journal->used < sizeof journal->bytes / 2) &&
                 journal_append(journal, entry);
    if (!added && !is_optional)
        log_warning(nullptr,
                    nx_format(arena, "too many declared paths: %s may be left behind", path),
                    "declare a directory instead of its files");
    nx_arena_free(arena);
}

/* Returns the conflict message. A conflicting report or log is cancelled, so that it is not left at
 * the other file's path. */
static const char *report_conflict(enum role role, const char *path,
                                   const struct nx_registered_file *other)
{
    if (other->role == ROLE_REPORT)
        files.shared_state->files.report_cancelled = true;
    if (other->role == ROLE_LOG) {
        files.shared_state->files.log_cancelled = true;
        files.shared_state->files.log_is_input = is_read_only(role);
        roll_back_log_file(is_read_only(role));
    }
    return nx_format(files.arena, "%s is the same file as %s", describe_file(role, path),
                     describe_file(other->role, other->path));
}

/* /dev/stdout requests the stream explicitly. Naming the redirected file itself is a conflict. */
static const char *check_streams(enum role role, const char *path)
{
    int stream = nx_find_shared_stream(path);
    if (stream != STDOUT_FILENO && stream != STDERR_FILENO)
        return nullptr;
    if (nx_is_same_file(path, path) && (is_read_only(role) || nx_path_to_descriptor(path) < 0))
        return nx_format(files.arena, "%s is the same file as standard %s",
                         describe_file(role, path), stream == STDOUT_FILENO ? "output" : "error");
    if (role == ROLE_OUTPUT && stream == STDOUT_FILENO) {
        files.shared_state->files.stdout_is_data = true;
        log_redirect_stdout();
    }
    return nullptr;
}

[[nodiscard]] static const char *register_file(enum role role, const char *path)
{
    lock_files();
    const struct nx_registered_file *other = nx_file_registry_find(files.registry, path);
    bool has_conflict = other && !(is_read_only(role) && is_read_only(other->role));
    const char *conflict =
        has_conflict ? report_conflict(role, path, other) : check_streams(role, path);
    if (!conflict)
        nx_file_registry_add(files.registry, path, role);
    unlock_files();
    return conflict;
}

static void exit_on_conflict(const char *conflict)
{
    if (!conflict)
        return;
    log_error(nullptr, conflict, NX_PATH_CONFLICT_HINT);
    exit(NXCC_EXIT_FAILURE);
}

void files_declare_input(struct nxcc_host *, const char *path)
{
    if (!path || !*path)
        return;
    record_path(JOURNAL_INPUT, path, path);
    exit_on_conflict(register_file(ROLE_INPUT, strcmp(path, "-") == 0 ? "/dev/stdin" : path));
}

void files_declare_program(const char *path)
{
    if (path)
        exit_on_conflict(register_file(ROLE_PROGRAM, path));
}

/* Conflicts only with the report and the log, because a command may rewrite its input on
 * purpose. */
void files_declare_output(struct nxcc_host *, const char *path)
{
    if (!path || !*path)
        return;
    record_path(JOURNAL_OUTPUT, path, path);
    lock_files();
    const struct nx_registered_file *other = nx_file_registry_find(files.registry, path);
    bool is_driver_file = other && (other->role == ROLE_REPORT || other->role == ROLE_LOG);
    const char *conflict = is_driver_file ? report_conflict(ROLE_OUTPUT, path, other) : nullptr;
    unlock_files();
    exit_on_conflict(conflict);
}

const char *files_claim_output(struct nxcc_host *, const char *path)
{
    if (!path || !*path)
        return nullptr;
    record_path(JOURNAL_OUTPUT, path, path);
    return register_file(ROLE_OUTPUT, path);
}

const char *files_describe_use(struct nxcc_host *, const char *path)
{
    lock_files();
    const struct nx_registered_file *other = nx_file_registry_find(files.registry, path);
    const char *description = other ? describe_file(other->role, other->path) : nullptr;
    unlock_files();
    return description;
}

void files_declare_temporary(struct nxcc_host *, const char *path)
{
    if (path && *path)
        record_path(JOURNAL_TEMPORARY, path, "");
}

void files_declare_lock(struct nxcc_host *, const char *path, const char *text)
{
    if (path && *path)
        record_path(JOURNAL_LOCK, path, text ? text : "");
}

void files_open_default_log(void)
{
    lock_files();
    const char *name = flags_get_value(&files.invocation->line->result, "logfile")->text;
    const char *path = make_absolute_path(files.arena, name);
    struct nx_error error;
    const struct nx_registered_file *other = nx_file_registry_find(files.registry, path);
    if (other)
        nx_fail(&error, "the log %s would be %s", name, describe_file(other->role, other->path));
    if (!other && open_log_file(files.invocation, files.arena, path, &error))
        STORE_STRING(files.shared_state->default_log, path);
    else
        log_warning(nullptr, error.message, "specify another file with --logfile");
    /* Register the path even if nxcc does not open it: a tool may write its log there. */
    nx_file_registry_add(files.registry, name, ROLE_LOG);
    unlock_files();
}

static bool is_guarded(const char *path)
{
    struct journal_entry entry;
    for (size_t cursor = 0;
         journal_read_next(&files.shared_state->journal, JOURNAL_GUARD, &cursor, &entry);)
        if (strcmp(entry.path, path) == 0)
            return true;
    return false;
}

/* Returns true if an ancestor process holds the output lock on `path`; waiting for it would
 * deadlock. A lock file with this process's PID is stale, and does not count. */
static bool is_locked_by_ancestor(struct nx_arena *arena, const char *path)
{
    struct nx_output_lock lock;
    return nx_output_lock_find_owner(arena, path, &lock) == NX_LOCK_OWNER_SELF &&
           lock.owner_pid != getpid();
}

[[nodiscard]] static int lock_and_back_up(struct nx_arena *arena, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || nx_path_to_descriptor(path) >= 0))
        return S_ISDIR(status.st_mode) ? -EISDIR : 0; /* a stream cannot be backed up */
    path = nx_follow_links(arena, make_absolute_path(arena, path));
    struct nx_output_lock lock;
    if (is_guarded(path) || is_locked_by_ancestor(arena, path))
        return 0;
    if (!nx_output_lock_acquire(arena, path, &lock))
        return -errno;
    struct path_journal *journal = &files.shared_state->journal;
    if (!journal_append(journal, (struct journal_entry){JOURNAL_TEMPORARY, lock.lock_path, ""})) {
        unlink(lock.lock_path);
        return -ENOMEM;
    }
    /* Journal before and after the rename: until it happens, a rollback must not delete `path`;
     * after it, a rollback must know the backup. */
    if (!journal_append(journal, (struct journal_entry){JOURNAL_BACKUP, path, lock.backup_path}))
        return -ENOMEM;
    if (rename(path, lock.backup_path) != 0 && errno != ENOENT)
        return -errno;
    return journal_append(journal, (struct journal_entry){JOURNAL_GUARD, path, lock.backup_path})
               ? 0
               : -ENOMEM;
}

int files_guard_output(struct nxcc_host *host, const char *path)
{
    if (!path || !*path)
        return -ENOENT;
    files_declare_output(host, path);
    struct nx_arena *arena = nx_arena_new(nullptr);
    int result = lock_and_back_up(arena, path);
    nx_arena_free(arena);
    return result;
}
