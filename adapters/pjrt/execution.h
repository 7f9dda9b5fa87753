/* One call of PJRT_LoadedExecutable_Execute. */
#pragma once

#include "buffer.h"
#include "executable.h"

struct pjrt_execution {
    const struct pjrt_execute_args *args;
    const struct pjrt_executable *executable;
    struct pjrt_device *const *devices;
    bool *is_donated; /* by parameter */
    /* By parameter and by output: a reference to the global array. */
    struct pjrt_storage **inputs, **results;
    /* By device: the part of its memory account that belongs to this execution. */
    uint64_t *charged_bytes;
    struct nx_error *error;
};

/* Validates the arguments, charges the devices for the outputs and the intermediate values, fills
 * `inputs`, and deletes the donated arguments. After a failure, no argument is deleted. */
[[nodiscard]] bool pjrt_acquire_arguments(struct pjrt_execution *execution);
