/* A file has two keys. Its inode matches hard links and descriptors. Its directory entry (the
 * directory's inode and the file name) also matches before the file exists and after it is
 * replaced. */
#include "base/file_registry.h"

#include "base/file.h"
#include "base/map.h"

#include <libgen.h>
#include <string.h>
#include <sys/stat.h>

enum key_kind { BY_INODE, BY_DIRECTORY_ENTRY, KEY_COUNT };

struct nx_file_registry {
    struct nx_arena *arena;
    struct nx_map *by_key;
};

struct keys {
    const char *by_kind[KEY_COUNT]; /* NULL for a key that does not apply */
};

static const char *format_inode(struct nx_arena *arena, const struct stat *status)
{
    return nx_format(arena, "%jx:%jx", (uintmax_t)status->st_dev, (uintmax_t)status->st_ino);
}

static struct keys compute_keys(struct nx_arena *arena, const char *path)
{
    struct keys keys = {0};
    struct stat status;
    if (stat(path, &status) == 0) {
        if (!S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
            return keys;
        keys.by_kind[BY_INODE] = format_inode(arena, &status);
    }
    path = nx_follow_links(arena, path);
    const char *slash = strrchr(path, '/'), *directory = dirname(nx_strdup(arena, path));
    if (stat(directory, &status) == 0)
        directory = format_inode(arena, &status);
    keys.by_kind[BY_DIRECTORY_ENTRY] =
        nx_format(arena, "%s/%s", directory, slash ? slash + 1 : path);
    return keys;
}

static const struct nx_registered_file *find_by_key(const struct nx_file_registry *registry,
                                                    struct nx_arena *scratch, struct keys keys,
                                                    int kind)
{
    const char *key = keys.by_kind[kind];
    const struct nx_registered_file *file =
        key ? nx_map_get(registry->by_key, key, strlen(key)) : nullptr;
    /* The inode of a deleted file may have been reused, so check that the key is still current. */
    const char *current_key = file ? compute_keys(scratch, file->path).by_kind[kind] : nullptr;
    return current_key && strcmp(current_key, key) == 0 ? file : nullptr;
}

struct nx_file_registry *nx_file_registry_new(struct nx_arena *arena)
{
    struct nx_file_registry registry = {arena, nx_map_new(arena)};
    return nx_copy_array(arena, &registry, 1, sizeof registry);
}

const struct nx_registered_file *nx_file_registry_find(const struct nx_file_registry *registry,
                                                       const char *path)
{
    struct nx_arena *scratch = nx_arena_new(registry->arena);
    struct keys keys = compute_keys(scratch, path);
    const struct nx_registered_file *file = nullptr;
    for (int kind = 0; kind < KEY_COUNT && !file; kind++)
        file = find_by_key(registry, scratch, keys, kind);
    nx_arena_free(scratch);
    return file;
}

void nx_file_registry_add(struct nx_file_registry *registry, const char *path, int use)
{
    struct nx_registered_file *file = NX_NEW(registry->arena, struct nx_registered_file, 1);
    *file = (struct nx_registered_file){nx_strdup(registry->arena, path), use};
    struct nx_arena *scratch = nx_arena_new(registry->arena);
    struct keys keys = compute_keys(scratch, path);
    for (int kind = 0; kind < KEY_COUNT; kind++)
        if (keys.by_kind[kind] && !find_by_key(registry, scratch, keys, kind))
            *nx_map_get_slot(registry->by_key, keys.by_kind[kind], strlen(keys.by_kind[kind])) =
                file;
    nx_arena_free(scratch);
}
