/* Reads a model in any supported format. The content, not the file name, determines the format. The
 * module is structurally valid; hlo_verify_module() checks its semantics. */
#pragma once

#include "base/string_list.h"
#include "hlo/ir.h"

/* `name` is used in messages. The module may point into `bytes`, which must outlive `arena`. */
[[nodiscard]] struct hlo_module *read_model_bytes(struct nx_arena *arena, struct nx_bytes bytes,
                                                  const char *name, struct nx_error *error);
/* `path` is a file, "-", or the directory that torch_neuronx.trace passes. */
[[nodiscard]] struct hlo_module *read_model_path(struct nx_arena *arena, const char *path,
                                                 struct nx_error *error);
/* Returns true if a stream that begins with `prefix` may be a model, so reading should continue. */
bool is_possible_model_prefix(struct nx_arena *arena, struct nx_bytes prefix);
/* If `path` is a trace directory, appends the files that reading it would open to `files`. */
void list_trace_files(struct nx_arena *arena, const char *path, struct nx_string_list *files);
