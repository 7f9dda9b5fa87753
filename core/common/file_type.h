/* Detects the type of an existing file before a log or a report is written to its path. */
#pragma once

#include "base/arena.h"

enum file_type {
    FILE_TYPE_NONE,   /* absent, empty, or not a regular file */
    FILE_TYPE_REPORT, /* written by --report */
    FILE_TYPE_TEXT,   /* a log, or other text that is safe to append to */
    FILE_TYPE_DATA    /* a model, a JSON document, anything binary */
};

/* Classifies `path` by its first bytes. An unreadable file is FILE_TYPE_TEXT. */
enum file_type detect_file_type(struct nx_arena *arena, const char *path);
