#include "base/string_list.h"

#include "base/list.h"

#include <string.h>

void nx_string_list_add_tokens(struct nx_arena *arena, struct nx_string_list *strings,
                               const char *text, const char *separators)
{
    while (text && *(text += strspn(text, separators))) {
        size_t length = strcspn(text, separators);
        NX_PUSH(arena, strings, nx_strndup(arena, text, length));
        text += length;
    }
}

struct nx_string_list nx_split_string(struct nx_arena *arena, const char *text,
                                      const char *separators)
{
    struct nx_string_list strings = {0};
    nx_string_list_add_tokens(arena, &strings, text, separators);
    return strings;
}

const char *nx_join_strings(struct nx_arena *arena, struct nx_string_list strings,
                            const char *separator)
{
    struct nx_text text = nx_text_new(arena);
    for (size_t i = 0; i < strings.count; i++)
        nx_text_printf(&text, "%s%s", i ? separator : "", strings.items[i]);
    return text.data;
}

bool nx_string_list_contains(struct nx_string_list strings, const char *string)
{
    for (size_t i = 0; i < strings.count; i++)
        if (strcmp(strings.items[i], string) == 0)
            return true;
    return false;
}

void nx_text_add_shell_quoted(struct nx_text *text, const char *string)
{
    static const char safe_characters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=.,/:@";
    if (*string && !string[strspn(string, safe_characters)]) {
        nx_text_add(text, string);
        return;
    }
    nx_text_add(text, "'");
    for (; *string; string++) {
        if (*string == '\'')
            nx_text_add(text, "'\\''");
        else
            nx_text_add_bytes(text, string, 1);
    }
    nx_text_add(text, "'");
}

const char *nx_format_shell_command(struct nx_arena *arena, struct nx_string_list strings)
{
    struct nx_text line = nx_text_new(arena);
    for (size_t i = 0; i < strings.count; i++) {
        nx_text_add(&line, i ? " " : "");
        nx_text_add_shell_quoted(&line, strings.items[i]);
    }
    return line.data;
}
