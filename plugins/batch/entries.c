/* --neuron-cache: compiles the entries of AWS's cache, following the protocol of AWS's wrapper.
 * There, model.done alone makes a hit and model.log makes every later run fail, so each is written
 * only for a definite result. */
#include "entries.h"

#include "graph.h"
#include "key.h"
#include "line.h"
#include "lock.h"
#include "plan.h"
#include "vendor/aws_cache.h"
#include "vendor/failure.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const skip_reasons[AWS_STATE_COUNT] = {
    [AWS_STATE_DONE] = "already done",
    [AWS_STATE_LOCKED] = "locked by another process",
    [AWS_STATE_FAILED] = "a failure is stored; `nxcc cache scan --repair` clears transient ones",
    [AWS_STATE_BROKEN] = "broken; `nxcc cache scan` says how",
};

/* Returns the last token of the first line of the version banner. */
static const char *get_installed_version(const struct batch *batch)
{
    const char *version = batch->compiler.version;
    struct nx_string_list tokens = nx_split_string(
        batch->arena, nx_strndup(batch->arena, version, strcspn(version, ";")), " \t");
    return tokens.count ? tokens.items[tokens.count - 1] : "";
}

/* The cache is world-writable, so nxcc-only flags in `entry`, such as --vendor-cc, are dropped. */
static struct nx_string_list get_entry_flags(struct batch *batch, struct nx_arena *arena,
                                             const struct aws_entry *entry)
{
    struct nx_string_list flags = nx_split_string(batch->arena, "--framework=XLA", " ");
    const struct compile_options *request = compile_options_parse_arguments(arena, entry->flags);
    const char *log = request->flags.logfile;
    bool sets_verbosity = false;
    for (size_t i = 0; i < request->uses.count; i++) {
        const struct compile_flag_use *use = &request->uses.items[i];
        /* The log directory of the job that traced the graph may no longer exist. */
        bool is_unwritable_log = line_is_flag_listed(use, " logfile ") && log && log[0] == '/' &&
                                 access(dirname(nx_strdup(arena, log)), W_OK) != 0;
        if ((use->traits & COMPILE_FLAG_NXCC_ONLY) || line_is_flag_listed(use, " output ") ||
            is_unwritable_log)
            continue;
        sets_verbosity |= strstr(use->arguments.items[0], "verbose") != nullptr;
        for (size_t j = 0; j < use->arguments.count; j++)
            NX_PUSH(batch->arena, &flags, nx_strdup(batch->arena, use->arguments.items[j]));
    }
    if (!sets_verbosity)
        NX_PUSH(batch->arena, &flags, "--verbose=35");
    line_append_arguments(batch->arena, &flags, batch->flags);
    return flags;
}

static void skip_entry(struct graph *graph, enum aws_state state)
{
    graph_skip(graph, skip_reasons[state]);
    if (state != AWS_STATE_DONE)
        graph->output = nullptr;
}

[[nodiscard]] static bool plan_entry(struct batch *batch, struct nx_arena *arena,
                                     struct aws_entry entry, const char *version,
                                     struct nx_error *error)
{
    struct graph *graph = graph_add(batch, entry.model ? entry.model : entry.path);
    graph->output = aws_entry_get_file_path(batch->arena, &entry, AWS_NEFF);
    graph->entry = graph->identity = line_make_absolute_path(batch->arena, entry.path);
    graph->lock_path = line_make_absolute_path(batch->arena, entry.lock);
    bool is_same_version = strcmp(entry.version, version) == 0;
    if (is_same_version && entry.state == AWS_STATE_LOCKED &&
        lock_remove_if_stale(arena, graph->lock_path))
        entry = aws_entry_read(batch->arena, entry.path, false);
    if (entry.state != AWS_STATE_TODO) {
        skip_entry(graph, entry.state);
        return true;
    }
    if (!is_same_version || entry.has_legacy_layout) {
        graph->output = nullptr;
        graph_skip(graph,
                   is_same_version
                       ? "in the layout of release 2.14, which does not record the target"
                       : nx_format(batch->arena, "for compiler version %s, but %s is installed",
                                   entry.version, version));
        return true;
    }
    struct nx_error read_error;
    if (!key_measure_model(arena, graph, &read_error)) {
        graph_fail(batch, graph, CAUSE_SETUP, "the model cannot be read", read_error.message);
        return true;
    }
    graph->flags = get_entry_flags(batch, arena, &entry);
    return graph_create_directory(batch, arena, graph, strrchr(graph->entry, '/') + 1, error);
}

bool entries_plan(struct batch *batch, struct nx_error *error)
{
    struct aws_entries entries = {0};
    if (batch->task_name)
        NX_PUSH(batch->arena, &entries, aws_entry_read(batch->arena, batch->neuron_cache, false));
    else if (!aws_cache_list(batch->arena, batch->neuron_cache, &entries, error))
        return false;
    if (!entries.count)
        batch->command->host->warning(
            batch->command->host, nullptr,
            nx_format(batch->arena, "%s holds no entries",
                      nx_make_printable(batch->arena, batch->neuron_cache)),
            "name the directory that holds neuronxcc-VERSION; "
            "NEURON_EXTRACT_GRAPHS_ONLY=1 makes a job fill it");
    const char *version = get_installed_version(batch);
    for (size_t i = 0; i < entries.count; i++) {
        struct nx_arena *arena = nx_arena_new(batch->arena);
        bool planned = plan_entry(batch, arena, entries.items[i], version, error);
        nx_arena_free(arena);
        if (!planned)
            return false;
    }
    return true;
}

bool entry_acquire_lock(struct batch *batch, struct nx_arena *arena, struct graph *graph)
{
    /* The entry's path names the version that was installed at the start. */
    if (!cache_are_fingerprints_current(arena, batch->compiler.fingerprints)) {
        graph_fail(batch, graph, CAUSE_SETUP, "the compiler changed",
                   "the compiler changed during the batch; run the command again");
        return false;
    }
    enum aws_state state = aws_entry_read(arena, graph->entry, false).state;
    int error_number = state == AWS_STATE_TODO ? lock_acquire(batch, arena, graph) : 0;
    if (error_number && error_number != EEXIST) {
        graph_fail(
            batch, graph, CAUSE_SETUP, "the entry cannot be locked",
            nx_format(arena, "cannot create %s: %s", graph->lock_path, strerror(error_number)));
        return false;
    }
    /* Another process may have finished the entry before the lock was acquired. */
    if (state == AWS_STATE_TODO)
        state = error_number ? AWS_STATE_LOCKED : aws_entry_read(arena, graph->entry, true).state;
    if (state == AWS_STATE_TODO) {
        unlink(graph_get_file_path(arena, graph, AWS_WRAPPED));
        unlink(graph_get_neff_path(arena, graph));
        return true;
    }
    lock_release(batch, graph);
    skip_entry(graph, state);
    return false;
}

/* The file is world-writable, as with AWS's wrapper. An existing symlink at its path is replaced,
 * not followed. */
[[nodiscard]] static bool publish_file(struct batch *batch, struct nx_arena *arena,
                                       const struct graph *graph, const char *name,
                                       const char *text, const char *source, struct nx_error *error)
{
    const char *path = nx_format(arena, "%s/%s", graph->entry, name);
    int fd = source ? open(source, O_RDONLY | O_CLOEXEC) : -1;
    if (source && fd < 0)
        return nx_fail_errno(error, errno, "cannot read %s", nx_make_printable(arena, source));
    unlink(path);
    mode_t mask = umask(0);
    struct nx_output *output = nx_output_open(arena, path, error);
    umask(mask);
    if (output && nx_output_get_temporary_path(output))
        batch->command->host->declare_temporary(batch->command->host,
                                                nx_output_get_temporary_path(output));
    bool written = output &&
                   (source ? nx_output_copy(output, fd, 0, error)
                           : nx_output_write(output, text, strlen(text), error)) &&
                   nx_output_commit(output, error);
    if (source)
        close(fd);
    return written;
}

[[nodiscard]] static bool publish_success(struct batch *batch, struct nx_arena *arena,
                                          const struct graph *graph, struct nx_error *error)
{
    const char *wrapped = graph_get_file_path(arena, graph, AWS_WRAPPED);
    unlink(nx_format(arena, "%s/" AWS_WRAPPED, graph->entry));
    return (access(wrapped, F_OK) != 0 ||
            publish_file(batch, arena, graph, AWS_WRAPPED, "", wrapped, error)) &&
           publish_file(batch, arena, graph, AWS_NEFF, "", graph_get_neff_path(arena, graph),
                        error) &&
           publish_file(batch, arena, graph, AWS_DONE, "", nullptr, error);
}

/* graph->message is the report's error. The console output may show an underlying cause. */
static bool is_failure_of_graph(struct nx_arena *arena, const struct graph *graph,
                                const struct nxcc_process *process)
{
    return graph->cause == CAUSE_PERMANENT &&
           failure_classify(arena,
                            (struct failure_compiler_output){
                                .errors = {(const uint8_t *)graph->message, strlen(graph->message)},
                                .log = {(const uint8_t *)process->errors, process->errors_size},
                                .output = {(const uint8_t *)process->output, process->output_size},
                                .status = process->status})
               .is_caused_by_graph;
}

void entry_finish(struct batch *batch, struct nx_arena *arena, struct graph *graph,
                  const struct nxcc_process *process)
{
    struct nx_error error;
    if (graph->status == GRAPH_COMPILED && !publish_success(batch, arena, graph, &error))
        graph_fail(batch, graph, CAUSE_SETUP, "the result cannot be put in the cache",
                   error.message);
    else if (graph->status == GRAPH_COMPILED)
        unlink(graph_get_neff_path(arena, graph));
    if (is_failure_of_graph(arena, graph, process)) {
        const char *log = nx_format(
            arena, "%s\n%s", line_quote_arguments(arena, graph_get_argv(batch, arena, graph)),
            process->errors);
        if (!publish_file(batch, arena, graph, AWS_LOG, log, nullptr, &error))
            batch->command->host->log(batch->command->host, NXCC_LOG_WARNING, "batch", "%s",
                                      error.message);
    }
    lock_release(batch, graph);
}
