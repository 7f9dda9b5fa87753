/* How messages and paths name a program's inputs, outputs and ranks, and the check of an array
 * against one. */
#include "io_specs.h"

const char *format_tensor_type(struct nx_arena *arena, const struct nx_tensor *tensor)
{
    struct nx_text shape = nx_text_new(arena);
    for (size_t i = 0; i < tensor->rank; i++)
        nx_text_printf(&shape, "%s%lld", i ? "," : "", (long long)tensor->dims[i]);
    return nx_format(arena, "%s[%s] (%s)", nx_types[tensor->type].name, shape.data,
                     nx_get_dtype_name(tensor->type));
}

struct nx_tensor io_spec_to_tensor(const struct hlo_io_spec *spec)
{
    return (struct nx_tensor){spec->shape->type, spec->shape->rank, spec->shape->dims, nullptr};
}

const char *format_io_spec_type(struct nx_arena *arena, const struct hlo_io_spec *spec)
{
    struct nx_tensor tensor = io_spec_to_tensor(spec);
    return format_tensor_type(arena, &tensor);
}

const char *format_io_spec_title(struct nx_arena *arena, const struct hlo_io_spec *spec)
{
    const char *name = nx_make_printable(arena, spec->name);
    return spec->label
               ? nx_format(arena, "%.60s (%.100s)", name, nx_make_printable(arena, spec->label))
               : nx_format(arena, "%.100s", name);
}

bool io_spec_has_dims(const struct hlo_io_spec *spec, const struct nx_tensor *tensor)
{
    return hlo_ints_equal(hlo_get_dims(spec->shape), (struct hlo_ints){tensor->dims, tensor->rank});
}

bool check_array(struct nx_arena *arena, const struct hlo_io_spec *spec, const char *source,
                 const struct nx_tensor *tensor, struct nx_error *error)
{
    bool same_type = tensor->type == spec->shape->type, same_shape = io_spec_has_dims(spec, tensor);
    if (same_type && same_shape)
        return true;
    const char *fault = same_type ? "shape" : "dtype";
    nx_fail(error, "%s: wrong %s for %s: expected %s, but was given %s", source,
            same_type || same_shape ? fault : "shape and dtype", format_io_spec_title(arena, spec),
            format_io_spec_type(arena, spec), format_tensor_type(arena, tensor));
    if (!same_shape)
        return nx_set_hint(error, "shapes are fixed when the model is exported: reshape or pad the "
                                  "array, or export the model again for this shape");
    return nx_set_hint(
        error, "convert the array with astype(\"%s\") before saving it%s",
        nx_get_dtype_name(spec->shape->type),
        nx_npy_format_meta(arena, spec->shape->type) ? "; `import ml_dtypes` adds that type" : "");
}

const char *format_rank_prefix(struct nx_arena *arena, const struct engine_program *program,
                               size_t rank)
{
    return program->rank_count > 1 ? nx_format(arena, "rank %zu: ", rank) : "";
}

const char *get_rank_directory(struct nx_arena *arena, const char *directory, size_t rank)
{
    return nx_format(arena, "%s/rank%zu", directory, rank);
}

const char *get_output_path(struct nx_arena *arena, const struct engine_program *program,
                            const char *directory, size_t number)
{
    size_t count = program->signature.outputs.count;
    if (program->rank_count > 1)
        directory = get_rank_directory(arena, directory, number / count);
    return nx_format(arena, "%s/output%zu.npy", directory, number % count);
}

void **allocate_outputs(struct nx_arena *arena, const struct engine_program *program,
                        struct nx_error *error)
{
    const struct hlo_io_specs *specs = &program->signature.outputs;
    size_t count = program->rank_count * specs->count;
    void **buffers = NX_NEW(arena, void *, count);
    for (size_t i = 0; i < count; i++) {
        buffers[i] = nx_try_alloc(arena, hlo_get_shape_bytes(specs->items[i % specs->count].shape));
        if (!buffers[i]) {
            engine_report_memory_shortage(program, "the allocation failed", error);
            return nullptr;
        }
    }
    return buffers;
}
