/* The client, with a device for each visible core. A process has one client, which is never freed,
 * so the other objects can outlive PJRT_Client_Destroy. */
#pragma once

#include "emulator/session.h"
#include "functions.h"

enum pjrt_memory_kind {
    PJRT_DEVICE_MEMORY,
    PJRT_PINNED_HOST_MEMORY,
    PJRT_UNPINNED_HOST_MEMORY,
    PJRT_MEMORY_KIND_COUNT
};

extern const char *const pjrt_memory_kind_names[PJRT_MEMORY_KIND_COUNT];

struct pjrt_memory {
    const void *function_table; /* null: the caller then uses the slots of the API */
    struct pjrt_device *device;
    enum pjrt_memory_kind kind;
    size_t core_index; /* the core that is charged; ENGINE_NO_CORE for host memory */
    const char *name;
};

struct pjrt_device {
    struct pjrt_client *client;
    size_t core_index; /* also the device id */
    const char *name;
    struct pjrt_memory **memories; /* by kind */
};

struct pjrt_client {
    struct emulator_session *session;
    struct engine_client *engine;
    const char *device_kind;
    size_t device_count;
    struct pjrt_device **devices;
    struct pjrt_memory **memories; /* by device, then kind */
};

[[nodiscard]] struct pjrt_device *pjrt_get_device(const struct pjrt_client *client, int64_t id,
                                                  struct nx_error *error);
/* Calls engine_charge_core(), and publishes the new peak. */
[[nodiscard]] bool pjrt_charge_memory(const struct pjrt_memory *memory, uint64_t bytes,
                                      struct nx_error *error);
void pjrt_credit_memory(const struct pjrt_memory *memory, uint64_t bytes);
