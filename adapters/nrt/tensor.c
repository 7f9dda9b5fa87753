#include "tensor.h"

#include <inttypes.h>
#include <stdckdint.h>
#include <stdlib.h>

constexpr size_t PINNED_ALIGNMENT = 4096;

/* ---- Storage ---- */

static void delete_storage_contents(struct resource *resource)
{
    struct storage *storage = (struct storage *)resource;
    engine_buffer_free(storage->buffer);
    storage->buffer = nullptr;
    storage->data = nullptr;
}

/* Takes ownership of `buffer`, which may be null, even on failure. */
[[nodiscard]] static struct storage *create_storage(struct engine_buffer *buffer, void *data)
{
    struct storage *storage = malloc(sizeof *storage);
    if (!storage) {
        engine_buffer_free(buffer);
        return nullptr;
    }
    *storage = (struct storage){.buffer = buffer, .data = data};
    register_resource(&storage->resource, delete_storage_contents);
    return storage;
}

static void detach_storage(struct nrt_tensor *tensor)
{
    release_resource((struct resource *)tensor->storage);
    tensor->storage = nullptr;
}

/* ---- Handles ---- */

/* Takes ownership of the reference in `fields->storage`, even on failure. */
[[nodiscard]] static enum nrt_status create_tensor(const char *function, struct nrt_tensor *fields,
                                                   const char *name, struct nrt_tensor **result)
{
    static _Atomic uint64_t last_trace_id;
    size_t name_size = name ? strlen(name) + 1 : 1;
    struct nrt_tensor *tensor = malloc(sizeof *tensor + name_size);
    if (!tensor) {
        detach_storage(fields);
        return report_out_of_memory(function);
    }
    *tensor = *fields;
    tensor->reference_count = 1;
    tensor->trace_id = ++last_trace_id;
    memcpy(tensor->name, name ? name : "", name_size);
    *result = tensor;
    return NRT_SUCCESS;
}

void release_tensor(struct nrt_tensor *tensor)
{
    if (--tensor->reference_count == 0)
        free(tensor);
}

enum nrt_status report_missing_memory(const char *function, const char *name)
{
    return log_failure(function, NRT_INVALID_HANDLE,
                       "tensor %s has no memory: it was freed, has no attached buffer, or was "
                       "allocated before nrt_close()",
                       make_display_name(name).text);
}

enum nrt_status check_tensor_range(const char *function, const struct nrt_tensor *tensor,
                                   uint64_t offset, uint64_t size)
{
    RETURN_IF_ERROR(check_runtime_open(function));
    if (!tensor)
        return reject_null(function, "the tensor");
    if (!has_memory(tensor))
        return report_missing_memory(function, tensor->name);
    uint64_t end;
    if (!ckd_add(&end, offset, size) && end <= tensor->size)
        return NRT_SUCCESS;
    return log_failure(function, NRT_INVALID,
                       "%" PRIu64 " bytes at offset %" PRIu64
                       " are out of bounds: tensor %s has %zu bytes",
                       size, offset, make_display_name(tensor->name).text, tensor->size);
}

enum nrt_status nrt_tensor_allocate(enum nrt_placement placement, int core_index, size_t size,
                                    const char *name, struct nrt_tensor **tensor)
{
    bool is_on_device = placement == NRT_PLACEMENT_DEVICE;
    if (core_index == NRT_ANY_CORE)
        core_index = 0;
    RETURN_IF_ERROR(check_core_index(__func__, core_index));
    if (!tensor)
        return reject_null(__func__, "tensor");
    if (placement < NRT_PLACEMENT_DEVICE || placement > NRT_PLACEMENT_VIRTUAL)
        return log_failure(__func__, NRT_INVALID, "the placement is %d; expected 0, 1 or 2",
                           placement);
    struct nx_error error;
    struct engine_buffer *buffer = engine_buffer_new(
        runtime.client, is_on_device ? (size_t)core_index : ENGINE_NO_CORE, size, &error);
    if (!buffer) {
        nx_add_error_context(&error, "tensor %s", make_display_name(name).text);
        return log_engine_error(__func__, NRT_RESOURCE, &error);
    }
    emulator_publish_peak_memory(runtime.session);
    struct nrt_tensor fields = {.storage = create_storage(buffer, engine_get_buffer_data(buffer)),
                                .size = size,
                                .core_index = core_index};
    return fields.storage ? create_tensor(__func__, &fields, name, tensor)
                          : report_out_of_memory(__func__);
}

enum nrt_status nrt_tensor_allocate_slice(const struct nrt_tensor *source, size_t offset,
                                          size_t size, const char *name, struct nrt_tensor **slice)
{
    RETURN_IF_ERROR(check_tensor_range(__func__, source, offset, size));
    if (!slice)
        return reject_null(__func__, "slice");
    retain_resource(&source->storage->resource);
    struct nrt_tensor fields = {.storage = source->storage,
                                .offset = source->offset + offset,
                                .size = size,
                                .core_index = source->core_index};
    return create_tensor(__func__, &fields, name, slice);
}

enum nrt_status nrt_tensor_allocate_empty(const char *name, struct nrt_tensor **tensor)
{
    RETURN_IF_ERROR(check_runtime_open(__func__));
    return tensor ? create_tensor(__func__, &(struct nrt_tensor){}, name, tensor)
                  : reject_null(__func__, "tensor");
}

enum nrt_status nrt_tensor_attach_buffer(struct nrt_tensor *tensor, void *buffer, size_t size)
{
    RETURN_IF_ERROR(check_runtime_open(__func__));
    if (!tensor || !buffer)
        return reject_null(__func__, tensor ? "buffer" : "tensor");
    struct storage *storage = create_storage(nullptr, buffer);
    if (!storage)
        return report_out_of_memory(__func__);
    detach_storage(tensor);
    tensor->storage = storage;
    tensor->offset = 0;
    tensor->size = size;
    return NRT_SUCCESS;
}

void nrt_tensor_free(struct nrt_tensor **tensor)
{
    if (!tensor || !*tensor)
        return;
    detach_storage(*tensor);
    release_tensor(*tensor);
    *tensor = nullptr;
}

/* ---- Properties ---- */

size_t nrt_tensor_get_size(const struct nrt_tensor *tensor)
{
    return tensor ? tensor->size : 0;
}

void *nrt_tensor_get_va(const struct nrt_tensor *tensor)
{
    return tensor && has_memory(tensor) ? get_tensor_data(tensor) : nullptr;
}

uint64_t nrt_tensor_get_trace_id(const struct nrt_tensor *tensor)
{
    return tensor ? tensor->trace_id : 0;
}

enum nrt_status nrt_tensor_get_lnc_index(const struct nrt_tensor *tensor, int *core_index)
{
    if (!tensor || !core_index)
        return reject_null(__func__, tensor ? "core_index" : "tensor");
    *core_index = tensor->core_index;
    return NRT_SUCCESS;
}

/* ---- Pinned memory. No DMA engine reads it, so it is only aligned. ---- */

void *nrt_pinned_malloc(size_t size, int)
{
    void *memory = nullptr;
    if (posix_memalign(&memory, PINNED_ALIGNMENT, size) != 0)
        (void)report_out_of_memory(__func__);
    return memory;
}

enum nrt_status nrt_pinned_free(void *memory)
{
    free(memory);
    return NRT_SUCCESS;
}
