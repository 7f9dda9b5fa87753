/* The state of the library between nrt_init() and nrt_close(). */
#pragma once

#include "emulator/workspace.h"
#include "log.h"

#include <pthread.h>

/* A core executes one model at a time. */
struct core {
    alignas(64) pthread_mutex_t execution_mutex;
    uint64_t random_state[2]; /* guarded by `execution_mutex` */
};

enum runtime_state { RUNTIME_UNINITIALIZED, RUNTIME_OPEN, RUNTIME_CLOSED };

struct runtime {
    _Atomic enum runtime_state state;
    /* The remaining fields are valid once `state` has been RUNTIME_OPEN. */
    struct emulator_session *session;
    struct engine_client *client;
    size_t core_count;
    struct core cores[EMULATOR_MAX_CORE_COUNT];
};

extern struct runtime runtime;

[[nodiscard]] enum nrt_status report_runtime_not_open(const char *function);

[[nodiscard]] static inline enum nrt_status check_runtime_open(const char *function)
{
    return runtime.state == RUNTIME_OPEN ? NRT_SUCCESS : report_runtime_not_open(function);
}

/* Fails unless the runtime is open and `core_index` is a visible core. */
[[nodiscard]] enum nrt_status check_core_index(const char *function, int64_t core_index);

/* The first member of a reference-counted object that owns a part of the engine. nrt_close()
 * deletes that part, and the object stays valid until the client frees it. */
struct resource {
    atomic_size_t reference_count;
    void (*delete_contents)(struct resource *resource); /* may be called twice */
    struct resource *prev, *next;
};

/* `resource` must come from malloc(). It starts with one reference. */
void register_resource(struct resource *resource, void (*delete_contents)(struct resource *));
void retain_resource(struct resource *resource);
/* `resource` may be null. */
void release_resource(struct resource *resource);
