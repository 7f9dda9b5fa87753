/* Reads, writes, copies and casts of tensors, both synchronous and queued. */
#include "queue.h"
#include "tensor.h"

#include "tensor/element.h"

#include <stdckdint.h>

/* One side of a transfer. */
struct endpoint {
    char *data;
    const struct nrt_tensor *tensor; /* null for the client's buffer; valid only during the call */
    enum nx_type type;               /* of a cast */
};

struct transfer {
    struct request request;
    struct endpoint source, destination;
    size_t count; /* bytes, or elements of a cast */
    struct resource *storages[2];
};

[[nodiscard]] static enum nrt_status resolve_tensor(const char *function,
                                                    const struct nrt_tensor *tensor,
                                                    uint64_t offset, uint64_t size,
                                                    struct endpoint *endpoint)
{
    RETURN_IF_ERROR(check_tensor_range(function, tensor, offset, size));
    endpoint->data = get_tensor_data(tensor) + offset;
    endpoint->tensor = tensor;
    return NRT_SUCCESS;
}

[[nodiscard]] static enum nrt_status resolve_buffer(const char *function, const void *buffer,
                                                    uint64_t size, struct endpoint *endpoint)
{
    endpoint->data = (char *)buffer;
    return buffer || size == 0 ? NRT_SUCCESS : reject_null(function, "buffer");
}

static enum nrt_status copy_bytes(struct request *request)
{
    const struct transfer *transfer = (struct transfer *)request;
    if (transfer->count > 0)
        memmove(transfer->destination.data, transfer->source.data, transfer->count);
    return NRT_SUCCESS;
}

/* A slice may be unaligned, so each element passes through an aligned variable. */
static enum nrt_status cast_elements(struct request *request)
{
    const struct transfer *transfer = (struct transfer *)request;
    struct endpoint source = transfer->source, destination = transfer->destination;
    size_t source_size = nx_types[source.type].bytes;
    size_t destination_size = nx_types[destination.type].bytes;
    for (size_t i = 0; i < transfer->count; i++) {
        uint32_t element;
        memcpy(&element, source.data + i * source_size, source_size);
        nx_set_double(destination.type, &element, 0, nx_get_double(source.type, &element, 0));
        memcpy(destination.data + i * destination_size, &element, destination_size);
    }
    return NRT_SUCCESS;
}

static void release_transfer(struct request *request)
{
    struct transfer *transfer = (struct transfer *)request;
    release_resource(transfer->storages[0]);
    release_resource(transfer->storages[1]);
}

static struct resource *retain_storage(const struct nrt_tensor *tensor)
{
    if (!tensor)
        return nullptr;
    retain_resource(&tensor->storage->resource);
    return &tensor->storage->resource;
}

/* Queues a copy of `transfer`, or runs it now if `submission` is null. */
[[nodiscard]] static enum nrt_status start_transfer(struct transfer *transfer,
                                                    struct submission *submission)
{
    if (!submission)
        return transfer->request.run(&transfer->request);
    struct transfer *queued = malloc(sizeof *queued);
    if (!queued)
        return report_out_of_memory(submission->function);
    const struct nrt_tensor *source = transfer->source.tensor;
    const struct nrt_tensor *destination = transfer->destination.tensor;
    *queued = *transfer;
    queued->request.release = release_transfer;
    queued->storages[0] = retain_storage(source);
    queued->storages[1] = retain_storage(destination);
    if (submission->core_index == NRT_ANY_CORE)
        submission->core_index = (destination ? destination : source)->core_index;
    return submit_request(submission, &queued->request);
}

[[nodiscard]] static enum nrt_status read_tensor(const char *function,
                                                 const struct nrt_tensor *tensor, void *buffer,
                                                 uint64_t offset, uint64_t size,
                                                 struct submission *submission)
{
    struct transfer transfer = {.request.run = copy_bytes, .count = size};
    RETURN_IF_ERROR(resolve_tensor(function, tensor, offset, size, &transfer.source));
    RETURN_IF_ERROR(resolve_buffer(function, buffer, size, &transfer.destination));
    return start_transfer(&transfer, submission);
}

[[nodiscard]] static enum nrt_status write_tensor(const char *function, struct nrt_tensor *tensor,
                                                  const void *buffer, uint64_t offset,
                                                  uint64_t size, struct submission *submission)
{
    struct transfer transfer = {.request.run = copy_bytes, .count = size};
    RETURN_IF_ERROR(resolve_tensor(function, tensor, offset, size, &transfer.destination));
    RETURN_IF_ERROR(resolve_buffer(function, buffer, size, &transfer.source));
    return start_transfer(&transfer, submission);
}

[[nodiscard]] static enum nrt_status
copy_tensor(const char *function, const struct nrt_tensor *source, uint64_t source_offset,
            struct nrt_tensor *destination, uint64_t destination_offset, uint64_t size,
            struct submission *submission)
{
    struct transfer transfer = {.request.run = copy_bytes, .count = size};
    RETURN_IF_ERROR(resolve_tensor(function, source, source_offset, size, &transfer.source));
    RETURN_IF_ERROR(
        resolve_tensor(function, destination, destination_offset, size, &transfer.destination));
    return start_transfer(&transfer, submission);
}

/* ---- Synchronous entry points ---- */

enum nrt_status nrt_tensor_read(const struct nrt_tensor *tensor, void *buffer, size_t offset,
                                size_t size)
{
    return read_tensor(__func__, tensor, buffer, offset, size, nullptr);
}

enum nrt_status nrt_tensor_write(struct nrt_tensor *tensor, const void *buffer, size_t offset,
                                 size_t size)
{
    return write_tensor(__func__, tensor, buffer, offset, size, nullptr);
}

enum nrt_status nrt_tensor_copy(const struct nrt_tensor *source, size_t source_offset,
                                struct nrt_tensor *destination, size_t destination_offset,
                                size_t size)
{
    return copy_tensor(__func__, source, source_offset, destination, destination_offset, size,
                       nullptr);
}

enum nrt_status nrt_tensor_memset(struct nrt_tensor *tensor, uint64_t offset, int value,
                                  size_t size)
{
    RETURN_IF_ERROR(check_tensor_range(__func__, tensor, offset, size));
    memset(get_tensor_data(tensor) + offset, value, size);
    return NRT_SUCCESS;
}

/* ---- Queued entry points ---- */

/* The submission that the parameters of the calling entry point describe. */
#define TENSOR_SUBMISSION                                                                          \
    (&(struct submission){__func__, core_index, NRTA_UNIT_TENSOR, queue_index, result, sequence_id})

enum nrt_status nrta_tensor_read(void *buffer, struct nrt_tensor *tensor, uint64_t offset,
                                 uint64_t size, int core_index, int queue_index,
                                 enum nrt_status *result, uint64_t *sequence_id)
{
    return read_tensor(__func__, tensor, buffer, offset, size, TENSOR_SUBMISSION);
}

enum nrt_status nrta_tensor_write(struct nrt_tensor *tensor, const void *buffer, uint64_t offset,
                                  uint64_t size, int core_index, int queue_index,
                                  enum nrt_status *result, uint64_t *sequence_id)
{
    return write_tensor(__func__, tensor, buffer, offset, size, TENSOR_SUBMISSION);
}

enum nrt_status nrta_tensor_copy(struct nrt_tensor *source, uint64_t source_offset,
                                 struct nrt_tensor *destination, uint64_t destination_offset,
                                 uint64_t size, int core_index, int queue_index,
                                 enum nrt_status *result, uint64_t *sequence_id)
{
    return copy_tensor(__func__, source, source_offset, destination, destination_offset, size,
                       TENSOR_SUBMISSION);
}

static enum nx_type get_cast_type(enum nrt_dtype dtype)
{
    return dtype == NRT_DTYPE_FLOAT32    ? NX_F32
           : dtype == NRT_DTYPE_BFLOAT16 ? NX_BF16
           : dtype == NRT_DTYPE_FLOAT16  ? NX_F16
                                         : NX_INVALID;
}

/* `endpoint->type` must be set. */
[[nodiscard]] static enum nrt_status resolve_elements(const char *function,
                                                      const struct nrt_typed_tensor *typed,
                                                      uint64_t element_count,
                                                      struct endpoint *endpoint)
{
    uint64_t offset, size;
    if (ckd_mul(&offset, typed->element_offset, nx_types[endpoint->type].bytes) ||
        ckd_mul(&size, element_count, nx_types[endpoint->type].bytes))
        offset = size = UINT64_MAX;
    return resolve_tensor(function, typed->tensor, offset, size, endpoint);
}

static uintptr_t get_end_address(struct endpoint endpoint, uint64_t element_count)
{
    return (uintptr_t)endpoint.data + element_count * nx_types[endpoint.type].bytes;
}

enum nrt_status nrta_tensor_cast(const struct nrt_typed_tensor *source,
                                 const struct nrt_typed_tensor *destination, uint64_t element_count,
                                 int core_index, int queue_index, enum nrt_status *result,
                                 uint64_t *sequence_id)
{
    if (!source || !destination)
        return reject_null(__func__, source ? "destination" : "source");
    struct transfer transfer = {.request.run = cast_elements,
                                .source.type = get_cast_type(source->dtype),
                                .destination.type = get_cast_type(destination->dtype),
                                .count = element_count};
    if (transfer.source.type == NX_INVALID || transfer.destination.type == NX_INVALID ||
        (transfer.source.type == NX_F32) == (transfer.destination.type == NX_F32))
        return log_failure(__func__, NRT_INVALID,
                           "cannot cast dtype %d to %d; one must be float32 (10), and the other "
                           "bfloat16 (6) or float16 (7)",
                           source->dtype, destination->dtype);
    RETURN_IF_ERROR(resolve_elements(__func__, source, element_count, &transfer.source));
    RETURN_IF_ERROR(resolve_elements(__func__, destination, element_count, &transfer.destination));
    if ((uintptr_t)transfer.source.data < get_end_address(transfer.destination, element_count) &&
        (uintptr_t)transfer.destination.data < get_end_address(transfer.source, element_count))
        return log_failure(__func__, NRT_INVALID, "the source and the destination overlap");
    return start_transfer(&transfer, TENSOR_SUBMISSION);
}
