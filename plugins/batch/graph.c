/* A graph's files, command line and status transitions. */
#include "graph.h"

#include "line.h"

struct graph *graph_add(struct batch *batch, const char *model)
{
    struct graph *graph = NX_NEW(batch->arena, struct graph, 1);
    *graph = (struct graph){.model = model,
                            .path = line_make_absolute_path(batch->arena, model),
                            .flags = batch->flags,
                            .lock_fd = -1};
    NX_PUSH(batch->arena, &batch->graphs, graph);
    return graph;
}

const char *graph_get_file_path(struct nx_arena *arena, const struct graph *graph, const char *name)
{
    return nx_format(arena, "%s/%s", graph->directory, name);
}

const char *graph_get_neff_path(struct nx_arena *arena, const struct graph *graph)
{
    return nx_format(arena, "%s/%s.neff", graph->directory, graph->name);
}

void graph_fail(struct batch *batch, struct graph *graph, enum cause cause, const char *signature,
                const char *message)
{
    graph->status = GRAPH_FAILED;
    graph->is_cache_hit = false;
    graph->cause = cause;
    graph->signature = nx_strdup(batch->arena, signature);
    graph->message = nx_strdup(batch->arena, message);
}

void graph_skip(struct graph *graph, const char *reason)
{
    graph->status = GRAPH_SKIPPED;
    graph->message = reason;
}

void graph_reset(struct graph *graph)
{
    graph->status = GRAPH_WAITING;
    graph->cause = CAUSE_NONE;
    graph->signature = graph->message = nullptr;
}

bool graph_retry(const struct batch *batch, struct graph *graph)
{
    if ((graph->cause != CAUSE_TRANSIENT && graph->cause != CAUSE_KILLED) ||
        graph->retries >= batch->retries)
        return false;
    graph->retries++;
    graph_reset(graph);
    return true;
}

struct nx_string_list graph_get_argv(const struct batch *batch, struct nx_arena *arena,
                                     const struct graph *graph)
{
    struct nx_string_list argv = {0};
    NX_PUSH(arena, &argv, batch->command->host->program_path);
    NX_PUSH(arena, &argv, "compile");
    NX_PUSH(arena, &argv, graph->path);
    NX_PUSH(arena, &argv, "--output");
    NX_PUSH(arena, &argv, graph_get_neff_path(arena, graph));
    NX_PUSH(arena, &argv,
            nx_format(arena, "--report=%s", graph_get_file_path(arena, graph, GRAPH_REPORT)));
    line_append_arguments(arena, &argv, graph->flags);
    return argv;
}
