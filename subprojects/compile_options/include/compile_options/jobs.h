/* The pipeline's jobs, named as in AWS's compiler. */
#pragma once

/* In standard pipeline order up to JOB_BIR_SIM, the last job that --state can name. */
enum job_id {
    JOB_HLO_TO_TENSORIZER,
    JOB_XLA_INFER_GOLDENS,
    JOB_FRONTEND,
    JOB_STATIC_IO_TRANSPOSE,
    JOB_WALRUS_DRIVER,
    JOB_BACKEND,
    JOB_KELPER,
    JOB_NEFF_WRAPPER,
    JOB_BIR_SIM,
    JOB_SAVE_TEMPS,
    JOB_BIR_VERIFIER,
    JOB_WATCHPOINT,
    JOB_INFER_GOLDENS,
    JOB_META_INFER_GOLDENS,
    JOB_COUNT,
};

/* The compilation stage that the module has reached. */
enum module_stage {
    MODULE_STAGE_NONE,
    MODULE_STAGE_SOURCE,
    MODULE_STAGE_LOWERED,
    MODULE_STAGE_PLANNED,
    MODULE_STAGE_COUNT
};

struct job {
    const char *name;
    enum module_stage input_stage;  /* the minimum stage of its input */
    enum module_stage output_stage; /* MODULE_STAGE_NONE if it does not advance the stage */
    bool is_golden;                 /* it also needs the source module, before any pass */
};

extern const struct job jobs[JOB_COUNT];

[[nodiscard]] bool job_find_by_name(const char *name, enum job_id *out);
/* Returns the job that produces `stage`. */
const struct job *job_find_producer(enum module_stage stage);
