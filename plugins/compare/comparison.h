/* The state of one `nxcc compare`, which its files share. */
#pragma once

#include "base/json.h"
#include "compare/compare.h"
#include "compile_options/options.h"
#include "support/io/inputs.h"

struct dumped_value {
    struct compare_site site;
    bool is_cast;
    const char *path;
};

struct comparison {
    struct command *command;
    const struct compile_options *request;
    struct compare_session *session;
    struct engine_program program; /* describes the inputs and outputs of one rank */
    struct inputs inputs;

    const void **expected;        /* null without --expect */
    struct compare_device device; /* if `expected` */
    bool has_suggestion;
    struct compare_suggestion suggestion;
    NX_LIST(struct dumped_value) dumps;

    size_t unverified_count; /* outputs that match, but are only NaN on random inputs */
    bool passed;
};

/* Returns the origin of the non-finite outputs: of those that only the cast run has, if any. */
static inline const struct compare_site *get_first_non_finite(const struct compare_report *report)
{
    return report->cast_non_finite.instruction ? &report->cast_non_finite
                                               : &report->reference_non_finite;
}

/* ---- dump.c ---- */

/* Writes the values that match `patterns`, from both runs, to the output directory. */
[[nodiscard]] bool dump_values(struct comparison *comparison, struct nx_string_list patterns,
                               struct nx_error *error);

/* ---- table.c ---- */

void append_table(struct nx_text *text, const struct comparison *comparison);

/* ---- text.c ---- */

/* Returns the `shrink --mismatch` command for the same model, inputs and flags. */
const char *format_shrink_command(const struct comparison *comparison);
/* Returns the --keep-f32 flags of the suggestion, quoted for a shell. */
const char *format_suggested_flags(const struct comparison *comparison);
/* Returns the text that follows the table: the outputs, the findings and the result. */
const char *format_summary(const struct comparison *comparison);
[[nodiscard]] bool print_text(const struct comparison *comparison, struct nx_error *error);

/* ---- json.c ---- */

/* Returns a new reference. */
json_t *comparison_to_json(const struct comparison *comparison);
