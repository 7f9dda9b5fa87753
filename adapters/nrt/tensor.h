/* Tensors: named byte ranges of reference-counted storage. */
#pragma once

#include "runtime.h"

/* An allocation. Its tensor, each slice and each queued request hold a reference. */
struct storage {
    struct resource resource;
    struct engine_buffer *buffer; /* null for the client's own memory */
    char *data;                   /* null after nrt_close() */
};

struct nrt_tensor {
    atomic_size_t reference_count; /* the client's reference, and one for each set entry */
    struct storage *storage;       /* null if the tensor is empty, or the client has freed it */
    size_t offset, size;
    int core_index;
    uint64_t trace_id;
    char name[];
};

static inline bool has_memory(const struct nrt_tensor *tensor)
{
    return tensor->storage && tensor->storage->data;
}

static inline char *get_tensor_data(const struct nrt_tensor *tensor)
{
    return tensor->storage->data + tensor->offset;
}

void release_tensor(struct nrt_tensor *tensor);
/* Logs why has_memory() is false for the tensor `name`. */
[[nodiscard]] enum nrt_status report_missing_memory(const char *function, const char *name);
/* Fails unless the runtime is open and `tensor` has `size` bytes at `offset`. */
[[nodiscard]] enum nrt_status check_tensor_range(const char *function,
                                                 const struct nrt_tensor *tensor, uint64_t offset,
                                                 uint64_t size);
