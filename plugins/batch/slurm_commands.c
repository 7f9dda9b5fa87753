/* Runs sinfo, scontrol, sbatch, squeue and scancel, and parses their output. */
#include "slurm_commands.h"

#include "base/number.h"
#include "base/quantity.h"
#include "base/shell.h"
#include "line.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int COMMAND_TIMEOUT_SECONDS = 120;
constexpr int MAX_OUTPUT_BYTES = 16 << 20;
constexpr int DEFAULT_MIB = 64 << 10;

volatile sig_atomic_t slurm_interrupt;

/* Ignores signals, so that Ctrl-C cannot terminate sbatch between submitting a job and printing its
 * id. Unsets the variables that would filter out nxcc's jobs or make a command block. */
static const char wrapper_script[] =
    "trap '' INT QUIT HUP TERM; unset SBATCH_WAIT SQUEUE_ACCOUNT SQUEUE_NAMES SQUEUE_PARTITION "
    "SQUEUE_QOS SQUEUE_USERS SINFO_PARTITION SCANCEL_ACCOUNT SCANCEL_INTERACTIVE SCANCEL_NAME "
    "SCANCEL_PARTITION SCANCEL_QOS SCANCEL_STATE SCANCEL_USER; exec \"$@\"";

/* Returns the command's standard output, or NULL on error. */
[[nodiscard]] static char *run_slurm_command(const struct cluster *cluster, struct nx_arena *arena,
                                             struct nx_string_list arguments,
                                             struct nx_error *error)
{
    struct nxcc_host *host = cluster->host;
    struct nx_string_list argv = nx_split_string(arena, "/bin/sh -c", " ");
    NX_PUSH(arena, &argv, wrapper_script);
    NX_PUSH(arena, &argv, "nxcc");
    line_append_arguments(arena, &argv, arguments);
    NX_PUSH(arena, &argv, nullptr);
    struct nxcc_tool tool = {.size = sizeof tool,
                             .argv = argv.items,
                             .options = NXCC_TOOL_QUIET | NXCC_TOOL_NO_INPUT,
                             .capture_bytes = MAX_OUTPUT_BYTES,
                             .time_limit = COMMAND_TIMEOUT_SECONDS};
    struct nxcc_process *process = host->start_tool(host, &tool);
    /* After Ctrl-C there are only two seconds in which to cancel the jobs. */
    while (host->wait_tools(host, &process, 1, 0.05) < 0)
        if (slurm_interrupt && strcmp(arguments.items[0], "squeue") == 0)
            host->cancel_tool(host, process, NXCC_CANCEL_NOW);
    char *output = nullptr;
    if (process->ending == NXCC_TOOL_SUCCEEDED) {
        output = nx_strdup(arena, process->output);
    } else if (process->status == 127) {
        nx_fail(error, "--slurm needs Slurm's %s, which is not on PATH", arguments.items[0]);
        nx_set_hint(error, "run this where you submit jobs, or leave out --slurm");
    } else if (process->ending == NXCC_TOOL_TIMED_OUT) {
        nx_fail(error, "%s timed out after %d s", arguments.items[0], COMMAND_TIMEOUT_SECONDS);
    } else {
        struct nx_string_list error_lines = nx_split_string(arena, process->errors, "\n");
        nx_fail(error, "%s failed: %s", arguments.items[0],
                error_lines.count
                    ? nx_make_printable(arena, nx_join_strings(arena, error_lines, "; "))
                    : "it printed no error message");
    }
    host->release_tool(host, process);
    return output;
}

/* `name` is such as "--mem" or "-p". `argument` may include the value. */
static bool is_flag(const char *argument, const char *name)
{
    size_t length = strlen(name);
    return nx_starts_with(argument, name) &&
           (length == 2 || !argument[length] || argument[length] == '=');
}

/* Returns the value of the flag at `*index`, and increments `*index` if the value is a separate
 * argument. */
static const char *read_flag_value(struct nx_string_list arguments, size_t *index)
{
    const char *argument = arguments.items[*index];
    size_t length = argument[1] == '-' ? strcspn(argument, "=") : 2;
    if (argument[length])
        return argument + length + (argument[length] == '=');
    return *index + 1 < arguments.count ? arguments.items[++*index] : "";
}

static bool is_reserved_flag(const char *argument)
{
    static const char *const names[] = {
        "--array",    "-a",          "--wait",        "-W",
        "--wrap",     "--test-only", "--mem-per-cpu", "--mem-per-gpu",
        "--clusters", "-M",          "--output",      "-o",
        "--error",    "-e"};
    for (size_t i = 0; i < NX_COUNT(names); i++)
        if (is_flag(argument, names[i]))
            return true;
    return false;
}

struct sbatch_options {
    const char *memory, *partitions;
    bool exclusive, has_cpu_count;
};

[[nodiscard]] static bool read_flags(struct batch *batch, const char *text, struct cluster *cluster,
                                     struct sbatch_options *options, struct nx_error *error)
{
    struct nx_arena *arena = batch->arena;
    struct nx_string_list arguments = {0};
    if (!nx_split_shell_arguments(arena, text, &arguments))
        return command_fail_usage(batch->command, error, "argument --slurm: a quote is not closed");
    for (size_t index = 0; index < arguments.count; index++) {
        const char *argument = arguments.items[index];
        if (is_reserved_flag(argument)) {
            command_fail_usage(batch->command, error, "argument --slurm: %s cannot be used here",
                               nx_make_printable(arena, argument));
            return nx_set_hint(error,
                               "batch sets the array and output flags; for memory, pass --mem");
        }
        options->exclusive |= strcmp(argument, "--exclusive") == 0;
        options->has_cpu_count |= is_flag(argument, "--cpus-per-task") || is_flag(argument, "-c") ||
                                  is_flag(argument, "--cpus-per-gpu");
        if (is_flag(argument, "--mem")) {
            options->memory = read_flag_value(arguments, &index);
            continue;
        }
        if (is_flag(argument, "--partition") || is_flag(argument, "-p")) {
            options->partitions = read_flag_value(arguments, &index);
            argument = nx_format(arena, "--partition=%s", options->partitions);
        }
        NX_PUSH(arena, &cluster->flags, argument);
    }
    return true;
}

/* Sets `cluster->node_types` and `cluster->max_mib` from `partitions`, or else from the default
 * partition, which sinfo marks with `*`. */
[[nodiscard]] static bool query_node_types(struct cluster *cluster, struct nx_arena *arena,
                                           const char *partitions, struct nx_error *error)
{
    char *output = run_slurm_command(
        cluster, arena, nx_split_string(arena, "sinfo -h -a -e -o %P,%m,%c", " "), error);
    if (!output)
        return false;
    struct nx_string_list requested_partitions = nx_split_string(arena, partitions, ",");
    typeof(cluster->node_types) all_types = {0};
    for (char *line; (line = strsep(&output, "\n"));) {
        char *name = strsep(&line, ","), *star = strchr(name, '*');
        const char *memory = strsep(&line, ",");
        if (!line)
            continue;
        struct node_type node = {strtoull(memory, nullptr, 10), strtoull(line, nullptr, 10)};
        if (star)
            *star = '\0';
        if (requested_partitions.count ? nx_string_list_contains(requested_partitions, name)
                                       : star != nullptr)
            NX_PUSH(arena, &cluster->node_types, node);
        NX_PUSH(arena, &all_types, node);
    }
    if (!cluster->node_types.count)
        cluster->node_types = all_types;
    for (size_t i = 0; i < cluster->node_types.count; i++)
        cluster->max_mib = NX_MAX(cluster->max_mib, cluster->node_types.items[i].mib);
    /* A node without a configured RealMemory reports 1 MiB, and rejects larger requests. */
    if (cluster->max_mib <= 1)
        cluster->max_mib = 0;
    return true;
}

/* Returns true if memory is a consumable resource, as with CR_CPU_Memory. Returns false if that is
 * unknown, since requesting CPUs in proportion is safe on any cluster. */
static bool is_memory_scheduled(const struct cluster *cluster, struct nx_arena *arena)
{
    struct nx_error ignored;
    char *output = run_slurm_command(cluster, arena,
                                     nx_split_string(arena, "scontrol show config", " "), &ignored);
    for (char *line; (line = strsep(&output, "\n"));)
        if (nx_starts_with(line, "SelectTypeParameters"))
            return strcasestr(line, "_MEMORY") != nullptr;
    return false;
}

bool cluster_open(struct batch *batch, const char *sbatch_flags, struct cluster *cluster,
                  struct nx_error *error)
{
    struct nx_arena *arena = batch->arena;
    struct sbatch_options options = {.partitions = getenv("SBATCH_PARTITION")};
    *cluster = (struct cluster){.host = batch->command->host};
    if (!read_flags(batch, sbatch_flags, cluster, &options, error))
        return false;
    uint64_t bytes = 0;
    const char *memory = options.memory;
    if (memory && !memory[strspn(memory, "0123456789")])
        memory = nx_format(arena, "%sM", memory); /* Slurm's unit */
    if (memory && !nx_parse_size(memory, &bytes))
        return command_fail_usage(
            batch->command, error,
            "argument --slurm: --mem: invalid value: %s (expected a size such as 64G)",
            nx_make_printable(arena, options.memory));
    if (!query_node_types(cluster, arena, options.partitions, error))
        return false;
    cluster->reserves_memory_by_cpus =
        !options.exclusive && !options.has_cpu_count && !is_memory_scheduled(cluster, arena);

    uint64_t requested_mib = nx_divide_up(bytes, 1 << 20),
             budget_mib = NX_MAX(batch->budget >> 20, 1);
    cluster->max_mib = NX_MAX(cluster->max_mib, requested_mib); /* sbatch validates the request */
    if (batch->budget)
        cluster->max_mib = NX_MIN(cluster->max_mib, budget_mib);
    cluster->is_initial_minimum = memory || options.exclusive;
    if (requested_mib)
        cluster->initial_mib = NX_MIN(requested_mib, cluster->max_mib);
    else if (memory || options.exclusive)
        cluster->initial_mib = cluster->max_mib;
    else
        cluster->initial_mib = NX_MIN(nx_divide_up(cluster->max_mib, 4), DEFAULT_MIB);
    return true;
}

/* Returns the smallest CPU count whose share of memory is at least `mib` on every node type that
 * Slurm could select. */
static uint64_t compute_cpu_count(const struct cluster *cluster, uint64_t mib)
{
    uint64_t cpu_count = 1;
    for (size_t i = 0; i < cluster->node_types.count; i++) {
        struct node_type node = cluster->node_types.items[i];
        if (node.mib >= mib)
            cpu_count = NX_MAX(cpu_count, nx_divide_up(mib * node.cpu_count, node.mib));
    }
    return cpu_count;
}

/* sbatch exits with 1 for every error, so only its message identifies the cause. */
static enum submit_status classify_sbatch_error(const char *message)
{
    static const struct {
        const char *text;
        enum submit_status status;
    } patterns[] = {
        {"timed out", SUBMIT_UNREACHABLE},
        {"unable to contact", SUBMIT_UNREACHABLE},
        {"connection", SUBMIT_UNREACHABLE},
        {"communication", SUBMIT_UNREACHABLE},
        {"zero bytes were transmitted", SUBMIT_UNREACHABLE},
        {"standby mode", SUBMIT_UNREACHABLE},
        {"temporarily", SUBMIT_UNREACHABLE},
        {"invalid job array", SUBMIT_REJECTED},
        {"invalid partition", SUBMIT_REJECTED},
        {"invalid account", SUBMIT_REJECTED},
        {"invalid qos", SUBMIT_REJECTED},
        {"violates accounting/QOS policy", SUBMIT_REJECTED},
        {"node configuration is not available", SUBMIT_REJECTED},
        {"unrecognized option", SUBMIT_REJECTED},
        {"not on PATH", SUBMIT_REJECTED},
    };
    for (size_t i = 0; i < NX_COUNT(patterns); i++)
        if (strcasestr(message, patterns[i].text))
            return patterns[i].status;
    return SUBMIT_UNKNOWN_ERROR;
}

/* If a flag is repeated, sbatch uses the last value. */
enum submit_status cluster_submit(const struct cluster *cluster, struct nx_arena *arena,
                                  struct array_job job, unsigned long *id, struct nx_error *error)
{
    struct nx_string_list arguments = nx_split_string(arena, "sbatch --job-name=nxcc-batch", " ");
    line_append_arguments(arena, &arguments, cluster->flags);
    nx_string_list_add_tokens(arena, &arguments, "--parsable --no-requeue --open-mode=append", " ");
    const char *throttle = job.max_concurrent ? nx_format(arena, "%%%zu", job.max_concurrent) : "";
    NX_PUSH(arena, &arguments, nx_format(arena, "--array=0-%zu%s", job.tasks - 1, throttle));
    if (job.mib)
        NX_PUSH(arena, &arguments, nx_format(arena, "--mem=%" PRIu64 "M", job.mib));
    if (job.mib && cluster->reserves_memory_by_cpus)
        NX_PUSH(arena, &arguments,
                nx_format(arena, "--cpus-per-task=%" PRIu64, compute_cpu_count(cluster, job.mib)));
    NX_PUSH(arena, &arguments, nx_format(arena, "--output=%s", job.log_pattern));
    NX_PUSH(arena, &arguments, job.script);
    const char *output = run_slurm_command(cluster, arena, arguments, error);
    struct nx_string_list lines = nx_split_string(arena, output, "\n");
    *id = lines.count ? strtoul(lines.items[lines.count - 1], nullptr, 10) : 0;
    if (*id)
        return SUBMIT_ACCEPTED;
    if (!output)
        return classify_sbatch_error(error->message);
    nx_fail(error, "sbatch printed no job id; its output: %s", nx_make_printable(arena, output));
    return SUBMIT_UNKNOWN_ERROR;
}

bool cluster_find_job(const struct cluster *cluster, struct nx_arena *arena,
                      const char *script_suffix, unsigned long *id, struct nx_error *error)
{
    /* The id follows the script's path, which may contain newlines. */
    struct nx_string_list arguments =
        nx_split_string(arena, "squeue -h -a -t all -o %o,%F -u", " ");
    NX_PUSH(arena, &arguments, nx_format(arena, "%ju", (uintmax_t)getuid()));
    const char *output = run_slurm_command(cluster, arena, arguments, error);
    const char *pattern = nx_format(arena, "%s,", script_suffix);
    const char *match = output ? strstr(output, pattern) : nullptr;
    *id = match ? strtoul(match + strlen(pattern), nullptr, 10) : 0;
    return output != nullptr;
}

bool cluster_query_tasks(const struct cluster *cluster, struct nx_arena *arena,
                         struct nx_string_list ids, struct task_states *states,
                         struct nx_error *error)
{
    struct nx_string_list arguments =
        nx_split_string(arena, "squeue -h -a -r -t all -o %F,%K,%T -j", " ");
    NX_PUSH(arena, &arguments, nx_join_strings(arena, ids, ","));
    char *output = run_slurm_command(cluster, arena, arguments, error);
    if (!output)
        return strstr(error->message, "Invalid job id") != nullptr;
    for (char *line; (line = strsep(&output, "\n"));) {
        const char *job = strsep(&line, ","), *index = strsep(&line, ",");
        if (line && *index >= '0' && *index <= '9')
            NX_PUSH(
                arena, states,
                (struct task_state){strtoul(job, nullptr, 10), strtoul(index, nullptr, 10), line});
    }
    return true;
}

bool cluster_cancel(const struct cluster *cluster, struct nx_arena *arena,
                    struct nx_string_list ids, struct nx_error *error)
{
    struct nx_string_list arguments = nx_split_string(arena, "scancel --quiet", " ");
    line_append_arguments(arena, &arguments, ids);
    return run_slurm_command(cluster, arena, arguments, error) != nullptr;
}
