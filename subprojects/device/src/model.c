/* Loads and executes a model, with one device tensor for each input and output. */
#include "internal.h"

constexpr int CORE_INDEX = 0;

struct tensor_group {
    struct nrt_tensor_set *set;
    NX_LIST(struct nrt_tensor *) tensors; /* in the order of the signature */
};

struct device_model {
    struct device *device;
    struct nrt_model *handle;
    struct hlo_signature signature;
    struct tensor_group inputs, outputs;
};

static void free_tensor_group(struct device *device, struct tensor_group *group)
{
    if (group->set)
        device->nrt_destroy_tensor_set(&group->set);
    for (size_t i = 0; i < group->tensors.count; i++)
        device->nrt_tensor_free(&group->tensors.items[i]);
}

static void unload_model(void *resource)
{
    struct device_model *model = resource;
    free_tensor_group(model->device, &model->inputs);
    free_tensor_group(model->device, &model->outputs);
    (void)model->device->nrt_unload(model->handle);
}

[[nodiscard]] static bool allocate_tensor_group(struct device *device,
                                                const struct hlo_io_specs *specs,
                                                struct tensor_group *group, struct nx_error *error)
{
    if (!DEVICE_CALL(device, error, nrt_allocate_tensor_set, &group->set))
        return false;
    for (size_t i = 0; i < specs->count; i++) {
        const struct hlo_io_spec *spec = &specs->items[i];
        struct nrt_tensor *tensor;
        if (!DEVICE_CALL(device, error, nrt_tensor_allocate, NRT_PLACEMENT_DEVICE, CORE_INDEX,
                         hlo_get_shape_bytes(spec->shape), spec->name, &tensor))
            return nx_add_error_context(error, "%s", nx_make_printable(device->arena, spec->name));
        NX_PUSH(device->arena, &group->tensors, tensor);
        if (!DEVICE_CALL(device, error, nrt_add_tensor_to_tensor_set, group->set, spec->name,
                         tensor))
            return false;
    }
    return true;
}

[[nodiscard]] static bool load_model(struct device_model *model, struct nx_bytes neff,
                                     struct nx_error *error)
{
    struct device *device = model->device;
    if (!DEVICE_CALL(device, error, nrt_load, neff.data, neff.size, CORE_INDEX, -1, &model->handle))
        return nx_set_hint(error,
                           "the runtime logs the cause to stderr; AWS's runtime needs a NEFF "
                           "from AWS's compiler, and nxcc's needs a host NEFF");
    nx_arena_own(device->arena, unload_model, model);
    struct nrt_tensor_info_array *infos;
    if (!DEVICE_CALL(device, error, nrt_get_model_tensor_info, model->handle, &infos))
        return false;
    bool has_signature =
        device_build_signature(device->arena, neff, infos, &model->signature, error);
    (void)device->nrt_free_model_tensor_info(infos);
    return has_signature &&
           allocate_tensor_group(device, &model->signature.inputs, &model->inputs, error) &&
           allocate_tensor_group(device, &model->signature.outputs, &model->outputs, error);
}

struct device_model *device_load(struct device *device, struct nx_bytes neff, const char *name,
                                 struct nx_error *error)
{
    struct device_model *model = NX_NEW(device->arena, struct device_model, 1);
    model->device = device;
    if (load_model(model, neff, error))
        return model;
    nx_add_error_context(error, "%s", nx_make_printable(device->arena, name));
    return nullptr;
}

const struct hlo_signature *device_get_signature(const struct device_model *model)
{
    return &model->signature;
}

bool device_write_inputs(struct device_model *model, const void *const *inputs,
                         struct nx_error *error)
{
    for (size_t i = 0; i < model->inputs.tensors.count; i++) {
        size_t size = hlo_get_shape_bytes(model->signature.inputs.items[i].shape);
        if (size > 0 && !DEVICE_CALL(model->device, error, nrt_tensor_write,
                                     model->inputs.tensors.items[i], inputs[i], 0, size))
            return false;
    }
    return true;
}

bool device_execute(struct device_model *model, struct nx_error *error)
{
    enum nrt_status status =
        model->device->nrt_execute(model->handle, model->inputs.set, model->outputs.set);
    /* This status only says that a NaN occurred, and the outputs are complete. */
    return status == NRT_EXEC_COMPLETED_WITH_NUM_ERR ||
           device_check_status("nrt_execute", status, error);
}

bool device_read_outputs(struct device_model *model, void *const *outputs, struct nx_error *error)
{
    for (size_t i = 0; i < model->outputs.tensors.count; i++) {
        size_t size = hlo_get_shape_bytes(model->signature.outputs.items[i].shape);
        if (size > 0 && !DEVICE_CALL(model->device, error, nrt_tensor_read,
                                     model->outputs.tensors.items[i], outputs[i], 0, size))
            return false;
    }
    return true;
}
