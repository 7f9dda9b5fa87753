/* Loaded models. */
#pragma once

#include "tensor_set.h"

/* An input or output of a model. */
struct io_slot {
    struct tensor_key key;
    size_t size;
    uintptr_t alignment_mask; /* the low bits that are clear in an aligned address */
};

struct nrt_model {
    struct resource resource;
    struct engine_executable *executable; /* null after nrt_close() */
    size_t core_index;
    bool has_intermediate_values; /* an execution then charges the core for them */
    size_t input_count, slot_count;
    struct io_slot slots[]; /* the inputs, then the outputs */
};

[[nodiscard]] enum nrt_status report_invalid_model(const char *function,
                                                   const struct nrt_model *model);

/* Fails unless the runtime is open and `model` is loaded. */
[[nodiscard]] static inline enum nrt_status check_model(const char *function,
                                                        const struct nrt_model *model)
{
    RETURN_IF_ERROR(check_runtime_open(function));
    return model && model->executable ? NRT_SUCCESS : report_invalid_model(function, model);
}
