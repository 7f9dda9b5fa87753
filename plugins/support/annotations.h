/* Findings for CI systems. A plugin adds support_annotation_sources to use it. */
#pragma once

#include "base/json.h"

/* One finding at one source line. All strings are printable. */
struct annotation {
    const char *severity;    /* "error" or "warning" */
    const char *rule, *code; /* `code` may be null */
    const char *message;
    const char *path; /* relative to the repository's root, if the file is under it */
    long line;        /* 0 if unknown */
};

struct annotations {
    struct annotation *items;
    size_t count, capacity;
};

/* Appends an annotation for each distinct source line of each finding that is not allowed. `report`
 * is the JSON of `check` for one model, or the summary of `emulate`, and must outlive `out`. A
 * finding without a source line is attached to the file `default_path`. */
void collect_annotations(struct nx_arena *arena, const json_t *report, const char *default_path,
                         struct annotations *out);
/* Returns one GitHub Actions workflow command for each annotation. */
struct nx_bytes format_github_annotations(struct nx_arena *arena, struct annotations annotations);
/* Returns a SARIF 2.1.0 log with one run. */
struct nx_bytes format_sarif_log(struct nx_arena *arena, struct annotations annotations);
