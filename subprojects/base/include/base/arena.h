/* Memory that is freed all at once.
 *
 * Bookkeeping comes from nx_alloc(), which never returns NULL: when memory runs out it unwinds to
 * the enclosing nx_run_guarded(), which returns the error. Nothing leaks, as arenas own everything.
 * Tensor-sized blocks come from nx_try_alloc(), so that the caller can say what did not fit.
 * An arena belongs to one thread at a time.
 */
#pragma once

#include "base/error.h"

#include <stddef.h>

struct nx_arena;

typedef bool nx_guarded_function(struct nx_arena *arena, void *context, struct nx_error *error);

/* Runs `function` with a new arena, and frees the arena afterwards. */
[[nodiscard]] bool nx_run_guarded(nx_guarded_function *function, void *context,
                                  struct nx_error *error);
/* Like nx_run_guarded(), but if `function` succeeds, returns its arena, which the caller must free.
 */
[[nodiscard]] struct nx_arena *nx_guard_and_retain(nx_guarded_function *function, void *context,
                                                   struct nx_error *error);

/* An arena with a parent may be freed early, and is otherwise freed with the parent. */
struct nx_arena *nx_arena_new(struct nx_arena *parent);
/* Returns a child of the innermost guard's arena, so that unwinding frees it. It is for a function
 * that has no arena parameter, and that frees the result before it returns. */
struct nx_arena *nx_arena_new_scratch(void);
void nx_arena_free(struct nx_arena *arena);
/* Calls `release(resource)` when the arena is freed, newest first. If memory runs out
 * here, `resource` is released before unwinding. */
void nx_arena_own(struct nx_arena *arena, void (*release)(void *), void *resource);

/* Zeroed, aligned for any scalar. */
void *nx_alloc(struct nx_arena *arena, size_t count, size_t size) __attribute__((returns_nonnull));
/* Zeroed, aligned to 64 bytes; null if the allocation fails. */
[[nodiscard]] void *nx_try_alloc(struct nx_arena *arena, size_t bytes);
void *nx_copy_array(struct nx_arena *arena, const void *items, size_t count, size_t size)
    __attribute__((returns_nonnull));
char *nx_strndup(struct nx_arena *arena, const char *text, size_t length);
char *nx_strdup(struct nx_arena *arena, const char *text);
char *nx_format(struct nx_arena *arena, const char *format, ...) NX_PRINTF(2, 3);

#define NX_NEW(arena, type, count) ((type *)nx_alloc(arena, count, sizeof(type)))
