/* The paths in the values of flags that name input files. */
#include "compile_options/options.h"

#include "base/process.h"

#include <string.h>
#include <unistd.h>

const char *compile_options_find_path(const struct compile_flag_use *use, const char *value)
{
    const char *equals =
        use->name && strcmp(use->name, "kernel") == 0 ? strchr(value, '=') : nullptr;
    return equals ? equals + 1 : value;
}

const char *compile_options_make_path_absolute(struct nx_arena *arena,
                                               const struct compile_flag_use *use,
                                               const char *value)
{
    const char *path = compile_options_find_path(use, value);
    if (access(path, F_OK) != 0)
        return value;
    return nx_format(arena, "%.*s%s", (int)(path - value), value, make_absolute_path(arena, path));
}

struct nx_string_list compile_options_resolve_input_paths(struct nx_arena *arena,
                                                          const struct compile_flag_use *use)
{
    if (!(use->traits & COMPILE_FLAG_READS_FILE))
        return use->arguments;
    struct nx_string_list arguments = {};
    NX_PUSH(arena, &arguments, nx_format(arena, "--%s", use->name));
    for (size_t i = 0; i < use->values.count; i++)
        NX_PUSH(arena, &arguments,
                compile_options_make_path_absolute(arena, use, use->values.items[i]));
    return arguments;
}
