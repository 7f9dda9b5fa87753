/* Reads a byte range of a regular file, without using memory or address space for the rest of the
 * file. */
#pragma once

#include "base/text.h"

#include <stdint.h>

/* Returns 0 if `path` is "-", does not exist, or is not a regular file. */
uint64_t nx_get_regular_file_size(const char *path);

/* Maps or reads `size` bytes from `offset`. They live as long as the arena. The error does not name
 * the file. */
[[nodiscard]] bool nx_file_read_range(struct nx_arena *arena, const char *path, uint64_t offset,
                                      size_t size, struct nx_bytes *out, struct nx_error *error);
