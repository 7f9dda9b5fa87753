/* The input file and its error handling. Arenas own all memory, so an error uses longjmp() to
 * return to the library's entry point, and the parsers do not propagate errors. */
#pragma once

#include "hlo/reading.h"

#include <setjmp.h>
#include <string.h>

/* A position is a pointer into the file's bytes. */
typedef const uint8_t *mlir_position;

struct mlir_file {
    struct nx_arena *arena;   /* for data that the module retains */
    struct nx_arena *scratch; /* freed after the module is built */
    struct nx_bytes bytes;
    const char *name;
    bool is_text;
    size_t memory_budget; /* in bytes; see mlir_charge_budget() */
    struct nx_error *error;
    jmp_buf error_jump;
};

/* Adds `position` (line and column, or byte offset) to `file->error`, which must be set, and jumps
 * to `file->error_jump`. */
[[noreturn]] void mlir_throw_error(struct mlir_file *file, mlir_position position);
[[noreturn]] void mlir_fail_at(struct mlir_file *file, mlir_position position, const char *format,
                               ...) NX_PRINTF(3, 4);
/* Like mlir_fail_at(), but with an explicit `hint`. */
[[noreturn]] void mlir_fail_with_hint(struct mlir_file *file, mlir_position position,
                                      const char *hint, const char *format, ...) NX_PRINTF(4, 5);
void mlir_check_depth(struct mlir_file *file, mlir_position position, size_t depth, size_t limit,
                      const char *description);

/* Charges `count` * `size` bytes against `file->memory_budget`, and throws if it is exhausted. A
 * file can reference one definition many times where the IR needs copies, so without the budget a
 * small file could exhaust memory. */
void mlir_charge_budget(struct mlir_file *file, mlir_position position, size_t count, size_t size);

static inline struct nx_bytes mlir_string_to_bytes(const char *text)
{
    return (struct nx_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool mlir_bytes_equal(struct nx_bytes a, struct nx_bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool mlir_equals_text(struct nx_bytes bytes, const char *text)
{
    /* Fast path: most comparisons differ at the first byte. */
    return (bytes.size == 0 || bytes.data[0] == (uint8_t)text[0]) &&
           mlir_bytes_equal(bytes, mlir_string_to_bytes(text));
}

static inline bool mlir_starts_with(struct nx_bytes bytes, const char *text)
{
    return bytes.size >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

static inline const char *mlir_quote_text(struct mlir_file *file, struct nx_bytes text)
{
    return hlo_quote_text(file->scratch, text);
}

/* Concatenates `prefix`, `separator` and `suffix` in `file->arena`. */
char *mlir_join_name(struct mlir_file *file, struct nx_bytes prefix, char separator,
                     struct nx_bytes suffix);
/* Like mlir_join_name(), with a decimal suffix. Avoids printf(), which would dominate the parse
 * time because every operation needs a name. */
char *mlir_join_number(struct mlir_file *file, struct nx_bytes prefix, char separator,
                       uint64_t number);
