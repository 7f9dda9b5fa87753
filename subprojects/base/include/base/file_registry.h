/* Registry of the files that a command uses. It matches files by inode, not by path string. */
#pragma once

#include "base/arena.h"

#define NX_PATH_CONFLICT_HINT "use a different path for one of them; nothing was overwritten"

struct nx_registered_file {
    const char *path;
    int role; /* defined by the caller */
};

struct nx_file_registry;

struct nx_file_registry *nx_file_registry_new(struct nx_arena *arena);
/* Returns the first registration of the file at `path`, or NULL. The file need not exist, but its
 * directory should. Directories and devices such as /dev/null never match. */
const struct nx_registered_file *nx_file_registry_find(const struct nx_file_registry *registry,
                                                       const char *path);
void nx_file_registry_add(struct nx_file_registry *registry, const char *path, int use);
