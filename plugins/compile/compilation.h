/* One run of the host back end's pipeline: what its jobs share. pipeline.c calls the jobs, and each
 * file below calls only those above it. */
#pragma once

#include "compare/compare.h"
#include "compile.h"
#include "engine/stages.h"
#include "fault.h"

struct job_cost {
    const char *name;
    double seconds;
    uint64_t peak_memory; /* of the process so far, in bytes */
};

struct compilation {
    const struct compile_options *request;
    struct command *command;
    struct nx_arena *arena;
    struct compiler_options options;

    struct hlo_module *module;
    enum module_stage form;
    struct hlo_module *source; /* before any pass; kept only for the golden jobs */
    size_t arena_bytes;        /* of the planned module */
    struct compare_session *golden;
    size_t generated_input_count; /* of the golden jobs */
    struct nx_bytes neff;         /* only if NeffWrapper needs it */

    /* Committed together when every job has passed. */
    struct nx_output *output, *wrapper;

    const char *workdir;               /* null if intermediate files are not saved */
    struct nx_string_list saved_files; /* the files written there */
    json_t *state; /* what state.json says, or NULL before it is read or written */

    enum fault_kind injected_fault; /* the fault to inject into the running job */
    struct nx_activity activity;
    size_t job_index;
    NX_LIST(struct job_cost) costs;
};

/* ---- progress.c ---- */

struct nx_activity create_compilation_observer(struct compilation *c);
/* Both report step `done` of `total` within the running job. */
void report_progress(struct compilation *c, size_t done, size_t total);
void begin_step(struct compilation *c, const char *name, size_t done, size_t total);

/* ---- workdir.c ---- */

[[nodiscard]] bool workdir_open(struct compilation *c, struct nx_error *error);
const char *workdir_get_path(const struct compilation *c, const char *name);
/* These three do nothing when there is no working directory. */
[[nodiscard]] bool save_file(struct compilation *c, const char *name, struct nx_bytes bytes,
                             struct nx_error *error);
[[nodiscard]] bool save_module_text(struct compilation *c, const char *label,
                                    struct nx_error *error);
[[nodiscard]] bool save_tensor(struct compilation *c, const char *name,
                               const struct hlo_shape *shape, const void *data,
                               struct nx_error *error);

/* ---- options.c ---- */

struct compiler_options get_compiler_options(struct compilation *c);

/* ---- state.c ---- */

/* Saves the module in its present form, for a later run. */
[[nodiscard]] bool state_save(struct compilation *c, struct nx_error *error);
/* The module as an earlier run saved it in `form`, which `job` needs. */
[[nodiscard]] struct hlo_module *state_load(struct compilation *c, const struct job *job,
                                            enum module_stage form, struct nx_error *error);
/* The command that reruns a job from the saved state. */
const char *state_format_replay_command(const struct compilation *c, const char *job);

/* ---- metrics.c ---- */

void log_program_metrics(struct compilation *c);
[[nodiscard]] bool write_metrics(struct compilation *c, struct nx_error *error);

/* ---- The jobs: jobs_front.c, jobs_back.c, jobs_golden.c, and SaveTemps in workdir.c ---- */

typedef bool job_function(struct compilation *c, struct nx_error *error);
job_function job_read_model, job_lower, job_write_io_transposes, job_verify, job_save_watchpoint;
job_function job_plan, job_load, job_write_neff, job_wrap_neff;
job_function job_infer_goldens, job_simulate, job_save_temps;
