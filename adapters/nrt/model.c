/* Loads, describes and unloads models. */
#include "model.h"

#include "base/number.h"
#include "neff/host.h"

#include <stdio.h>
#include <stdlib.h>

enum nrt_status report_invalid_model(const char *function, const struct nrt_model *model)
{
    if (!model)
        return reject_null(function, "model");
    return log_failure(function, NRT_INVALID_HANDLE, "the model was loaded before nrt_close()");
}

/* `index` counts the inputs, then the outputs. */
static const struct hlo_io_spec *get_io_spec(const struct hlo_signature *signature, size_t index)
{
    return index < signature->inputs.count
               ? &signature->inputs.items[index]
               : &signature->outputs.items[index - signature->inputs.count];
}

/* ---- Loading ---- */

static void delete_model_contents(struct resource *resource)
{
    struct nrt_model *model = (struct nrt_model *)resource;
    engine_executable_free(model->executable);
    model->executable = nullptr;
}

[[nodiscard]] static struct nrt_model *create_model(struct engine_executable *executable,
                                                    size_t core_index)
{
    const struct engine_program *program = engine_get_program(executable);
    const struct hlo_signature *signature = &program->signature;
    size_t slot_count = signature->inputs.count + signature->outputs.count;
    struct nrt_model *model = malloc(sizeof *model + slot_count * sizeof *model->slots);
    if (!model)
        return nullptr;
    *model = (struct nrt_model){.executable = executable,
                                .core_index = core_index,
                                .has_intermediate_values = program->memory.temporary_bytes > 0,
                                .input_count = signature->inputs.count,
                                .slot_count = slot_count};
    for (size_t i = 0; i < slot_count; i++) {
        const struct hlo_io_spec *spec = get_io_spec(signature, i);
        model->slots[i] =
            (struct io_slot){make_tensor_key(spec->name), hlo_get_shape_bytes(spec->shape),
                             nx_types[spec->shape->type].bytes - 1};
    }
    register_resource(&model->resource, delete_model_contents);
    return model;
}

/* Returns the first instruction that depends on other ranks, or null. */
static const struct hlo_instruction *find_collective(const struct hlo_module *module)
{
    for (size_t c = 0; c < module->computations.count; c++)
        for (size_t i = 0; i < module->computations.items[c]->instructions.count; i++)
            if (hlo_is_rank_dependent(module->computations.items[c]->instructions.items[i]))
                return module->computations.items[c]->instructions.items[i];
    return nullptr;
}

[[nodiscard]] static enum nrt_status
check_rank_count(const char *function, const struct engine_program *program, size_t rank_count)
{
    rank_count = NX_MAX(rank_count, program->rank_count);
    if (rank_count == 1)
        return NRT_SUCCESS;
    const struct hlo_instruction *collective = find_collective(program->module);
    struct nx_error error;
    nx_fail(&error, "collectives across processes are not supported, and the model has %zu ranks",
            rank_count);
    if (collective)
        nx_add_error_context(&error, "%s (%s)", make_display_name(collective->name).text,
                             hlo_get_opcode_name(collective));
    nx_set_hint(&error, "`nxcc run` executes all ranks of the NEFF in one process");
    return log_engine_error(function, NRT_FAILURE, &error);
}

/* Returns true for an intact NEFF that is for hardware or has a newer format. */
static bool is_unsupported_neff(struct nx_arena *arena, void *bytes, struct nx_error *error)
{
    struct neff neff;
    struct neff_host host;
    return neff_open(arena, *(struct nx_bytes *)bytes, "", &neff, error) &&
           neff_check_hash(&neff, error) && !neff_read_host(arena, &neff, &host, error);
}

[[nodiscard]] static enum nrt_status load_model(const char *function, struct nx_bytes neff,
                                                int32_t core_index, int32_t core_count,
                                                size_t rank_count, struct nrt_model **model)
{
    RETURN_IF_ERROR(check_runtime_open(function));
    if (!neff.data || !model)
        return reject_null(function, model ? "neff" : "model");
    if (core_index == NRT_ANY_CORE)
        core_index = 0;
    if (core_index < 0 || (size_t)core_index + (size_t)NX_MAX(core_count, 1) > runtime.core_count)
        return log_failure(function, core_index < 0 ? NRT_INVALID : NRT_LOAD_NOT_ENOUGH_NC,
                           "cannot use %d core(s) from index %d: the visible cores are 0 to %zu",
                           NX_MAX(core_count, 1), core_index, runtime.core_count - 1);
    struct nx_error error;
    struct engine_executable *executable =
        engine_load(runtime.client, neff, "the NEFF", &(struct engine_load_options){}, &error);
    if (!executable) {
        bool is_unsupported = nx_run_guarded(is_unsupported_neff, &neff, &(struct nx_error){});
        return log_engine_error(
            function, is_unsupported ? NRT_UNSUPPORTED_NEFF_VERSION : NRT_INVALID, &error);
    }
    enum nrt_status status = check_rank_count(function, engine_get_program(executable), rank_count);
    struct nrt_model *created =
        status == NRT_SUCCESS ? create_model(executable, (size_t)core_index) : nullptr;
    if (!created) {
        engine_executable_free(executable);
        return status == NRT_SUCCESS ? report_out_of_memory(function) : status;
    }
    *model = created;
    return NRT_SUCCESS;
}

enum nrt_status nrt_load(const void *neff, size_t size, int32_t core_index, int32_t core_count,
                         struct nrt_model **model)
{
    return load_model(__func__, (struct nx_bytes){neff, size}, core_index, core_count, 1, model);
}

enum nrt_status nrt_load_collectives(const void *neff, size_t size, int32_t core_index,
                                     int32_t core_count, uint32_t rank, uint32_t rank_count,
                                     struct nrt_model **model)
{
    if (rank >= rank_count)
        return log_failure(__func__, NRT_INVALID, "rank %u is not below the rank count %u", rank,
                           rank_count);
    return load_model(__func__, (struct nx_bytes){neff, size}, core_index, core_count, rank_count,
                      model);
}

enum nrt_status nrt_unload(struct nrt_model *model)
{
    if (!model)
        return reject_null(__func__, "model");
    release_resource(&model->resource);
    return NRT_SUCCESS;
}

/* ---- Descriptions ---- */

enum nrt_status nrt_get_model_info(const struct nrt_model *model, struct nrt_model_info *info,
                                   size_t size, size_t *written_size)
{
    RETURN_IF_ERROR(check_model(__func__, model));
    if (!info)
        return reject_null(__func__, "info");
    size = NX_MIN(size, sizeof *info);
    memcpy(info, &(struct nrt_model_info){(uint32_t)model->core_index}, size);
    if (written_size)
        *written_size = size;
    return NRT_SUCCESS;
}

enum nrt_status nrt_get_model_nc_count(const struct nrt_model *model, uint32_t *count)
{
    RETURN_IF_ERROR(check_model(__func__, model));
    if (!count)
        return reject_null(__func__, "count");
    *count = 1;
    return NRT_SUCCESS;
}

/* Clients expect pred as uint8, and the float types of one byte as int8. */
static enum nrt_dtype get_dtype(enum nx_type type)
{
    static const enum nrt_dtype dtypes[NX_TYPE_COUNT] = {
        [NX_S16] = NRT_DTYPE_INT16,     [NX_S32] = NRT_DTYPE_INT32,   [NX_S64] = NRT_DTYPE_INT64,
        [NX_U16] = NRT_DTYPE_UINT16,    [NX_U32] = NRT_DTYPE_UINT32,  [NX_U64] = NRT_DTYPE_UINT64,
        [NX_BF16] = NRT_DTYPE_BFLOAT16, [NX_F16] = NRT_DTYPE_FLOAT16, [NX_F32] = NRT_DTYPE_FLOAT32,
    };
    if (nx_types[type].bytes > 1)
        return dtypes[type];
    return type == NX_PRED || nx_types[type].class == NX_CLASS_UNSIGNED ? NRT_DTYPE_UINT8
                                                                        : NRT_DTYPE_INT8;
}

/* Clients expect a scalar to have the shape [1]. */
static size_t get_reported_rank(const struct hlo_shape *shape)
{
    return NX_MAX(shape->rank, 1);
}

/* Fails if `spec` does not fit in the fields of the ABI. `info->dimensions` must be set. */
[[nodiscard]] static bool fill_tensor_info(const struct hlo_io_spec *spec,
                                           struct nrt_tensor_info *info)
{
    const struct hlo_shape *shape = spec->shape;
    info->size = hlo_get_shape_bytes(shape);
    info->dtype = get_dtype(shape->type);
    info->rank = (uint32_t)get_reported_rank(shape);
    info->dimensions[0] = 1;
    for (size_t i = 0; i < shape->rank; i++) {
        if (shape->dims[i] > UINT32_MAX)
            return false;
        info->dimensions[i] = (uint32_t)shape->dims[i];
    }
    return snprintf(info->name, sizeof info->name, "%s", spec->name) < (int)sizeof info->name;
}

/* One allocation holds the array, and after it all dimensions. */
enum nrt_status nrt_get_model_tensor_info(struct nrt_model *model,
                                          struct nrt_tensor_info_array **array)
{
    RETURN_IF_ERROR(check_model(__func__, model));
    if (!array)
        return reject_null(__func__, "array");
    const struct hlo_signature *signature = &engine_get_program(model->executable)->signature;
    size_t size = sizeof **array + model->slot_count * sizeof(struct nrt_tensor_info);
    for (size_t i = 0; i < model->slot_count; i++)
        size += get_reported_rank(get_io_spec(signature, i)->shape) * sizeof(uint32_t);
    struct nrt_tensor_info_array *infos = calloc(1, size);
    if (!infos)
        return report_out_of_memory(__func__);
    infos->count = model->slot_count;
    uint32_t *dimensions = (uint32_t *)(infos->items + infos->count);
    for (size_t i = 0; i < model->slot_count; i++) {
        struct nrt_tensor_info *info = &infos->items[i];
        info->usage = i < model->input_count ? NRT_USAGE_INPUT : NRT_USAGE_OUTPUT;
        info->dimensions = dimensions;
        if (!fill_tensor_info(get_io_spec(signature, i), info)) {
            free(infos);
            return log_failure(__func__, NRT_FAILURE,
                               "tensor %s has a name over 255 bytes or a dimension over 32 bits",
                               make_display_name(model->slots[i].key.name).text);
        }
        dimensions += info->rank;
    }
    *array = infos;
    return NRT_SUCCESS;
}

enum nrt_status nrt_free_model_tensor_info(struct nrt_tensor_info_array *array)
{
    free(array);
    return NRT_SUCCESS;
}
