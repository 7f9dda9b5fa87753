/* Formats the JSON report of a command's termination. docs/diagnosing.md lists the keys. */
#pragma once

#include "diagnosis/findings.h"

/* Returns the JSON text, or NULL if out of memory. */
[[nodiscard]] const char *format_report(struct nx_arena *arena, const struct findings *findings);
