/* The driver's outputs: the report and the log. They are opened before the command declares its
 * inputs, so a path that may hold any other file is rejected. */
#pragma once

#include "common/invocation.h"

/* Opens the --report file. Returns NULL on failure. */
[[nodiscard]] struct nx_output *open_report_file(const struct invocation *invocation,
                                                 struct nx_error *error);
/* Opens the log at `path`, and writes its first records. */
[[nodiscard]] bool open_log_file(const struct invocation *invocation, struct nx_arena *arena,
                                 const char *path, struct nx_error *error);
/* Closes a log that is also one of the command's files, and deletes it if this process created it.
 * If `is_input` is true, truncates an existing file to its original size. */
void roll_back_log_file(bool is_input);
