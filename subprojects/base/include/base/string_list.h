/* Lists of strings. A zeroed list is empty. */
#pragma once

#include "base/text.h"

struct nx_string_list {
    const char **items;
    size_t count, capacity;
};

/* Splits `text`, which may be NULL, at `separators`, and appends the non-empty tokens. */
void nx_string_list_add_tokens(struct nx_arena *arena, struct nx_string_list *strings,
                               const char *text, const char *separators);
/* As nx_string_list_add_tokens(), but returns a new list. */
struct nx_string_list nx_split_string(struct nx_arena *arena, const char *text,
                                      const char *separators);
const char *nx_join_strings(struct nx_arena *arena, struct nx_string_list strings,
                            const char *separator);
bool nx_string_list_contains(struct nx_string_list strings, const char *string);

/* Appends `string`, quoted if necessary for a shell to parse it as one literal argument. */
void nx_text_add_shell_quoted(struct nx_text *text, const char *string);
/* Returns `strings`, each shell-quoted, joined by spaces. */
const char *nx_format_shell_command(struct nx_arena *arena, struct nx_string_list strings);
