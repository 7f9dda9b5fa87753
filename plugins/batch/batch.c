/* `batch`: compiles many graphs, each as an ordinary `nxcc compile`, within the machine's memory or
 * on Slurm. */
#include "base/clock.h"
#include "base/lock_file.h"
#include "base/machine.h"
#include "base/number.h"
#include "base/quantity.h"
#include "entries.h"
#include "key.h"
#include "line.h"
#include "local.h"
#include "lock.h"
#include "plan.h"
#include "slurm.h"
#include "slurm_commands.h"
#include "summary.h"
#include "temporary.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

static const struct nxcc_flag flags[] = {
    {.name = "output-dir",
     .type = NXCC_FLAG_PATH,
     .aliases = "-o",
     .value_name = "DIR",
     .help = "Where each graph gets a directory, with its NEFF and its log. Optional with "
             "--neuron-cache."},
    {.name = "jobs",
     .type = NXCC_FLAG_INT,
     .aliases = "-j",
     .value_name = "N",
     .help =
         "Maximum concurrent compiles. Without it, one for each CPU, or as many as Slurm allows."},
    {.name = "memory-budget",
     .type = NXCC_FLAG_STRING,
     .value_name = "SIZE",
     .help =
         "The memory of all compiles together, such as 400G. Without it, what the machine or its "
         "cgroup has free. On Slurm, the most that one task may ask for."},
    {.name = "retries",
     .type = NXCC_FLAG_INT,
     .default_value = "2",
     .value_name = "N",
     .help = "How often to try a graph again after a transient failure."},
    {.name = "neuron-cache",
     .type = NXCC_FLAG_PATH,
     .value_name = "ROOT",
     .help =
         "Complete the entries of AWS's compile cache that are still to do, in place of models."},
    {.name = "slurm",
     .type = NXCC_FLAG_OPTIONAL_VALUE,
     .value_name = "SBATCH_FLAGS",
     .help = "Run the compiles as Slurm array jobs, such as --slurm='-p compile --mem=64G'."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "Print the results as JSON."},
    {.name = "internal-task",
     .type = NXCC_FLAG_STRING,
     .kind = NXCC_KIND_HARG,
     .help = "Run as a Slurm task, for the one graph with this directory name."},
    {.name = "internal-lock-text",
     .type = NXCC_FLAG_STRING,
     .kind = NXCC_KIND_HARG,
     .help = "What a task's lock in AWS's cache holds."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Compile many graphs within the machine's memory, or on Slurm",
    .flags = NXCC_FLAGS(flags),
    .usage = "MODEL... --output-dir DIR [flags] -- COMPILE_FLAGS",
    .description =
        "Each graph is an ordinary `compile`, in its own directory. The largest start first. Near "
        "the memory budget, the newest compile is stopped and queued again. One failure stops "
        "nothing, and the same command again redoes only what is missing or out of date.\n\n"
        "The arguments after -- are those of `compile`: there --timeout bounds one compile, and "
        "before "
        "-- the whole command. The exit status is 70 if any graph failed.",
};

[[nodiscard]] static bool read_limits(struct batch *batch, struct nx_error *error)
{
    constexpr int MAX_JOBS = 4096;
    constexpr int MAX_RETRIES = 1000;
    struct command *command = batch->command;
    const struct nxcc_value *jobs_flag = command_get_value(command, "jobs");
    int64_t retries = command_get_value(command, "retries")->integer;
    const char *budget = command_get_value(command, "memory-budget")->text;
    if (jobs_flag->text && (jobs_flag->integer < 1 || jobs_flag->integer > MAX_JOBS))
        return command_fail_usage(command, error, "argument --jobs: expected 1 to %d", MAX_JOBS);
    if (retries < 0 || retries > MAX_RETRIES)
        return command_fail_usage(command, error, "argument --retries: expected 0 to %d",
                                  MAX_RETRIES);
    if (budget && (!nx_parse_size(budget, &batch->budget) || batch->budget < 1 << 20))
        return command_fail_usage(
            command, error,
            "argument --memory-budget: invalid value: %s (expected a size such as 200M or 400G)",
            nx_make_printable(batch->arena, budget));
    batch->jobs = (size_t)jobs_flag->integer;
    batch->retries = (unsigned)retries;
    return true;
}

static void set_local_limits(struct batch *batch)
{
    constexpr int FILES_PER_JOB = 3;
    constexpr int OTHER_FILES = 24;
    struct nxcc_host *host = batch->command->host;
    struct rlimit files;
    if (!batch->jobs)
        batch->jobs = nx_count_usable_cpus("");
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 &&
        files.rlim_cur < batch->jobs * FILES_PER_JOB + OTHER_FILES)
        batch->jobs =
            (NX_MAX(files.rlim_cur, OTHER_FILES + FILES_PER_JOB) - OTHER_FILES) / FILES_PER_JOB;
    if (!batch->budget)
        batch->budget = host->available_memory(host);
    /* Stay below the command's --memory-limit, which would terminate every compile. */
    const char *limit_text = command_get_value(batch->command, "memory-limit")->text;
    uint64_t limit = 0;
    if (limit_text && nx_parse_size(limit_text, &limit) && limit)
        batch->budget = NX_MIN(batch->budget, limit - limit / 10);
    batch->budget = NX_MIN(NX_MAX(batch->budget, 1), INT64_MAX);
    host->log(host, NXCC_LOG_INFO, "batch", "Up to %zu compiles at once, within %s", batch->jobs,
              nx_format_size(batch->budget).text);
}

[[nodiscard]] static bool check_sources(struct batch *batch, struct nx_string_list models,
                                        struct nx_error *error)
{
    struct command *command = batch->command;
    if (batch->neuron_cache && models.count)
        return command_fail_usage(
            command, error, "--neuron-cache cannot be combined with models, but %s was specified",
            nx_make_printable(batch->arena, models.items[0]));
    if (!batch->neuron_cache && !models.count)
        return command_fail_usage(command, error,
                                  "name at least one model before --, or pass --neuron-cache");
    if (batch->output_dir ? !*batch->output_dir : !batch->neuron_cache)
        return command_fail_usage(command, error,
                                  "the following arguments are required: --output-dir");
    return true;
}

static void log_lock_wait(void *context)
{
    const struct batch *batch = context;
    struct nxcc_host *host = batch->command->host;
    host->log(host, NXCC_LOG_USER, "batch", "Waiting for another batch that uses %s",
              batch->output_dir);
}

/* Serializes runs that share an output directory; they would overwrite each other's files. */
[[nodiscard]] static bool lock_work_directory(struct batch *batch, struct nx_error *error)
{
    const char *path = nx_format(batch->arena, "%s/.nxcc-batch.lock", batch->work_dir);
    batch->command->host->declare_lock(batch->command->host, path, nullptr);
    return nx_lock_file_acquire(path, log_lock_wait, batch, error);
}

[[nodiscard]] static bool open_work_dir(struct batch *batch, struct nx_error *error)
{
    if (!batch->output_dir) {
        const char *parent = getenv("TMPDIR");
        batch->work_dir = batch_create_temporary_directory(
            batch, parent && *parent ? parent : P_tmpdir, "nxcc-batch", error);
        return batch->work_dir != nullptr;
    }
    size_t length = strlen(batch->output_dir);
    while (length > 1 && batch->output_dir[length - 1] == '/')
        length--;
    batch->output_dir = nx_strndup(batch->arena, batch->output_dir, length);
    batch->work_dir = line_make_absolute_path(batch->arena, batch->output_dir);
    if (!nx_make_directories(batch->output_dir, error))
        return false;
    if (access(batch->work_dir, W_OK) != 0)
        return nx_fail_errno(error, errno, "cannot write in %s",
                             nx_make_printable(batch->arena, batch->output_dir));
    return batch->task_name || lock_work_directory(batch, error);
}

/* Only a lock that contains this host's name can be detected as stale. A Slurm task can run on any
 * host, so its lock has none. */
static const char *create_lock_text(const struct batch *batch, bool on_slurm)
{
    const char *inherited_text = command_get_value(batch->command, "internal-lock-text")->text;
    return inherited_text ? inherited_text
                          : nx_format(batch->arena, "%s%016" PRIx64,
                                      on_slurm ? "nxcc-task " : lock_get_prefix(batch->arena),
                                      generate_random_number());
}

[[nodiscard]] static bool run_batch(struct command *command, struct nx_error *error)
{
    const struct nxcc_value *slurm = command_get_value(command, "slurm");
    bool on_slurm = slurm->text && (!slurm->numeric || slurm->integer || !*slurm->text);
    struct batch batch = {
        .command = command,
        .arena = command->arena,
        .output_dir = command_get_value(command, "output-dir")->text,
        .neuron_cache = command_get_value(command, "neuron-cache")->text,
        .task_name = command_get_value(command, "internal-task")->text,
        .json = command_get_value(command, "json")->integer,
        .start_nanoseconds = nx_get_monotonic_ns(),
        .pending_output = nx_text_new(command->arena),
    };
    struct nx_string_list models;
    struct cluster cluster;
    command_split_positionals(command, &models, &batch.user_flags);
    batch.lock_text = create_lock_text(&batch, on_slurm);
    if (!check_sources(&batch, models, error) || !read_limits(&batch, error) ||
        !line_read_flags(&batch, error))
        return false;
    if (command->status)
        return true;
    if (!key_check_settings(&batch, error))
        return false;
    if (!batch.request->vendor && !batch.task_name)
        command->host->log(
            command->host, NXCC_LOG_USER, "batch",
            "Host back end: the NEFFs run on a CPU with `nxcc run`, not on Neuron hardware");
    if (on_slurm && !cluster_open(&batch, slurm->numeric ? "" : slurm->text, &cluster, error))
        return false;

    command->host->activity(command->host, NXCC_ACTIVITY_JOB, "reading the graphs", nullptr);
    if (!key_identify_compiler(&batch, error) || !open_work_dir(&batch, error) ||
        !(batch.neuron_cache ? entries_plan(&batch, error) : graphs_plan(&batch, models, error)))
        return false;
    command->host->progress(command->host, 0, 0);
    for (size_t i = 0; i < batch.graphs.count; i++) {
        const struct graph *graph = batch.graphs.items[i];
        if (graph->duplicate_of)
            batch.finished_count++;
        else if (graph->status != GRAPH_WAITING)
            summary_record_result(&batch, graph);
    }
    if (on_slurm && !slurm_run(&batch, &cluster, error))
        return false;
    if (!on_slurm) {
        set_local_limits(&batch);
        local_run(&batch);
    }
    return summary_print(&batch, error);
}

const char *get_command_name(void)
{
    return "batch";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_batch);
}
