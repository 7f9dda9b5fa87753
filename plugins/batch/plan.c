/* Creates a graph and an output directory for each model. */
#include "plan.h"

#include "base/map.h"
#include "graph.h"
#include "key.h"
#include "record.h"
#include "support/model.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

constexpr int MAX_STEM_LENGTH = 120;

/* Returns the base name of `path` without its extension and leading dots, so it is neither . nor
 * hidden. */
static const char *get_stem(struct nx_arena *arena, const char *path)
{
    struct nx_string_list parts = nx_split_string(arena, path, "/");
    const char *name = parts.count ? parts.items[parts.count - 1] : "";
    name += strspn(name, ".");
    const char *dot = strrchr(name, '.');
    size_t length = dot ? (size_t)(dot - name) : strlen(name);
    if (length > MAX_STEM_LENGTH)
        for (length = MAX_STEM_LENGTH; length && (name[length] & 0xc0) == 0x80;)
            length--;
    return length ? nx_strndup(arena, name, length) : "graph";
}

/* FNV-1a. The value is stored in directory names, so the algorithm must not change. */
static uint64_t hash_path(const char *text)
{
    uint64_t hash = 0xcbf29ce484222325U;
    for (; *text; text++)
        hash = (hash ^ (uint8_t)*text) * 0x100000001b3U;
    return hash;
}

static bool is_absent_or_empty(const char *path)
{
    struct stat status;
    DIR *listing = opendir(path);
    if (!listing)
        return lstat(path, &status) != 0; /* nx_make_directories() reports errors but ENOENT */
    int entry_count = 0;
    while (entry_count <= 2 && readdir(listing))
        entry_count++;
    closedir(listing);
    return entry_count <= 2;
}

/* Returns the name of the directory that the graph owns, or else of an unused one: STEM, STEM-HASH,
 * STEM-HASH-2 and so on. */
static const char *choose_name(struct batch *batch, struct nx_arena *arena,
                               const struct graph *graph, const char *stem)
{
    const char *hashed_name =
        nx_format(arena, "%s-%012" PRIx64, stem, hash_path(graph->identity) >> 16);
    const char *unused_name = nullptr;
    for (size_t index = 0; index < 2 || !unused_name; index++) {
        const char *name = index == 0   ? stem
                           : index == 1 ? hashed_name
                                        : nx_format(arena, "%s-%zu", hashed_name, index);
        const char *path = nx_format(arena, "%s/%s", batch->work_dir, name);
        if (record_proves_ownership(arena, path, graph))
            return nx_strdup(batch->arena, name);
        if (!unused_name && is_absent_or_empty(path))
            unused_name = name;
    }
    return nx_strdup(batch->arena, unused_name);
}

bool graph_create_directory(struct batch *batch, struct nx_arena *arena, struct graph *graph,
                            const char *stem, struct nx_error *error)
{
    graph->name = batch->task_name ? batch->task_name : choose_name(batch, arena, graph, stem);
    graph->directory = nx_format(batch->arena, "%s/%s", batch->work_dir, graph->name);
    const char *files[] = {graph_get_neff_path(arena, graph),
                           graph_get_file_path(arena, graph, GRAPH_CONSOLE),
                           graph_get_file_path(arena, graph, GRAPH_REPORT),
                           graph_get_file_path(arena, graph, GRAPH_RECORD)};
    if (!nx_make_directories(graph->directory, error))
        return false;
    for (size_t i = 0; i < NX_COUNT(files); i++)
        if (!command_register_output(batch->command, files[i], error))
            return false;
    if (!graph->entry)
        key_compute(batch, arena, graph);
    return record_restore(batch, arena, graph, error);
}

/* Resolves the directory of `path` but not its base name, since symlinks may give one file several
 * names. */
static const char *resolve_identity(struct batch *batch, struct nx_arena *arena, const char *path)
{
    char resolved[PATH_MAX];
    const char *name = strrchr(path, '/');
    if (name && name[1] && name[1] != '.' &&
        realpath(nx_strndup(arena, path, (size_t)(name - path) + 1), resolved))
        return nx_format(batch->arena, "%s%s", strcmp(resolved, "/") == 0 ? "" : resolved, name);
    return realpath(path, resolved) ? nx_strdup(batch->arena, resolved) : path;
}

[[nodiscard]] static bool plan_graph(struct batch *batch, struct nx_arena *arena,
                                     struct graph *graph, struct nx_map *graphs_by_identity,
                                     struct nx_error *error)
{
    graph->identity = resolve_identity(batch, arena, graph->path);
    void **first = nx_map_get_slot(graphs_by_identity, graph->identity, strlen(graph->identity));
    graph->duplicate_of = *first;
    if (*first)
        return true;
    *first = graph;
    struct nx_error read_error;
    if (!key_measure_model(arena, graph, &read_error)) {
        graph_fail(batch, graph, CAUSE_SETUP, "the model cannot be read", read_error.message);
        return true;
    }
    if (!graph_create_directory(batch, arena, graph, get_stem(arena, graph->identity), error))
        return false;
    graph->output =
        nx_format(batch->arena, "%s/%s/%s.neff", batch->output_dir, graph->name, graph->name);
    return true;
}

bool graphs_plan(struct batch *batch, struct nx_string_list models, struct nx_error *error)
{
    struct nx_map *graphs_by_identity = nx_map_new(batch->arena);
    for (size_t i = 0; i < models.count; i++)
        command_declare_model_input(batch->command, graph_add(batch, models.items[i])->model);
    for (size_t i = 0; i < models.count; i++) {
        struct nx_arena *arena = nx_arena_new(batch->arena);
        batch->command->host->progress(batch->command->host, i, models.count);
        bool planned = plan_graph(batch, arena, batch->graphs.items[i], graphs_by_identity, error);
        nx_arena_free(arena);
        if (!planned)
            return false;
    }
    return true;
}
