/* Collects the supplied arrays: --input, the positional files, and directories. */
#include "supplied_arrays.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct collector {
    struct command *command;
    struct supplied_arrays *arrays;
    struct nx_error *error;
};

static bool is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_npy(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && strcasecmp(suffix, ".npy") == 0;
}

static void add_file(struct collector *g, const char *path, enum array_origin kind, size_t rank)
{
    struct nx_arena *arena = g->command->arena;
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *key = nx_strndup(arena, name, strlen(name) - (is_npy(name) ? strlen(".npy") : 0));
    NX_PUSH(arena, &g->arrays->all,
            (struct supplied_array){.key = key, .path = path, .kind = kind, .rank = rank});
}

static bool add_archive(struct collector *g, const char *path, size_t rank)
{
    struct nx_arena *arena = g->command->arena;
    nx_report_item(&g->command->activity, path, nullptr);
    struct tensor_archive *archive = tensor_open_archive(arena, path, g->error);
    if (!archive)
        return false;
    NX_PUSH(arena, &g->arrays->archives, archive);
    for (size_t i = 0; i < archive->shards.count; i++)
        command_declare_input(g->command, archive->shards.items[i]->source_path);
    for (size_t i = 0; i < archive->arrays.count; i++) {
        struct tensor_archive_array *archive_array = &archive->arrays.items[i];
        NX_PUSH(arena, &g->arrays->all,
                (struct supplied_array){archive_array->key,
                                        path,
                                        ARRAY_DISCOVERED,
                                        rank,
                                        archive,
                                        archive_array,
                                        false,
                                        {0}});
    }
    return true;
}

/* Hidden files include the companions that macOS leaves, such as ._w.npy. */
static int is_array_file(const struct dirent *entry)
{
    return entry->d_name[0] != '.' &&
           (is_npy(entry->d_name) || tensor_has_archive_suffix(entry->d_name));
}

static bool add_directory_files(struct collector *g, const char *directory, size_t rank)
{
    struct nx_arena *arena = g->command->arena;
    struct dirent **entries;
    int count = scandir(directory, &entries, is_array_file, versionsort);
    if (count < 0) {
        nx_fail_errno(g->error, errno, "cannot list %s", nx_make_printable(arena, directory));
        return nx_set_hint(g->error, "name a directory of .npy, .npz or .safetensors files");
    }
    bool added = true;
    for (int i = 0; i < count; i++) {
        const char *path = nx_format(arena, "%s/%s", directory, entries[i]->d_name);
        free(entries[i]);
        if (is_npy(path)) {
            add_file(g, path, ARRAY_DISCOVERED, rank);
        } else if (added) {
            command_declare_input(g->command, path);
            added = add_archive(g, path, rank);
        }
    }
    free(entries);
    return added;
}

/* Fails if the rank directory `name` holds arrays for a rank that the program lacks. */
static bool add_rank_directory(struct collector *g, const char *directory, const char *name,
                               size_t ranks)
{
    struct nx_arena *arena = g->command->arena;
    const char *path = nx_format(arena, "%s/%s", directory, name);
    size_t rank = strtoul(name + strcspn(name, "0123456789"), nullptr, 10);
    size_t previous_count = g->arrays->all.count;
    if (!is_directory(path))
        return true;
    if (!add_directory_files(g, path, rank))
        return false;
    if (g->arrays->all.count == previous_count ||
        (rank < ranks && strcmp(path, get_rank_directory(arena, directory, rank)) == 0))
        return true;
    if (rank < ranks) {
        nx_fail(g->error, "%s is not a valid name for a rank directory",
                nx_make_printable(arena, path));
        return nx_set_hint(g->error, "rename it to rank%zu", rank);
    }
    nx_fail(g->error, "%s has inputs for rank %zu, but the program takes inputs for %zu rank%s",
            nx_make_printable(arena, path), rank, ranks, ranks == 1 ? "" : "s");
    return nx_set_hint(g->error,
                       "compile a per-rank module with --ranks N, give a global module whole "
                       "arrays, or name one rank's directory to use only that");
}

static bool add_directory(struct collector *g, const char *directory, size_t ranks)
{
    bool added = add_directory_files(g, directory, ANY_RANK);
    struct nx_string_list names = command_list_directory(g->command, directory, RANK_NAME_PATTERN);
    for (size_t i = 0; added && i < names.count; i++)
        added = add_rank_directory(g, directory, names.items[i], ranks);
    return added;
}

/* A label may hold `=` only between brackets, and a path may hold it anywhere. */
const char *get_input_flag_path(const char *argument)
{
    for (int depth = 0; *argument; argument++) {
        depth += (*argument == '[') - (*argument == ']');
        if (*argument == '=' && depth <= 0)
            return argument + 1;
    }
    return nullptr;
}

bool collect_supplied_arrays(struct command *command, struct nx_string_list files, size_t ranks,
                             struct supplied_arrays *out, struct nx_error *error)
{
    const struct nxcc_value *flags = command_get_value(command, "input");
    const struct nxcc_value *directories = command_get_value(command, "input-dir");
    struct collector g = {command, out, error};
    *out =
        (struct supplied_arrays){.by_position = !flags->count && !directories->count &&
                                                !command_get_value(command, "random-inputs")->text};
    for (size_t i = 0; i < flags->count; i++) {
        const char *argument = flags->words[i], *path = get_input_flag_path(argument);
        const char *key = nx_strndup(command->arena, argument, (size_t)(path - 1 - argument));
        NX_PUSH(command->arena, &out->all,
                (struct supplied_array){
                    .key = key, .path = path, .kind = ARRAY_FROM_FLAG, .rank = ANY_RANK});
    }
    bool added = true;
    for (size_t i = 0; added && i < files.count; i++) {
        const char *path = files.items[i];
        if (!is_directory(path) && !tensor_is_archive_file(path)) {
            add_file(&g, path, ARRAY_POSITIONAL, ANY_RANK);
            continue;
        }
        out->by_position = false;
        added =
            is_directory(path) ? add_directory(&g, path, ranks) : add_archive(&g, path, ANY_RANK);
    }
    for (size_t i = 0; added && i < directories->count; i++)
        added = add_directory(&g, directories->words[i], ranks);
    return added;
}
