/* Runs the compiles as Slurm array jobs, one for each memory size.
 *
 * Only a task's result file counts as success. Slurm's task state determines when to stop waiting
 * for the file, and why it is missing: sbatch --wait reports success for a job that was cancelled
 * while pending. */
#include "slurm.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/number.h"
#include "base/process.h"
#include "graph.h"
#include "lock.h"
#include "record.h"
#include "slurm_commands.h"
#include "slurm_script.h"
#include "summary.h"
#include "temporary.h"

#include <dirent.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_ARRAY_SIZE = 1000;
constexpr int MAX_SUBMITTED_TASKS = 2000;
constexpr int MAX_LOG_BYTES = 1 << 20;
/* A shared file system may show a result late, and a controller may be restarting. */
constexpr int RESULT_TIMEOUT_SECONDS = 60;
constexpr int CONTROLLER_TIMEOUT_SECONDS = 600;
constexpr int MAX_BACKOFF_SECONDS = 30;
constexpr int MAX_UNKNOWN_ERROR_RETRIES = 3;

struct task {
    struct graph *graph; /* NULL once its result is recorded */
    const char *state;   /* from the latest squeue output, or NULL */
    bool has_run;
    double end_time;
};

struct array {
    unsigned long id;
    const char *prefix;
    uint64_t mib;
    struct task *tasks;
    size_t count, unfinished_count;
};

struct scheduler {
    struct batch *batch;
    struct cluster cluster;
    const char *directory; /* of the scripts and results */
    NX_LIST(struct graph *) waiting;
    NX_LIST(struct array) arrays;
    size_t unfinished_count, running_count, array_size;
    size_t script_count;
    unsigned unknown_error_count; /* of sbatch, since it last accepted a job */
    bool is_full;                 /* Slurm rejects submissions until a task has ended */
    double last_response_time;
};

static const int interrupt_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};

static void record_interrupt(int signal_number)
{
    if (!slurm_interrupt)
        slurm_interrupt = signal_number;
}

static void set_interrupt_handler(void (*handler)(int))
{
    for (size_t i = 0; i < NX_COUNT(interrupt_signals); i++)
        if (signal(interrupt_signals[i], handler) == SIG_IGN)
            signal(interrupt_signals[i], SIG_IGN);
}

/* Returns early on an interrupt. */
static void sleep_with_progress(struct scheduler *scheduler, double seconds)
{
    double end_time = nx_get_monotonic_seconds() + seconds;
    while (!slurm_interrupt && nx_get_monotonic_seconds() < end_time) {
        summary_update_progress(scheduler->batch, scheduler->running_count, "on Slurm");
        usleep(50000);
    }
}

static struct nx_string_list list_unfinished_jobs(const struct scheduler *scheduler,
                                                  struct nx_arena *arena)
{
    struct nx_string_list ids = {0};
    for (size_t i = 0; i < scheduler->arrays.count; i++)
        if (scheduler->arrays.items[i].unfinished_count)
            NX_PUSH(arena, &ids, nx_format(arena, "%lu", scheduler->arrays.items[i].id));
    return ids;
}

/* ---- Submitting ---- */

/* Returns `initial_mib`, halved or doubled to fit `graph`. Powers of two keep the array count
 * low. */
static uint64_t compute_memory_request(const struct cluster *cluster, const struct graph *graph)
{
    constexpr int MIN_MIB = 256;
    uint64_t mib = cluster->initial_mib,
             required_mib = (graph->expected_peak_bytes + graph->expected_peak_bytes / 4) >> 20;
    while (mib && mib < required_mib)
        mib *= 2;
    while (graph->expected_peak_bytes && !cluster->is_initial_minimum &&
           mib / 2 >= NX_MAX(required_mib, MIN_MIB))
        mib /= 2;
    return NX_MIN(NX_MAX(mib, graph->min_mib), cluster->max_mib);
}

/* Slurm expands % in the log path, and disables all expansion if the path contains a backslash. */
static const char *format_log_pattern(struct nx_arena *arena, const char *prefix)
{
    struct nx_text pattern = nx_text_new(arena);
    for (const char *cursor = prefix; *cursor; cursor++)
        nx_text_add_bytes(&pattern, *cursor == '%' ? "%%" : cursor, 1 + (*cursor == '%'));
    nx_text_add(&pattern, "-%a.log");
    return strchr(prefix, '\\') ? "/dev/null" : pattern.data;
}

/* Writes a script with a new name, and submits it. Sets `array->prefix` and `array->id`. */
[[nodiscard]] static enum submit_status submit_script(struct scheduler *scheduler,
                                                      struct nx_arena *arena, struct graph **graphs,
                                                      struct array *array, struct nx_error *error)
{
    struct batch *batch = scheduler->batch;
    array->prefix =
        nx_format(batch->arena, "%s/%zu", scheduler->directory, scheduler->script_count++);
    const char *script =
        slurm_format_script(batch, arena, array->prefix, graphs, array->count, array->mib);
    struct array_job job = {nx_format(arena, "%s.sh", array->prefix),
                            format_log_pattern(arena, array->prefix), array->count, batch->jobs,
                            array->mib};
    if (!nx_file_write(arena, job.script,
                       (struct nx_bytes){(const uint8_t *)script, strlen(script)}, error))
        return SUBMIT_REJECTED;
    return cluster_submit(&scheduler->cluster, arena, job, &array->id, error);
}

/* sbatch can fail after the controller has accepted the job. Sets `array->id` if it has, or else to
 * 0. Returns false if squeue fails. */
[[nodiscard]] static bool find_submitted_job(const struct scheduler *scheduler,
                                             struct nx_arena *arena, struct array *array)
{
    const char *script_suffix = nx_format(arena, "%s/%s.sh", get_base_name(scheduler->directory),
                                          get_base_name(array->prefix));
    struct nx_error ignored;
    return cluster_find_job(&scheduler->cluster, arena, script_suffix, &array->id, &ignored);
}

/* Retries with exponential backoff, but only once squeue has shown that the last submission created
 * no job. */
[[nodiscard]] static enum submit_status
submit_with_retries(struct scheduler *scheduler, struct nx_arena *arena, struct graph **graphs,
                    struct array *array, struct nx_error *error)
{
    struct nxcc_host *host = scheduler->batch->command->host;
    double deadline = nx_get_monotonic_seconds() + CONTROLLER_TIMEOUT_SECONDS;
    enum submit_status status = submit_script(scheduler, arena, graphs, array, error);
    for (int backoff_seconds = 1; status != SUBMIT_ACCEPTED && status != SUBMIT_REJECTED;
         backoff_seconds = NX_MIN(2 * backoff_seconds, MAX_BACKOFF_SECONDS)) {
        bool is_known = find_submitted_job(scheduler, arena, array);
        bool can_retry = status == SUBMIT_UNREACHABLE ||
                         scheduler->unknown_error_count < MAX_UNKNOWN_ERROR_RETRIES;
        if (!array->id && (can_retry || !is_known)) {
            host->log(host, NXCC_LOG_USER, "batch", "Retrying in %d s: %s", backoff_seconds,
                      error->message);
            sleep_with_progress(scheduler, backoff_seconds);
            is_known = find_submitted_job(scheduler, arena, array);
        }
        if (array->id)
            return SUBMIT_ACCEPTED;
        if (slurm_interrupt || nx_get_monotonic_seconds() > deadline)
            return SUBMIT_UNREACHABLE;
        if (!is_known)
            continue;
        /* If the controller accepts the job even later, its tasks exit for lack of this file. */
        unlink(nx_format(arena, "%s.sh", array->prefix));
        if (!can_retry)
            return SUBMIT_REJECTED;
        scheduler->unknown_error_count += status == SUBMIT_UNKNOWN_ERROR;
        status = submit_script(scheduler, arena, graphs, array, error);
    }
    return status;
}

[[nodiscard]] static enum submit_status submit_array(struct scheduler *scheduler,
                                                     struct nx_arena *arena, struct graph **graphs,
                                                     size_t count, struct nx_error *error)
{
    struct batch *batch = scheduler->batch;
    struct array array = {.mib = compute_memory_request(&scheduler->cluster, graphs[0]),
                          .count = count,
                          .unfinished_count = count};
    enum submit_status status = submit_with_retries(scheduler, arena, graphs, &array, error);
    if (status != SUBMIT_ACCEPTED)
        return status;
    scheduler->unknown_error_count = 0;
    batch->command->host->log(batch->command->host, NXCC_LOG_INFO, "batch",
                              "Submitted Slurm job %lu: %zu tasks of %" PRIu64 " MiB", array.id,
                              count, array.mib);
    array.tasks = NX_NEW(batch->arena, struct task, count);
    for (size_t i = 0; i < count; i++)
        array.tasks[i].graph = graphs[i];
    NX_PUSH(batch->arena, &scheduler->arrays, array);
    scheduler->unfinished_count += count;
    scheduler->last_response_time = nx_get_monotonic_seconds();
    return SUBMIT_ACCEPTED;
}

static int compare_memory_then_size(const void *left, const void *right, void *cluster)
{
    const struct graph *a = *(struct graph *const *)left, *b = *(struct graph *const *)right;
    uint64_t a_mib = compute_memory_request(cluster, a), b_mib = compute_memory_request(cluster, b);
    if (a_mib != b_mib)
        return a_mib > b_mib ? -1 : 1;
    return a->size != b->size ? (a->size > b->size ? -1 : 1) : strcmp(a->name, b->name);
}

/* --jobs limits one array, so with it there is only one at a time. */
static bool can_submit(const struct scheduler *scheduler)
{
    return scheduler->waiting.count && !slurm_interrupt && !scheduler->is_full &&
           scheduler->unfinished_count < (scheduler->batch->jobs ? 1 : MAX_SUBMITTED_TASKS);
}

/* A site's limits on array size and job count are detected only from rejected submissions. Returns
 * false if Slurm accepts no job at all, or stays unreachable. */
[[nodiscard]] static bool submit_waiting_graphs(struct scheduler *scheduler, struct nx_arena *arena,
                                                struct nx_error *error)
{
    if (can_submit(scheduler))
        qsort_r(scheduler->waiting.items, scheduler->waiting.count, sizeof(void *),
                compare_memory_then_size, &scheduler->cluster);
    size_t max_array_size = scheduler->array_size;
    while (can_submit(scheduler)) {
        struct graph **graphs = scheduler->waiting.items;
        size_t count = 1;
        while (count < NX_MIN(scheduler->waiting.count, max_array_size) &&
               compute_memory_request(&scheduler->cluster, graphs[count]) ==
                   compute_memory_request(&scheduler->cluster, graphs[0]))
            count++;
        enum submit_status status = submit_array(scheduler, arena, graphs, count, error);
        if (status != SUBMIT_ACCEPTED && (slurm_interrupt || status == SUBMIT_UNREACHABLE))
            return false;
        if (status == SUBMIT_ACCEPTED) {
            scheduler->array_size =
                scheduler->unfinished_count == count ? max_array_size : scheduler->array_size;
        } else if (count > 1) {
            max_array_size = count / 2;
            continue;
        } else if (scheduler->unfinished_count) {
            scheduler->is_full = true;
            break;
        } else if (!scheduler->arrays.count) {
            return false;
        } else {
            graph_fail(scheduler->batch, graphs[0], CAUSE_SETUP, "Slurm rejected the task",
                       error->message);
            summary_record_result(scheduler->batch, graphs[0]);
        }
        scheduler->waiting.count -= count;
        memmove(graphs, graphs + count, scheduler->waiting.count * sizeof(void *));
    }
    return true;
}

/* ---- Results ---- */

static bool is_one_of(const char *state, const char *list)
{
    const char *found = state && *state ? strstr(list, state) : nullptr;
    return found && found[-1] == ' ' && found[strlen(state)] == ' ';
}

static bool has_ended(const char *state)
{
    return !state || is_one_of(state, " COMPLETED FAILED CANCELLED TIMEOUT OUT_OF_MEMORY NODE_FAIL "
                                      "PREEMPTED BOOT_FAIL DEADLINE REVOKED ");
}

static size_t find_name_index(const char *const *names, size_t count, const char *name)
{
    for (size_t i = 0; name && i < count; i++)
        if (names[i] && strcmp(names[i], name) == 0)
            return i;
    return 0;
}

static const char *copy_json_string(struct nx_arena *arena, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? nx_strdup(arena, text) : nullptr;
}

/* Leaves `graph` waiting unless `path` contains a complete result. */
static void read_result(struct batch *batch, struct nx_arena *arena, const char *path,
                        struct graph *graph)
{
    const json_t *result = json_array_get(json_object_get(record_read(arena, path), "results"), 0);
    size_t status =
        find_name_index(status_names, GRAPH_FAILED + 1, copy_json_string(arena, result, "status"));
    const char *signature = copy_json_string(batch->arena, result, "signature");
    const char *message = copy_json_string(batch->arena, result, "message");
    if (status == GRAPH_WAITING || (status != GRAPH_COMPILED && !message) ||
        (status == GRAPH_FAILED && !signature))
        return;
    graph->status = (enum graph_status)status;
    graph->cause = (enum cause)find_name_index(cause_names, CAUSE_COUNT,
                                               copy_json_string(arena, result, "cause"));
    graph->signature = signature;
    graph->message = message;
    graph->is_cache_hit = json_is_true(json_object_get(result, "cached"));
    graph->seconds = json_number_value(json_object_get(result, "seconds"));
    graph->peak_bytes = (uint64_t)json_integer_value(json_object_get(result, "peak_bytes"));
    if (status == GRAPH_SKIPPED && !json_string_value(json_object_get(result, "output")))
        graph->output = nullptr;
}

static const char *read_log_tail(struct nx_arena *arena, const char *path)
{
    struct nx_bytes bytes;
    struct nx_error ignored;
    if (!nx_file_read(arena, path, MAX_LOG_BYTES, &bytes, &ignored))
        return "";
    struct nx_string_list lines =
        nx_split_string(arena, nx_strndup(arena, (const char *)bytes.data, bytes.size), "\n");
    size_t count = NX_MIN(lines.count, 6);
    return nx_join_strings(
        arena,
        (struct nx_string_list){count ? lines.items + lines.count - count : nullptr, count, 0},
        "; ");
}

/* Slurm's state overrides a failure that the task reported, which may only result from its
 * termination. */
static void classify_slurm_failure(struct batch *batch, struct nx_arena *arena,
                                   const struct task *task, const char *name, const char *log)
{
    struct graph *graph = task->graph;
    const char *state = task->state;
    /* A task that is cancelled while pending is removed from its array. */
    bool was_removed_while_pending =
        !state && !task->has_run && !*log && graph->status == GRAPH_WAITING;
    if (is_one_of(state, " OUT_OF_MEMORY ") || strstr(log, "Exceeded job memory limit"))
        graph_fail(batch, graph, CAUSE_BUDGET, "out of memory in Slurm",
                   nx_format(arena, "Slurm terminated its task %s for exceeding --mem", name));
    else if (is_one_of(state, " CANCELLED DEADLINE ") || was_removed_while_pending)
        graph_fail(batch, graph, CAUSE_CANCELLED, "cancelled in Slurm",
                   nx_format(arena, "Slurm's task %s was cancelled", name));
    else if (is_one_of(state, " TIMEOUT "))
        graph_fail(batch, graph, CAUSE_TRANSIENT, "timed out in Slurm",
                   nx_format(arena, "Slurm's task %s exceeded its --time", name));
    else if (graph->status == GRAPH_WAITING)
        graph_fail(batch, graph, CAUSE_TRANSIENT, "lost in Slurm",
                   nx_format(arena, "Slurm's task %s %s%s and left no result%s%s", name,
                             state ? "ended as " : "vanished", state ? state : "", *log ? ": " : "",
                             log));
}

/* Returns false if the task's result file may still appear. */
static bool finish_task(struct scheduler *scheduler, struct nx_arena *arena,
                        const struct array *array, size_t index)
{
    struct batch *batch = scheduler->batch;
    struct task *task = &array->tasks[index];
    struct graph *graph = task->graph;
    read_result(batch, arena, nx_format(arena, "%s-%zu.json", array->prefix, index), graph);
    if (!task->end_time)
        task->end_time = nx_get_monotonic_seconds();
    if (graph->status == GRAPH_WAITING && is_one_of(task->state, " COMPLETED ") &&
        nx_get_monotonic_seconds() - task->end_time < RESULT_TIMEOUT_SECONDS)
        return false;
    graph->attempt_count++;
    if (graph->status == GRAPH_WAITING || graph->status == GRAPH_FAILED)
        classify_slurm_failure(
            batch, arena, task, nx_format(arena, "%lu_%zu", array->id, index),
            read_log_tail(arena, nx_format(arena, "%s-%zu.log", array->prefix, index)));
    /* Slurm kills all of a task's processes at once. */
    if (graph->status == GRAPH_FAILED)
        lock_roll_back_output(arena, graph);
    if (graph->entry)
        lock_release(batch, graph);

    if (graph->cause == CAUSE_BUDGET || graph->cause == CAUSE_KILLED)
        graph->min_mib = 2 * array->mib;
    bool can_raise_memory = graph->cause == CAUSE_BUDGET && array->mib < scheduler->cluster.max_mib;
    if (can_raise_memory)
        graph_reset(graph);
    if (can_raise_memory || graph_retry(batch, graph))
        NX_PUSH(batch->arena, &scheduler->waiting, graph);
    else
        summary_record_result(batch, graph);
    return true;
}

static void update_array(struct scheduler *scheduler, struct nx_arena *arena, struct array *array,
                         struct task_states states)
{
    for (size_t i = 0; i < array->count; i++)
        array->tasks[i].state = nullptr;
    for (size_t i = 0; i < states.count; i++)
        if (states.items[i].job == array->id && states.items[i].index < array->count)
            array->tasks[states.items[i].index].state = states.items[i].state;
    for (size_t i = 0; i < array->count; i++) {
        struct task *task = &array->tasks[i];
        bool is_running = task->graph && is_one_of(task->state, " RUNNING COMPLETING ");
        task->has_run |= is_running;
        scheduler->running_count += is_running;
        if (task->graph && has_ended(task->state) && finish_task(scheduler, arena, array, i)) {
            task->graph = nullptr;
            array->unfinished_count--;
            scheduler->unfinished_count--;
            scheduler->is_full = false;
        }
    }
}

[[nodiscard]] static bool poll_tasks(struct scheduler *scheduler, struct nx_arena *arena,
                                     struct nx_error *error)
{
    struct task_states states = {0};
    if (!cluster_query_tasks(&scheduler->cluster, arena, list_unfinished_jobs(scheduler, arena),
                             &states, error))
        return nx_get_monotonic_seconds() - scheduler->last_response_time <
               CONTROLLER_TIMEOUT_SECONDS;
    scheduler->last_response_time = nx_get_monotonic_seconds();
    DIR *listing = opendir(scheduler->directory); /* invalidates NFS's negative lookup cache */
    if (listing)
        closedir(listing);
    scheduler->running_count = 0;
    for (size_t i = 0; i < scheduler->arrays.count; i++)
        if (scheduler->arrays.items[i].unfinished_count)
            update_array(scheduler, arena, &scheduler->arrays.items[i], states);
    return true;
}

/* ---- Main loop ---- */

/* The Slurm controller is shared, so the poll interval grows with the elapsed time. */
static void wait_for_next_poll(struct scheduler *scheduler)
{
    static const double min_seconds = 0.25, max_seconds = 15;
    double elapsed_seconds =
        nx_get_monotonic_seconds() -
        (double)scheduler->batch->start_nanoseconds / NX_NANOSECONDS_PER_SECOND;
    sleep_with_progress(scheduler, NX_MIN(NX_MAX(elapsed_seconds / 30, min_seconds), max_seconds));
}

[[nodiscard]] static bool run_scheduler(struct nx_arena *parent, void *context,
                                        struct nx_error *error)
{
    struct scheduler *scheduler = context;
    for (bool succeeded = true;
         !slurm_interrupt && (scheduler->waiting.count || scheduler->unfinished_count);) {
        struct nx_arena *arena = nx_arena_new(parent);
        succeeded = submit_waiting_graphs(scheduler, arena, error);
        if (succeeded && scheduler->unfinished_count)
            wait_for_next_poll(scheduler);
        if (succeeded && scheduler->unfinished_count && !slurm_interrupt)
            succeeded = poll_tasks(scheduler, arena, error);
        nx_arena_free(arena);
        if (!succeeded)
            return false;
    }
    return true;
}

bool slurm_run(struct batch *batch, const struct cluster *cluster, struct nx_error *error)
{
    struct nxcc_host *host = batch->command->host;
    struct scheduler scheduler = {
        .batch = batch, .cluster = *cluster, .array_size = MAX_ARRAY_SIZE};
    for (size_t i = 0; i < batch->graphs.count; i++)
        if (batch->graphs.items[i]->status == GRAPH_WAITING &&
            !batch->graphs.items[i]->duplicate_of)
            NX_PUSH(batch->arena, &scheduler.waiting, batch->graphs.items[i]);
    if (!scheduler.waiting.count)
        return true;
    /* The directory must be on the file system that the nodes share. */
    const char *parent = batch->output_dir ? batch->output_dir : batch->neuron_cache;
    if (!(scheduler.directory =
              batch_create_temporary_directory(batch, parent, ".nxcc-slurm", error)))
        return false;

    set_interrupt_handler(record_interrupt);
    bool succeeded = nx_run_guarded(run_scheduler, &scheduler, error);
    struct nx_string_list unfinished_jobs = list_unfinished_jobs(&scheduler, batch->arena);
    struct nx_error cancel_error;
    if (unfinished_jobs.count &&
        !cluster_cancel(cluster, batch->arena, unfinished_jobs, &cancel_error))
        host->warning(host, nullptr, cancel_error.message,
                      nx_format(batch->arena, "run: scancel %s",
                                nx_join_strings(batch->arena, unfinished_jobs, " ")));
    set_interrupt_handler(SIG_DFL);
    if (slurm_interrupt)
        raise(slurm_interrupt);
    return succeeded;
}
