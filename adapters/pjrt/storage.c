#include "storage.h"

#include "functions.h"
#include "tensor/element.h"

#include <stdlib.h>

void pjrt_compute_byte_strides(const struct hlo_shape *shape, int64_t *byte_strides)
{
    hlo_compute_strides(shape, byte_strides);
    for (size_t d = 0; d < shape->rank; d++)
        byte_strides[d] *= nx_types[shape->type].bytes;
}

struct pjrt_storage *pjrt_storage_new(const struct hlo_shape *shape, struct nx_error *error)
{
    struct pjrt_storage *storage = malloc(sizeof *storage + shape->rank * sizeof(int64_t));
    if (!storage) {
        pjrt_report_out_of_memory(error);
        return nullptr;
    }
    atomic_init(&storage->reference_count, 1);
    storage->data = nullptr;
    pjrt_compute_byte_strides(shape, storage->byte_strides);
    return storage;
}

struct pjrt_storage *pjrt_allocate_storage(struct engine_client *engine,
                                           const struct hlo_shape *shape, struct nx_error *error)
{
    struct pjrt_storage *storage = pjrt_storage_new(shape, error);
    if (!storage)
        return nullptr;
    storage->data = engine_buffer_new(engine, ENGINE_NO_CORE, hlo_get_shape_bytes(shape), error);
    if (storage->data)
        return storage;
    free(storage);
    return nullptr;
}

struct pjrt_storage *pjrt_retain_storage(struct pjrt_storage *storage)
{
    storage->reference_count++;
    return storage;
}

void pjrt_release_storage(struct pjrt_storage *storage)
{
    if (storage && --storage->reference_count == 0) {
        engine_buffer_free(storage->data);
        free(storage);
    }
}

bool pjrt_storage_has_shape(const struct pjrt_storage *storage, const struct hlo_shape *shape)
{
    int64_t byte_strides[HLO_MAX_RANK];
    pjrt_compute_byte_strides(shape, byte_strides);
    return engine_get_buffer_size(storage->data) == hlo_get_shape_bytes(shape) &&
           memcmp(storage->byte_strides, byte_strides, shape->rank * sizeof(int64_t)) == 0;
}

struct pjrt_strided_array pjrt_get_view_array(struct pjrt_view view)
{
    return (struct pjrt_strided_array){(char *)engine_get_buffer_data(view.storage->data) +
                                           view.offset,
                                       view.storage->byte_strides};
}

/* Combines `size` bytes of consecutive elements. */
typedef void run_function(enum nx_type type, void *destination, const void *source, size_t size);

struct traversal {
    run_function *function;
    const struct hlo_shape *shape;
    const int64_t *destination_strides, *source_strides;
    size_t outer_rank; /* the remaining dimensions are contiguous in both arrays */
    int64_t run_bytes;
};

static void visit_dimension(const struct traversal *traversal, size_t dimension, char *destination,
                            const char *source)
{
    if (dimension == traversal->outer_rank) {
        traversal->function(traversal->shape->type, destination, source,
                            (size_t)traversal->run_bytes);
        return;
    }
    for (int64_t i = 0; i < traversal->shape->dims[dimension]; i++)
        visit_dimension(traversal, dimension + 1,
                        destination + i * traversal->destination_strides[dimension],
                        source + i * traversal->source_strides[dimension]);
}

static void visit_runs(struct pjrt_strided_array destination, struct pjrt_strided_array source,
                       const struct hlo_shape *shape, run_function *function)
{
    if (hlo_count_elements(shape) == 0)
        return;
    struct traversal traversal = {.function = function,
                                  .shape = shape,
                                  .destination_strides = destination.byte_strides,
                                  .source_strides = source.byte_strides,
                                  .outer_rank = shape->rank,
                                  .run_bytes = nx_types[shape->type].bytes};
    for (; traversal.outer_rank > 0; traversal.outer_rank--) {
        size_t d = traversal.outer_rank - 1;
        if (shape->dims[d] > 1 && (destination.byte_strides[d] != traversal.run_bytes ||
                                   source.byte_strides[d] != traversal.run_bytes))
            break;
        traversal.run_bytes *= shape->dims[d];
    }
    visit_dimension(&traversal, 0, destination.data, source.data);
}

static void copy_run(enum nx_type, void *destination, const void *source, size_t size)
{
    memcpy(destination, source, size);
}

static void add_run(enum nx_type type, void *destination, const void *source, size_t size)
{
    if (nx_is_complex(type))
        type = type == NX_C64 ? NX_F32 : NX_F64;
    for (size_t i = 0; i < size / nx_types[type].bytes; i++) {
        if (nx_is_integer(type))
            nx_set_integer(type, destination, i,
                           (int64_t)((uint64_t)nx_get_integer(type, destination, i) +
                                     (uint64_t)nx_get_integer(type, source, i)));
        else
            nx_set_double(type, destination, i,
                          nx_get_double(type, destination, i) + nx_get_double(type, source, i));
    }
}

void pjrt_copy_elements(struct pjrt_strided_array destination, struct pjrt_strided_array source,
                        const struct hlo_shape *shape)
{
    visit_runs(destination, source, shape, copy_run);
}

void pjrt_add_elements(struct pjrt_strided_array destination, struct pjrt_strided_array source,
                       const struct hlo_shape *shape)
{
    visit_runs(destination, source, shape, add_run);
}
