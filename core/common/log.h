/* Logging to the console and the log file. Thread-safe. All text is escaped on output. */
#pragma once

#include "base/arena.h"

#include <nxcc/plugin.h>
#include <stdarg.h>

constexpr int LOG_OFF = 70;

struct log_threshold {
    int level;
    bool dots; /* the frameworks' level 35: USER, with a dot on stdout for each job */
};

/* Ring buffer of the latest records, saved in a crash reproducer even if there is no log file. */
struct log_tail {
    _Atomic size_t written;
    char bytes[128 << 10];
};

struct error_record {
    char code[64], message[2048];
};

/* Parses a case-insensitive level name, or a number. */
[[nodiscard]] bool log_parse_threshold(const char *text, struct log_threshold *threshold);

void log_configure(const char *program, struct log_threshold console, struct log_threshold file);
/* Appends records to `path` from now on. Returns 0 or an errno. */
[[nodiscard]] int log_open(const char *path);
void log_close(void);
/* Redirects console records from stdout to stderr, because stdout carries a command's output. */
void log_redirect_stdout(void);
/* Processes that share `is_reported` warn only once that the log file cannot be written. */
void log_share_failure_flag(_Atomic bool *is_reported);
void log_set_tail_buffer(struct log_tail *tail);
/* Makes log_error() store its latest message in `record`, for the report. */
void log_set_error_record(struct error_record *record);
/* Returns the complete lines in `tail`, oldest first. */
const char *log_read_tail(struct nx_arena *arena, const struct log_tail *tail);

/* `logger` may be NULL. */
void log_record(enum nxcc_log_level level, const char *logger, const char *format, ...)
    NX_PRINTF(3, 4);
void log_vrecord(enum nxcc_log_level level, const char *logger, const char *format,
                 va_list arguments) NX_PRINTF(3, 0);
/* Writes each line of `text` to the log file, and not to the console. */
void log_to_file(enum nxcc_log_level level, const char *text);

/* Print to stderr at any verbosity. `code` and `hint` may be NULL. */
void log_error(const char *code, const char *message, const char *hint);
void log_warning(const char *code, const char *message, const char *hint);
/* Logs `error`, and returns NXCC_EXIT_FAILURE. */
int log_failure(const struct nx_error *error);
/* Passes each warning or error of the flag parser to `log_function`. */
void log_parse_errors(void (*log_function)(const char *, const char *, const char *),
                      const struct nxcc_problem *const *problems, size_t count);
/* Writes `text` to stderr without timestamps or escaping; it must be printable. */
void log_print_raw(const char *text);
void log_status_line(const char *text);
/* Prints a dot for the start of a job, if the verbosity level is 35. */
void log_dot(void);
/* Flushes stdout and returns `status`. If a write to stdout has failed, logs an error and returns a
 * failure status. */
int log_check_stdout(int status);
