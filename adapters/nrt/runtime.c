/* Initialization, shutdown and fork(). */
#include "runtime.h"

#include "queue.h"
#include "trace.h"

#include <inttypes.h>
#include <stdlib.h>
#include <utlist.h>

struct runtime runtime;

/* Serializes nrt_init() and nrt_close(). It is locked before any other mutex. */
static pthread_mutex_t state_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t resource_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct resource *resources;

enum nrt_status report_runtime_not_open(const char *function)
{
    if (runtime.state == RUNTIME_UNINITIALIZED)
        return log_failure(function, NRT_UNINITIALIZED, "nrt_init() has not been called");
    return log_failure(function, NRT_CLOSED, "nrt_close() has been called; call nrt_init() again");
}

enum nrt_status check_core_index(const char *function, int64_t core_index)
{
    RETURN_IF_ERROR(check_runtime_open(function));
    if (core_index >= 0 && (uint64_t)core_index < runtime.core_count)
        return NRT_SUCCESS;
    return log_failure(function, NRT_INVALID,
                       "the core index is %" PRId64 ", but the visible cores are 0 to %zu",
                       core_index, runtime.core_count - 1);
}

/* ---- Resources ---- */

void register_resource(struct resource *resource, void (*delete_contents)(struct resource *))
{
    *resource = (struct resource){.reference_count = 1, .delete_contents = delete_contents};
    pthread_mutex_lock(&resource_mutex);
    DL_APPEND(resources, resource);
    pthread_mutex_unlock(&resource_mutex);
}

void retain_resource(struct resource *resource)
{
    resource->reference_count++;
}

void release_resource(struct resource *resource)
{
    if (!resource || --resource->reference_count > 0)
        return;
    pthread_mutex_lock(&resource_mutex);
    DL_DELETE(resources, resource);
    pthread_mutex_unlock(&resource_mutex);
    resource->delete_contents(resource);
    free(resource);
}

static void delete_resource_contents(void)
{
    pthread_mutex_lock(&resource_mutex);
    for (struct resource *resource = resources; resource; resource = resource->next)
        resource->delete_contents(resource);
    pthread_mutex_unlock(&resource_mutex);
}

/* ---- fork() ---- */

static void lock_before_fork(void)
{
    lock_queues();
    lock_trace();
    pthread_mutex_lock(&resource_mutex);
}

static void unlock_after_fork(void)
{
    pthread_mutex_unlock(&resource_mutex);
    unlock_trace();
    unlock_queues();
}

/* fork() does not wait for executions, so a thread that the child lacks may hold these mutexes. */
static void reset_child_after_fork(void)
{
    pthread_mutex_init(&state_mutex, nullptr);
    for (size_t i = 0; i < runtime.core_count; i++)
        pthread_mutex_init(&runtime.cores[i].execution_mutex, nullptr);
    abandon_queued_requests();
    unlock_after_fork();
}

/* ---- Entry points ---- */

[[nodiscard]] static enum nrt_status open_runtime(const char *function)
{
    struct nx_error error;
    struct emulator_session *session = emulator_refresh_session(&error);
    if (!session)
        return log_engine_error(function, NRT_INVALID, &error);
    size_t core_count = emulator_get_topology(session)->core_count;
    if (runtime.state == RUNTIME_UNINITIALIZED &&
        pthread_atfork(lock_before_fork, unlock_after_fork, reset_child_after_fork) != 0)
        return report_out_of_memory(function);
    runtime.session = session;
    runtime.client = emulator_get_client(session);
    runtime.core_count = core_count;
    /* The high word of the counter gives each core its own random stream. */
    for (size_t i = 0; i < core_count; i++)
        runtime.cores[i] = (struct core){PTHREAD_MUTEX_INITIALIZER, .random_state = {0, i}};
    runtime.state = RUNTIME_OPEN;
    return NRT_SUCCESS;
}

enum nrt_status nrt_init(int, const char *, const char *)
{
    pthread_mutex_lock(&state_mutex);
    enum nrt_status status = runtime.state == RUNTIME_OPEN ? NRT_SUCCESS : open_runtime(__func__);
    pthread_mutex_unlock(&state_mutex);
    return status;
}

void nrt_close(void)
{
    pthread_mutex_lock(&state_mutex);
    if (runtime.state == RUNTIME_OPEN) {
        runtime.state = RUNTIME_CLOSED;
        drain_queues();
        (void)nrt_sys_trace_stop();
        delete_resource_contents();
        engine_trim_cache(runtime.client);
    }
    pthread_mutex_unlock(&state_mutex);
}
