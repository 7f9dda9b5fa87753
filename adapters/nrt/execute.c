/* Executes models, synchronously or from a queue. */
#include "model.h"
#include "queue.h"
#include "trace.h"

/* A synchronous execution with up to this many inputs and outputs allocates no table. */
constexpr size_t INLINE_SLOT_COUNT = 32;

/* The tensors of one execution. Each array is indexed like the model's slots. */
struct binding {
    const char *function;
    struct nrt_model *model;
    void **addresses;
    struct resource **storages; /* null unless the execution holds references */
    bool has_unaligned_address;
};

/* ---- Name resolution ---- */

[[nodiscard]] static enum nrt_status reject_tensor(const struct binding *binding, size_t index,
                                                   const struct nrt_tensor *tensor)
{
    const struct io_slot *slot = &binding->model->slots[index];
    const char *usage = index < binding->model->input_count ? "input" : "output";
    struct display_name name = make_display_name(slot->key.name);
    if (!tensor)
        return log_failure(binding->function, NRT_EXEC_BAD_INPUT,
                           "the %s set has no tensor named %s", usage, name.text);
    if (!has_memory(tensor))
        return report_missing_memory(binding->function, slot->key.name);
    return log_failure(binding->function, NRT_EXEC_BAD_INPUT,
                       "the tensor for %s %s has %zu bytes, but the model expects %zu", usage,
                       name.text, tensor->size, slot->size);
}

[[nodiscard]] static enum nrt_status bind_tensors(struct binding *binding,
                                                  const struct nrt_tensor_set *inputs,
                                                  const struct nrt_tensor_set *outputs)
{
    static max_align_t empty_placeholder;
    const struct nrt_model *model = binding->model;
    for (size_t i = 0; i < model->slot_count; i++) {
        const struct io_slot *slot = &model->slots[i];
        /* Clients omit tensors that have no elements. */
        if (slot->size == 0) {
            binding->addresses[i] = &empty_placeholder;
            continue;
        }
        const struct nrt_tensor *tensor =
            find_tensor(i < model->input_count ? inputs : outputs, &slot->key);
        if (!tensor || !has_memory(tensor) || tensor->size != slot->size)
            return reject_tensor(binding, i, tensor);
        binding->addresses[i] = get_tensor_data(tensor);
        binding->has_unaligned_address |= (uintptr_t)binding->addresses[i] & slot->alignment_mask;
        if (binding->storages) {
            binding->storages[i] = &tensor->storage->resource;
            retain_resource(binding->storages[i]);
        }
    }
    return NRT_SUCCESS;
}

/* ---- Execution ---- */

[[nodiscard]] static bool execute_on_core(const struct nrt_model *model, void *const *addresses,
                                          struct nx_error *error)
{
    struct core *core = &runtime.cores[model->core_index];
    struct engine_execute_options options = {
        .core_indices = &model->core_index, .core_count = 1, .random_state = core->random_state};
    pthread_mutex_lock(&core->execution_mutex);
    uint64_t start_time = begin_traced_execution();
    bool succeeded = engine_execute(model->executable, (const void *const *)addresses,
                                    addresses + model->input_count, &options, error);
    if (start_time)
        end_traced_execution(model->core_index, start_time);
    pthread_mutex_unlock(&core->execution_mutex);
    if (model->has_intermediate_values)
        emulator_publish_peak_memory(runtime.session);
    return succeeded;
}

/* The engine requires aligned elements, so this executes on copies of the unaligned slices. */
[[nodiscard]] static bool execute_on_aligned_copies(struct nx_arena *arena, void *context,
                                                    struct nx_error *error)
{
    const struct binding *binding = context;
    const struct nrt_model *model = binding->model;
    void **copies = nx_copy_array(arena, binding->addresses, model->slot_count, sizeof *copies);
    for (size_t i = 0; i < model->slot_count; i++)
        if ((uintptr_t)copies[i] & model->slots[i].alignment_mask)
            copies[i] = nx_copy_array(arena, copies[i], model->slots[i].size, 1);
    if (!execute_on_core(model, copies, error))
        return false;
    for (size_t i = model->input_count; i < model->slot_count; i++)
        if (copies[i] != binding->addresses[i])
            memcpy(binding->addresses[i], copies[i], model->slots[i].size);
    return true;
}

[[nodiscard]] static enum nrt_status execute_binding(struct binding *binding)
{
    struct nx_error error;
    bool succeeded = binding->has_unaligned_address
                         ? nx_run_guarded(execute_on_aligned_copies, binding, &error)
                         : execute_on_core(binding->model, binding->addresses, &error);
    return succeeded ? NRT_SUCCESS
                     : log_engine_error(binding->function, NRT_EXEC_BAD_INPUT, &error);
}

[[nodiscard]] static enum nrt_status execute_now(const char *function, struct nrt_model *model,
                                                 const struct nrt_tensor_set *inputs,
                                                 const struct nrt_tensor_set *outputs,
                                                 int repeat_count)
{
    RETURN_IF_ERROR(check_model(function, model));
    void *inline_addresses[INLINE_SLOT_COUNT];
    struct binding binding = {.function = function, .model = model, .addresses = inline_addresses};
    if (model->slot_count > INLINE_SLOT_COUNT)
        binding.addresses = calloc(model->slot_count, sizeof *binding.addresses);
    if (!binding.addresses)
        return report_out_of_memory(function);
    enum nrt_status status = bind_tensors(&binding, inputs, outputs);
    for (int i = 0; i < repeat_count && status == NRT_SUCCESS; i++)
        status = execute_binding(&binding);
    if (binding.addresses != inline_addresses)
        free(binding.addresses);
    return status;
}

enum nrt_status nrt_execute(struct nrt_model *model, const struct nrt_tensor_set *inputs,
                            struct nrt_tensor_set *outputs)
{
    return execute_now(__func__, model, inputs, outputs, 1);
}

enum nrt_status nrt_execute_repeat(struct nrt_model *model, const struct nrt_tensor_set *inputs,
                                   struct nrt_tensor_set *outputs, int repeat_count)
{
    if (repeat_count < 1)
        return log_failure(__func__, NRT_INVALID, "repeat_count is %d; expected 1 or more",
                           repeat_count);
    return execute_now(__func__, model, inputs, outputs, repeat_count);
}

/* ---- Queued execution ---- */

struct execution_request {
    struct request request;
    struct binding binding;
    void *tables[]; /* the binding's addresses, then its storages */
};

static enum nrt_status run_execution_request(struct request *request)
{
    return execute_binding(&((struct execution_request *)request)->binding);
}

static void release_execution_request(struct request *request)
{
    const struct binding *binding = &((struct execution_request *)request)->binding;
    for (size_t i = 0; i < binding->model->slot_count; i++)
        release_resource(binding->storages[i]);
    release_resource(&binding->model->resource);
}

/* Resolves the names now, since a client may destroy its sets as soon as this returns. */
enum nrt_status nrta_execute_schedule(struct nrt_model *model, const struct nrt_tensor_set *inputs,
                                      struct nrt_tensor_set *outputs, int queue_index,
                                      enum nrt_status *result, uint64_t *sequence_id)
{
    RETURN_IF_ERROR(check_model(__func__, model));
    struct execution_request *execution =
        calloc(1, sizeof *execution + 2 * model->slot_count * sizeof *execution->tables);
    if (!execution)
        return report_out_of_memory(__func__);
    retain_resource(&model->resource);
    execution->request.run = run_execution_request;
    execution->request.release = release_execution_request;
    execution->binding =
        (struct binding){.function = __func__,
                         .model = model,
                         .addresses = execution->tables,
                         .storages = (struct resource **)(execution->tables + model->slot_count)};
    enum nrt_status status = bind_tensors(&execution->binding, inputs, outputs);
    if (status != NRT_SUCCESS) {
        release_execution_request(&execution->request);
        free(execution);
        return status;
    }
    struct submission submission = {
        __func__, (int)model->core_index, NRTA_UNIT_COMPUTE, queue_index, result, sequence_id};
    return submit_request(&submission, &execution->request);
}
