#include "buffer.h"

#include "types.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t buffer_mutex = PTHREAD_MUTEX_INITIALIZER;

void pjrt_lock_buffers()
{
    pthread_mutex_lock(&buffer_mutex);
}

void pjrt_unlock_buffers()
{
    pthread_mutex_unlock(&buffer_mutex);
}

/* Without this, a child of fork() could inherit the mutex from a thread that it lacks. */
[[gnu::constructor]] static void register_fork_handlers()
{
    pthread_atfork(pjrt_lock_buffers, pjrt_unlock_buffers, pjrt_unlock_buffers);
}

struct pjrt_buffer *pjrt_buffer_new(struct pjrt_memory *memory, const struct hlo_shape *shape,
                                    struct nx_error *error)
{
    struct pjrt_buffer *buffer = malloc(sizeof *buffer + shape->rank * sizeof(int64_t));
    if (!buffer) {
        pjrt_report_out_of_memory(error);
        return nullptr;
    }
    *buffer = (struct pjrt_buffer){
        .memory = memory,
        .shape = {.type = shape->type, .rank = shape->rank, .dims = buffer->dims, .leaf_count = 1}};
    for (size_t d = 0; d < shape->rank; d++)
        buffer->dims[d] = shape->dims[d];
    return buffer;
}

void pjrt_set_buffer_view(struct pjrt_buffer *buffer, struct pjrt_view view)
{
    if (view.storage)
        pjrt_retain_storage(view.storage);
    pjrt_release_storage(buffer->view.storage);
    buffer->view = view;
}

static void delete_data(struct pjrt_buffer *buffer)
{
    pjrt_lock_buffers();
    if (buffer->view.storage)
        pjrt_credit_memory(buffer->memory, hlo_get_shape_bytes(&buffer->shape));
    pjrt_set_buffer_view(buffer, (struct pjrt_view){});
    pjrt_unlock_buffers();
}

void pjrt_buffer_free(struct pjrt_buffer *buffer)
{
    if (buffer)
        delete_data(buffer);
    free(buffer);
}

bool pjrt_check_not_deleted(const struct pjrt_buffer *buffer, struct nx_error *error)
{
    return buffer->view.storage || nx_fail(error, "Buffer has been deleted or donated");
}

bool pjrt_destroy_buffer(struct pjrt_object_args *args, struct nx_error *)
{
    pjrt_buffer_free(args->self.buffer);
    return true;
}

bool pjrt_delete_buffer(struct pjrt_object_args *args, struct nx_error *)
{
    delete_data(args->self.buffer);
    return true;
}

bool pjrt_is_buffer_deleted(struct pjrt_bool_args *args, struct nx_error *)
{
    pjrt_lock_buffers();
    args->value = !args->self.buffer->view.storage;
    pjrt_unlock_buffers();
    return true;
}

bool pjrt_get_buffer_type(struct pjrt_int_args *args, struct nx_error *)
{
    args->value = pjrt_type_to_number(args->self.buffer->shape.type);
    return true;
}

bool pjrt_get_buffer_dims(struct pjrt_list_args *args, struct nx_error *)
{
    return pjrt_set_list(args, args->self.buffer->dims, args->self.buffer->shape.rank);
}

bool pjrt_get_buffer_size(struct pjrt_size_args *args, struct nx_error *)
{
    args->value = hlo_get_shape_bytes(&args->self.buffer->shape);
    return true;
}

bool pjrt_get_buffer_device(struct pjrt_pointer_args *args, struct nx_error *)
{
    args->value = args->self.buffer->memory->device;
    return true;
}

bool pjrt_get_buffer_memory(struct pjrt_pointer_args *args, struct nx_error *)
{
    args->value = args->self.buffer->memory;
    return true;
}

bool pjrt_get_buffer_layout(struct pjrt_pointer_args *args, struct nx_error *)
{
    args->value = (void *)pjrt_get_row_major_layout(args->self.buffer->shape.rank);
    return true;
}
