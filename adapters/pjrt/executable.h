/* One reference-counted object serves as PJRT's executable and as its loaded executable. */
#pragma once

#include "signature.h"

struct pjrt_logical_id {
    int32_t replica, partition;
};

struct pjrt_executable {
    struct nx_arena *arena;
    atomic_size_t reference_count;
    atomic_bool is_deleted;
    struct pjrt_client *client;
    struct engine_executable *engine_executable;
    struct pjrt_signature signature;
    bool has_callbacks;

    size_t device_count;
    struct pjrt_device **devices; /* by partition */
    struct pjrt_logical_id *logical_ids;
    struct nx_bytes device_assignment;

    /* The arguments of the compile. They are also the serialized form. */
    struct nx_bytes code, options;
    const char *name, *fingerprint;

    /* By output, in the forms that PJRT's getters return. */
    int32_t *output_types;
    const char **output_memory_kinds;
    size_t *output_memory_kind_sizes, *output_ranks;
    int64_t *output_dims; /* concatenated */

    struct pjrt_named_value *_Atomic cost_properties; /* from malloc(); null until requested */
};

/* Returns a verified module, which refers to the executable's `code`. */
[[nodiscard]] struct hlo_module *pjrt_import_module(struct nx_arena *arena,
                                                    const struct pjrt_executable *executable,
                                                    struct nx_error *error);
/* Fails if the caller's struct lacks a field. */
[[nodiscard]] bool pjrt_check_program_size(const struct pjrt_program *program,
                                           struct nx_error *error);
/* Returns the memory that each device is charged for intermediate values during an execution. */
uint64_t pjrt_get_temporary_bytes(const struct pjrt_executable *executable);
