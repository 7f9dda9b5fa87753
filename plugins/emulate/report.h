/* --summary and --format: the summary as a document. */
#pragma once

#include "support/command.h"

#include <jansson.h>

struct summary_writer {
    const char *format;       /* null if no document is written */
    const char *script_path;  /* the file to annotate for a finding without a source line */
    struct nx_output *output; /* null for standard output */
    int saved_stdout;         /* a duplicate of standard output while that is redirected, or -1 */
};

/* Call it before the program `argv` starts. If standard output is to hold only the document, this
 * redirects it to stderr until write_summary(). */
[[nodiscard]] bool open_summary_writer(struct command *command, struct nx_string_list argv,
                                       struct summary_writer *out, struct nx_error *error);
[[nodiscard]] bool write_summary(struct nx_arena *arena, const struct summary_writer *writer,
                                 const json_t *summary, struct nx_error *error);
