/* A timeline in Chrome's trace event format, which Perfetto opens. It is written as it grows. */
#pragma once

#include "support/command.h"

struct trace;

/* What a span shows. Strings are printable, and all but the first two may be NULL. */
struct trace_label {
    const char *name, *category;
    const char *instruction, *shape, *operations, *source;
};

/* Times are nanoseconds, and the timeline starts at `origin`. */
[[nodiscard]] struct trace *trace_open(struct command *command, const char *path, uint64_t origin,
                                       struct nx_error *error);
/* The label as JSON, made once for any number of spans. */
const char *trace_prepare(struct trace *trace, const struct trace_label *label);
/* Each rank has a track, and RT_NO_RANK the command's own. A failure to write is kept for
 * trace_commit(). */
void trace_add_span(struct trace *trace, const char *prepared, size_t rank, uint64_t start,
                    uint64_t end);
[[nodiscard]] bool trace_commit(struct trace *trace, struct nx_error *error);
