/* State shared by the parts of one `nxcc shrink` run. shrink.c calls output.c, confirm.c or
 * mismatch/, ticket.c and summary.c; shrink.c, confirm.c and mismatch/ call oracle.c. */
#pragma once

#include "result_store.h"
#include "shrink/reducer/reducer.h"

/* The smallest failing module so far, serialized. */
struct best_result {
    struct nx_arena *arena;
    struct nx_bytes bytes;
    size_t instructions;
    bool is_saved;
};

/* The result of --mismatch, for the summary and the ticket. Without that flag, it is zero. */
struct mismatch_result {
    const char *runtime_version;
    const char *difference;           /* of the wrong output, without the model's names */
    struct nx_string_list file_names; /* the arrays in SMALL.tries/ */
    /* Descriptions of the wrong instruction; NULL if the search stopped before it found one. */
    const char *text;
    struct json_t *json;
};

struct session {
    struct command *command;
    struct nx_arena *arena;
    struct nx_error *error; /* the error that stopped the search, if `has_error` */
    bool has_error;
    struct test_case test_case;
    struct dependencies dependencies;
    bool anonymizes;
    struct flags flags; /* the flags that the failure still requires */
    size_t instructions_before;

    const char *output;          /* SMALL */
    const char *directory;       /* SMALL.tries */
    const char *work_directory;  /* absolute; removed when the command exits */
    const char *log;             /* in `directory`: the log of the last confirmation run */
    const char *ticket_path;     /* NULL unless AWS's compiler is tested */
    const char *named_best_path; /* in `directory`: the best result before anonymization */
    const char *best_path;       /* `output` or `named_best_path` */

    struct attempt_result first; /* the failure to preserve */
    struct result_store results;
    struct best_result best;
    struct mismatch_result mismatch;
    struct nx_string_list sources;     /* the source lines of the result: unique, in graph order */
    const struct hlo_module *previous; /* the result of the run that this one resumes, or NULL */

    size_t jobs;
    uint64_t memory_budget, memory_per_attempt;
    size_t max_attempts;      /* SIZE_MAX for no limit */
    size_t reserved_attempts; /* the part of `max_attempts` reserved for the final checks */
    size_t attempts, cache_hit_count, inconclusive_count;
    bool is_out_of_attempts, is_flaky, is_resumed;
    bool has_stopped_early; /* further attempts would have removed too few instructions */
    uint64_t start_time;    /* in nanoseconds */
};

/* ---- oracle.c ---- */

/* One serialized module with one set of flags. */
struct candidate {
    struct nx_bytes bytes;
    size_t instructions;
    struct flags flags;
};

struct candidate make_candidate(const struct session *s, const struct hlo_module *module);
struct candidate get_best_candidate(const struct session *s);
/* Shows `step` on the progress line and in the log. */
void report_session_step(struct session *s, const char *step);

/* Returns the index of the first candidate with the original failure, `count` if there is none, or
 * SHRINK_STOP at the attempt limit or after an error. Uses stored results where possible. */
size_t find_first_failing(struct session *s, const struct candidate *inputs, size_t count);
/* Runs `candidate`, or the file `model` if that is not NULL, ignoring stored results. */
[[nodiscard]] bool run_uncached(struct session *s, const char *model, struct candidate candidate,
                                struct attempt_result *result);
/* Compiles as run_uncached() does. If that succeeds, moves the NEFF to `neff_path` and copies the
 * log to `log_path`. */
[[nodiscard]] bool compile_candidate(struct session *s, const char *model,
                                     struct candidate candidate, const char *neff_path,
                                     const char *log_path, struct attempt_result *result);
/* Errors are ignored, since no result depends on a log. */
void copy_log(const struct session *s, const char *source_path, const char *destination_path);
bool is_original_failure(const struct session *s, const struct attempt_result *result);

void set_best_result(struct session *s, struct candidate candidate);
[[nodiscard]] bool save_best_result(struct session *s);
/* Makes the anonymized `candidate` the best result, which is saved to SMALL from then on. */
void switch_to_anonymized_result(struct session *s, struct candidate candidate);
/* Fails with the path of the best result before anonymization, which must be saved. */
bool report_failed_anonymization(struct session *s);

/* ---- output.c ---- */

/* Checks SMALL against the declared inputs, creates SMALL.tries/ and locks its results file. With
 * --anonymize, SMALL is afterwards absent, empty or anonymized. */
[[nodiscard]] bool prepare_output(struct session *s);
/* Removes SMALL.tries/ after a failure, unless it has stored results or a backup. */
void remove_unused_directory(struct session *s);

/* ---- confirm.c ---- */

/* Determines the failure, from the model or from a previous run, and checks that the serialized
 * model `original` has it too. `model` is the path to pass to the compiler. */
[[nodiscard]] bool confirm_initial_failure(struct session *s, const char *model,
                                           struct candidate original);
[[nodiscard]] bool confirm_final_failure(struct session *s);
/* Returns the last lines of the attempt's stderr, each preceded by a newline. */
const char *format_stderr_tail(struct session *s, const struct attempt_result *result);

/* ---- ticket.c ---- */

/* The log may mention the source files of `model`, so it provides the paths to remove. */
[[nodiscard]] bool write_ticket(struct session *s, const struct hlo_module *model);

/* ---- summary.c ---- */

/* Sets `s->sources` to the lines in `model` of the instructions that `reduced` retains. `renamed`
 * is `model`, or the anonymized copy of it from which `reduced` was derived. */
void collect_sources(struct session *s, const struct hlo_module *model,
                     const struct hlo_module *renamed, const struct hlo_module *reduced);
/* Returns the command that reproduces the failure on the file `path`; empty with --test. */
struct nx_string_list build_reproduction_command(const struct session *s, const char *path);
[[nodiscard]] bool print_summary(struct session *s, const struct hlo_module *reduced);
