/* Executions that may crash or hang. Each runs in a child process, with a timeout. */
#pragma once

#include "host.h"

struct isolated_execution {
    const struct hlo_signature *signature;
    const void *const *inputs;
    double timeout_seconds;
};

/* Initializes the Neuron runtime, and returns its version. */
[[nodiscard]] const char *query_runtime_version(struct nx_arena *arena, struct nx_error *error);
/* Both return the outputs, which `arena` owns. */
[[nodiscard]] void **execute_on_device(struct nx_arena *arena,
                                       const struct isolated_execution *execution,
                                       const char *neff_path, struct nx_error *error);
[[nodiscard]] void **execute_on_host(struct nx_arena *arena,
                                     const struct isolated_execution *execution,
                                     const struct engine_executable *executable,
                                     struct nx_error *error);
