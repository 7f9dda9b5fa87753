#include "base/shell.h"

#include "base/list.h"

/* wordexp() would also expand variables and patterns, and reject a constraint such as a|b. */
bool nx_split_shell_arguments(struct nx_arena *arena, const char *text,
                              struct nx_string_list *arguments)
{
    static const char whitespace[] = " \t\n";
    while (*(text += strspn(text, whitespace))) {
        struct nx_text argument = nx_text_new(arena);
        char quote = 0;
        for (; *text && (quote || !strchr(whitespace, *text)); text++) {
            if (quote ? *text == quote : *text == '\'' || *text == '"') {
                quote = (char)(quote ? 0 : *text);
                continue;
            }
            text += *text == '\\' && quote != '\'' && text[1];
            nx_text_add_bytes(&argument, text, 1);
        }
        if (quote)
            return false;
        NX_PUSH(arena, arguments, argument.data);
    }
    return true;
}
