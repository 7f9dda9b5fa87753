/* Prepares SMALL and SMALL.tries/, and handles an existing SMALL. */
#include "session.h"

#include "base/process.h"
#include "hlo/io.h"
#include "import/import.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A test or a compiler may read files that no argument names, so only a model is replaced. */
static bool check_output(struct session *s)
{
    struct stat status;
    bool exists = stat(s->output, &status) == 0;
    const char *name = nx_make_printable(s->arena, s->output);
    if (nx_find_shared_stream(s->output) >= 0 || (exists && !S_ISREG(status.st_mode))) {
        nx_fail(s->error, "the output %s is not a regular file", name);
        return nx_set_hint(s->error, "name a regular file: it is replaced at every reduction");
    }
    if (!command_register_output(s->command, s->output, s->error))
        return false;
    struct nx_arena *scratch = nx_arena_new(s->arena);
    struct nx_error read_error = {0};
    bool is_replaceable = !exists || status.st_size == 0 ||
                          import_load_module(scratch, s->output, nullptr, &read_error);
    bool is_writable = is_replaceable && nx_output_open(scratch, s->output, s->error);
    nx_arena_free(scratch);
    if (is_replaceable)
        return is_writable;
    nx_fail(s->error, "the output %s exists, and is neither an earlier result nor a model", name);
    return nx_set_hint(s->error,
                       "pass another path to -o, or remove the file; nothing was overwritten");
}

static bool create_directories(struct session *s)
{
    struct nxcc_host *host = s->command->host;
    s->directory = nx_format(s->arena, "%s.tries", s->output);
    s->named_best_path = nx_format(s->arena, "%s/with-names.pb", s->directory);
    s->log = nx_format(s->arena, "%s/log-neuron-cc.txt", s->directory);
    char *work_directory =
        nx_format(s->arena, "%s/work-XXXXXX", make_absolute_path(s->arena, s->directory));
    if (!nx_make_directories(s->directory, s->error) ||
        !command_register_output(s->command, s->named_best_path, s->error) ||
        !command_register_output(s->command, s->log, s->error))
        return false;
    if (!mkdtemp(work_directory))
        return nx_fail_errno(s->error, errno, "cannot write in %s",
                             nx_make_printable(s->arena, s->directory));
    host->declare_temporary(host, work_directory);
    s->work_directory = work_directory;
    return true;
}

/* Moves an existing SMALL into SMALL.tries/, unless it is recorded as anonymized. It is copied,
 * since the target of a symbolic link may be on another file system. */
static bool move_named_output(struct session *s)
{
    struct stat status;
    struct nx_bytes bytes;
    if (stat(s->output, &status) != 0 || status.st_size == 0)
        return true;
    if (!nx_file_read(s->arena, s->output, HLO_MAX_FILE_BYTES, &bytes, s->error))
        return false;
    if (result_store_is_anonymized(&s->results, bytes))
        return true;
    const char *path = nx_format(s->arena, "%s/previous-output.pb", s->directory);
    struct nx_output *backup = command_open_output(s->command, path, s->error);
    if (!backup)
        return false;
    nx_output_set_mode(backup, status.st_mode & ACCESSPERMS);
    if (!nx_output_write(backup, bytes.data, bytes.size, s->error) ||
        !nx_output_commit(backup, s->error))
        return false;
    const char *name = nx_make_printable(s->arena, s->output);
    if (unlink(nx_follow_links(s->arena, s->output)) != 0)
        return nx_fail_errno(s->error, errno, "cannot remove %s, which may contain names", name);
    s->command->host->log(s->command->host, NXCC_LOG_USER, "shrink",
                          "The existing %s may contain names, and was moved to %s", name,
                          nx_make_printable(s->arena, path));
    return true;
}

/* Registers the path of the ticket. With --anonymize, a previous ticket is moved out of it. */
static bool prepare_ticket(struct session *s)
{
    const char *path = nx_format(s->arena, "%s.ticket.tar.gz", s->output);
    if (!command_register_output(s->command, path, s->error))
        return false;
    s->ticket_path = s->test_case.vendor ? path : nullptr;
    const char *backup_path = nx_format(s->arena, "%s/previous-ticket.tar.gz", s->directory);
    return !s->anonymizes || rename(path, backup_path) == 0 || errno == ENOENT ||
           nx_fail_errno(s->error, errno, "cannot move %s, which may contain names",
                         nx_make_printable(s->arena, path));
}

bool prepare_output(struct session *s)
{
    return check_output(s) && create_directories(s) &&
           result_store_open(s->command, s->directory, &s->results, s->error) &&
           (!s->anonymizes || move_named_output(s)) && prepare_ticket(s);
}

void remove_unused_directory(struct session *s)
{
    struct stat status;
    if (fstat(s->results.fd, &status) != 0 || status.st_size > 0)
        return;
    unlink(s->results.path);
    unlink(s->log);
    rmdir(s->work_directory);
    rmdir(s->directory);
}
