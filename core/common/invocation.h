/* The driver's settings, from the command line and the environment. */
#pragma once

#include "base/string_list.h"
#include "base/text.h"
#include "common/log.h"
#include "flags/flags.h"

struct invocation {
    struct nx_arena *arena; /* lives until the process exits */
    const struct flags_command_line *line;
    const char *program; /* as invoked, without its directory; printable */
    int64_t started_ms;

    bool version, supervised;
    struct log_threshold console_level, file_level;
    const char *log_path;                 /* NULL without --logfile */
    const char *report_path, *crash_root; /* or NULL */
    int64_t timeout_ms;                   /* 0 for none */
    uint64_t memory_limit;                /* in bytes; 0 for none */
};

/* Returns the printable base name of `argv0`, or "nxcc" if it is empty. */
const char *get_program_name(struct nx_arena *arena, const char *argv0);
/* Parses the driver's flags and configures logging. Returns 0, or logs the error and returns the
 * exit status; `invocation` is usable in both cases. */
[[nodiscard]] int invocation_read(struct nx_arena *arena, int argc, char **argv,
                                  struct invocation *invocation);
/* Logs the command line and the version: the first records of each run. */
void invocation_log_start(const struct invocation *invocation);
