/* Reading entire files, and writing files atomically. */
#pragma once

#include "base/text.h"

struct stat;

/* Maps a regular file, or reads a pipe; "-" is standard input. The bytes live as long as the arena,
 * are aligned to 64, and are not NUL-terminated. More than `limit` bytes is an error. */
[[nodiscard]] bool nx_file_read(struct nx_arena *arena, const char *path, uint64_t limit,
                                struct nx_bytes *out, struct nx_error *error);

/* Returns true if a stream that begins with `prefix` should be read further. */
typedef bool nx_prefix_predicate(struct nx_arena *arena, struct nx_bytes prefix);

/* As nx_file_read(), but calls `should_continue` periodically while it reads a pipe, so that an
 * infinite stream cannot exhaust memory. If that returns false, `out` holds the bytes read so
 * far. */
[[nodiscard]] bool nx_file_read_if(struct nx_arena *arena, const char *path, uint64_t limit,
                                   nx_prefix_predicate *should_continue, struct nx_bytes *out,
                                   struct nx_error *error);

/* Returns true if `input` and `path` are the same regular file. An `input` of "-" is stdin. */
bool nx_is_same_file(const char *input, const char *path);
/* Resolves symbolic links at the end of `path`. Unlike realpath(), it follows a dangling link. */
const char *nx_follow_links(struct nx_arena *arena, const char *path);

/* Returns N if `path` resolves to /dev/fd/N, as /dev/stdout does; otherwise -1. */
int nx_path_to_descriptor(const char *path);
/* Returns the inherited descriptor that also writes to `path`, or -1. That is stdout or stderr
 * under any name, or a /dev/fd/N opened with O_APPEND. Such a file may only be appended to. */
int nx_find_shared_stream(const char *path);
/* Opens a log, a FIFO or a device for appending. Neither the open nor a write blocks on a reader,
 * unless the file is a socket. Sets errno and returns -1 on failure. */
[[nodiscard]] int nx_open_to_append(const char *path);
/* Copies the mode of `replaced`, and its owner and group if permitted, to `fd`.
 * Async-signal-safe. */
void nx_copy_permissions(int fd, const struct stat *replaced);

/* Creates a directory and its missing parents. */
[[nodiscard]] bool nx_make_directories(const char *path, struct nx_error *error);

/* An output file. It is anonymous until committed, so even SIGKILL leaves no partial file. A
 * device, FIFO, stream or deleted file is written directly; a symbolic link is followed. Freeing
 * the arena discards an uncommitted file. Open it before long work, to detect an unwritable path
 * early. */
struct nx_output;

[[nodiscard]] struct nx_output *nx_output_open(struct nx_arena *arena, const char *path,
                                               struct nx_error *error);
/* As nx_output_open(), but fails if a FIFO has no reader after `timeout_ms`. After that deadline, a
 * write also fails if the reader stalls. A negative `timeout_ms` means no timeout. */
[[nodiscard]] struct nx_output *nx_output_open_with_timeout(struct nx_arena *arena,
                                                            const char *path, int64_t timeout_ms,
                                                            struct nx_error *error);
/* Returns the temporary path used on a file system without O_TMPFILE; otherwise NULL. */
const char *nx_output_get_temporary_path(const struct nx_output *output);
/* Overrides the mode derived from the umask or from the replaced file. */
void nx_output_set_mode(struct nx_output *output, unsigned mode);
[[nodiscard]] bool nx_output_write(struct nx_output *output, const void *bytes, size_t size,
                                   struct nx_error *error);
/* Appends the regular file `fd` from `offset` to its end, without loading it into memory. */
[[nodiscard]] bool nx_output_copy(struct nx_output *output, int fd, uint64_t offset,
                                  struct nx_error *error);
[[nodiscard]] bool nx_output_commit(struct nx_output *output, struct nx_error *error);

/* Writes `bytes` to `path` atomically: opens, writes and commits an output. */
[[nodiscard]] bool nx_file_write(struct nx_arena *arena, const char *path, struct nx_bytes bytes,
                                 struct nx_error *error);
