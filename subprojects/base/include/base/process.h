/* Helpers for clocks, paths and signals. */
#pragma once

#include "base/text.h"

#include <signal.h>
#include <sys/types.h>

/* The next three functions are async-signal-safe. */
int64_t get_monotonic_ms(void);
bool write_all(int fd, const void *bytes, size_t size);
/* Reads up to `capacity` - 1 bytes into `out` and appends a NUL. Returns false on failure. */
bool read_text(const char *path, char *out, size_t capacity);

/* Prepends the working directory to a relative `path`. Does not resolve symbolic links. */
const char *make_absolute_path(struct nx_arena *arena, const char *path);
const char *get_base_name(const char *path);
bool is_directory(const char *path);
/* Returns the canonical path of this executable, or NULL if it is unknown. */
[[nodiscard]] const char *get_executable_path(struct nx_arena *arena);
/* Returns the path that was passed to execve() for this process. */
const char *get_invoked_path(void);
/* Returns a NULL-terminated array of the non-empty entries of `list`, made absolute. `list` has the
 * syntax of PATH, and may be NULL. */
const char *const *split_search_path(struct nx_arena *arena, const char *list);

/* Returns a name such as "SIGSEGV". */
struct nx_short_text get_signal_name(int signal_number);
/* Terminates this process by the default action of `signal_number`. Async-signal-safe. */
[[noreturn]] void die_by_signal(int signal_number);
/* Sets the parent-death signal. Returns false if `parent` has already exited. */
[[nodiscard]] bool signal_when_orphaned(pid_t parent, int signal_number);
/* Waits for one of the blocked signals in `set` and returns it, or 0 after `timeout_ms`. A negative
 * `timeout_ms` means no timeout. */
int await_signal(const sigset_t *set, int64_t timeout_ms);
