#include "client.h"

#include <inttypes.h>
#include <pthread.h>

const char *const pjrt_memory_kind_names[PJRT_MEMORY_KIND_COUNT] = {"device", "pinned_host",
                                                                    "unpinned_host"};

static struct pjrt_device *create_device(struct nx_arena *arena, struct pjrt_client *client,
                                         size_t core_index)
{
    struct pjrt_device *device = NX_NEW(arena, struct pjrt_device, 1);
    *device = (struct pjrt_device){
        .client = client,
        .core_index = core_index,
        .name = nx_format(arena, "NeuronCore(id=%zu, process_index=0, local_id=%zu)", core_index,
                          core_index),
        .memories = client->memories + core_index * PJRT_MEMORY_KIND_COUNT,
    };
    for (enum pjrt_memory_kind kind = 0; kind < PJRT_MEMORY_KIND_COUNT; kind++) {
        device->memories[kind] = NX_NEW(arena, struct pjrt_memory, 1);
        *device->memories[kind] = (struct pjrt_memory){
            .device = device,
            .kind = kind,
            .core_index = kind == PJRT_DEVICE_MEMORY ? core_index : ENGINE_NO_CORE,
            .name = nx_format(arena, "NeuronMemory(device=%zu, kind=%s)", core_index,
                              pjrt_memory_kind_names[kind]),
        };
    }
    return device;
}

[[nodiscard]] static bool create_client(struct nx_arena *arena, void *result,
                                        struct nx_error *error)
{
    struct pjrt_client *client = NX_NEW(arena, struct pjrt_client, 1);
    client->session = emulator_get_session(error);
    if (!client->session)
        return false;
    const struct emulator_topology *topology = emulator_get_topology(client->session);
    client->engine = emulator_get_client(client->session);
    client->device_kind =
        nx_format(arena, "NC_v%d%s", topology->target.generation, topology->lnc > 1 ? "d" : "");
    client->device_count = topology->core_count;
    client->devices = NX_NEW(arena, struct pjrt_device *, client->device_count);
    client->memories =
        NX_NEW(arena, struct pjrt_memory *, client->device_count * PJRT_MEMORY_KIND_COUNT);
    for (size_t i = 0; i < client->device_count; i++)
        client->devices[i] = create_device(arena, client, i);
    *(struct pjrt_client **)result = client;
    return true;
}

bool pjrt_create_client(struct pjrt_create_client_args *args, struct nx_error *error)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static struct nx_arena *arena;
    static struct pjrt_client *client;
    pthread_mutex_lock(&mutex);
    if (!arena)
        arena = nx_guard_and_retain(create_client, (void *)&client, error);
    args->client = client;
    pthread_mutex_unlock(&mutex);
    return args->client != nullptr;
}

bool pjrt_get_client_devices(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_list(args, args->self.client->devices, args->self.client->device_count);
}

bool pjrt_get_client_memories(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_list(args, args->self.client->memories,
                         args->self.client->device_count * PJRT_MEMORY_KIND_COUNT);
}

struct pjrt_device *pjrt_get_device(const struct pjrt_client *client, int64_t id,
                                    struct nx_error *error)
{
    if ((uint64_t)id < client->device_count)
        return client->devices[id];
    nx_fail(error, "device id %" PRId64 " is out of range: the device count is %zu", id,
            client->device_count);
    nx_set_hint(error, "pass a larger --cores to nxcc emulate");
    return nullptr;
}

bool pjrt_find_device(struct pjrt_lookup_args *args, struct nx_error *error)
{
    args->device = pjrt_get_device(args->self.client, args->id, error);
    return args->device != nullptr;
}

static int32_t get_hardware_id(const struct pjrt_device *device)
{
    return (int32_t)emulator_get_topology(device->client->session)->core_ids[device->core_index];
}

bool pjrt_find_device_by_hardware_id(struct pjrt_lookup_args *args, struct nx_error *error)
{
    const struct pjrt_client *client = args->self.client;
    for (size_t i = 0; i < client->device_count; i++) {
        args->device = client->devices[i];
        if (get_hardware_id(args->device) == args->id)
            return true;
    }
    return nx_fail(error, "no visible core has the id %d", args->id);
}

bool pjrt_get_default_assignment(struct pjrt_default_assignment_args *args, struct nx_error *error)
{
    int64_t count = (int64_t)args->replica_count * args->partition_count;
    if (!pjrt_get_device(args->client, count - 1, error))
        return false;
    if (args->capacity < (size_t)count)
        return nx_fail(error, "default_assignment_size is %zu, expected at least %" PRId64,
                       args->capacity, count);
    for (int32_t i = 0; i < count; i++)
        args->device_ids[i] = i;
    return true;
}

/* ---- Devices ---- */

bool pjrt_get_device_description(struct pjrt_pointer_args *args, struct nx_error *)
{
    args->value = args->self.device;
    return true;
}

bool pjrt_get_device_id(struct pjrt_int_args *args, struct nx_error *)
{
    args->value = (int32_t)args->self.device->core_index;
    return true;
}

bool pjrt_get_hardware_id(struct pjrt_int_args *args, struct nx_error *)
{
    args->value = get_hardware_id(args->self.device);
    return true;
}

bool pjrt_get_device_kind(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, args->self.device->client->device_kind);
}

bool pjrt_get_device_name(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, args->self.device->name);
}

bool pjrt_get_device_memories(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_list(args, args->self.device->memories, PJRT_MEMORY_KIND_COUNT);
}

bool pjrt_get_default_memory(struct pjrt_pointer_args *args, struct nx_error *)
{
    args->value = args->self.device->memories[PJRT_DEVICE_MEMORY];
    return true;
}

bool pjrt_get_memory_stats(struct pjrt_memory_stats_args *args, struct nx_error *)
{
    struct engine_memory_stats stats =
        engine_get_memory_stats(args->device->client->engine, args->device->core_index);
    *args = (struct pjrt_memory_stats_args){
        .header = args->header,
        .device = args->device,
        .in_use_bytes = (int64_t)stats.in_use_bytes,
        .peak_bytes = {(int64_t)stats.peak_bytes, true},
        .limit_bytes = {(int64_t)stats.limit_bytes, true},
    };
    return true;
}

/* ---- Memories ---- */

bool pjrt_charge_memory(const struct pjrt_memory *memory, uint64_t bytes, struct nx_error *error)
{
    struct pjrt_client *client = memory->device->client;
    if (!engine_charge_core(client->engine, memory->core_index, bytes, error))
        return false;
    emulator_publish_peak_memory(client->session);
    return true;
}

void pjrt_credit_memory(const struct pjrt_memory *memory, uint64_t bytes)
{
    engine_credit_core(memory->device->client->engine, memory->core_index, bytes);
}

bool pjrt_get_memory_id(struct pjrt_int_args *args, struct nx_error *)
{
    const struct pjrt_memory *memory = args->self.memory;
    args->value = (int32_t)(memory->device->core_index * PJRT_MEMORY_KIND_COUNT + memory->kind);
    return true;
}

bool pjrt_get_memory_kind(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, pjrt_memory_kind_names[args->self.memory->kind]);
}

bool pjrt_get_memory_kind_id(struct pjrt_int_args *args, struct nx_error *)
{
    args->value = (int32_t)args->self.memory->kind;
    return true;
}

bool pjrt_get_memory_name(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_string(args, args->self.memory->name);
}

bool pjrt_get_memory_devices(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_list(args, &args->self.memory->device, 1);
}
