/* The compile flags after `--`, and argument lists. */
#pragma once

#include "state.h"

/* Validates the arguments after `--`. If they are invalid, fails or sets the command's status. */
[[nodiscard]] bool line_read_flags(struct batch *batch, struct nx_error *error);
/* Returns whether the flag's name is in `names`, where each name has a space before and after
 * it. */
bool line_is_flag_listed(const struct compile_flag_use *use, const char *names);
void line_append_arguments(struct nx_arena *arena, struct nx_string_list *arguments,
                           struct nx_string_list suffix);
const char *line_make_absolute_path(struct nx_arena *arena, const char *path);
/* Joins `arguments` with shell quoting. */
const char *line_quote_arguments(struct nx_arena *arena, struct nx_string_list arguments);
