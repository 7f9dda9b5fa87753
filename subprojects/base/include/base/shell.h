/* Splitting of command lines. */
#pragma once

#include "base/string_list.h"

/* Splits `text` at whitespace, with shell quoting rules, and appends the results to `arguments`.
 * Returns false for an unterminated quote. */
[[nodiscard]] bool nx_split_shell_arguments(struct nx_arena *arena, const char *text,
                                            struct nx_string_list *arguments);
