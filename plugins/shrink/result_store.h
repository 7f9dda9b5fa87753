/* The result store in SMALL.tries/, which lets a repeated command resume the search.
 *
 * The file `verdicts` has one JSON object per line. The first identifies the configuration (the key
 * "question") and the failure:
 *
 *     {"version": 2, "question": SHA256, "files": [FINGERPRINT...], "signature": ..., ...}
 *
 * Each later line is {"candidate": SHA256, "fails": BOOL}, or {"anonymized": SHA256} for a module
 * written to SMALL without names. A different configuration, or a changed file, resets the file.
 */
#pragma once

#include "attempt.h"
#include "base/map.h"
#include "dependencies.h"

enum test_result { RESULT_UNKNOWN, RESULT_REPRODUCED, RESULT_NOT_REPRODUCED };

struct digest {
    char text[65];
};

struct result_store {
    struct nx_arena *arena;
    const char *path;
    int fd;
    const char *stored_text; /* the file's contents when it was opened */
    struct digest configuration;
    struct cache_fingerprints files; /* the dependencies, before this run's first attempt */
    struct nx_map *known;
};

/* Hashes `candidate` and `flags`. */
struct digest digest_candidate(struct nx_bytes candidate, struct flags flags);
/* Hashes everything that a result depends on, except the candidate and `dependencies->files`. */
struct digest digest_configuration(const struct dependencies *dependencies, struct nx_bytes model,
                                   struct flags flags, bool anonymizes);

/* Locks and reads the file. */
[[nodiscard]] bool result_store_open(struct command *command, const char *directory,
                                     struct result_store *results, struct nx_error *error);
/* Loads the stored results if they match `configuration` and none of `files` has changed. Sets
 * `first` to their failure in that case, and otherwise leaves it unchanged. */
void result_store_load(struct result_store *results, struct digest configuration,
                       struct cache_fingerprints files, struct attempt_result *first);
/* Discards every result in memory; the file is unchanged. */
void result_store_clear(struct result_store *results);
[[nodiscard]] bool result_store_record_anonymized(struct result_store *results,
                                                  struct nx_bytes module, struct nx_error *error);
/* Returns true if a previous run, with any configuration, recorded `module` as anonymized. */
bool result_store_is_anonymized(const struct result_store *results, struct nx_bytes module);
/* Discards every result, and restarts the file for the failure `first`. */
[[nodiscard]] bool result_store_reset(struct result_store *results,
                                      const struct attempt_result *first, struct nx_error *error);
enum test_result result_store_lookup(const struct result_store *results, struct digest candidate);
/* Without `is_persistent`, the result is stored only in memory. */
[[nodiscard]] bool result_store_record(struct result_store *results, struct digest candidate,
                                       enum test_result classification, bool is_persistent,
                                       struct nx_error *error);
