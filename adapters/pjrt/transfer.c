/* Transfers between the host and a memory, and between memories. */
#include "buffer.h"
#include "types.h"

#include <inttypes.h>

/* Returns a buffer that is charged to `memory`. It takes a reference to the storage of `source`, or
 * has a new, uninitialized storage if that is null. */
[[nodiscard]] static struct pjrt_buffer *create_charged_buffer(struct pjrt_memory *memory,
                                                               const struct hlo_shape *shape,
                                                               struct pjrt_view source,
                                                               struct nx_error *error)
{
    if (!pjrt_charge_memory(memory, hlo_get_shape_bytes(shape), error))
        return nullptr;
    source.storage = source.storage
                         ? pjrt_retain_storage(source.storage)
                         : pjrt_allocate_storage(memory->device->client->engine, shape, error);
    struct pjrt_buffer *buffer = source.storage ? pjrt_buffer_new(memory, shape, error) : nullptr;
    if (buffer) {
        buffer->view = source;
        return buffer;
    }
    pjrt_release_storage(source.storage);
    pjrt_credit_memory(memory, hlo_get_shape_bytes(shape));
    return nullptr;
}

/* Fills `byte_strides` for a dense array of `shape` in `layout`, which is row-major if null. */
[[nodiscard]] static bool compute_layout_strides(const struct pjrt_memory_layout *layout,
                                                 const struct hlo_shape *shape,
                                                 int64_t *byte_strides, struct nx_error *error)
{
    pjrt_compute_byte_strides(shape, byte_strides);
    if (!layout)
        return true;
    if (layout->type != PJRT_LAYOUT_TILED || layout->tiled.tile_count > 0 ||
        layout->tiled.rank != shape->rank)
        return nx_fail(error, "expected a layout that orders %zu dimensions and has no tiles",
                       shape->rank);
    int64_t stride = nx_types[shape->type].bytes;
    uint64_t seen_dimensions = 0;
    for (size_t i = 0; i < shape->rank; i++) {
        int64_t dimension = layout->tiled.minor_to_major[i];
        if ((uint64_t)dimension >= shape->rank || seen_dimensions >> dimension & 1)
            return nx_fail(error, "minor_to_major repeats or has no dimension %" PRId64, dimension);
        seen_dimensions |= UINT64_C(1) << dimension;
        byte_strides[dimension] = stride;
        stride *= shape->dims[dimension];
    }
    return true;
}

bool pjrt_create_buffer_from_host(struct pjrt_from_host_args *args, struct nx_error *error)
{
    struct hlo_shape shape = {.type = pjrt_number_to_type(args->type),
                              .rank = args->rank,
                              .dims = args->dims,
                              .leaf_count = 1};
    if (shape.type == NX_INVALID)
        return nx_fail(error, "PJRT element type %d is not supported", args->type);
    if (!pjrt_check_rank(args->rank, error) || !hlo_check_shape(&shape, error))
        return false;
    if (args->byte_stride_count != 0 && args->byte_stride_count != args->rank)
        return nx_fail(error, "num_byte_strides is %zu, expected 0 or %zu", args->byte_stride_count,
                       args->rank);
    if (!args->memory && !args->device)
        return nx_fail(error, "a buffer needs a device or a memory, but both are null");
    struct pjrt_memory *memory =
        args->memory ? args->memory : args->device->memories[PJRT_DEVICE_MEMORY];
    args->buffer = create_charged_buffer(memory, &shape, (struct pjrt_view){}, error);
    if (!args->buffer)
        return false;
    struct pjrt_strided_array destination = pjrt_get_view_array(args->buffer->view);
    struct pjrt_strided_array source = {(char *)args->data, args->byte_stride_count
                                                                ? args->byte_strides
                                                                : destination.byte_strides};
    pjrt_copy_elements(destination, source, &shape);
    pjrt_import_elements(shape.type, destination.data, hlo_count_elements(&shape));
    args->done_event = pjrt_ready_event;
    return true;
}

/* Sets `view` to that of `buffer`, with a reference that the caller releases. */
[[nodiscard]] static bool acquire_view(const struct pjrt_buffer *buffer, struct pjrt_view *view,
                                       struct nx_error *error)
{
    pjrt_lock_buffers();
    bool is_valid = pjrt_check_not_deleted(buffer, error);
    *view = buffer->view;
    if (is_valid)
        pjrt_retain_storage(view->storage);
    pjrt_unlock_buffers();
    return is_valid;
}

bool pjrt_copy_buffer_to_host(struct pjrt_to_host_args *args, struct nx_error *error)
{
    const struct hlo_shape *shape = &args->buffer->shape;
    size_t size = hlo_get_shape_bytes(shape);
    args->event = pjrt_ready_event;
    if (!args->destination) {
        args->size = size;
        return true;
    }
    if (args->size < size)
        return nx_fail(error, "dst_size is %zu, expected at least %zu", args->size, size);
    int64_t byte_strides[HLO_MAX_RANK];
    struct pjrt_view view;
    if (!compute_layout_strides(args->layout, shape, byte_strides, error) ||
        !acquire_view(args->buffer, &view, error))
        return false;
    pjrt_copy_elements((struct pjrt_strided_array){args->destination, byte_strides},
                       pjrt_get_view_array(view), shape);
    pjrt_release_storage(view.storage);
    pjrt_export_elements(shape->type, args->destination, hlo_count_elements(shape));
    return true;
}

bool pjrt_copy_buffer_to_memory(struct pjrt_copy_args *args, struct nx_error *error)
{
    struct pjrt_view view;
    if (!acquire_view(args->self.buffer, &view, error))
        return false;
    args->copy =
        create_charged_buffer(args->destination.memory, &args->self.buffer->shape, view, error);
    pjrt_release_storage(view.storage);
    return args->copy != nullptr;
}

bool pjrt_copy_buffer_to_device(struct pjrt_copy_args *args, struct nx_error *error)
{
    struct pjrt_copy_args memory_args = *args;
    memory_args.destination.memory = args->destination.device->memories[PJRT_DEVICE_MEMORY];
    bool succeeded = pjrt_copy_buffer_to_memory(&memory_args, error);
    args->copy = memory_args.copy;
    return succeeded;
}

/* Moves `buffer` to a dense storage that no other buffer shares. Requires the lock. */
[[nodiscard]] static bool unshare_storage(struct pjrt_buffer *buffer, struct nx_error *error)
{
    const struct pjrt_storage *current = buffer->view.storage;
    if (current->reference_count == 1 && pjrt_storage_has_shape(current, &buffer->shape))
        return true;
    struct pjrt_view view = {
        pjrt_allocate_storage(buffer->memory->device->client->engine, &buffer->shape, error), 0};
    if (!view.storage)
        return false;
    pjrt_copy_elements(pjrt_get_view_array(view), pjrt_get_view_array(buffer->view),
                       &buffer->shape);
    pjrt_set_buffer_view(buffer, view);
    pjrt_release_storage(view.storage);
    return true;
}

bool pjrt_get_buffer_address(struct pjrt_pointer_args *args, struct nx_error *error)
{
    struct pjrt_buffer *buffer = args->self.buffer;
    pjrt_lock_buffers();
    bool succeeded = pjrt_check_not_deleted(buffer, error) &&
                     (buffer->has_public_address || unshare_storage(buffer, error));
    if (succeeded) {
        buffer->has_public_address = true;
        args->value = pjrt_get_view_array(buffer->view).data;
    }
    pjrt_unlock_buffers();
    return succeeded;
}
