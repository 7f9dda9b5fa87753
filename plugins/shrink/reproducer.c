/* Reads the reproducer directory of a failed compile. Only report.json is read, which has the
 * command line and the paths of the input copies; replay.sh is never run. The report is untrusted:
 * it cannot select a program, an environment variable, or a path that the compiler could load or
 * write. */
#include "test_case.h"

#include "base/json.h"
#include "base/process.h"

#include <fnmatch.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_REPORT_BYTES = 64 << 20;

struct reproducer {
    struct nx_arena *arena;
    const char *directory;
    const json_t *report;
};

const char *reproducer_find_directory(struct nx_arena *arena, const char *path)
{
    const char *name = get_base_name(path);
    if (strcmp(name, "report.json") == 0 || strcmp(name, "replay.sh") == 0)
        path = dirname(nx_strdup(arena, path));
    return access(nx_format(arena, "%s/report.json", path), F_OK) == 0 ? path : nullptr;
}

static const char *get_json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Returns the current path of the input `argument`, or NULL if the report does not list it. A copy
 * is inputs/N/NAME, or a file below that if the input was a directory. An input too large to copy
 * has its original path. */
static const char *find_input(const struct reproducer *reproducer, const char *argument)
{
    struct nx_arena *arena = reproducer->arena;
    const char *name = strcmp(argument, "-") == 0 ? "stdin" : basename(nx_strdup(arena, argument));
    const json_t *inputs = json_object_get(reproducer->report, "inputs");
    const char *found = nullptr;
    for (size_t i = 0; i < json_array_size(inputs); i++) {
        const char *path = get_json_string(json_array_get(inputs, i), "path");
        struct nx_string_list copy =
            nx_split_string(arena, get_json_string(json_array_get(inputs, i), "copy"), "/");
        const char *current_path = nullptr;
        if (copy.count >= 3 && strcmp(copy.items[2], name) == 0)
            current_path = nx_format(arena, "%s/%s/%s/%s", reproducer->directory, copy.items[0],
                                     copy.items[1], name);
        else if (copy.count == 0 && path && strcmp(get_base_name(path), name) == 0)
            current_path = path;
        /* Two inputs in different directories may have the same base name. */
        if (current_path && (!found || (path && strstr(path, argument))))
            found = current_path;
    }
    return found;
}

static void add_flag(const struct reproducer *reproducer, const struct compile_flag_use *use,
                     struct nx_string_list *arguments)
{
    bool is_input_flag = (use->traits & COMPILE_FLAG_READS_FILE) && use->name;
    struct nx_string_list rest = is_input_flag ? use->values : use->arguments;
    if (is_input_flag)
        NX_PUSH(reproducer->arena, arguments, nx_format(reproducer->arena, "--%s", use->name));
    for (size_t i = 0; i < rest.count; i++) {
        const char *copy = is_input_flag ? find_input(reproducer, rest.items[i]) : nullptr;
        NX_PUSH(reproducer->arena, arguments, copy ? copy : rest.items[i]);
    }
}

/* `arguments` are a flag and its values. They are parsed again, here and in each attempt, so a
 * value must not parse as a flag. A path in an option that nxcc does not interpret could name a
 * plugin to load or a file to overwrite; one without "/", "~" or ".." stays in the attempt's
 * directory. */
static bool is_safe_flag(const struct compile_flag_use *use, struct nx_string_list arguments)
{
    bool is_data_file = use->traits & COMPILE_FLAG_READS_FILE;
    for (size_t i = 0; i < arguments.count; i++) {
        const char *argument = arguments.items[i];
        bool is_value = i > 0 && (is_data_file || !use->name);
        if ((is_value && argument[0] == '-' && !strchr("0123456789", argument[1])) ||
            (!is_data_file && (strpbrk(argument, "/~") || strstr(argument, ".."))))
            return false;
    }
    return !use->positional;
}

/* Adds the flag at `*index`, with the positionals that are its values if it is an unknown one. */
static void import_flag(struct command *command, const struct reproducer *reproducer,
                        const struct compile_options *request, size_t *index,
                        struct nx_string_list *arguments)
{
    const struct compile_flag_use *use = &request->uses.items[*index];
    struct nx_string_list flag_arguments = {0};
    add_flag(reproducer, use, &flag_arguments);
    for (const struct compile_flag_use *next = use + 1;
         !use->name && *index + 1 < request->uses.count && next->positional &&
         !find_input(reproducer, next->arguments.items[0]);
         next++, ++*index)
        add_flag(reproducer, next, &flag_arguments);
    if (is_overridden_flag(use))
        return;
    if (is_safe_flag(use, flag_arguments)) {
        for (size_t i = 0; i < flag_arguments.count; i++)
            NX_PUSH(reproducer->arena, arguments, flag_arguments.items[i]);
    } else if (!command_get_value(command, "test")->text) {
        command->host->warning(
            command->host, nullptr,
            nx_format(reproducer->arena,
                      "ignoring the reproducer's %s, which could name a program or a file to write",
                      nx_make_printable(reproducer->arena, nx_format_shell_command(
                                                               reproducer->arena, flag_arguments))),
            "if you trust it, add it after --");
    }
}

static const struct compile_options *parse_failed_command(const struct reproducer *reproducer)
{
    const json_t *argv = json_object_get(reproducer->report, "argv");
    const char *command = get_json_string(reproducer->report, "command");
    struct nx_string_list line = {0};
    for (size_t i = 0; json_is_string(json_array_get(argv, i)); i++)
        NX_PUSH(reproducer->arena, &line, json_string_value(json_array_get(argv, i)));
    if (!command || strcmp(command, "compile") != 0 || line.count < 2)
        return nullptr;
    NX_PUSH(reproducer->arena, &line, nullptr);
    return compile_options_parse(reproducer->arena, &compile_options_command_info,
                                 (int)line.count - 1, line.items);
}

bool reproducer_read(struct command *command, const char *directory, const char **model,
                     struct nx_string_list *arguments, struct nx_error *error)
{
    struct nx_arena *arena = command->arena;
    const char *path = nx_format(arena, "%s/report.json", directory),
               *display_name = nx_make_printable(arena, directory);
    struct nx_bytes bytes;
    struct reproducer reproducer = {.arena = arena, .directory = directory};
    command_declare_input(command, path);
    if (!nx_file_read(arena, path, MAX_REPORT_BYTES, &bytes, error) ||
        !(reproducer.report = nx_json_parse(arena, bytes, 0, path, error)))
        return false;
    const struct compile_options *request = parse_failed_command(&reproducer);
    if (!request) {
        nx_fail(error, "%s is not the reproducer of a `compile`", display_name);
        return nx_set_hint(error,
                           "pass the model file, and detect the failure with --test COMMAND");
    }

    *model = nullptr;
    for (size_t i = 0; i < request->uses.count; i++) {
        const struct compile_flag_use *use = &request->uses.items[i];
        const char *input =
            use->positional && !*model ? find_input(&reproducer, use->arguments.items[0]) : nullptr;
        if (input)
            *model = input;
        else
            import_flag(command, &reproducer, request, &i, arguments);
    }
    NX_PUSH(arena, arguments,
            get_json_string(reproducer.report, "tool") ? "--backend=vendor" : "--backend=host");
    const struct compile_options *imported = compile_options_parse_arguments(arena, *arguments);
    if (compile_options_get_position(imported, &imported->flags.vendor_cc) > 0)
        return nx_fail(error, "the command line in %s has --vendor-cc inside another flag",
                       display_name);
    if (*model && fnmatch("*.py", *model, 0) == 0)
        return nx_fail(error, "the model of %s is a Python file, which the compiler would execute",
                       display_name);
    if (*model && access(*model, F_OK) == 0)
        return true;
    nx_fail(error, "%s has no copy of its model, which was too large or came through a pipe",
            display_name);
    return nx_set_hint(error, "pass the model file, with the flags of report.json after --");
}
