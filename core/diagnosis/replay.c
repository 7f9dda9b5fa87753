/* The script must not overwrite the files of the original run, which may have died before declaring
 * them. So only a declared input is used in place. Every other path on the command line is
 * relocated under outputs/, and is initialized with a copy if it may be an input. */
#include "diagnosis/replay.h"

#include "base/file.h"
#include "base/list.h"
#include "base/process.h"

#include <ftw.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_COPIED_FILES = 10000;
constexpr int MAX_OPEN_DIRECTORIES = 16;

struct replay {
    struct nx_arena *arena;
    const struct path_journal *journal;
    struct substitutions inputs, moved;
    struct nx_text script;
};

/* Appends a line. Each % in `format` is replaced by the next of `arguments`, shell-quoted. */
static void add_line(struct replay *replay, const char *format, const char *const *arguments)
{
    for (; *format; format++)
        if (*format == '%')
            nx_text_add_shell_quoted(&replay->script, *arguments++);
        else
            nx_text_add_bytes(&replay->script, format, 1);
    nx_text_add(&replay->script, "\n");
}
#define LINE(replay, format, ...) add_line(replay, format, (const char *const[]){__VA_ARGS__})

static void add_setting(struct replay *replay, const char *name, const char *value)
{
    LINE(replay, value && *value ? "export %=%" : "unset %", name, value);
}

/* Exports only nxcc's variables: any other could hold a credential. NXCC_BACKEND is set to the back
 * end that was selected, because the selection depends on PATH. */
static void add_environment(struct replay *replay)
{
    struct nx_arena *arena = replay->arena;
    const char *back_end = getenv("NXCC_BACKEND"), *vendor = getenv("NXCC_VENDOR_CC");
    if (vendor && strchr(vendor, '/'))
        vendor = make_absolute_path(arena, vendor);
    struct journal_entry vendor_entry;
    size_t cursor = 0;
    if (journal_read_next(replay->journal, JOURNAL_VENDOR, &cursor, &vendor_entry)) {
        back_end = *vendor_entry.path ? "vendor" : "host";
        vendor = vendor_entry.path;
        if (*vendor_entry.path && *vendor_entry.detail)
            NX_PUSH(arena, &replay->moved,
                    (struct substitution){vendor_entry.detail, vendor_entry.path});
    }
    add_setting(replay, "NXCC_BACKEND", back_end);
    add_setting(replay, "NXCC_VENDOR_CC", vendor);
    add_setting(replay, "NXCC_TIMEOUT", getenv("NXCC_TIMEOUT"));
    add_setting(replay, "NXCC_MEMORY_LIMIT", getenv("NXCC_MEMORY_LIMIT"));
    add_setting(replay, "NXCC_CACHE", nullptr);
    struct nx_text list = nx_text_new(arena);
    for (const char *const *entry = split_search_path(arena, getenv("NXCC_PLUGIN_PATH")); *entry;
         entry++)
        nx_text_printf(&list, "%s%s", list.size ? ":" : "", *entry);
    if (list.size)
        add_setting(replay, "NXCC_PLUGIN_PATH", list.data);
}

const char *find_substitution(const struct substitutions *paths, const char *original_path)
{
    for (size_t i = 0; i < paths->count; i++)
        if (strcmp(paths->items[i].original_path, original_path) == 0)
            return paths->items[i].replacement;
    return nullptr;
}

const char *build_replay_path(struct nx_arena *arena, const char *root, size_t index,
                              const char *path)
{
    const char *name = get_base_name(path);
    return nx_format(arena, "%s/%zu/%s", root, index, name[strspn(name, ".")] ? name : "dir");
}

static bool is_output(const struct replay *replay, const char *original_path)
{
    struct journal_entry entry;
    for (size_t cursor = 0; journal_read_next(replay->journal, JOURNAL_OUTPUT, &cursor, &entry);)
        if (strcmp(entry.detail, original_path) == 0)
            return true;
    return false;
}

/* If the command declares its inputs, an argument without a slash is not a path even if such a file
 * exists, like the "compile" of `--pipeline compile`. */
static bool is_path(const struct replay *replay, const char *argument)
{
    size_t first = strcspn(argument, "/");
    if (!argument[first] && strcmp(argument, "..") != 0)
        return replay->inputs.count == 0 && access(argument, F_OK) == 0;
    return first == 0 || access(nx_strndup(replay->arena, argument, first), F_OK) == 0;
}

static bool is_program(const char *path)
{
    char start[5];
    return access(path, X_OK) == 0 && read_text(path, start, sizeof start) &&
           (nx_starts_with(start, "#!") || strcmp(start, "\177ELF") == 0);
}

static uint64_t bytes_seen, files_seen; /* nftw() takes no context */

static int exceeds_budget(const char *, const struct stat *status, int kind, struct FTW *)
{
    bytes_seen += kind == FTW_F ? (uint64_t)status->st_size : 0;
    return bytes_seen > REPLAY_COPY_BUDGET || ++files_seen > MAX_COPIED_FILES;
}

static bool fits_copy_budget(const char *directory)
{
    bytes_seen = files_seen = 0;
    return nftw(directory, exceeds_budget, MAX_OPEN_DIRECTORIES, 0) == 0;
}

/* Maps `original_path` to a path under outputs/, initialized from `source` unless that is NULL. */
static const char *relocate_path(struct replay *replay, const char *original_path,
                                 const char *source)
{
    size_t number = replay->moved.count;
    const char *destination = build_replay_path(replay->arena, "outputs", number, original_path);
    const char *directory = nx_format(replay->arena, "outputs/%zu", number);
    LINE(replay, "rm -rf % && mkdir -p % || exit", directory, directory);
    if (source)
        LINE(replay, "cp -RL -- % %", source, destination);
    NX_PUSH(replay->arena, &replay->moved, (struct substitution){original_path, destination});
    return destination;
}

/* Returns the replacement of `argument`, or NULL if it is not a path. */
static const char *rewrite_path(struct replay *replay, const char *argument)
{
    const char *moved = find_substitution(&replay->moved, argument);
    const char *input = find_substitution(&replay->inputs, argument);
    bool is_written = is_output(replay, argument);
    if (moved || (input && !is_written))
        return moved ? moved : input;
    if (!*argument || (!is_written && !is_path(replay, argument)))
        return nullptr;
    struct stat status;
    const char *absolute = make_absolute_path(replay->arena, argument);
    mode_t kind = stat(argument, &status) == 0 ? status.st_mode & S_IFMT : 0;
    /* A device cannot be overwritten, and a program may depend on its directory: use both in
     * place. */
    if (kind == S_IFCHR || nx_path_to_descriptor(argument) >= 0 ||
        (!is_written && kind == S_IFREG && is_program(argument)))
        return absolute;
    if (is_written)
        return relocate_path(replay, argument, input);
    bool needs_copy = kind == S_IFREG || (kind == S_IFDIR && fits_copy_budget(argument));
    return relocate_path(replay, argument, needs_copy ? absolute : nullptr);
}

/* A path may be an entire argument, a flag's value, the FILE of KEY=FILE, or a string in JSON. */
static const char *rewrite_argument(struct replay *replay, const char *argument)
{
    for (const char *path = flags_find_path_start(argument); path;) {
        const char *moved = rewrite_path(replay, path), *equals = strchr(path, '=');
        if (moved)
            return nx_format(replay->arena, "%.*s%s", (int)(path - argument), argument, moved);
        path = equals ? equals + 1 : nullptr;
    }
    for (size_t i = 0; i < replay->inputs.count; i++) {
        const char *original_path = replay->inputs.items[i].original_path;
        const char *quote = strstr(argument, nx_format(replay->arena, "\"%s", original_path));
        const char *rest = quote ? quote + 1 + strlen(original_path) : "";
        if (*rest == '"' || *rest == '/')
            return nx_format(replay->arena, "%.*s\"%s%s", (int)(quote - argument), argument,
                             rewrite_path(replay, original_path), rest);
    }
    return argument;
}

const char *build_replay_script(const struct invocation *invocation,
                                const struct path_journal *journal,
                                const struct substitutions *inputs)
{
    struct nx_arena *arena = invocation->arena;
    struct replay replay = {arena, journal, *inputs, .script = nx_text_new(arena)};
    nx_text_add(
        &replay.script,
        "#!/bin/sh\n"
        "# Runs the crashed command again, on the inputs in this directory. It writes only here.\n"
        "# Set NXCC to try another nxcc. Any arguments go before the command.\n"
        "cd -- \"$(dirname -- \"$0\")\" || exit\n");
    add_environment(&replay);
    LINE(&replay, "program=%", make_absolute_path(arena, get_invoked_path()));

    struct nx_text command = nx_text_new(arena);
    const struct flags_command_line *line = invocation->line;
    for (const char *const *argument = flags_remove_driver_flags(line, FLAGS_WRITES_FILE);
         *argument; argument++) {
        nx_text_add(&command, " ");
        nx_text_add_shell_quoted(&command, *argument == line->command
                                               ? *argument
                                               : rewrite_argument(&replay, *argument));
    }
    nx_text_printf(&replay.script, "exec \"${NXCC:-$program}\" \"$@\"%s\n", command.data);
    return replay.script.data;
}
