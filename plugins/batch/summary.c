/* Output of `batch`: a line for each graph, the progress line, and the summary as text or JSON. */
#include "summary.h"

#include "base/clock.h"
#include "base/json.h"
#include "base/map.h"
#include "base/number.h"
#include "line.h"
#include "support/print.h"

#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

constexpr int JSON_VERSION = 1;
constexpr int MAX_PRINTED_MODELS = 5;

const char *const status_names[] = {"waiting", "compiled", "skipped", "failed"};
const char *const cause_names[CAUSE_COUNT] = {nullptr,  "permanent", "transient", "killed",
                                              "budget", "limit",     "cancelled", "setup"};

/* The graphs that failed with one signature. */
struct group {
    NX_LIST(const struct graph *) graphs;
    const struct graph *smallest;
};

struct groups {
    struct group **items;
    size_t count, capacity;
};

static const char *get_first_line(struct nx_arena *arena, const char *text)
{
    return nx_make_printable(arena, nx_strndup(arena, text, strcspn(text, "\n")));
}

void summary_record_result(struct batch *batch, const struct graph *graph)
{
    batch->finished_count++;
    if (batch->json || (graph->status == GRAPH_SKIPPED && !graph->attempt_count))
        return;
    struct nx_arena *arena = nx_arena_new(batch->arena);
    struct nx_text *line = &batch->pending_output;
    nx_text_printf(line, "%-8s  %s", graph->is_cache_hit ? "cached" : status_names[graph->status],
                   nx_make_printable(arena, graph->model));
    if (graph->status == GRAPH_COMPILED)
        nx_text_printf(line, " -> %s  %.1f s", nx_make_printable(arena, graph->output),
                       graph->seconds);
    else
        nx_text_printf(line, ": %s", get_first_line(arena, graph->message));
    if (graph->status == GRAPH_COMPILED && graph->peak_bytes)
        nx_text_printf(line, ", %s", nx_format_size(graph->peak_bytes).text);
    if (graph->attempt_count > 1)
        nx_text_printf(line, " (%u attempts)", graph->attempt_count);
    nx_text_add(line, "\n");
    nx_arena_free(arena);
}

/* Never blocks: a full pipe or a stopped terminal would suspend the memory monitoring. */
static void write_pending_output(struct batch *batch)
{
    struct nxcc_host *host = batch->command->host;
    struct pollfd output = {.fd = STDOUT_FILENO, .events = POLLOUT};
    while (batch->written_bytes < batch->pending_output.size && poll(&output, 1, 0) > 0) {
        if (isatty(STDOUT_FILENO))
            host->activity(host, NXCC_ACTIVITY_JOB, nullptr, nullptr);
        size_t size = NX_MIN(batch->pending_output.size - batch->written_bytes, PIPE_BUF);
        fwrite(batch->pending_output.data + batch->written_bytes, 1, size, stdout);
        fflush(stdout);
        batch->written_bytes += size;
    }
}

void summary_update_progress(struct batch *batch, size_t running_count, const char *memory)
{
    struct nxcc_host *host = batch->command->host;
    char line[200];
    write_pending_output(batch);
    snprintf(line, sizeof line, "%zu done, %zu running, %zu queued, %s", batch->finished_count,
             running_count, batch->graphs.count - batch->finished_count - running_count, memory);
    host->activity(host, NXCC_ACTIVITY_JOB, line, nullptr);
}

static const struct graph *resolve_duplicate(const struct graph *graph)
{
    return graph->duplicate_of ? graph->duplicate_of : graph;
}

static struct groups group_failures(const struct batch *batch)
{
    struct groups groups = {0};
    struct nx_map *groups_by_signature = nx_map_new(batch->arena);
    for (size_t i = 0; i < batch->graphs.count; i++) {
        const struct graph *graph = batch->graphs.items[i];
        if (graph->status != GRAPH_FAILED)
            continue;
        void **slot =
            nx_map_get_slot(groups_by_signature, graph->signature, strlen(graph->signature));
        if (!*slot) {
            *slot = NX_NEW(batch->arena, struct group, 1);
            NX_PUSH(batch->arena, &groups, *slot);
        }
        struct group *group = *slot;
        NX_PUSH(batch->arena, &group->graphs, graph);
        if (!group->smallest || graph->size < group->smallest->size)
            group->smallest = graph;
    }
    return groups;
}

static const char *get_display_directory(const struct batch *batch, const struct graph *graph)
{
    return batch->output_dir && graph->name && graph->attempt_count
               ? nx_format(batch->arena, "%s/%s", batch->output_dir, graph->name)
               : nullptr;
}

/* Returns NULL unless the failure is permanent, since only then can shrinking reproduce it. */
static const char *format_shrink_command(const struct batch *batch, const struct graph *graph)
{
    if (graph->cause != CAUSE_PERMANENT)
        return nullptr;
    struct nx_arena *arena = batch->arena;
    const char *directory = get_display_directory(batch, graph);
    const char *output_path = directory ? nx_format(arena, "%s/small.pb", directory)
                                        : nx_format(arena, "small-%s.pb", graph->name);
    const char *leading[] = {
        batch->command->host->program_name, "shrink", graph->model, "-o", output_path, "--"};
    struct nx_string_list arguments = {0}, flags = graph->entry ? graph->flags : batch->user_flags;
    for (size_t i = 0; i < NX_COUNT(leading); i++)
        NX_PUSH(arena, &arguments, leading[i]);
    for (size_t i = 0; i < flags.count; i++)
        NX_PUSH(arena, &arguments, flags.items[i]);
    return line_quote_arguments(arena, arguments);
}

static void print_group(const struct batch *batch, const struct group *group)
{
    struct nx_arena *arena = batch->arena;
    const struct graph *example = group->smallest;
    printf("\n%zu failed: %s\n", group->graphs.count, nx_make_printable(arena, example->signature));
    for (size_t i = 0; i < group->graphs.count && i < MAX_PRINTED_MODELS; i++)
        printf("  %-9s%s\n",
               i ? "" : "models:", nx_make_printable(arena, group->graphs.items[i]->model));
    if (group->graphs.count > MAX_PRINTED_MODELS)
        printf("           and %zu more\n", group->graphs.count - MAX_PRINTED_MODELS);
    const char *directory = get_display_directory(batch, example),
               *shrink = format_shrink_command(batch, example);
    if (directory)
        printf("  logs:    %s\n", nx_make_printable(arena, directory));
    if (shrink)
        printf("  next:    %s\n", nx_make_printable(arena, shrink));
    else if (example->cause == CAUSE_BUDGET)
        puts("  next:    raise --memory-budget, or use a machine with more memory");
    else if (example->cause != CAUSE_LIMIT && example->cause != CAUSE_SETUP)
        puts("  next:    the same command again tries only what is missing");
}

/* Prints the number of skipped graphs for each reason. */
static void print_skips(const struct batch *batch)
{
    NX_LIST(const char *) reasons = {0};
    struct nx_map *counts = nx_map_new(batch->arena);
    for (size_t i = 0; i < batch->graphs.count; i++) {
        const struct graph *graph = resolve_duplicate(batch->graphs.items[i]);
        if (graph->status != GRAPH_SKIPPED)
            continue;
        void **slot = nx_map_get_slot(counts, graph->message, strlen(graph->message));
        if (!*slot) {
            *slot = NX_NEW(batch->arena, size_t, 1);
            NX_PUSH(batch->arena, &reasons, graph->message);
        }
        ++*(size_t *)*slot;
    }
    for (size_t i = 0; i < reasons.count; i++) {
        const size_t *count = nx_map_get(counts, reasons.items[i], strlen(reasons.items[i]));
        printf("%zu skipped: %s\n", *count, nx_make_printable(batch->arena, reasons.items[i]));
    }
}

static json_t *result_to_json(const struct batch *batch, const struct graph *occurrence)
{
    struct nx_arena *arena = batch->arena;
    const struct graph *graph = resolve_duplicate(occurrence);
    bool has_output = graph->status != GRAPH_FAILED;
    return json_pack("{s:o, s:o, s:s, s:b, s:o, s:i, s:s?, s:o, s:o, s:f, s:o}", "model",
                     nx_string_to_json(arena, occurrence->model), "output",
                     nx_string_to_json(arena, has_output ? graph->output : nullptr), "status",
                     status_names[graph->status], "cached", graph->is_cache_hit, "signature",
                     nx_string_to_json(arena, graph->signature), "tries", (int)graph->attempt_count,
                     "cause", cause_names[graph->cause], "message",
                     nx_string_to_json(arena, graph->message), "directory",
                     nx_string_to_json(arena, get_display_directory(batch, graph)), "seconds",
                     graph->seconds, "peak_bytes",
                     graph->peak_bytes ? json_integer((json_int_t)graph->peak_bytes) : json_null());
}

static json_t *summary_to_json(const struct batch *batch, struct groups groups, double seconds)
{
    struct nx_arena *arena = batch->arena;
    json_t *results = json_array(), *failures = json_array();
    for (size_t i = 0; i < batch->graphs.count; i++)
        json_array_append_new(results, result_to_json(batch, batch->graphs.items[i]));
    for (size_t i = 0; i < groups.count; i++) {
        const struct group *group = groups.items[i];
        json_t *models = json_array();
        for (size_t j = 0; j < group->graphs.count; j++)
            json_array_append_new(models, nx_string_to_json(arena, group->graphs.items[j]->model));
        json_array_append_new(
            failures,
            json_pack("{s:o, s:o, s:o}", "signature",
                      nx_string_to_json(arena, group->smallest->signature), "models", models,
                      "shrink",
                      nx_string_to_json(arena, format_shrink_command(batch, group->smallest))));
    }
    return json_pack("{s:i, s:o, s:o, s:f}", "version", JSON_VERSION, "results", results,
                     "failures", failures, "seconds", seconds);
}

bool summary_print(struct batch *batch, struct nx_error *error)
{
    struct nxcc_host *host = batch->command->host;
    size_t counts[NX_COUNT(status_names)] = {0}, hit_count = 0;
    for (size_t i = 0; i < batch->graphs.count; i++) {
        const struct graph *graph = resolve_duplicate(batch->graphs.items[i]);
        counts[graph->status]++;
        hit_count += graph->is_cache_hit;
    }
    struct groups groups = group_failures(batch);
    double seconds =
        (double)(nx_get_monotonic_ns() - batch->start_nanoseconds) / NX_NANOSECONDS_PER_SECOND;
    host->activity(host, NXCC_ACTIVITY_JOB, nullptr, nullptr);
    if (batch->json) {
        if (!print_json_report(summary_to_json(batch, groups, seconds), error))
            return false;
    } else {
        fputs(batch->pending_output.data + batch->written_bytes, stdout);
        print_skips(batch);
        for (size_t i = 0; i < groups.count; i++)
            print_group(batch, groups.items[i]);
        printf("%s%zu compiled%s, %zu skipped, %zu failed, in %.1f s\n", groups.count ? "\n" : "",
               counts[GRAPH_COMPILED],
               hit_count ? nx_format(batch->arena, " (%zu from the cache)", hit_count) : "",
               counts[GRAPH_SKIPPED], counts[GRAPH_FAILED], seconds);
        if (!flush_standard_output(error))
            return false;
    }
    return !counts[GRAPH_FAILED] ||
           nx_fail(error, "%zu of %zu graphs failed", counts[GRAPH_FAILED], batch->graphs.count);
}
