/* The first two compiler stages: read and check. They are a separate library, so that commands that
 * only inspect a model do not link the executor. compiler/compiler.h declares the later stages. */
#pragma once

#include "base/activity.h"
#include "hlo/ir.h"
#include "target/target.h"

/* Reads and verifies the model at `path`: a file, "-", or a trace directory. */
[[nodiscard]] struct hlo_module *import_load_module(struct nx_arena *arena, const char *path,
                                                    const struct nx_activity *activity,
                                                    struct nx_error *error);
/* Prefixes `error` with `path`, unless it is an internal error or `path` is nullptr. Returns
 * false. */
bool import_add_error_context(struct nx_arena *arena, const char *path, struct nx_error *error);

struct import_limit {
    int64_t max_instructions;
    const char *flag; /* the flag that sets the limit, for the error message */
    const char *code;
};

/* Logs the module's instruction count, and fails if it exceeds `limit`. */
[[nodiscard]] bool import_check_size(const struct hlo_module *module, struct import_limit limit,
                                     const struct nx_activity *activity, struct nx_error *error);

/* Predicate for the findings that the user suppressed. `code` may be nullptr. */
struct import_suppression {
    bool (*is_suppressed)(const void *context, const char *code);
    const void *context;
};

/* Logs a one-line warning for each finding of the target check on a verified module; `check` prints
 * the details. Returns the number of error findings. `suppression` may be nullptr. */
size_t import_check_target(const struct hlo_module *module, const struct target_options *target,
                           const struct import_suppression *suppression,
                           const struct nx_activity *activity);
