/* Runs a model with and without its casts, and locates the cause of a difference. docs/compare.md
 * describes the method.
 *
 *     compare_session_new -> set `inputs` -> compare_run_by_scope -> compare_locate_faults
 *
 * To verify an already compiled program, compare_run_reference() and compare_run_compiled()
 * replace compare_run_by_scope(). Results are allocated in the session's arena. A mismatch is a
 * result and not an error.
 */
#pragma once

#include "compare/report.h"
#include "compiler/passes.h"
#include "hlo/signature.h"
#include "runtime/runtime.h"

struct compare_options {
    struct opt_settings settings; /* of the cast run; `activity` receives one step per execution */
    int reference_level;          /* the optimization level of the reference */
    unsigned thread_count;        /* as in struct rt_options */
    struct nx_tolerance tolerance;
};

struct compare_session {
    struct nx_arena *arena;
    struct compare_options options;
    struct hlo_module *reference; /* lowered, uncast and unoptimized */
    /* Lists the inputs and outputs rank by rank, as rt_execute() expects. */
    struct hlo_signature signature;
    size_t rank_count;
    size_t cast_count; /* the operations that the precision flags narrow */
    size_t execution_count;

    const void **inputs; /* the caller sets each one before the first execution */
    void **reference_outputs;
    /* Valid after compare_run_by_scope() or compare_run_compiled(), until the next execution. */
    void **cast_outputs;
    struct compare_report report;

    /* Private. */
    struct hlo_module *source;
    struct compare_graph *graph;
    struct compare_trace *trace;
};

/* `source` must be verified, and no pass may have run on it. It is cloned, so passes may modify it
 * afterwards, but its arena must outlive `arena`. */
[[nodiscard]] struct compare_session *compare_session_new(struct nx_arena *arena,
                                                          const struct hlo_module *source,
                                                          const struct compare_options *options,
                                                          struct nx_error *error);

/* Executes both runs. Sets `passed`, `outputs` and `rows` of the report. */
[[nodiscard]] bool compare_run_by_scope(struct compare_session *session, struct nx_error *error);

[[nodiscard]] bool compare_run_reference(struct compare_session *session, struct nx_error *error);
/* Executes `compiled`, the source module after all passes. Sets `passed` and `outputs`. */
[[nodiscard]] bool compare_run_compiled(struct compare_session *session,
                                        const struct hlo_module *compiled, struct nx_error *error);

/* Compares `device_outputs` with both runs, and then with other casts. Requires `cast_outputs`. */
[[nodiscard]] bool compare_check_device(struct compare_session *session,
                                        const void *const *device_outputs,
                                        struct compare_device *out, struct nx_error *error);

/* Sets the remaining fields of the report. Executes nothing if the outputs match and are finite. */
[[nodiscard]] bool compare_locate_faults(struct compare_session *session, struct nx_error *error);
/* Searches for --keep-f32 patterns that remove the mismatch, after compare_locate_faults(). */
[[nodiscard]] bool compare_suggest_patterns(struct compare_session *session,
                                            struct compare_suggestion *out, struct nx_error *error);

struct compare_dump {
    struct nx_string_list patterns;
    bool is_cast; /* selects the run */
    /* Receives each execution of each matching value. `value_index` identifies the instruction. */
    bool (*write_value)(void *context, const struct compare_site *site, size_t value_index,
                        const void *data, struct nx_error *error);
    void *context;
};

/* Fails if any of `patterns` matches no computed array. Executes nothing. */
[[nodiscard]] bool compare_check_dump_patterns(const struct compare_session *session,
                                               struct nx_string_list patterns,
                                               struct nx_error *error);
[[nodiscard]] bool compare_dump_values(struct compare_session *session,
                                       const struct compare_dump *dump, struct nx_error *error);
