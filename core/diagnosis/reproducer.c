#include "diagnosis/reproducer.h"

#include "base/file.h"
#include "base/process.h"
#include "diagnosis/digest.h"
#include "diagnosis/replay.h"
#include "diagnosis/report.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_FILE_COUNT = 10000;
constexpr int MAX_INPUT_DEPTH = 16;

struct reproducer {
    struct nx_arena *arena;
    struct findings *findings;
    struct stat identity;
    uint64_t budget;
    size_t files_seen;
    struct substitutions paths;
    struct nx_error error; /* the first, if `failed` */
    bool failed;
};

[[nodiscard]] static const char *create_crash_directory(struct nx_arena *arena, const char *root,
                                                        struct nx_error *error)
{
    char *path = nx_format(arena, "%s/nxcc-crash-XXXXXX", make_absolute_path(arena, root));
    if (!nx_make_directories(root, error))
        return nullptr;
    if (mkdtemp(path))
        return path;
    nx_fail_errno(error, errno, "cannot create a directory in %s", root);
    return nullptr;
}

void reproducer_create(struct findings *findings)
{
    struct nx_arena *arena = findings->invocation->arena;
    const char *root = findings->invocation->crash_root, *temporary = getenv("TMPDIR");
    if (!root)
        root = temporary && is_directory(temporary) ? temporary : P_tmpdir;
    struct nx_error error;
    findings->reproducer = create_crash_directory(arena, root, &error);
    if (!findings->reproducer)
        findings->reproducer_error = nx_strdup(arena, error.message);
}

static const char *get_reproducer_path(const struct reproducer *reproducer, const char *name)
{
    return nx_format(reproducer->arena, "%s/%s", reproducer->findings->reproducer, name);
}

static bool record_result(struct reproducer *reproducer, bool succeeded,
                          const struct nx_error *error)
{
    if (!succeeded && !reproducer->failed) {
        reproducer->failed = true;
        reproducer->error = *error;
    }
    return succeeded;
}

[[nodiscard]] static bool make_directory(struct reproducer *reproducer, const char *name)
{
    struct nx_error error;
    return record_result(
        reproducer, nx_make_directories(get_reproducer_path(reproducer, name), &error), &error);
}

static void write_text(struct reproducer *reproducer, const char *name, const char *text)
{
    struct nx_error error;
    struct nx_bytes bytes = {(const uint8_t *)text, strlen(text)};
    record_result(
        reproducer,
        nx_file_write(reproducer->arena, get_reproducer_path(reproducer, name), bytes, &error),
        &error);
}

[[nodiscard]] static bool copy_file(struct reproducer *reproducer, const char *path,
                                    const char *name)
{
    struct nx_arena *scratch = nx_arena_new(reproducer->arena);
    struct nx_error error;
    struct nx_bytes bytes;
    bool copied = nx_file_read(scratch, path, REPLAY_COPY_BUDGET, &bytes, &error) &&
                  nx_file_write(scratch, get_reproducer_path(reproducer, name), bytes, &error);
    nx_arena_free(scratch);
    return record_result(reproducer, copied, &error);
}

[[nodiscard]] static bool save_file(struct reproducer *reproducer, const char *path,
                                    const char *name, uint64_t bytes)
{
    struct saved_input input = {.path = path, .bytes = bytes};
    if (bytes <= reproducer->budget && copy_file(reproducer, path, name)) {
        input.copy = name;
        reproducer->budget -= bytes;
    } else {
        input.sha256 = digest_file(reproducer->arena, path);
    }
    NX_PUSH(reproducer->arena, &reproducer->findings->inputs, input);
    return input.copy != nullptr;
}

[[nodiscard]] static bool save_path(struct reproducer *reproducer, const char *path,
                                    const char *name, int depth);

/* Files that are not copied become symbolic links, so the directory is complete on this machine. */
[[nodiscard]] static bool save_directory(struct reproducer *reproducer, const char *path,
                                         const char *name, int depth)
{
    DIR *directory = make_directory(reproducer, name) ? opendir(path) : nullptr;
    if (!directory)
        return false;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        const char *source = nx_format(reproducer->arena, "%s/%s", path, entry->d_name);
        const char *destination = nx_format(reproducer->arena, "%s/%s", name, entry->d_name);
        if (save_path(reproducer, source, destination, depth + 1) ||
            symlink(source, get_reproducer_path(reproducer, destination)) == 0)
            continue;
        struct nx_error error;
        record_result(reproducer, nx_fail_errno(&error, errno, "cannot link to %s", source),
                      &error);
    }
    closedir(directory);
    return true;
}

/* Returns false if `path` was not copied, such as a pipe, whose data has been consumed. */
[[nodiscard]] static bool save_path(struct reproducer *reproducer, const char *path,
                                    const char *name, int depth)
{
    struct stat status;
    if (++reproducer->files_seen > MAX_FILE_COUNT || stat(path, &status) != 0)
        return false;
    if (S_ISREG(status.st_mode))
        return save_file(reproducer, path, name, (uint64_t)status.st_size);
    bool is_reproducer_directory = status.st_dev == reproducer->identity.st_dev &&
                                   status.st_ino == reproducer->identity.st_ino;
    return S_ISDIR(status.st_mode) && !is_reproducer_directory && depth < MAX_INPUT_DEPTH &&
           save_directory(reproducer, path, name, depth);
}

static bool is_within_a_copy(const struct reproducer *reproducer, const char *original_path)
{
    for (size_t i = 0; i < reproducer->paths.count; i++) {
        const char *directory = reproducer->paths.items[i].original_path;
        size_t length = strlen(directory);
        if (strncmp(original_path, directory, length) == 0 && original_path[length] == '/')
            return true;
    }
    return false;
}

static bool is_on_the_command_line(const struct reproducer *reproducer, const char *original_path)
{
    const struct flags_command_line *line = reproducer->findings->invocation->line;
    for (int i = 1; i < line->argc; i++)
        if (strstr(line->argv[i], original_path))
            return true;
    return false;
}

static void save_inputs(struct reproducer *reproducer, const struct path_journal *journal)
{
    struct journal_entry entry;
    for (size_t cursor = 0; journal_read_next(journal, JOURNAL_INPUT, &cursor, &entry);) {
        if (find_substitution(&reproducer->paths, entry.detail) ||
            (is_within_a_copy(reproducer, entry.detail) &&
             !is_on_the_command_line(reproducer, entry.detail)))
            continue;
        /* Standard input can be read again if it is a file. */
        const char *path = strcmp(entry.detail, "-") == 0 ? "/dev/stdin" : entry.path;
        const char *name =
            build_replay_path(reproducer->arena, "inputs", reproducer->paths.count, path);
        bool copied = make_directory(reproducer, nx_format(reproducer->arena, "inputs/%zu",
                                                           reproducer->paths.count)) &&
                      save_path(reproducer, path, name, 0);
        NX_PUSH(reproducer->arena, &reproducer->paths,
                (struct substitution){entry.detail, copied ? name : path});
    }
}

void reproducer_populate(struct findings *findings, const struct shared_state *shared_state)
{
    struct nx_arena *arena = findings->invocation->arena;
    struct reproducer reproducer = {
        .arena = arena, .findings = findings, .budget = REPLAY_COPY_BUDGET};
    stat(findings->reproducer, &reproducer.identity);
    write_text(&reproducer, "log.txt", log_read_tail(arena, &shared_state->log));
    save_inputs(&reproducer, &shared_state->journal);
    write_text(
        &reproducer, "replay.sh",
        build_replay_script(findings->invocation, &shared_state->journal, &reproducer.paths));
    chmod(get_reproducer_path(&reproducer, "replay.sh"), 0700);
    const char *report = format_report(arena, findings);
    if (report)
        write_text(&reproducer, "report.json", report);
    if (reproducer.failed)
        log_warning(nullptr,
                    nx_format(arena, "the reproducer is incomplete: %s", reproducer.error.message),
                    nullptr);
}
