/* One attempt (a "try" in the user interface): `nxcc compile`, or the --test command, on one
 * file. */
#pragma once

#include "test_case.h"

enum attempt_status {
    ATTEMPT_PASSED,       /* or it completed the job that was expected to fail */
    ATTEMPT_FAILED,       /* with --test: the command exited with 0 */
    ATTEMPT_INCONCLUSIVE, /* killed, timed out or cancelled */
};

struct attempt_result {
    enum attempt_status ending;
    const char *signature;      /* NULL unless the failure has a signature */
    const char *instruction;    /* named by the error message, or NULL */
    const char *description;    /* how it terminated, for messages */
    const char *errors;         /* the end of its stderr */
    bool is_transient;          /* a second run might have a different result */
    struct nx_string_list jobs; /* the jobs that it started, in order */
    double seconds;
    uint64_t peak_bytes;
};

struct attempt_config {
    const struct test_case *test_case;
    struct flags flags;
    const char *directory; /* absolute; created for the attempt and removed with it */
    const char *model;     /* absolute; NULL to write `bytes` into the directory */
    struct nx_bytes bytes;
    double time_limit; /* 0 for none */
    /* The jobs up to the one that failed. The attempt is cancelled if any other job starts after
     * the last of these. */
    struct nx_string_list failing_jobs;
};

struct attempt {
    struct nx_arena *arena;
    struct nxcc_host *host;
    struct attempt_config config;
    struct nxcc_process *process;
    struct nx_string_list jobs;
    long log_offset;
    bool reached_failing_job, is_past_failing_job;
};

[[nodiscard]] struct attempt *
attempt_start(struct command *command, const struct attempt_config *config, struct nx_error *error);
/* Reads new log records, and cancels the attempt once it is past the job that failed. */
void attempt_poll(struct attempt *attempt);
/* Call after the process has terminated. The result is allocated in `arena`. */
struct attempt_result attempt_get_result(struct nx_arena *arena, struct attempt *attempt);
const char *attempt_get_log_path(const struct attempt *attempt);
const char *attempt_get_neff_path(const struct attempt *attempt);
/* Kills the process if it is still running, and removes the attempt's directory. */
void attempt_free(struct attempt *attempt);
