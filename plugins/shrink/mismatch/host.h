/* Evaluates modules on the host, as the reference for the device. */
#pragma once

#include "engine/engine.h"
#include "subgraph.h"

enum host_precision {
    PRECISION_AS_FLAGS, /* the user's flags */
    PRECISION_UNCAST,
    PRECISION_BF16, /* every operation is cast */
    PRECISION_COUNT,
};

struct host {
    struct engine_client *client;
    struct engine_options *options[PRECISION_COUNT];
};

/* A computation as a module, and real values of its inputs. */
struct scope {
    const struct hlo_module *module;
    const void *const *inputs;
    const char *description; /* such as "iteration 3 of while.7"; null for the model's entry */
};

/* `arena` owns all that these functions return. */
[[nodiscard]] bool host_open(struct nx_arena *arena, struct nx_string_list flags, struct host *host,
                             struct nx_error *error);
[[nodiscard]] const struct engine_executable *
host_compile(struct nx_arena *arena, const struct host *host, const struct hlo_module *module,
             enum host_precision precision, struct nx_error *error);
/* Returns the outputs. */
[[nodiscard]] void **host_execute(struct nx_arena *arena,
                                  const struct engine_executable *executable,
                                  const void *const *inputs, struct nx_error *error);
/* Returns the data of each of `values`, which belong to the module of `scope`. */
[[nodiscard]] const void **host_compute_values(struct nx_arena *arena, const struct host *host,
                                               const struct scope *scope, struct values values,
                                               struct nx_error *error);
