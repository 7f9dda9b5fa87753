/* The middle and last jobs: from a lowered module to the NEFF. */
#include "compilation.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

[[nodiscard]] static bool save_replay_script(struct compilation *c, struct nx_error *error)
{
    const char *name = "replay_walrus.sh";
    const char *text = nx_format(c->arena, "#!/bin/sh\nexec %s \"$@\"\n",
                                 state_format_replay_command(c, jobs[JOB_WALRUS_DRIVER].name));
    if (!save_file(c, name, (struct nx_bytes){(const uint8_t *)text, strlen(text)}, error))
        return false;
    return chmod(workdir_get_path(c, name), 0755) == 0 ||
           nx_fail_errno(error, errno, "cannot make %s executable", name);
}

bool job_plan(struct compilation *c, struct nx_error *error)
{
    if (c->request->flags.enable_internal_walrus_replay_script && !save_replay_script(c, error))
        return false;
    if (!engine_plan_module(c->module, c->request, &c->options, &c->arena_bytes, error))
        return false;
    LOG(c->command, INFO, "The %s allocator planned an arena of %zu bytes",
        c->request->flags.allocator, c->arena_bytes);
    log_program_metrics(c);
    return true;
}

bool job_load(struct compilation *c, struct nx_error *error)
{
    size_t bytes;
    if (!compiler_try_loading(c->module, &c->options, &bytes, error))
        return false;
    LOG(c->command, INFO, "The program loads, and works in %s", nx_format_size(bytes).text);
    return true;
}

static struct neff_host describe_neff(struct compilation *c)
{
    struct compiler_record record = {
        .settings = engine_format_settings(c->request),
        .tool_version = c->command->host->version,
        .arena_bytes = c->arena_bytes,
    };
    return compiler_pack(c->module, &c->options, record);
}

[[nodiscard]] static bool build_neff_in_memory(struct compilation *c, struct nx_error *error)
{
    if (c->neff.data)
        return true;
    struct neff_host neff = describe_neff(c);
    return neff_host_to_bytes(c->arena, &neff, &c->neff, error);
}

/* An output can be written only once, however often the pipeline names its job. */
static bool has_job_run(const struct compilation *c)
{
    const enum job_id *planned = c->request->jobs.items;
    for (size_t i = 0; i < c->job_index; i++)
        if (planned[i] == planned[c->job_index])
            return true;
    return false;
}

bool job_write_neff(struct compilation *c, struct nx_error *error)
{
    if (has_job_run(c))
        return true;
    if (c->wrapper)
        return build_neff_in_memory(c, error) &&
               nx_output_write(c->output, c->neff.data, c->neff.size, error);
    struct neff_host neff = describe_neff(c);
    return neff_host_to_output(c->arena, &neff, c->output, error);
}

bool job_wrap_neff(struct compilation *c, struct nx_error *error)
{
    if (has_job_run(c))
        return true;
    if (!build_neff_in_memory(c, error))
        return false;
    struct nx_bytes bytes = compiler_wrap(c->module, c->neff);
    return nx_output_write(c->wrapper, bytes.data, bytes.size, error);
}
