/* Forwards events from the jobs and libraries to the host's activity, progress and log. */
#include "compilation.h"

constexpr int STEPS_PER_JOB = 100;

void report_progress(struct compilation *c, size_t done, size_t total)
{
    struct nxcc_host *host = c->command->host;
    host->progress(host, c->job_index * STEPS_PER_JOB + done * STEPS_PER_JOB / total,
                   c->request->jobs.count * STEPS_PER_JOB);
}

void begin_step(struct compilation *c, const char *name, size_t done, size_t total)
{
    nx_report_step(&c->command->activity, name, done, total);
    report_progress(c, done, total);
}

static void forward_item(void *context, const char *name, const char *source)
{
    struct compilation *c = context;
    nx_report_item(&c->command->activity, name, source);
    /* Inject at an instruction with a source line, which produces the most detailed diagnosis. */
    if (source)
        fault_inject(c->injected_fault);
}

static void forward_step(void *context, const char *name, size_t done, size_t total)
{
    begin_step(context, name, done, total);
}

static void forward_log_line(void *context, const char *line)
{
    struct compilation *c = context;
    nx_report_log_line(&c->command->activity, line);
}

static void forward_warning(void *context, const char *code, const char *message, const char *hint)
{
    struct compilation *c = context;
    nx_report_warning(&c->command->activity, code, message, hint);
}

struct nx_activity create_compilation_observer(struct compilation *c)
{
    return (struct nx_activity){.on_item = forward_item,
                                .on_step = forward_step,
                                .on_log_line = forward_log_line,
                                .on_warning = forward_warning,
                                .context = c};
}
