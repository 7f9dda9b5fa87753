/* Assigns the graphs their directories, and finds those that need a compile. */
#pragma once

#include "state.h"

/* Creates the graph's directory, named after `stem`, and registers its output files. */
[[nodiscard]] bool graph_create_directory(struct batch *batch, struct nx_arena *arena,
                                          struct graph *graph, const char *stem,
                                          struct nx_error *error);
/* Assigns each model a directory, and skips or fails those that need no compile. */
[[nodiscard]] bool graphs_plan(struct batch *batch, struct nx_string_list models,
                               struct nx_error *error);
