/* Validates the paths of the report and the log, and opens them. */
#include "common/driver_files.h"

#include "base/file.h"
#include "base/file_registry.h"
#include "base/number.h"
#include "base/process.h"
#include "common/file_type.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    const char *path; /* NULL unless this process opened it */
    off_t size;       /* before it was opened; -1 if it did not exist */
} opened_log;

/* Fails if `path` is the same file as stdin or as any command-line argument. */
[[nodiscard]] static bool check_not_an_argument(struct nx_arena *arena,
                                                const struct flags_command_line *line,
                                                const char *label, const char *path,
                                                struct nx_error *error)
{
    const char *other = nx_is_same_file("-", path) ? "standard input" : nullptr;
    bool exists = access(path, F_OK) == 0;
    for (int i = 1; exists && !other && i < line->argc; i++)
        if (nx_is_same_file(flags_find_path_start(line->argv[i]), path))
            other = nx_format(arena, "the argument %s", nx_make_printable(arena, line->argv[i]));
    if (!other)
        return true;
    nx_fail(error, "%s names the same file as %s", label, other);
    return nx_set_hint(error, NX_PATH_CONFLICT_HINT);
}

[[nodiscard]] static bool check_report_is_not_the_log(const struct invocation *invocation,
                                                      struct nx_arena *arena, const char *log_path,
                                                      struct nx_error *error)
{
    struct nx_file_registry *claims = nx_file_registry_new(arena);
    nx_file_registry_add(claims, invocation->report_path, 0);
    if (nx_find_shared_stream(log_path) >= 0 || !nx_file_registry_find(claims, log_path))
        return true;
    nx_fail(error, "--report names the same file as the log, %s",
            nx_make_printable(arena, log_path));
    return nx_set_hint(error, NX_PATH_CONFLICT_HINT);
}

struct nx_output *open_report_file(const struct invocation *invocation, struct nx_error *error)
{
    struct nx_arena *arena = invocation->arena;
    const char *path = invocation->report_path, *log_path = invocation->log_path;
    if (!check_not_an_argument(arena, invocation->line, "--report", path, error) ||
        (log_path && !check_report_is_not_the_log(invocation, arena, log_path, error)))
        return nullptr;
    enum file_type type = detect_file_type(arena, path);
    if (type != FILE_TYPE_NONE && type != FILE_TYPE_REPORT && nx_find_shared_stream(path) < 0) {
        nx_fail(error, "--report would replace %s, which is not an nxcc report",
                nx_make_printable(arena, path));
        nx_set_hint(error, "--report takes the name of a file to write; nothing was overwritten");
        return nullptr;
    }
    int64_t remaining_ms = invocation->started_ms + invocation->timeout_ms - get_monotonic_ms();
    struct nx_output *report = nx_output_open_with_timeout(
        arena, path, invocation->timeout_ms ? NX_MAX(remaining_ms, 0) : -1, error);
    if (!report)
        nx_add_error_context(error, "--report");
    return report;
}

/* The log is opened before the compiler or a test script is known, and a shell would execute what
 * is appended to one. */
static bool is_script(const char *path)
{
    char magic[3];
    return read_text(path, magic, sizeof magic) && strcmp(magic, "#!") == 0;
}

bool open_log_file(const struct invocation *invocation, struct nx_arena *arena, const char *path,
                   struct nx_error *error)
{
    const char *label = invocation->log_path ? "--logfile" : "the log";
    if (!check_not_an_argument(arena, invocation->line, label, path, error) ||
        (invocation->report_path && !check_report_is_not_the_log(invocation, arena, path, error)))
        return false;
    enum file_type type = detect_file_type(arena, path);
    bool is_stream = nx_find_shared_stream(path) >= 0;
    if (type != FILE_TYPE_NONE && !is_stream && (type != FILE_TYPE_TEXT || is_script(path))) {
        nx_fail(error, "%s would be appended to %s, which holds %s", label,
                nx_make_printable(arena, path),
                type == FILE_TYPE_TEXT ? "a script" : "a model or other data");
        return nx_set_hint(error, "--logfile takes the name of a log; nothing was overwritten");
    }
    struct stat status;
    opened_log.size = stat(path, &status) == 0 ? status.st_size : -1;
    int errno_value = log_open(path);
    if (errno_value) {
        nx_fail_errno(error, errno_value, "cannot write the log %s",
                      nx_make_printable(arena, path));
        return nx_set_hint(error, "specify another file with --logfile");
    }
    opened_log.path = is_stream ? nullptr : nx_follow_links(arena, path);
    invocation_log_start(invocation);
    return true;
}

void roll_back_log_file(bool is_input)
{
    log_close();
    if (opened_log.path && opened_log.size < 0)
        unlink(opened_log.path);
    else if (opened_log.path && is_input && truncate(opened_log.path, opened_log.size) != 0)
        log_warning(nullptr, "cannot remove the log records that were appended to that input file",
                    nullptr);
    opened_log.path = nullptr;
}
