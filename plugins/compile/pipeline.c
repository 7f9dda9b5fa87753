/* The host back end: runs the planned jobs in order, and stops at the first failure. Outputs are
 * opened before the first job and committed after the last, so a failure leaves none. */
#include "compilation.h"

#include "base/clock.h"
#include "paths.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static job_function *const job_functions[JOB_COUNT] = {
    [JOB_HLO_TO_TENSORIZER] = job_read_model,
    [JOB_XLA_INFER_GOLDENS] = job_infer_goldens,
    [JOB_FRONTEND] = job_lower,
    [JOB_STATIC_IO_TRANSPOSE] = job_write_io_transposes,
    [JOB_WALRUS_DRIVER] = job_plan,
    [JOB_BACKEND] = job_load,
    [JOB_KELPER] = job_write_neff,
    [JOB_NEFF_WRAPPER] = job_wrap_neff,
    [JOB_BIR_SIM] = job_simulate,
    [JOB_SAVE_TEMPS] = job_save_temps,
    [JOB_BIR_VERIFIER] = job_verify,
    [JOB_WATCHPOINT] = job_save_watchpoint,
    [JOB_INFER_GOLDENS] = job_infer_goldens,
    [JOB_META_INFER_GOLDENS] = job_infer_goldens,
};

static bool needs_source(const struct compilation *c)
{
    for (size_t i = c->job_index; i < c->request->jobs.count; i++)
        if (jobs[c->request->jobs.items[i]].is_golden)
            return true;
    return false;
}

/* Returns false if the saved state must be used, because the model is unspecified or missing. */
static bool should_read_model(const struct compilation *c)
{
    const char *model = c->request->model;
    return model &&
           (!c->request->flags.temp_dir || strcmp(model, "-") == 0 || access(model, F_OK) == 0);
}

/* Loads the inputs of `job` that no previous job of this run has produced. */
[[nodiscard]] static bool load_job_inputs(struct compilation *c, const struct job *job,
                                          struct nx_error *error)
{
    if (c->form == MODULE_STAGE_NONE && job->input_stage == MODULE_STAGE_SOURCE &&
        should_read_model(c)) {
        if (!job_read_model(c, error))
            return false;
        c->form = MODULE_STAGE_SOURCE;
    }
    /* Saving the source discards the later saved forms, so a read-only job does not save it. */
    if (c->form == MODULE_STAGE_SOURCE && job->output_stage == MODULE_STAGE_LOWERED && !c->state &&
        !state_save(c, error))
        return false;
    if (c->form < job->input_stage) {
        c->module = state_load(c, job, job->input_stage, error);
        if (!c->module)
            return false;
        c->form = job->input_stage;
    }
    if (!c->source && c->form == MODULE_STAGE_SOURCE && needs_source(c))
        c->source = hlo_module_clone(c->arena, c->module);
    if (!c->source && job->is_golden)
        c->source = state_load(c, job, MODULE_STAGE_SOURCE, error);
    return c->source || !job->is_golden;
}

[[nodiscard]] static bool execute_job(struct compilation *c, const struct job *job,
                                      struct nx_error *error)
{
    if (job->output_stage != MODULE_STAGE_NONE && c->form >= job->output_stage) {
        LOG(c->command, INFO, "%s has already done its work", job->name);
        return true;
    }
    if (!load_job_inputs(c, job, error))
        return false;
    if (c->state && c->request->flags.temp_dir && job->input_stage != MODULE_STAGE_NONE)
        LOG(c->command, INFO, "Replay this job by calling: %s",
            state_format_replay_command(c, job->name));
    if (!job_functions[job - jobs](c, error))
        return false;
    if (job->output_stage == MODULE_STAGE_NONE)
        return true;
    c->form = job->output_stage;
    /* Reading a module yields this order of computations, so a resumed run gets the same module. */
    hlo_canonicalize_module(c->module);
    return save_module_text(c, job->name, error) && state_save(c, error);
}

[[nodiscard]] static bool run_job(struct compilation *c, enum job_id id, struct nx_error *error)
{
    struct nxcc_host *host = c->command->host;
    const struct job *job = &jobs[id];
    const char *logger = nx_format(c->arena, "job.%s.0", job->name);
    host->activity(host, NXCC_ACTIVITY_JOB, job->name, nullptr);
    report_progress(c, 0, 1);
    host->log(host, NXCC_LOG_INFO, logger, "Starting job %s", job->name);

    uint64_t start = nx_get_monotonic_ns();
    c->injected_fault = c->request->fault.job == id ? c->request->fault.kind : FAULT_NONE;
    bool succeeded = execute_job(c, job, error);
    fault_inject(c->injected_fault);
    if (c->injected_fault == FAULT_ERROR) {
        nx_fail(error, "--internal-inject-error injected this error in job %s", job->name);
        error->internal = true;
        return false;
    }

    struct rusage usage = {0};
    getrusage(RUSAGE_SELF, &usage);
    double seconds = (double)(nx_get_monotonic_ns() - start) / NX_NANOSECONDS_PER_SECOND;
    struct job_cost cost = {job->name, seconds, (uint64_t)usage.ru_maxrss * 1024};
    NX_PUSH(c->arena, &c->costs, cost);
    host->log(host, NXCC_LOG_INFO, logger, "%s job %s after %.6f s, peak memory %s",
              succeeded ? "Finished" : "Failed", job->name, cost.seconds,
              nx_format_size(cost.peak_memory).text);
    return succeeded;
}

[[nodiscard]] static bool open_output(struct compilation *c, enum job_id writer, const char *path,
                                      struct nx_output **output, struct nx_error *error)
{
    if (!compile_options_has_job(c->request, writer))
        return true;
    *output = command_open_output(c->command, path, error);
    return *output != nullptr;
}

[[nodiscard]] static bool finish_pipeline(struct compilation *c, const char *output,
                                          struct nx_error *error)
{
    struct nxcc_host *host = c->command->host;
    if (!write_metrics(c, error) || (c->wrapper && !nx_output_commit(c->wrapper, error)) ||
        (c->output && !nx_output_commit(c->output, error)))
        return false;
    host->activity(host, NXCC_ACTIVITY_JOB, nullptr, nullptr);
    report_progress(c, 0, 1);
    LOG(c->command, INFO, "Finished pipeline");
    if (c->output)
        LOG(c->command, USER,
            "Host back end: %s runs on this CPU with `nxcc run`, not on Neuron hardware", output);
    host->status_line(host, "Compiler status PASS");
    return true;
}

bool run_pipeline(struct command *command, const struct compile_options *request,
                  struct nx_error *error)
{
    struct compilation *c = NX_NEW(command->arena, struct compilation, 1);
    *c = (struct compilation){
        .request = request,
        .command = command,
        .arena = command->arena,
        .activity = create_compilation_observer(c),
    };
    c->options = get_compiler_options(c);
    declare_paths(command, request);
    const char *output = request->flags.output;
    /* Open the working directory first, since the output path may be inside it. */
    if (!workdir_open(c, error) || !open_output(c, JOB_KELPER, output, &c->output, error) ||
        !open_output(c, JOB_NEFF_WRAPPER, "wrapped_neff.hlo", &c->wrapper, error))
        return false;
    LOG(c->command, INFO, "Intermediate files stored in %s, output in %s",
        c->workdir ? c->workdir : "memory", c->output ? output : "no file");
    LOG(c->command, INFO, "Running pipeline");
    for (; c->job_index < request->jobs.count; c->job_index++)
        if (!run_job(c, request->jobs.items[c->job_index], error))
            return false;
    return finish_pipeline(c, output, error);
}
