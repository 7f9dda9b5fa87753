/* `nxcc each COMMAND...`: a plugin that runs shell commands in parallel, with resource limits. */
#include <nxcc/plugin.h>

#include <stdio.h>

enum { MAX_JOBS = 64, MIB = 1 << 20 };

static const struct nxcc_flag flags[] = {
    {.name = "jobs", .type = NXCC_FLAG_INT, .help = "How many run at once", .default_value = "4"},
    {.name = "seconds", .type = NXCC_FLAG_FLOAT, .help = "The time limit of each"},
    {.name = "mebibytes", .type = NXCC_FLAG_INT, .help = "The memory limit of each"},
    {.name = "race", .type = NXCC_FLAG_BOOL, .help = "Cancel the others when one succeeds"},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Run shell commands in parallel",
    .flags = NXCC_FLAGS(flags),
    .usage = "COMMAND... [flags]",
};

const char *get_command_name(void)
{
    return "each";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

static struct nxcc_process *start_command(struct nxcc_host *host, const char *command)
{
    const char *argv[] = {"sh", "-c", command, NULL};
    struct nxcc_tool tool = {
        .size = sizeof tool,
        .argv = argv,
        .context = (void *)command,
        .options = NXCC_TOOL_QUIET | NXCC_TOOL_NO_INPUT,
        .capture_bytes = 4096,
        .time_limit = host->value(host, "seconds")->real,
        .memory_limit = (uint64_t)host->value(host, "mebibytes")->integer * MIB,
    };
    return host->start_tool(host, &tool);
}

static void print_result(const struct nxcc_process *process)
{
    static const char *const exit_reasons[] = {
        "running",     "succeeded", "failed",        "crashed",   "killed",
        "interrupted", "timed out", "out of memory", "cancelled", "not started"};
    printf("%s: %s (status %d, %.1f s, %d MiB)\n%s%s", (const char *)process->context,
           exit_reasons[process->ending], process->status, process->seconds,
           (int)(process->peak_bytes / MIB), process->output, process->errors);
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    int status;
    const struct nxcc_arguments *arguments = host->parse(host, argc, argv, 0, &status);
    if (!arguments)
        return status;
    int64_t jobs = host->value(host, "jobs")->integer, race = host->value(host, "race")->integer;
    if (jobs < 1 || jobs > MAX_JOBS) {
        host->error(host, NULL, "--jobs must be from 1 to 64", NULL);
        return NXCC_EXIT_USAGE;
    }

    struct nxcc_process *slots[MAX_JOBS] = {NULL};
    size_t next_index = 0, success_count = 0, count = arguments->positional_count;
    for (;;) {
        for (int i = 0; i < jobs; i++) {
            if (race && success_count)
                host->cancel_tool(host, slots[i], NXCC_CANCEL_GENTLY);
            else if (!slots[i] && next_index < count)
                slots[i] = start_command(host, arguments->positionals[next_index++]);
        }
        int finished_index = host->wait_tools(host, slots, MAX_JOBS, -1);
        if (finished_index < 0)
            return success_count == count || (race && success_count) ? NXCC_EXIT_OK
                                                                     : NXCC_EXIT_FAILURE;
        print_result(slots[finished_index]);
        success_count += slots[finished_index]->ending == NXCC_TOOL_SUCCEEDED;
        host->release_tool(host, slots[finished_index]);
        slots[finished_index] = NULL;
    }
}
