/* The effective settings: each flag's parsed value, unless a rule has derived another. */
#pragma once

#include "compile_options/options.h"
#include "flags/flags.h"
#include "table.h"

struct setting {
    struct nxcc_value value; /* `position` remains the flag's index in argv */
    const char *reason;      /* NULL unless it was derived */
};

struct compile_options_state {
    const struct nxcc_command_info *info;
    const struct flags_command_line *line;
    const struct flags_result *parsed;
    struct setting *settings; /* one for each row */
    enum compile_options_purpose purpose;
    bool is_usage_error; /* the last failed rule reported a usage error */
};

/* Stores the setting of `row`, and updates its typed field. */
void setting_store(struct compile_options *options, const struct flag_row *row,
                   struct setting setting);
const struct setting *get_row_setting(const struct compile_options *options,
                                      const struct flag_row *row);

/* Overrides `field`, which points into options->flags, with `text` in command-line syntax.
 * --dry-run prints "derived: " and `reason`. */
void derive_value(struct compile_options *options, const void *field, const char *text,
                  const char *reason);
void derive_list(struct compile_options *options, const void *field, struct nx_string_list values,
                 const char *reason);
/* Returns true if the flag of `field` is on the command line, after every use of `other`. */
bool is_specified_after(const struct compile_options *options, const void *field,
                        const void *other);
/* `text` may be NULL. */
bool text_equals(const char *text, const char *expected);

void add_message(struct compile_options *options, struct compile_message message);
#define WARN(options, hint, ...)                                                                   \
    add_message(options, (struct compile_message){COMPILE_MESSAGE_WARNING, nullptr,                \
                                                  nx_format((options)->arena, __VA_ARGS__), hint})
/* As nx_fail(), with exit status 2. */
#define FAIL_USAGE(options, error, ...)                                                            \
    ((options)->state->is_usage_error = true, nx_fail(error, __VA_ARGS__))
