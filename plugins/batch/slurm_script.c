/* Writes the job script. Each task runs `batch` for one graph, so it compiles, locks and records
 * exactly as a local run does. Every user-supplied argument is quoted. */
#include "slurm_script.h"

#include "base/number.h"
#include "line.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Reserved for the task's other processes, so that --memory-budget is reached before Slurm's
 * --mem. */
constexpr int RESERVE_MIB = 48;

/* sbatch rejects a script that contains CRLF, even in quotes. */
static void add_argument(struct nx_text *script, const char *argument)
{
    nx_text_add(script, " ");
    for (const char *end; (end = strstr(argument, "\r\n")); argument = end + 1)
        nx_text_add_shell_quoted(script,
                                 nx_strndup(script->arena, argument, (size_t)(end + 1 - argument)));
    nx_text_add_shell_quoted(script, argument);
}

static void add_flag(struct nx_text *script, const char *name, const char *value)
{
    if (value)
        add_argument(script, nx_format(script->arena, "--%s=%s", name, value));
}

static void add_export(struct nx_text *script, const char *assignment)
{
    nx_text_add(script, "export");
    add_argument(script, assignment);
    nx_text_add(script, "\n");
}

/* SBATCH_EXPORT or --export may drop the environment, so the script sets each variable that affects
 * the result or locates the cache. Credentials are never written to the script. */
static void add_environment(struct nx_text *script, const struct batch *batch)
{
    struct nx_string_list names = nx_split_string(
        script->arena,
        "NXCC_CACHE NXCC_CACHE_LOCAL NXCC_CACHE_SIZE NXCC_CACHE_TIMEOUT NXCC_COMPILER_CHECK "
        "NXCC_PLUGIN_PATH AWS_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_ENDPOINT_URL "
        "AWS_ENDPOINT_URL_S3 AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_CA_BUNDLE "
        "AWS_EC2_METADATA_DISABLED",
        " ");
    line_append_arguments(script->arena, &names, batch->variable_names);
    for (size_t i = 0; i < names.count; i++) {
        const char *value = getenv(names.items[i]);
        if (value)
            add_export(script, nx_format(script->arena, "%s=%s", names.items[i], value));
    }
    for (const char *const *assignment = batch->environment; *assignment; assignment++)
        add_export(script, *assignment);
}

const char *slurm_format_script(const struct batch *batch, struct nx_arena *arena,
                                const char *prefix, struct graph *const *graphs, size_t count,
                                uint64_t mib)
{
    struct nx_text script = nx_text_new(arena);
    nx_text_add(&script, "#!/bin/sh\n# Written by nxcc batch, and removed when that ends.\nset --");
    add_argument(&script, prefix);
    nx_text_add(&script, "\nresult=$1-$SLURM_ARRAY_TASK_ID\n"
                         "[ -e \"$1.sh\" ] || exit 1 # nobody waits for the result\n"
                         "case $SLURM_ARRAY_TASK_ID in\n");
    for (size_t i = 0; i < count; i++) {
        nx_text_printf(&script, "%zu) set --", i);
        add_flag(&script, "internal-task", graphs[i]->name);
        if (graphs[i]->entry)
            add_flag(&script, "neuron-cache", graphs[i]->entry);
        else
            add_argument(&script, graphs[i]->path);
        nx_text_add(&script, " ;;\n");
    }
    nx_text_add(&script, "*) exit 1 ;;\nesac\n");
    add_environment(&script, batch);
    nx_text_add(&script, "command");
    add_argument(&script, batch->command->host->program_path);
    nx_text_add(&script, " batch \"$@\" --json --retries=0 --timeout=0 --memory-limit=0");
    add_flag(&script, "output-dir", batch->output_dir ? batch->work_dir : nullptr);
    add_flag(&script, "internal-lock-text", batch->lock_text);
    if (mib)
        nx_text_printf(&script, " --memory-budget=%" PRIu64 "M",
                       mib - NX_MIN(mib / 4, RESERVE_MIB));
    nx_text_add(&script, " --");
    for (size_t i = 0; i < batch->flags.count; i++)
        add_argument(&script, batch->flags.items[i]);
    nx_text_add(&script, " >\"$result.part\"\n"
                         "[ -s \"$result.part\" ] && mv \"$result.part\" \"$result.json\"\n");
    return script.data;
}
