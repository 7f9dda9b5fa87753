#pragma once

#include "device/device.h"
#include "device/nrt_abi.h"

#define DEVICE_FUNCTIONS(X)                                                                        \
    X(nrt_init)                                                                                    \
    X(nrt_close)                                                                                   \
    X(nrt_load)                                                                                    \
    X(nrt_unload)                                                                                  \
    X(nrt_get_model_tensor_info)                                                                   \
    X(nrt_free_model_tensor_info)                                                                  \
    X(nrt_tensor_allocate)                                                                         \
    X(nrt_tensor_free)                                                                             \
    X(nrt_tensor_read)                                                                             \
    X(nrt_tensor_write)                                                                            \
    X(nrt_allocate_tensor_set)                                                                     \
    X(nrt_destroy_tensor_set)                                                                      \
    X(nrt_add_tensor_to_tensor_set)                                                                \
    X(nrt_execute)

struct device {
    struct nx_arena *arena;
    const char *version;
#define X(name) typeof(name) *(name);
    DEVICE_FUNCTIONS(X)
#undef X
};

/* Fails unless `status`, which `function` returned, is NRT_SUCCESS. */
[[nodiscard]] bool device_check_status(const char *function, enum nrt_status status,
                                       struct nx_error *error);
#define DEVICE_CALL(device, error, function, ...)                                                  \
    device_check_status(#function, (device)->function(__VA_ARGS__), error)

[[nodiscard]] bool device_build_signature(struct nx_arena *arena, struct nx_bytes neff,
                                          const struct nrt_tensor_info_array *infos,
                                          struct hlo_signature *signature, struct nx_error *error);
