/* The host memory behind buffers. The shards of an array, and copies on other cores, are views of
 * one reference-counted storage, so passing an output to the next execution copies nothing. Each
 * buffer is charged to its core as if it had its own memory. */
#pragma once

#include "engine/engine.h"

/* A dense, row-major array. It is immutable while it has more than one reference. */
struct pjrt_storage {
    atomic_size_t reference_count;
    struct engine_buffer *data; /* charged to no core */
    int64_t byte_strides[];
};

/* A box of a storage's elements. The user of a view knows its dimensions. */
struct pjrt_view {
    struct pjrt_storage *storage;
    size_t offset; /* of the first element, in bytes */
};

/* Returns a storage with one reference. Its `data` is null, for the caller to set. */
[[nodiscard]] struct pjrt_storage *pjrt_storage_new(const struct hlo_shape *shape,
                                                    struct nx_error *error);
/* Like pjrt_storage_new(), with uninitialized data. */
[[nodiscard]] struct pjrt_storage *pjrt_allocate_storage(struct engine_client *engine,
                                                         const struct hlo_shape *shape,
                                                         struct nx_error *error);
/* Returns `storage`. */
struct pjrt_storage *pjrt_retain_storage(struct pjrt_storage *storage);
/* Accepts null. */
void pjrt_release_storage(struct pjrt_storage *storage);

void pjrt_compute_byte_strides(const struct hlo_shape *shape, int64_t *byte_strides);
/* Returns true if `storage` has the size and the strides of `shape`. The ranks must be equal. */
bool pjrt_storage_has_shape(const struct pjrt_storage *storage, const struct hlo_shape *shape);

/* Elements at any strides, which may be zero or negative. */
struct pjrt_strided_array {
    char *data;
    const int64_t *byte_strides;
};

struct pjrt_strided_array pjrt_get_view_array(struct pjrt_view view);
void pjrt_copy_elements(struct pjrt_strided_array destination, struct pjrt_strided_array source,
                        const struct hlo_shape *shape);
void pjrt_add_elements(struct pjrt_strided_array destination, struct pjrt_strided_array source,
                       const struct hlo_shape *shape);
