/* The table of jobs. */
#include "compile_options/jobs.h"

#include <string.h>

const struct job jobs[JOB_COUNT] = {
    [JOB_HLO_TO_TENSORIZER] = {"HLOToTensorizer", .output_stage = MODULE_STAGE_SOURCE},
    [JOB_XLA_INFER_GOLDENS] = {"XLAInferGoldens", MODULE_STAGE_SOURCE, .is_golden = true},
    [JOB_FRONTEND] = {"Frontend", MODULE_STAGE_SOURCE, .output_stage = MODULE_STAGE_LOWERED},
    [JOB_STATIC_IO_TRANSPOSE] = {"StaticIOTranspose", .input_stage = MODULE_STAGE_SOURCE},
    [JOB_WALRUS_DRIVER] = {"WalrusDriver", MODULE_STAGE_LOWERED,
                           .output_stage = MODULE_STAGE_PLANNED},
    [JOB_BACKEND] = {"Backend", .input_stage = MODULE_STAGE_PLANNED},
    [JOB_KELPER] = {"Kelper", .input_stage = MODULE_STAGE_PLANNED},
    [JOB_NEFF_WRAPPER] = {"NeffWrapper", .input_stage = MODULE_STAGE_PLANNED},
    [JOB_BIR_SIM] = {"BIRSim", MODULE_STAGE_LOWERED, .is_golden = true},
    [JOB_SAVE_TEMPS] = {"SaveTemps", .input_stage = MODULE_STAGE_NONE},
    [JOB_BIR_VERIFIER] = {"BIRVerifier", .input_stage = MODULE_STAGE_SOURCE},
    [JOB_WATCHPOINT] = {"Watchpoint", .input_stage = MODULE_STAGE_SOURCE},
    [JOB_INFER_GOLDENS] = {"InferGoldens", MODULE_STAGE_SOURCE, .is_golden = true},
    [JOB_META_INFER_GOLDENS] = {"MetaInferGoldens", MODULE_STAGE_SOURCE, .is_golden = true},
};

bool job_find_by_name(const char *name, enum job_id *out)
{
    for (enum job_id id = 0; id < JOB_COUNT; id++)
        if (strcmp(jobs[id].name, name) == 0) {
            *out = id;
            return true;
        }
    return false;
}

const struct job *job_find_producer(enum module_stage stage)
{
    const struct job *job = jobs;
    while (job->output_stage != stage)
        job++;
    return job;
}
