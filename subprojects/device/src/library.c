/* Loads and initializes the runtime library. */
#include "internal.h"

#include <dlfcn.h>
#include <inttypes.h>

bool device_check_status(const char *function, enum nrt_status status, struct nx_error *error)
{
    return status == NRT_SUCCESS || nx_fail(error, "%s of " NRT_SONAME " returned %d (%s)",
                                            function, status, nrt_get_status_name(status));
}

[[nodiscard]] static bool resolve_functions(struct device *device, void *library,
                                            struct nx_error *error)
{
#define X(name)                                                                                    \
    device->name = dlsym(library, #name);                                                          \
    if (!device->name)                                                                             \
        return nx_fail(error, NRT_SONAME " has no function " #name);
    DEVICE_FUNCTIONS(X)
#undef X
    return true;
}

static const char *query_version(struct nx_arena *arena, void *library)
{
    typeof(nrt_get_version) *get_version = dlsym(library, "nrt_get_version");
    struct nrt_version version = {};
    if (!get_version || get_version(&version, sizeof version) != NRT_SUCCESS)
        return "unknown";
    const char *detail =
        nx_make_printable(arena, nx_strndup(arena, version.detail, sizeof version.detail));
    return nx_format(arena, "%" PRIu64 ".%" PRIu64 ".%" PRIu64 ".%" PRIu64 "%s%s", version.major,
                     version.minor, version.patch, version.maintenance, *detail ? ", " : "",
                     detail);
}

static void close_runtime(void *device)
{
    ((struct device *)device)->nrt_close();
}

struct device *device_open(struct nx_arena *arena, struct nx_error *error)
{
    /* The library is never unloaded, since it may have threads and exit handlers. */
    void *library = dlopen(NRT_SONAME, RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        nx_fail(error, "cannot load the Neuron runtime: %s", nx_make_printable(arena, dlerror()));
        nx_set_hint(error, "on a Neuron instance, install aws-neuronx-runtime-lib and add "
                           "/opt/aws/neuron/lib to LD_LIBRARY_PATH; elsewhere, `nxcc emulate` "
                           "provides a runtime for host NEFFs");
        return nullptr;
    }
    struct device *device = NX_NEW(arena, struct device, 1);
    device->arena = arena;
    if (!resolve_functions(device, library, error))
        return nullptr;
    if (!DEVICE_CALL(device, error, nrt_init, NRT_FRAMEWORK_NONE, "", "")) {
        nx_set_hint(error, "check with neuron-ls that a NeuronCore is present and unused");
        return nullptr;
    }
    nx_arena_own(arena, close_runtime, device);
    device->version = query_version(arena, library);
    return device;
}

const char *device_get_runtime_version(const struct device *device)
{
    return device->version;
}
