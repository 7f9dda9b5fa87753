/* Shared code of the two DOT writers. */
#pragma once

#include "show/show.h"

struct dot_writer {
    struct nx_text out;
    struct nx_arena *scratch;
    const struct hlo_instruction *focus; /* highlighted; may be null */
    bool *drawn;                         /* by computation; null if no computation is a cluster */
};

struct dot_writer dot_begin_graph(struct nx_arena *arena);
struct nx_bytes dot_end_graph(struct dot_writer *writer);
/* Appends `text`, escaped and truncated, as one line of a Graphviz HTML-like label. */
void dot_add_line(struct dot_writer *writer, const char *prefix, const char *text,
                  const char *suffix);
/* Appends a line in a small font, unless `text` is null or empty. */
void dot_add_detail(struct dot_writer *writer, const char *text);
/* Completes a node statement whose identifier the caller has appended. */
void dot_add_instruction(struct dot_writer *writer, const struct hlo_instruction *instruction,
                         bool is_result);
