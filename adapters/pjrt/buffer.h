/* Buffers: the arrays, or shards of arrays, in one memory. */
#pragma once

#include "client.h"
#include "storage.h"

struct pjrt_buffer {
    struct pjrt_memory *memory; /* charged for `shape` until the buffer is deleted */
    struct hlo_shape shape;

    /* pjrt_lock_buffers() guards these fields. */
    struct pjrt_view view;   /* holds a reference; `storage` is null after deletion or donation */
    bool has_public_address; /* the caller knows the address, so `view` must not move */
    /* The last execution that took this buffer as an argument, and the last that donated it. */
    uint64_t last_use, last_donation;

    int64_t dims[];
};

/* One mutex serves all buffers, so an execution acquires its arguments atomically. */
void pjrt_lock_buffers();
void pjrt_unlock_buffers();

/* Returns a deleted buffer. The caller charges `memory` and then sets `view`. */
[[nodiscard]] struct pjrt_buffer *
pjrt_buffer_new(struct pjrt_memory *memory, const struct hlo_shape *shape, struct nx_error *error);
/* Accepts null. */
void pjrt_buffer_free(struct pjrt_buffer *buffer);
/* Replaces the view of `buffer`, and retains the new storage unless it is null. Requires the lock.
 */
void pjrt_set_buffer_view(struct pjrt_buffer *buffer, struct pjrt_view view);
/* Fails if `buffer` was deleted. Requires the lock. */
[[nodiscard]] bool pjrt_check_not_deleted(const struct pjrt_buffer *buffer, struct nx_error *error);
