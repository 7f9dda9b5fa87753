/* A graph's files, command line and status transitions. */
#pragma once

#include "state.h"

#define GRAPH_CONSOLE "console.txt"
#define GRAPH_REPORT "report.json"
#define GRAPH_RECORD "batch.json"

/* Indexes in the result of graph_get_argv(), and so in a report's `argv`. */
constexpr int ARGV_MODEL_INDEX = 2;
constexpr int ARGV_OUTPUT_INDEX = 4;

struct graph *graph_add(struct batch *batch, const char *model);
/* The command line of the graph's compile. */
struct nx_string_list graph_get_argv(const struct batch *batch, struct nx_arena *arena,
                                     const struct graph *graph);
const char *graph_get_file_path(struct nx_arena *arena, const struct graph *graph,
                                const char *name);
const char *graph_get_neff_path(struct nx_arena *arena, const struct graph *graph);
/* Marks `graph` as failed. `signature` and `message` are copied. */
void graph_fail(struct batch *batch, struct graph *graph, enum cause cause, const char *signature,
                const char *message);
void graph_skip(struct graph *graph, const char *reason);
/* Resets a failed graph to GRAPH_WAITING. */
void graph_reset(struct graph *graph);
/* If the failure is transient and retries remain, resets `graph` and returns true. */
bool graph_retry(const struct batch *batch, struct graph *graph);
