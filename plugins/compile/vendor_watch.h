/* Monitors AWS's compiler while it runs: its current job, and its error output. */
#pragma once

#include "support/command.h"
#include "vendor/failure.h"

struct vendor_watch;

/* Sets the callbacks of `tool`, which then report its jobs as the command's activity. `log_path` is
 * its log file, which other compiles may share. */
struct vendor_watch *vendor_watch_new(struct command *command, const char *log_path,
                                      struct nxcc_tool *tool);
/* Returns the output of this run, after the subprocess has exited. The command's arena owns it. */
struct failure_compiler_output vendor_watch_get_output(struct vendor_watch *watch, int status);
