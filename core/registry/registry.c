/* Precedence: a file named after its command, then directory order, then file name. Nothing is
 * cached, so a repaired file takes effect immediately. */
#define uthash_malloc(size) nx_alloc(registry->arena, 1, size)
#define uthash_free(pointer, size) ((void)0)

#include "registry/registry.h"

#include "base/process.h"
#include "config.h"
#include "registry/probe.h"

#include <dirent.h>
#include <libgen.h>
#include <sys/stat.h>

/* Resolves `relative`, such as "../lib", against `base`, which must have no symbolic links. */
static const char *resolve_relative_path(struct nx_arena *arena, const char *base,
                                         const char *relative)
{
    char *directory = nx_strdup(arena, base);
    for (; nx_starts_with(relative, "../"); relative += 3)
        directory = dirname(directory);
    return nx_format(arena, "%s/%s", strcmp(directory, "/") == 0 ? "" : directory, relative);
}

static const char *find_default_directory(struct nx_arena *arena)
{
    const char *executable = get_executable_path(arena);
    if (!executable)
        return nullptr;
    const char *executable_directory = dirname(nx_strdup(arena, executable));
    const char *build_plugins = resolve_relative_path(arena, executable_directory, "plugins");
    const char *installed =
        resolve_relative_path(arena, executable_directory, NXCC_PLUGINS_FROM_BINDIR);
    bool in_build_directory =
        is_directory(build_plugins) &&
        (is_directory(resolve_relative_path(arena, executable_directory, "meson-info")) ||
         !is_directory(installed));
    return in_build_directory ? build_plugins : installed;
}

struct registry *registry_new(struct nx_arena *arena)
{
    NX_LIST(const char *) directories = {0};
    for (const char *const *entry = split_search_path(arena, getenv("NXCC_PLUGIN_PATH")); *entry;
         entry++)
        NX_PUSH(arena, &directories, *entry);
    NX_PUSH(arena, &directories, find_default_directory(arena));
    NX_PUSH(arena, &directories, nullptr);
    struct registry *registry = NX_NEW(arena, struct registry, 1);
    *registry = (struct registry){.arena = arena, .directories = directories.items};
    return registry;
}

static struct plugin_file *file_new(struct nx_arena *arena, const char *directory, const char *name)
{
    struct plugin_file *file = NX_NEW(arena, struct plugin_file, 1);
    file->directory = directory;
    file->path = nx_format(arena, "%s/%s", directory, name);
    return file;
}

struct plugin_file *registry_find_by_file_name(const struct registry *registry, const char *name)
{
    struct nx_error error;
    if (!plugin_check_name(name, &error))
        return nullptr;
    const char *file_name = nx_format(registry->arena, "%s.so", name);
    for (const char *const *directory = registry->directories; *directory; directory++) {
        struct plugin_file *file = file_new(registry->arena, *directory, file_name);
        struct stat status;
        if (lstat(file->path, &status) == 0)
            return file;
    }
    return nullptr;
}

bool registry_is_plugin_name(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return suffix && strcmp(suffix, ".so") == 0;
}

static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static void add_directory(struct registry *registry, const char *directory)
{
    struct dirent **entries;
    int count = scandir(directory, &entries, nullptr, compare_names);
    if (count < 0)
        return;
    for (int i = 0; i < count; i++) {
        struct plugin_file *file = file_new(registry->arena, directory, entries[i]->d_name);
        if (registry_is_plugin_name(entries[i]->d_name) || !is_directory(file->path))
            NX_PUSH(registry->arena, &registry->files, file);
        free(entries[i]);
    }
    free(entries);
}

/* Removes duplicate directories, whose files would otherwise shadow themselves. */
static void drop_repeated_directories(struct registry *registry)
{
    NX_LIST(const char *) unique = {0};
    NX_LIST(struct stat) seen = {0};
    for (const char *const *directory = registry->directories; *directory; directory++) {
        struct stat status;
        bool exists = stat(*directory, &status) == 0, repeated = false;
        for (size_t i = 0; exists && i < seen.count; i++)
            repeated |=
                seen.items[i].st_dev == status.st_dev && seen.items[i].st_ino == status.st_ino;
        if (exists)
            NX_PUSH(registry->arena, &seen, status);
        if (!repeated)
            NX_PUSH(registry->arena, &unique, *directory);
    }
    NX_PUSH(registry->arena, &unique, nullptr);
    registry->directories = unique.items;
}

static bool is_named_after_command(const struct plugin_file *file)
{
    const char *name = get_base_name(file->path);
    size_t length = strlen(file->command);
    return nx_starts_with(name, file->command) && strcmp(name + length, ".so") == 0;
}

struct plugin_file *registry_find(const struct registry *registry, const char *command)
{
    struct plugin_file *file;
    HASH_FIND_STR(registry->commands, command, file);
    return file;
}

static void register_commands(struct registry *registry, bool named_after_command)
{
    for (size_t i = 0; i < registry->files.count; i++) {
        struct plugin_file *file = registry->files.items[i];
        if (file->state != PLUGIN_LOADED || is_named_after_command(file) != named_after_command)
            continue;
        file->shadowed_by = registry_find(registry, file->command);
        if (file->shadowed_by)
            file->state = PLUGIN_SHADOWED;
        else
            HASH_ADD_KEYPTR(hh, registry->commands, file->command, strlen(file->command), file);
    }
}

static int compare_commands(const struct plugin_file *a, const struct plugin_file *b)
{
    return strcmp(a->command, b->command);
}

void registry_scan(struct registry *registry, struct plugin_file *rejected)
{
    drop_repeated_directories(registry);
    for (const char *const *directory = registry->directories; *directory; directory++)
        add_directory(registry, *directory);

    NX_LIST(struct plugin_file *) unprobed = {0};
    for (size_t i = 0; i < registry->files.count; i++) {
        struct plugin_file *file = registry->files.items[i];
        if (rejected && strcmp(file->path, rejected->path) == 0) {
            registry->files.items[i] = rejected;
        } else if (registry_is_plugin_name(file->path)) {
            NX_PUSH(registry->arena, &unprobed, file);
        } else {
            file->state = PLUGIN_REJECTED;
            file->reason = "its name does not end in .so";
        }
    }
    probe_files(registry->arena, unprobed.items, unprobed.count);
    register_commands(registry, true);
    register_commands(registry, false);
    HASH_SORT(registry->commands, compare_commands);
}
