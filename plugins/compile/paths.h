/* Declares the input files of a compile, so that it cannot overwrite them. */
#pragma once

#include "compile.h"

/* Declares the input files and the --temp-dir directory to the host. */
void declare_paths(struct command *command, const struct compile_options *request);
/* Joins the NULL-terminated `argv` with shell quoting. */
const char *format_shell_command(struct nx_arena *arena, const char *const *argv);
