/* How the parameters and outputs of a program are distributed over its devices. The engine executes
 * the program on global arrays, whereas PJRT passes one shard for each device. */
#pragma once

#include "client.h"

struct pjrt_shard {
    size_t offset;   /* of its first element in the global array, in bytes */
    bool is_replica; /* a device with a lower index holds the same values */
    /* The array is unreduced, and this shard is a term other than the first of its tile's sum. */
    bool is_addend;
};

/* A parameter or an output. */
struct pjrt_array {
    bool is_donated; /* for a parameter */
    enum pjrt_memory_kind memory_kind;
    const struct hlo_shape *global_shape, *shard_shape;
    const struct pjrt_shard *shards; /* by device */
};

struct pjrt_arrays {
    struct pjrt_array *items;
    size_t count;
    /* By array: a serialized OpSharding. Both have one more entry, which is empty. */
    const uint8_t **shardings;
    size_t *sharding_sizes;
    const char **layouts;
};

struct pjrt_signature {
    struct pjrt_arrays parameters, outputs;
};

/* The result lives in `arena`, and does not refer to `module`. `program` is its compiled form,
 * without tokens. */
[[nodiscard]] bool pjrt_build_signature(struct nx_arena *arena, const struct hlo_module *module,
                                        const struct engine_program *program, size_t device_count,
                                        struct pjrt_signature *signature, struct nx_error *error);
