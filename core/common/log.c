/* Each message is one write() with O_APPEND, so the records of compiles that share a log never
 * interleave. */
#include "common/log.h"

#include "base/file.h"
#include "base/list.h"
#include "base/number.h"
#include "base/process.h"
#include "common/terminal.h"
#include "flags/flags.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

constexpr int LEVEL_STEP = 10;
constexpr int DOTS_LEVEL = 35;

static const char *const level_names[] = {"TRACE", "DEBUG", "INFO", "WARNING",
                                          "ERROR", "FATAL", "USER", "OFF"};

static struct {
    const char *program;
    struct log_threshold console, file;
    _Atomic int fd;
    _Atomic bool redirects_stdout;
    const char *path;
    struct log_tail *tail;
    struct error_record *last_error;
    _Atomic bool local_failure_flag, *failure_reported;
} sinks = {.failure_reported = &sinks.local_failure_flag,
           .program = "nxcc",
           .console = {.level = NXCC_LOG_USER},
           .fd = -1};

struct message {
    int level;
    const char *logger;
    FILE *console; /* or NULL */
    bool in_file;
    bool is_multiline; /* newlines in the text start new lines, and are not escaped */
    const char *code, *hint;
    bool tagged; /* starts with [ERROR] or [WARNING] */
    const char *format;
    va_list *arguments;
};

bool log_parse_threshold(const char *text, struct log_threshold *threshold)
{
    int64_t number = -1;
    if (flags_parse_integer(text, &number) && number >= 0 && number <= 2)
        number = NXCC_LOG_WARNING - number * LEVEL_STEP;
    for (size_t i = 0; i < NX_COUNT(level_names); i++)
        if (flags_equals_ignore_case(text, level_names[i]))
            number = (int64_t)i * LEVEL_STEP;
    if (flags_equals_ignore_case(text, "CRITICAL"))
        number = NXCC_LOG_FATAL;
    if (number < 0 || number > LOG_OFF)
        return false;
    threshold->dots = number == DOTS_LEVEL;
    threshold->level = threshold->dots ? NXCC_LOG_USER : (int)nx_round_up(number, LEVEL_STEP);
    return true;
}

void log_configure(const char *program, struct log_threshold console, struct log_threshold file)
{
    sinks.program = program;
    sinks.console = console;
    sinks.file = file;
}

int log_open(const char *path)
{
    int fd = nx_open_to_append(path);
    if (fd < 0)
        return errno;
    fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
    sinks.path = path;
    sinks.fd = fd;
    return 0;
}

void log_close(void)
{
    sinks.fd = -1; /* the descriptor stays open, as another thread may be writing to it */
}

void log_redirect_stdout(void)
{
    sinks.redirects_stdout = true;
    sinks.console.dots = false;
}

void log_share_failure_flag(_Atomic bool *is_reported)
{
    if (sinks.local_failure_flag)
        *is_reported = true;
    sinks.failure_reported = is_reported;
}

void log_set_tail_buffer(struct log_tail *tail)
{
    sinks.tail = tail;
}

void log_set_error_record(struct error_record *record)
{
    sinks.last_error = record;
}

static bool is_file_enabled(int level)
{
    return sinks.fd >= 0 && level >= sinks.file.level;
}

static bool is_tail_enabled(int level)
{
    return sinks.tail && level >= NXCC_LOG_INFO;
}

static void append_to_file(struct nx_arena *arena, struct nx_text records)
{
    terminal_relay_if_stalled(sinks.fd);
    if (write_all(sinks.fd, records.data, records.size))
        return;
    const char *reason = strerror(errno);
    sinks.fd = -1;
    if (!atomic_exchange(sinks.failure_reported, true))
        log_warning(nullptr, nx_format(arena, "cannot write the log %s: %s", sinks.path, reason),
                    "the command continues without a log file");
}

static void append_to_tail(struct nx_text records)
{
    size_t offset = atomic_fetch_add(&sinks.tail->written, records.size);
    for (size_t i = 0; i < records.size; i++)
        sinks.tail->bytes[(offset + i) % sizeof sinks.tail->bytes] = records.data[i];
}

const char *log_read_tail(struct nx_arena *arena, const struct log_tail *tail)
{
    size_t written = tail->written, size = NX_MIN(written, sizeof tail->bytes), length = 0;
    char *text = nx_alloc(arena, size + 1, 1);
    /* Skip the NUL bytes that a killed writer reserved and did not fill. */
    for (size_t offset = written - size; offset != written; offset++)
        if (tail->bytes[offset % sizeof tail->bytes])
            text[length++] = tail->bytes[offset % sizeof tail->bytes];
    const char *first_end = strchr(text, '\n');
    return written > size && first_end ? first_end + 1 : text;
}

static struct nx_short_text format_timestamp(void)
{
    struct nx_short_text out;
    time_t now = time(nullptr);
    struct tm utc;
    strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&now, &utc));
    return out;
}

static char *format_message(struct nx_arena *arena, const struct message *message)
{
    struct nx_text text = nx_text_new(arena);
    if (message->tagged)
        nx_text_printf(&text, "[%s] ", level_names[message->level / LEVEL_STEP]);
    if (message->code)
        nx_text_printf(&text, "[%s] ", message->code);
    nx_text_vprintf(&text, message->format, *message->arguments);
    while (text.size && text.data[text.size - 1] == '\n')
        text.data[--text.size] = '\0';
    /* "[CODE] cause - remedy" on one line is the form that AWS's compiler uses. */
    bool one_line = message->code && !strchr(text.data, '\n');
    if (message->hint && *message->hint)
        nx_text_printf(&text, one_line ? " - %s" : "\nhint: %s", message->hint);
    return text.data;
}

/* Continuation lines are indented, so that they cannot be parsed as a record or a banner. */
static struct nx_text format_lines(struct nx_arena *arena, const struct message *message,
                                   const char *text, const char *first_prefix,
                                   const char *continuation_prefix)
{
    struct nx_text lines = nx_text_new(arena);
    char *rest = nx_strdup(arena, text);
    for (const char *line; (line = strsep(&rest, message->is_multiline ? "\n" : ""));)
        nx_text_printf(&lines, "%s%s%s\n", lines.size ? continuation_prefix : first_prefix,
                       lines.size ? "  " : "", nx_make_printable(arena, line));
    return lines;
}

static void start_console_line(FILE *stream)
{
    if (sinks.console.dots)
        terminal_end_line(stdout);
    terminal_end_line(stream);
}

static struct nx_text format_console_lines(struct nx_arena *arena, const struct message *message,
                                           const char *text)
{
    bool is_diagnostic = message->level >= NXCC_LOG_WARNING && message->tagged;
    if (!is_diagnostic || !isatty(STDERR_FILENO))
        return format_lines(arena, message, text, nx_format(arena, "%s ", format_timestamp().text),
                            "");
    struct nx_text lines = format_lines(arena, message, text, "", "");
    if (message->level != NXCC_LOG_ERROR || !terminal_has_color())
        return lines;
    struct nx_text red = nx_text_new(arena);
    nx_text_printf(&red, "\033[31;20m%.*s\033[0m\n", (int)lines.size - 1, lines.data);
    return red;
}

[[nodiscard]] static bool write_message(struct nx_arena *arena, void *context, struct nx_error *)
{
    const struct message *message = context;
    const char *text = format_message(arena, message);
    const char *prefix = nx_format(
        arena, "%s %s %d [%s]: ", format_timestamp().text,
        level_names[NX_MIN(NX_MAX(message->level, 0), NXCC_LOG_USER) / LEVEL_STEP], getpid(),
        nx_make_printable(arena, message->logger ? message->logger : sinks.program));
    struct nx_text records = format_lines(arena, message, text, prefix, prefix);
    if (message->console) {
        struct nx_text display_text = sinks.console.level >= NXCC_LOG_USER
                                          ? format_console_lines(arena, message, text)
                                          : records;
        start_console_line(message->console);
        terminal_write(message->console, display_text.data, display_text.size);
    }
    if (is_tail_enabled(message->level))
        append_to_tail(records);
    if (message->in_file)
        append_to_file(arena, records);
    return true;
}

static void send_message_v(struct message message, const char *format, va_list arguments)
    NX_PRINTF(2, 0);

static void send_message_v(struct message message, const char *format, va_list arguments)
{
    if (!message.console && !message.in_file && !is_tail_enabled(message.level))
        return;
    va_list copy;
    va_copy(copy, arguments);
    message.format = format;
    message.arguments = &copy;
    struct nx_error error;
    if (!nx_run_guarded(write_message, &message, &error))
        fprintf(stderr, "%s: a message was lost: %s\n", sinks.program, error.message);
    va_end(copy);
}

static void send_message(struct message message, const char *format, ...) NX_PRINTF(2, 3);

static void send_message(struct message message, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    send_message_v(message, format, arguments);
    va_end(arguments);
}

void log_vrecord(enum nxcc_log_level level, const char *logger, const char *format,
                 va_list arguments)
{
    struct message message = {.level = level, .logger = logger, .in_file = is_file_enabled(level)};
    if ((int)level >= sinks.console.level)
        message.console = level < NXCC_LOG_WARNING && !sinks.redirects_stdout ? stdout : stderr;
    send_message_v(message, format, arguments);
}

void log_record(enum nxcc_log_level level, const char *logger, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_vrecord(level, logger, format, arguments);
    va_end(arguments);
}

void log_to_file(enum nxcc_log_level level, const char *text)
{
    /* Errors are written to the file at every threshold except OFF. */
    bool in_file = is_file_enabled(level >= NXCC_LOG_ERROR ? NXCC_LOG_USER : level);
    send_message((struct message){.level = level, .in_file = in_file, .is_multiline = true}, "%s",
                 text);
}

static void log_diagnostic(int level, const char *code, const char *text, const char *hint)
{
    struct message message = {
        .level = level,
        .console = stderr,
        .in_file = is_file_enabled(NXCC_LOG_USER),
        .is_multiline = true,
        .tagged = true,
        .code = code,
        .hint = hint,
    };
    send_message(message, "%s", text ? text : "");
}

void log_error(const char *code, const char *message, const char *hint)
{
    struct error_record *record = sinks.last_error;
    if (record) {
        snprintf(record->code, sizeof record->code, "%s", code ? code : "");
        snprintf(record->message, sizeof record->message, "%s", message ? message : "");
    }
    log_diagnostic(NXCC_LOG_ERROR, code, message, hint);
}

void log_warning(const char *code, const char *message, const char *hint)
{
    log_diagnostic(NXCC_LOG_WARNING, code, message, hint);
}

int log_failure(const struct nx_error *error)
{
    log_error(error->code, error->message, error->hint);
    return NXCC_EXIT_FAILURE;
}

void log_parse_errors(void (*log_function)(const char *, const char *, const char *),
                      const struct nxcc_problem *const *problems, size_t count)
{
    for (size_t i = 0; i < count; i++)
        log_function(problems[i]->code, problems[i]->message, problems[i]->hint);
}

void log_print_raw(const char *text)
{
    start_console_line(stderr);
    terminal_write(stderr, text, strlen(text));
}

void log_status_line(const char *text)
{
    struct message message = {.level = NXCC_LOG_USER, .in_file = is_file_enabled(NXCC_LOG_USER)};
    if (sinks.console.dots) {
        char line[256];
        size_t length = nx_escape_text(line, sizeof line - 1, text, strlen(text));
        line[length] = '\n';
        terminal_end_line(stdout);
        terminal_write(stdout, line, length + 1);
    } else {
        message.console = sinks.redirects_stdout ? stderr : stdout;
    }
    send_message(message, "%s", text);
}

void log_dot(void)
{
    if (sinks.console.dots)
        terminal_write(stdout, ".", 1);
}

int log_check_stdout(int status)
{
    int errno_value = fflush(stdout) == 0 ? 0 : errno;
    if (!ferror(stdout))
        return status;
    clearerr(stdout);
    struct nx_error error;
    if (errno_value)
        nx_fail_errno(&error, errno_value, "cannot write to standard output");
    else
        nx_fail(&error, "cannot write to standard output");
    nx_set_hint(&error, "the output is incomplete; free disk space, or redirect standard output");
    log_failure(&error);
    return status == NXCC_EXIT_OK ? NXCC_EXIT_FAILURE : status;
}
