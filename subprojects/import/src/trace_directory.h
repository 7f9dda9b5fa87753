/* Reads the directory that torch_neuronx.trace passes to the compiler when it inlines weights. */
#pragma once

#include "hlo/ir.h"

/* Returns the graph in `directory`, with each weight parameter replaced by a constant. */
[[nodiscard]] struct hlo_module *read_trace_directory(struct nx_arena *arena, const char *directory,
                                                      struct nx_error *error);
