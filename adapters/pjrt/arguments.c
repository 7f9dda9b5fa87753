/* Converts the shards of each argument to the global array that the engine takes. */
#include "base/number.h"
#include "execution.h"

static struct pjrt_buffer *get_argument(const struct pjrt_execution *execution, size_t device,
                                        size_t index)
{
    return execution->args->arguments[device][index];
}

static const struct pjrt_array *get_parameter(const struct pjrt_execution *execution, size_t index)
{
    return &execution->executable->signature.parameters.items[index];
}

/* `serial_number` identifies the execution. */
[[nodiscard]] static bool validate_argument(const struct pjrt_execution *execution, size_t device,
                                            size_t index, uint64_t serial_number)
{
    struct nx_error *error = execution->error;
    struct pjrt_buffer *buffer = get_argument(execution, device, index);
    if (!pjrt_check_not_deleted(buffer, error))
        return false;
    if (!hlo_shape_equal(&buffer->shape, get_parameter(execution, index)->shard_shape))
        return nx_fail(error, "its element type or dimensions differ from those of the parameter");
    if (buffer->memory->device != execution->devices[device])
        return nx_fail(error, "it is on %s, expected %s", buffer->memory->device->name,
                       execution->devices[device]->name);
    bool is_donated = execution->is_donated[index];
    if (buffer->last_use == serial_number &&
        (is_donated || buffer->last_donation == serial_number)) {
        nx_fail(error, "a donated buffer is passed more than once");
        return nx_set_hint(error, "copy the array, or do not donate it");
    }
    buffer->last_use = serial_number;
    buffer->last_donation = is_donated ? serial_number : 0;
    return true;
}

[[nodiscard]] static bool validate_arguments(const struct pjrt_execution *execution)
{
    static uint64_t execution_count; /* pjrt_lock_buffers() guards it */
    execution_count++;
    for (size_t device = 0; device < execution->args->device_count; device++)
        for (size_t i = 0; i < execution->args->argument_count; i++)
            if (!validate_argument(execution, device, i, execution_count))
                return nx_add_error_context(execution->error, "argument %zu of %s", i,
                                            execution->executable->name);
    return true;
}

/* The outputs of a device reuse the memory of its donated arguments. */
[[nodiscard]] static bool charge_device(struct pjrt_execution *execution, size_t device)
{
    const struct pjrt_executable *executable = execution->executable;
    struct pjrt_memory *memory = execution->devices[device]->memories[PJRT_DEVICE_MEMORY];
    uint64_t output_bytes = 0, donated_bytes = 0;
    for (size_t i = 0; i < executable->signature.outputs.count; i++) {
        const struct pjrt_array *output = &executable->signature.outputs.items[i];
        if (output->memory_kind == PJRT_DEVICE_MEMORY)
            output_bytes += hlo_get_shape_bytes(output->shard_shape);
    }
    for (size_t i = 0; i < execution->args->argument_count; i++)
        if (execution->is_donated[i] && get_argument(execution, device, i)->memory == memory)
            donated_bytes += hlo_get_shape_bytes(get_parameter(execution, i)->shard_shape);
    uint64_t bytes =
        pjrt_get_temporary_bytes(executable) + output_bytes - NX_MIN(output_bytes, donated_bytes);
    if (!pjrt_charge_memory(memory, bytes, execution->error))
        return nx_add_error_context(execution->error, "%s", executable->name);
    execution->charged_bytes[device] = bytes;
    return true;
}

/* Returns the storage in which the shards of argument `index` already form the global array, or
 * null. */
static struct pjrt_storage *find_global_storage(const struct pjrt_execution *execution,
                                                size_t index)
{
    const struct pjrt_array *parameter = get_parameter(execution, index);
    struct pjrt_storage *storage = get_argument(execution, 0, index)->view.storage;
    for (size_t device = 0; device < execution->args->device_count; device++) {
        struct pjrt_shard shard = parameter->shards[device];
        struct pjrt_view view = get_argument(execution, device, index)->view;
        if (shard.is_addend ||
            (!shard.is_replica && (view.storage != storage || view.offset != shard.offset)))
            return nullptr;
    }
    return pjrt_storage_has_shape(storage, parameter->global_shape) ? storage : nullptr;
}

/* Copies the shards of argument `index` to a new storage. They become views of it, so that the next
 * execution needs no copy, unless the storage holds their sum. */
[[nodiscard]] static struct pjrt_storage *gather_shards(const struct pjrt_execution *execution,
                                                        size_t index)
{
    const struct pjrt_array *parameter = get_parameter(execution, index);
    size_t device_count = execution->args->device_count;
    struct pjrt_storage *storage = pjrt_allocate_storage(execution->executable->client->engine,
                                                         parameter->global_shape, execution->error);
    if (!storage)
        return nullptr;
    bool is_unreduced = false;
    for (size_t device = 0; device < device_count; device++)
        is_unreduced |= parameter->shards[device].is_addend;
    if (is_unreduced)
        memset(engine_get_buffer_data(storage->data), 0, engine_get_buffer_size(storage->data));
    for (size_t device = 0; device < device_count; device++) {
        if (parameter->shards[device].is_replica)
            continue;
        struct pjrt_buffer *buffer = get_argument(execution, device, index);
        struct pjrt_view view = {storage, parameter->shards[device].offset};
        (is_unreduced ? pjrt_add_elements : pjrt_copy_elements)(
            pjrt_get_view_array(view), pjrt_get_view_array(buffer->view), &buffer->shape);
        if (!is_unreduced && !buffer->has_public_address)
            pjrt_set_buffer_view(buffer, view);
    }
    return storage;
}

/* The execution takes over the charge of each donated buffer. */
static void delete_donated_arguments(struct pjrt_execution *execution, size_t device)
{
    for (size_t i = 0; i < execution->args->argument_count; i++) {
        if (!execution->is_donated[i])
            continue;
        struct pjrt_buffer *buffer = get_argument(execution, device, i);
        if (buffer->memory->kind == PJRT_DEVICE_MEMORY)
            execution->charged_bytes[device] += hlo_get_shape_bytes(&buffer->shape);
        pjrt_set_buffer_view(buffer, (struct pjrt_view){});
    }
}

[[nodiscard]] static bool acquire_locked(struct pjrt_execution *execution)
{
    if (!validate_arguments(execution))
        return false;
    for (size_t device = 0; device < execution->args->device_count; device++)
        if (!charge_device(execution, device))
            return false;
    for (size_t i = 0; i < execution->args->argument_count; i++) {
        struct pjrt_storage *storage = find_global_storage(execution, i);
        execution->inputs[i] = storage ? pjrt_retain_storage(storage) : gather_shards(execution, i);
        if (!execution->inputs[i])
            return false;
    }
    for (size_t device = 0; device < execution->args->device_count; device++)
        delete_donated_arguments(execution, device);
    return true;
}

bool pjrt_acquire_arguments(struct pjrt_execution *execution)
{
    pjrt_lock_buffers();
    bool succeeded = acquire_locked(execution);
    pjrt_unlock_buffers();
    return succeeded;
}
