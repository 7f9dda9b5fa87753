/* A buffer's state, which donation transfers from an input to an output. */
#pragma once

#include "client.h"

struct engine_buffer {
    struct engine_client *client;
    size_t core_index, size;
    size_t charged_bytes; /* what deleting the data credits to the core */
    void *data;           /* null once deleted */
    void *block;          /* `data`, if this buffer owns it as a block of the client's cache */
    struct engine_buffer *successor; /* during an execution: the output that replaces this input */
    alignas(max_align_t) char inline_data[];
};

/* Returns a buffer that is not charged to its core. If `borrowed_data` is not null, the buffer
 * refers to it without owning it. */
[[nodiscard]] struct engine_buffer *engine_create_uncharged_buffer(struct engine_client *client,
                                                                   size_t core_index, size_t size,
                                                                   void *borrowed_data,
                                                                   struct nx_error *error);
