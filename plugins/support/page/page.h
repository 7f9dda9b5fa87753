/* A command's JSON report as a self-contained HTML page. A plugin adds support_page_sources to use
 * it. */
#pragma once

#include "base/json.h"

/* `view` selects a function of views.js: "model", "comparison" or "emulation". */
struct nx_bytes render_page(struct nx_arena *arena, const char *view, const json_t *report);
