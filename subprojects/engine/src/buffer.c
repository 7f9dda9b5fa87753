#include "buffer.h"

#include "admission.h"

#include <stdlib.h>

/* Data up to this size shares one allocation with its handle. */
constexpr size_t MAX_INLINE_BYTES = 512;

struct engine_buffer *engine_create_uncharged_buffer(struct engine_client *client,
                                                     size_t core_index, size_t size,
                                                     void *borrowed_data, struct nx_error *error)
{
    bool is_inline = !borrowed_data && size <= MAX_INLINE_BYTES;
    size_t handle_size = sizeof(struct engine_buffer) + (is_inline ? size : 0);
    struct engine_buffer *buffer = malloc(handle_size);
    if (!buffer) {
        engine_report_allocation_failure(handle_size, error);
        return nullptr;
    }
    *buffer = (struct engine_buffer){.client = client, .core_index = core_index, .size = size};
    buffer->data = is_inline ? buffer->inline_data : borrowed_data;
    if (!buffer->data)
        buffer->data = buffer->block = engine_allocate_block(&client->cache, size, error);
    if (buffer->data)
        return buffer;
    free(buffer);
    return nullptr;
}

struct engine_buffer *engine_buffer_new(struct engine_client *client, size_t core_index,
                                        size_t size, struct nx_error *error)
{
    if (!engine_charge_core(client, core_index, size, error))
        return nullptr;
    struct engine_buffer *buffer =
        engine_create_uncharged_buffer(client, core_index, size, nullptr, error);
    if (buffer)
        buffer->charged_bytes = size;
    else
        engine_credit_core(client, core_index, size);
    return buffer;
}

void engine_delete_buffer_data(struct engine_buffer *buffer)
{
    engine_free_block(&buffer->client->cache, buffer->block, buffer->size);
    engine_credit_core(buffer->client, buffer->core_index, buffer->charged_bytes);
    buffer->data = buffer->block = nullptr;
    buffer->charged_bytes = 0;
}

void engine_buffer_free(struct engine_buffer *buffer)
{
    if (buffer)
        engine_delete_buffer_data(buffer);
    free(buffer);
}

void *engine_get_buffer_data(const struct engine_buffer *buffer)
{
    return buffer->data;
}

size_t engine_get_buffer_size(const struct engine_buffer *buffer)
{
    return buffer->size;
}

size_t engine_get_buffer_core(const struct engine_buffer *buffer)
{
    return buffer->core_index;
}
