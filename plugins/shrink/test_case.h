/* The test case: the model to reduce, and how to run a candidate, as resolved from the command
 * line. */
#pragma once

#include "support/compile_options.h"

/* One flag of `compile`, with its values. */
struct flag {
    struct nx_string_list arguments;
    bool is_nxcc_only; /* not part of the vendor compiler's command */
    bool is_optional;  /* the search may remove it */
    bool is_limit;     /* --timeout or --memory-limit */
};

struct flags {
    struct flag *items;
    size_t count, capacity;
};

struct test_case {
    const char *model;
    bool is_mismatch;                  /* --mismatch */
    struct nx_string_list input_files; /* the positionals after the model */
    const char *test;                  /* the user's command, or NULL to compile */
    const char *vendor;                /* absolute; NULL for a test or the host back end */
    struct flags flags;                /* with absolute paths, and without output flags */
    bool has_time_limit;               /* the user passed --timeout for an attempt */
    double time_limit;                 /* of one run of `test`; 0 for none */
    uint64_t memory_limit;
};

/* If this fails with no message in `error`, it has printed the error and set command->status. */
[[nodiscard]] bool test_case_resolve(struct command *command, struct test_case *test_case,
                                     struct nx_error *error);

/* Returns true if each attempt overrides this flag: an attempt has its own outputs and back end,
 * must bypass the cache and --dry-run, and needs the supervisor for its report. */
bool is_overridden_flag(const struct compile_flag_use *use);

/* ---- reproducer.c ---- */

/* Returns the reproducer directory if `path` is one, or is its report.json or replay.sh; else
 * NULL. */
const char *reproducer_find_directory(struct nx_arena *arena, const char *path);
/* Reads a reproducer's `model`, and the `arguments` that compile it as the failed run did, but with
 * the user's compiler. */
[[nodiscard]] bool reproducer_read(struct command *command, const char *directory,
                                   const char **model, struct nx_string_list *arguments,
                                   struct nx_error *error);
