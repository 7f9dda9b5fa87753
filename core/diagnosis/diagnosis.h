/* Formats the human-readable diagnosis of a failed command. */
#pragma once

#include "diagnosis/findings.h"

enum diagnosis_length {
    DIAGNOSIS_BRIEF, /* for stderr, which callers store and replay: under 25 lines */
    DIAGNOSIS_FULL   /* for the log */
};

/* Returns printable lines, or "" if the termination needs no diagnosis. */
const char *format_diagnosis(struct nx_arena *arena, const struct findings *findings,
                             enum diagnosis_length length);
