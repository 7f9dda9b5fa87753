/* Executes a program once on global arrays, and returns views of the results as shards. */
#include "base/hash.h"
#include "callback.h"
#include "execution.h"

/* The arrays that engine_execute_buffers() takes. */
struct engine_arguments {
    struct engine_buffer **inputs, **outputs;
    bool *is_donated;
};

static void select_donations(const struct pjrt_execution *execution)
{
    const struct pjrt_arrays *parameters = &execution->executable->signature.parameters;
    for (size_t i = 0; i < parameters->count; i++)
        execution->is_donated[i] = parameters->items[i].is_donated;
    const struct pjrt_execute_options *options = execution->args->options;
    if (!options || options->header.struct_size < sizeof *options)
        return;
    for (size_t i = 0; i < options->non_donatable_count; i++)
        if ((uint64_t)options->non_donatable_indices[i] < parameters->count)
            execution->is_donated[options->non_donatable_indices[i]] = false;
}

/* Creates the output buffers, without data, and the storages of `results`. */
[[nodiscard]] static bool create_outputs(const struct pjrt_execution *execution)
{
    const struct pjrt_arrays *outputs = &execution->executable->signature.outputs;
    for (size_t i = 0; i < outputs->count; i++) {
        const struct pjrt_array *output = &outputs->items[i];
        execution->results[i] = pjrt_storage_new(output->global_shape, execution->error);
        if (!execution->results[i])
            return false;
        for (size_t device = 0; device < execution->args->device_count; device++) {
            struct pjrt_buffer **buffer = &execution->args->outputs[device][i];
            *buffer = pjrt_buffer_new(execution->devices[device]->memories[output->memory_kind],
                                      output->shard_shape, execution->error);
            if (!*buffer)
                return false;
        }
    }
    return true;
}

[[nodiscard]] static bool run_engine(const struct pjrt_execution *execution,
                                     struct engine_arguments arguments)
{
    const struct pjrt_executable *executable = execution->executable;
    for (size_t i = 0; i < execution->args->argument_count; i++) {
        const struct pjrt_storage *storage = execution->inputs[i];
        arguments.inputs[i] = storage->data;
        /* A storage that another buffer shares must keep its values. */
        arguments.is_donated[i] = execution->is_donated[i] && storage->reference_count == 1;
    }
    static _Atomic uint64_t execution_count;
    uint64_t random_state[2] = {0, nx_hash_integer(0, execution_count++)};
    struct pjrt_callback_state callbacks;
    struct engine_execute_options options = {.random_state = random_state};
    if (executable->has_callbacks)
        pjrt_enable_callbacks(&callbacks, &options);
    if (!engine_execute_buffers(executable->engine_executable, arguments.inputs,
                                arguments.is_donated, arguments.outputs, &options,
                                execution->error)) {
        if (executable->has_callbacks && callbacks.has_failed)
            *execution->error = callbacks.error;
        return false;
    }
    for (size_t i = 0; i < executable->signature.outputs.count; i++)
        execution->results[i]->data = arguments.outputs[i];
    return true;
}

/* An unreduced result is its total sum. The first term of each tile gets it, and the others 0. */
[[nodiscard]] static bool attach_shard(const struct pjrt_execution *execution, size_t device,
                                       size_t index)
{
    struct pjrt_buffer *buffer = execution->args->outputs[device][index];
    struct pjrt_shard shard = execution->executable->signature.outputs.items[index].shards[device];
    size_t size = hlo_get_shape_bytes(&buffer->shape);
    if (shard.is_addend) {
        buffer->view.storage = pjrt_allocate_storage(execution->executable->client->engine,
                                                     &buffer->shape, execution->error);
        if (!buffer->view.storage)
            return false;
        memset(pjrt_get_view_array(buffer->view).data, 0, size);
    } else {
        buffer->view =
            (struct pjrt_view){pjrt_retain_storage(execution->results[index]), shard.offset};
    }
    if (buffer->memory->kind == PJRT_DEVICE_MEMORY)
        execution->charged_bytes[device] -= size;
    return true;
}

[[nodiscard]] static bool attach_shards(const struct pjrt_execution *execution)
{
    for (size_t device = 0; device < execution->args->device_count; device++)
        for (size_t i = 0; i < execution->executable->signature.outputs.count; i++)
            if (!attach_shard(execution, device, i))
                return false;
    return true;
}

static void finish_execution(const struct pjrt_execution *execution, bool succeeded)
{
    const struct pjrt_execute_args *args = execution->args;
    size_t output_count = execution->executable->signature.outputs.count;
    for (size_t i = 0; i < args->argument_count; i++)
        pjrt_release_storage(execution->inputs[i]);
    for (size_t i = 0; i < output_count; i++)
        pjrt_release_storage(execution->results[i]);
    for (size_t device = 0; device < args->device_count; device++) {
        pjrt_credit_memory(execution->devices[device]->memories[PJRT_DEVICE_MEMORY],
                           execution->charged_bytes[device]);
        for (size_t i = 0; !succeeded && i < output_count; i++) {
            pjrt_buffer_free(args->outputs[device][i]);
            args->outputs[device][i] = nullptr;
        }
        if (succeeded && args->events)
            args->events[device] = pjrt_ready_event;
    }
}

/* Every use of `arena` precedes the first acquisition, so unwinding leaks nothing. */
[[nodiscard]] static bool execute_guarded(struct nx_arena *arena, void *context,
                                          struct nx_error *error)
{
    const struct pjrt_execute_args *args = context;
    const struct pjrt_executable *executable = args->executable;
    size_t input_count = args->argument_count, output_count = executable->signature.outputs.count;
    struct pjrt_execution execution = {
        .args = args,
        .executable = executable,
        .devices = args->device ? &args->device : executable->devices,
        .is_donated = NX_NEW(arena, bool, input_count),
        .inputs = NX_NEW(arena, struct pjrt_storage *, input_count),
        .results = NX_NEW(arena, struct pjrt_storage *, output_count),
        .charged_bytes = NX_NEW(arena, uint64_t, args->device_count),
        .error = error,
    };
    struct engine_arguments arguments = {NX_NEW(arena, struct engine_buffer *, input_count),
                                         NX_NEW(arena, struct engine_buffer *, output_count),
                                         NX_NEW(arena, bool, input_count)};
    for (size_t device = 0; device < args->device_count; device++)
        for (size_t i = 0; i < output_count; i++)
            args->outputs[device][i] = nullptr;
    select_donations(&execution);
    bool succeeded = create_outputs(&execution) && pjrt_acquire_arguments(&execution) &&
                     run_engine(&execution, arguments) && attach_shards(&execution);
    finish_execution(&execution, succeeded);
    return succeeded;
}

bool pjrt_execute_program(struct pjrt_execute_args *args, struct nx_error *error)
{
    const struct pjrt_executable *executable = args->executable;
    if (executable->is_deleted)
        return nx_fail(error, "the executable %s was deleted", executable->name);
    if (args->device_count != executable->device_count ||
        (args->device && executable->device_count != 1))
        return nx_fail(error, "%s has %zu partitions, but the execution has %zu devices",
                       executable->name, executable->device_count,
                       args->device ? 1 : args->device_count);
    if (args->argument_count != executable->signature.parameters.count)
        return nx_fail(error, "%s has %zu parameters, but the execution has %zu arguments",
                       executable->name, executable->signature.parameters.count,
                       args->argument_count);
    return nx_run_guarded(execute_guarded, args, error);
}
