#include "redact.h"

#include "base/list.h"
#include "base/number.h"

#include <ctype.h>

static bool is_name_character(uint8_t byte)
{
    return isalnum(byte) || byte >= 0x80 || (byte && strchr("_-+.@~%", byte));
}

/* Returns the length of the longest of `paths` that is a prefix of `text` in whole names, or 0. */
static size_t match_private_path(struct nx_bytes text, struct nx_string_list paths)
{
    size_t longest = 0;
    for (size_t i = 0; i < paths.count; i++) {
        if ((uint8_t)paths.items[i][0] != text.data[0])
            continue;
        size_t length = strlen(paths.items[i]);
        if (length <= text.size && memcmp(text.data, paths.items[i], length) == 0 &&
            (length == text.size || !isalnum(text.data[length])))
            longest = NX_MAX(longest, length);
    }
    return longest;
}

/* Returns true if the next slash is the second one of a web address. */
static bool ends_with_web_scheme(struct nx_bytes text)
{
    size_t start = text.size - NX_MIN(text.size, strlen("https:/"));
    return memmem(text.data + start, text.size - start, "http", strlen("http")) &&
           memcmp(text.data + text.size - 2, ":/", 2) == 0;
}

/* Returns the length of the path that starts at `offset`, or 0. A quoted path may contain spaces.
 */
static size_t measure_path(struct nx_bytes text, size_t offset, struct nx_string_list private_paths)
{
    struct nx_bytes rest = {text.data + offset, text.size - offset};
    uint8_t previous = offset > 0 ? text.data[offset - 1] : ' ';
    /* A short option may be joined to its path, as in -I/home. */
    bool follows_option = offset >= 2 && text.data[offset - 2] == '-' && isalpha(previous) &&
                          (offset == 2 || isspace(text.data[offset - 3]));
    if (is_name_character(previous) && !follows_option && previous != '.' && previous != '~')
        return 0;
    if (ends_with_web_scheme((struct nx_bytes){text.data, offset}))
        return 0;
    size_t length = match_private_path(rest, private_paths);
    if (length == 0 && !(rest.size > 1 && rest.data[0] == '/' && is_name_character(rest.data[1])))
        return 0;
    bool is_quoted = previous == '"' || previous == '\'';
    size_t quoted_length = length;
    while (is_quoted && quoted_length < rest.size && rest.data[quoted_length] != previous &&
           rest.data[quoted_length] != '\n')
        quoted_length++;
    if (is_quoted && quoted_length < rest.size && rest.data[quoted_length] == previous)
        return quoted_length;
    while (length < rest.size && (rest.data[length] == '/' || is_name_character(rest.data[length])))
        length++;
    return length;
}

/* Returns the suffix of `path` that may be shown, from its slash on; or an empty string. */
static const char *find_public_suffix(const char *path, struct nx_string_list public_names)
{
    static const char *const package_directories[] = {"/site-packages/", "/dist-packages/"};
    for (size_t i = 0; i < NX_COUNT(package_directories); i++) {
        const char *suffix = strstr(path, package_directories[i]);
        if (suffix)
            return suffix;
    }
    const char *slash = strrchr(path, '/');
    return slash && nx_string_list_contains(public_names, slash + 1) ? slash : "";
}

struct nx_bytes redact_paths(struct nx_arena *arena, struct nx_bytes text,
                             struct nx_string_list private_paths,
                             struct nx_string_list public_names)
{
    struct nx_text result = nx_text_new(arena);
    for (size_t offset = 0; offset < text.size;) {
        size_t length = measure_path(text, offset, private_paths);
        if (length == 0)
            nx_text_add_bytes(&result, text.data + offset, 1);
        else
            nx_text_printf(
                &result, "<path>%s",
                find_public_suffix(nx_strndup(arena, (const char *)text.data + offset, length),
                                   public_names));
        offset += NX_MAX(length, 1);
    }
    return (struct nx_bytes){(const uint8_t *)result.data, result.size};
}
