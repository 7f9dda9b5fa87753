/* One compile attempt: starts `nxcc compile` in the graph's directory, and classifies its exit. */
#include "attempt.h"

#include "entries.h"
#include "graph.h"
#include "line.h"
#include "record.h"
#include "vendor/failure.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int MAX_CONSOLE_BYTES = 1 << 20;

struct nxcc_process *attempt_start(struct batch *batch, struct graph *graph)
{
    struct nxcc_host *host = batch->command->host;
    struct nx_arena *arena = nx_arena_new(batch->arena);
    struct nxcc_process *process = nullptr;
    if (batch->rejected_graph && !batch->any_compiled) {
        graph_fail(batch, graph, CAUSE_SETUP, batch->rejected_graph->signature,
                   batch->rejected_graph->message);
    } else if (!graph->entry || entry_acquire_lock(batch, arena, graph)) {
        struct nx_string_list argv = graph_get_argv(batch, arena, graph);
        host->log(host, NXCC_LOG_INFO, "batch", "Starting %s", line_quote_arguments(arena, argv));
        NX_PUSH(arena, &argv, nullptr);
        unlink(graph_get_file_path(arena, graph, GRAPH_REPORT));
        struct nxcc_tool tool = {.size = sizeof tool,
                                 .argv = argv.items,
                                 .directory = graph->directory,
                                 .environment = batch->environment,
                                 .options = NXCC_TOOL_QUIET | NXCC_TOOL_NO_INPUT,
                                 .capture_bytes = MAX_CONSOLE_BYTES,
                                 .memory_limit = batch->budget};
        process = host->start_tool(host, &tool);
        graph->attempt_count++;
    }
    nx_arena_free(arena);
    return process;
}

static const char *get_json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static bool has_exit_reason(const json_t *report, const char *exit_reason)
{
    return get_json_string(report, "ending") &&
           strcmp(get_json_string(report, "ending"), exit_reason) == 0;
}

static enum cause get_failure_cause(const struct graph *graph, const json_t *report)
{
    const json_t *may_help = json_object_get(json_object_get(report, "retry"), "may_help");
    json_int_t signal_number = json_integer_value(json_object_get(report, "signal_number"));
    if (has_exit_reason(report, "timeout") || has_exit_reason(report, "memory-limit") ||
        signal_number == SIGXCPU || signal_number == SIGXFSZ)
        return CAUSE_LIMIT; /* the same limit would be reached again */
    if (has_exit_reason(report, "killed"))
        return CAUSE_KILLED;
    if (json_is_true(may_help))
        return CAUSE_TRANSIENT;
    /* An internal error of nxcc does not show that AWS's compiler would fail on the cache entry. */
    return json_is_false(may_help) && (!graph->entry || get_json_string(report, "tool"))
               ? CAUSE_PERMANENT
               : CAUSE_SETUP;
}

/* nxcc only warns about flags that AWS's compiler may accept. Returns true if that compiler
 * rejected them too. */
static bool are_shared_flags_rejected(const struct batch *batch, struct nx_arena *arena,
                                      const struct graph *graph)
{
    struct failure_compiler_output compiler_output = {
        .errors = {(const uint8_t *)graph->message, strlen(graph->message)}};
    return !graph->entry && graph->cause == CAUSE_PERMANENT && batch->request->messages.count > 0 &&
           !batch->any_compiled && failure_classify(arena, compiler_output).kind == FAILURE_USAGE;
}

static void classify_report(struct batch *batch, struct nx_arena *arena, struct graph *graph,
                            const json_t *report)
{
    const json_t *error = json_object_get(report, "error");
    const char *code = get_json_string(error, "code"), *message = get_json_string(error, "message");
    const char *signature = get_json_string(report, "signature"),
               *signal = get_json_string(report, "signal");
    if (has_exit_reason(report, "timeout"))
        message = "the compile exceeded its --timeout";
    else if (has_exit_reason(report, "memory-limit"))
        message = "the compile exceeded its --memory-limit";
    else if (!message && signal)
        message = nx_format(arena, "the compile was ended by %s", signal);
    else if (!message)
        message = nx_format(arena, "the compile failed with status %d and no message",
                            (int)json_integer_value(json_object_get(report, "exit_status")));
    else if (code)
        message = nx_format(arena, "[%s] %s", code, message);
    graph_fail(batch, graph, get_failure_cause(graph, report), signature ? signature : message,
               message);
    if (!batch->rejected_graph && are_shared_flags_rejected(batch, arena, graph))
        batch->rejected_graph = graph;
    if (batch->rejected_graph && strcmp(graph->signature, batch->rejected_graph->signature) == 0)
        graph->cause = CAUSE_SETUP;
}

/* The compile was killed, or could not write its report, as on a full disk. */
static void classify_without_report(struct batch *batch, struct nx_arena *arena,
                                    struct graph *graph, const struct nxcc_process *process)
{
    const char *error_line = strstr(process->errors, "[ERROR] ");
    const char *message =
        error_line ? error_line + strlen("[ERROR] ")
                   : nx_format(arena, "the compile ended with status %d", process->status);
    if (process->ending == NXCC_TOOL_NOT_STARTED)
        message = nx_format(arena, "cannot start the compile: %s", strerror(-process->status));
    graph_fail(batch, graph, process->ending == NXCC_TOOL_KILLED ? CAUSE_KILLED : CAUSE_TRANSIENT,
               "the compile left no report", message);
}

static void classify_result(struct batch *batch, struct nx_arena *arena, struct graph *graph,
                            const struct nxcc_process *process)
{
    const json_t *report = record_read(arena, graph_get_file_path(arena, graph, GRAPH_REPORT));
    struct stat neff;
    graph->seconds = process->seconds;
    graph->peak_bytes = process->peak_bytes;
    if (process->ending == NXCC_TOOL_OUT_OF_MEMORY)
        graph_fail(batch, graph, CAUSE_BUDGET,
                   "the compile alone needs more than the memory budget",
                   nx_format(arena, "the compile alone exceeded the memory budget of %s",
                             nx_format_size(batch->budget).text));
    else if (process->ending == NXCC_TOOL_SUCCEEDED &&
             (stat(graph_get_neff_path(arena, graph), &neff) != 0 || neff.st_size == 0))
        graph_fail(batch, graph, CAUSE_SETUP, "no NEFF was written",
                   "the compile succeeded, but wrote no NEFF");
    else if (process->ending == NXCC_TOOL_SUCCEEDED)
        graph->status = GRAPH_COMPILED;
    else if (report && !has_exit_reason(report, "success"))
        classify_report(batch, arena, graph, report);
    else
        classify_without_report(batch, arena, graph, process);
    batch->any_compiled |= graph->status == GRAPH_COMPILED;
    const char *pass = get_json_string(json_object_get(report, "activity"), "pass");
    graph->is_cache_hit = graph->status == GRAPH_COMPILED && pass && strcmp(pass, "cache-hit") == 0;
    if (graph->is_cache_hit || (graph->status != GRAPH_COMPILED && graph->cause != CAUSE_BUDGET))
        graph->peak_bytes = 0;
}

[[nodiscard]] static bool save_console(struct nx_arena *arena, const struct graph *graph,
                                       const struct nxcc_process *process, struct nx_error *error)
{
    struct nx_output *console =
        nx_output_open(arena, graph_get_file_path(arena, graph, GRAPH_CONSOLE), error);
    return console && nx_output_write(console, process->output, process->output_size, error) &&
           nx_output_write(console, process->errors, process->errors_size, error) &&
           nx_output_commit(console, error);
}

void attempt_finish(struct batch *batch, struct graph *graph, const struct nxcc_process *process)
{
    struct nxcc_host *host = batch->command->host;
    struct nx_arena *arena = nx_arena_new(batch->arena);
    struct nx_error error;
    if (process->ending == NXCC_TOOL_CANCELLED) {
        host->log(host, NXCC_LOG_INFO, "batch", "Stopped %s at %s, to stay within the budget",
                  graph->model, nx_format_size(process->peak_bytes).text);
    } else {
        classify_result(batch, arena, graph, process);
        /* The NEFF is valid without these files; the next run only recompiles it. */
        if (!record_save(batch, arena, graph, &error) ||
            !save_console(arena, graph, process, &error))
            host->log(host, NXCC_LOG_WARNING, "batch", "%s", error.message);
    }
    if (graph->entry)
        entry_finish(batch, arena, graph, process);
    nx_arena_free(arena);
}
