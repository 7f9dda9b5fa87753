/* SHA-256 of a file. */
#pragma once

#include "base/arena.h"

/* Returns the hex SHA-256 of `path`, or NULL if it is unreadable. */
[[nodiscard]] const char *digest_file(struct nx_arena *arena, const char *path);
