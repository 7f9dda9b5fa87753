/* Follows the output and the log of AWS's compiler, and retains the lines that a diagnosis needs.
 * In a shared log, the PID of each record identifies its compile. */
#include "vendor_watch.h"

#include "base/machine.h"
#include "base/map.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_ANCESTORS = 64;
constexpr int RETAINED_END_BYTES = 128 << 10;

enum owner {
    OWNER_SELF,
    OWNER_OTHER,
    OWNER_UNKNOWN, /* the process has exited, or is in another PID namespace */
};

struct vendor_watch {
    struct nxcc_host *host;
    int pid; /* of the vendor */
    struct nx_text errors, output;

    const char *log_path;
    int fd; /* or -1 */
    off_t offset;
    char line[8192]; /* the partial log line read so far */
    size_t length;
    struct nx_map *owners; /* by process id */
    enum owner owner;      /* of the last record; continuation lines have no PID */
    struct nx_text self_records, self_or_unknown_records;
    bool excludes_unknown; /* records of unknown owner probably belong to another compile */
};

/* Appends `line`. A long text is truncated in the middle, which retains the first error and the
 * last lines. */
static void append_line(struct nx_text *text, const char *line)
{
    if (text->size > 4 * (size_t)RETAINED_END_BYTES) {
        memmove(text->data + RETAINED_END_BYTES, text->data + text->size - RETAINED_END_BYTES,
                RETAINED_END_BYTES);
        text->data[RETAINED_END_BYTES - 1] = '\n';
        text->size = 2 * (size_t)RETAINED_END_BYTES;
    }
    nx_text_printf(text, "%s\n", line);
}

static bool is_relevant_line(const struct failure_line *line)
{
    return line->level != FAILURE_LEVEL_INFO || *line->job || *line->pass;
}

static void report_stage(struct nxcc_host *host, const struct failure_line *line)
{
    if (*line->job)
        host->activity(host, NXCC_ACTIVITY_JOB, line->job, nullptr);
    if (*line->pass)
        host->activity(host, NXCC_ACTIVITY_PASS, line->pass, nullptr);
}

/* ---- The log ---- */

static enum owner find_owner(const struct vendor_watch *watch, pid_t pid)
{
    if (pid == watch->pid)
        return OWNER_SELF;
    pid_t ancestor = nx_get_parent_pid(pid);
    if (ancestor == 0)
        return OWNER_UNKNOWN;
    for (int i = 0; i < MAX_ANCESTORS && ancestor > 1 && ancestor != getpid(); i++)
        ancestor = nx_get_parent_pid(ancestor);
    return ancestor == getpid() ? OWNER_SELF : OWNER_OTHER;
}

/* Caches the owner of `pid`, since a process has often exited by the time its last record is
 * read. */
static enum owner get_cached_owner(struct vendor_watch *watch, pid_t pid)
{
    void **slot = nx_map_get_slot(watch->owners, &pid, sizeof pid);
    if (!*slot) {
        enum owner owner = find_owner(watch, pid);
        *slot = nx_copy_array(watch->self_records.arena, &owner, 1, sizeof owner);
    }
    return *(const enum owner *)*slot;
}

static void process_record(struct vendor_watch *watch, const char *text)
{
    struct failure_line line = failure_read_line(text);
    if (line.has_time)
        watch->owner = line.pid ? get_cached_owner(watch, (pid_t)line.pid) : OWNER_UNKNOWN;
    /* Either this compile's PIDs are recognizable, or another nxcc has logged a failure here. */
    if (line.pid && (watch->owner == OWNER_SELF || strstr(text, FAILURE_DIAGNOSIS_PREFIX)))
        watch->excludes_unknown = true;
    if (watch->owner == OWNER_OTHER || !is_relevant_line(&line))
        return;
    append_line(&watch->self_or_unknown_records, text);
    if (watch->owner == OWNER_UNKNOWN && line.pid && watch->excludes_unknown)
        return;
    if (watch->owner == OWNER_SELF || (line.has_time && !line.pid))
        append_line(&watch->self_records, text);
    report_stage(watch->host, &line);
}

static void process_byte(struct vendor_watch *watch, char byte)
{
    if (byte == '\n') {
        watch->line[watch->length] = '\0';
        watch->length = 0;
        process_record(watch, watch->line);
    } else if (watch->length < sizeof watch->line - 1) {
        watch->line[watch->length++] = byte;
    }
}

/* Returns the log's size, or 0 if it is not a regular file and so cannot be reread. */
static off_t open_log(struct vendor_watch *watch)
{
    struct stat status;
    if (watch->fd < 0 && stat(watch->log_path, &status) == 0 && S_ISREG(status.st_mode))
        watch->fd = open(watch->log_path, O_RDONLY | O_CLOEXEC);
    return watch->fd >= 0 && fstat(watch->fd, &status) == 0 ? status.st_size : 0;
}

static void read_new_records(void *context)
{
    struct vendor_watch *watch = context;
    off_t size = open_log(watch);
    if (size < watch->offset)
        watch->offset = 0; /* the log was truncated */
    char bytes[16384];
    ssize_t count;
    while (watch->offset < size &&
           (count = pread(watch->fd, bytes, sizeof bytes, watch->offset)) > 0) {
        watch->offset += count;
        for (ssize_t i = 0; i < count; i++)
            process_byte(watch, bytes[i]);
    }
}

static void close_log(void *context)
{
    const struct vendor_watch *watch = context;
    if (watch->fd >= 0)
        close(watch->fd);
}

/* ---- The output ---- */

static void process_output_line(void *context, int stream, const char *text)
{
    struct vendor_watch *watch = context;
    struct failure_line line = failure_read_line(text);
    if (*line.job || *line.pass) {
        read_new_records(watch); /* so that no older log record overrides this line's stage */
        report_stage(watch->host, &line);
    }
    if (is_relevant_line(&line))
        append_line(stream == STDERR_FILENO ? &watch->errors : &watch->output, text);
}

struct vendor_watch *vendor_watch_new(struct command *command, const char *log_path,
                                      struct nxcc_tool *tool)
{
    struct nx_arena *arena = command->arena;
    struct vendor_watch *watch = NX_NEW(arena, struct vendor_watch, 1);
    *watch = (struct vendor_watch){
        .host = command->host,
        .errors = nx_text_new(arena),
        .output = nx_text_new(arena),
        .log_path = log_path,
        .fd = -1,
        .owners = nx_map_new(arena),
        .owner = OWNER_UNKNOWN,
        .self_records = nx_text_new(arena),
        .self_or_unknown_records = nx_text_new(arena),
    };
    nx_arena_own(arena, close_log, watch);
    watch->offset = open_log(watch);
    tool->on_line = process_output_line;
    tool->on_poll = read_new_records;
    tool->context = watch;
    tool->pid = &watch->pid;
    return watch;
}

static struct nx_bytes text_to_bytes(const struct nx_text *text)
{
    return (struct nx_bytes){(const uint8_t *)text->data, text->size};
}

struct failure_compiler_output vendor_watch_get_output(struct vendor_watch *watch, int status)
{
    if (watch->length > 0)
        process_byte(watch, '\n');
    return (struct failure_compiler_output){
        .errors = text_to_bytes(&watch->errors),
        .log = text_to_bytes(watch->excludes_unknown ? &watch->self_records
                                                     : &watch->self_or_unknown_records),
        .output = text_to_bytes(&watch->output),
        .status = status,
    };
}
