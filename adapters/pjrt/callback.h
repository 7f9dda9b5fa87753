/* Forwards a program's host callbacks (hlo/callback.h) to python/jax_plugins/nxcc_emulate.py. */
#pragma once

#include "engine/engine.h"

/* An array in a callback, dense and row-major. The Python module declares the same struct. */
struct pjrt_callback_array {
    void *data;
    size_t size; /* in bytes */
};

/* Calls the Python function `callback_id`. `arrays` has its operands and then its results.
 * On failure, returns false and writes a string of fewer than `capacity` bytes to
 * `message`.
 */
typedef bool pjrt_callback_handler(uint64_t callback_id, const struct pjrt_callback_array *arrays,
                                   size_t array_count, char *message, size_t capacity);

[[gnu::visibility("default")]] void nxcc_pjrt_set_callback_handler(pjrt_callback_handler *handler);

struct pjrt_callback_state {
    struct rt_callback_handler handler;
    atomic_bool has_failed; /* also the execution's cancel flag */
    struct nx_error error;
};

/* Initializes `state`, and makes an execution with `options` use it. */
void pjrt_enable_callbacks(struct pjrt_callback_state *state,
                           struct engine_execute_options *options);
