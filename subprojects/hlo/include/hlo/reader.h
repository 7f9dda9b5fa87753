/* The interface of a model file format. The `import` library has the table of formats. */
#pragma once

#include "hlo/ir.h"

enum hlo_match {
    HLO_MATCH_NO,
    HLO_MATCH_MAYBE, /* undecided; more bytes may decide it */
    HLO_MATCH_YES,
};

struct hlo_reader {
    bool is_text; /* if true, the input is UTF-8 without a byte order mark */
    /* `prefix` is the entire file, or the bytes read so far from a pipe. It is not empty. */
    enum hlo_match (*match)(struct nx_arena *arena, struct nx_bytes prefix);
    /* Has the same contract as hlo_read_text(). */
    struct hlo_module *(*read)(struct nx_arena *arena, struct nx_bytes bytes, const char *name,
                               struct nx_error *error);
};

extern const struct hlo_reader hlo_binary_reader, hlo_text_reader, hlo_textproto_reader;

/* Returns true if the start of `bytes` has no control characters other than whitespace. */
bool hlo_is_text(struct nx_bytes bytes);
/* Prefixes the message with "name:line:column: ", and appends the source line with a caret. */
void hlo_locate_text_error(struct nx_arena *arena, struct nx_bytes text, const char *name,
                           const uint8_t *position, struct nx_error *error);
