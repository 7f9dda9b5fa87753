/* Generates the script that reruns a crashed command from its reproducer directory. */
#pragma once

#include "common/invocation.h"
#include "common/path_journal.h"

constexpr int REPLAY_COPY_BUDGET = 64 << 20;

/* Maps a path on the original command line to its replacement in the script. */
struct substitution {
    const char *original_path, *replacement;
};

struct substitutions {
    struct substitution *items;
    size_t count, capacity;
};

/* Returns the replacement of `original_path`, or NULL. */
const char *find_substitution(const struct substitutions *paths, const char *original_path);
/* Returns ROOT/INDEX/NAME. Each path gets a numbered directory, since base names may collide. */
const char *build_replay_path(struct nx_arena *arena, const char *root, size_t index,
                              const char *path);
const char *build_replay_script(const struct invocation *invocation,
                                const struct path_journal *journal,
                                const struct substitutions *inputs);
