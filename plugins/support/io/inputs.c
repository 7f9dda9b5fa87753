/* Reads the arrays that feed the inputs. Shapes are checked before anything large is loaded, and
 * nothing is converted silently. */
#include "inputs.h"

#include "base/number.h"
#include "hlo/random.h"
#include "supplied_arrays.h"

#include <stdckdint.h>

static const struct nx_tensor *get_tensor(const struct supplied_array *array)
{
    return array->archive_array ? &array->archive_array->tensor : &array->tensor;
}

/* Returns true if `tensor` matches any input, which suggests misordered files. */
static bool matches_any_input(const struct engine_program *program, const struct nx_tensor *tensor)
{
    const struct hlo_io_specs *inputs = &program->signature.inputs;
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->items[i].shape->type == tensor->type &&
            io_spec_has_dims(&inputs->items[i], tensor))
            return true;
    return false;
}

/* Opens `array` once, even if ranks share it, and adds its memory size to `input_bytes`. */
[[nodiscard]] static bool open_array(struct command *command, const struct hlo_io_spec *spec,
                                     struct supplied_array *array, uint64_t *input_bytes,
                                     struct nx_error *error)
{
    struct nx_arena *arena = command->arena;
    const char *source = nx_make_printable(arena, array->path);
    if (array->archive_array ? array->archive_array->is_requested : array->tensor.data != nullptr)
        return true;
    nx_report_item(&command->activity, array->path, nullptr);
    if (array->archive_array) {
        if (!tensor_request_array(array->archive, array->archive_array, spec->shape->type, error))
            return false;
        *input_bytes += array->archive->is_mapped ? 0 : hlo_get_shape_bytes(spec->shape);
        source = nx_format(arena, "%s: %.200s", source, nx_make_printable(arena, array->key));
    } else {
        if (array->kind == ARRAY_DISCOVERED)
            command_declare_tensor_input(command, array->path);
        if (!nx_npy_read_matching(arena, array->path, io_spec_to_tensor(spec), &array->tensor,
                                  error))
            return false;
    }
    return check_array(arena, spec, source, get_tensor(array), error);
}

[[nodiscard]] static bool open_arrays(struct command *command, const struct engine_program *program,
                                      const struct supplied_arrays *arrays,
                                      struct supplied_array **bound, uint64_t *input_bytes,
                                      struct nx_error *error)
{
    const struct hlo_io_specs *specs = &program->signature.inputs;
    for (size_t i = 0; i < program->rank_count * specs->count; i++) {
        const struct hlo_io_spec *spec = &specs->items[i % specs->count];
        if (!bound[i] || open_array(command, spec, bound[i], input_bytes, error))
            continue;
        const struct nx_tensor *tensor = get_tensor(bound[i]);
        if (arrays->by_position && !io_spec_has_dims(spec, tensor) &&
            matches_any_input(program, tensor))
            nx_set_hint(error, "check the order of the files against `nxcc neff-info`");
        return program->rank_count > 1 && nx_add_error_context(error, "rank %zu", i / specs->count);
    }
    return true;
}

static void record_sources(struct command *command, const struct supplied_arrays *arrays,
                           struct supplied_array **bound, size_t count, struct inputs *out)
{
    out->sources = NX_NEW(command->arena, struct input_source, count);
    for (size_t i = 0; i < count; i++)
        if (bound[i])
            out->sources[i] = (struct input_source){bound[i]->path,
                                                    arrays->by_position ? nullptr : bound[i]->key};
    for (size_t i = 0; i < arrays->all.count; i++)
        if (!arrays->all.items[i].matches)
            NX_PUSH(command->arena, &out->unused_keys, arrays->all.items[i].key);
}

bool inputs_read(struct command *command, const struct engine_program *program,
                 struct nx_string_list files, struct inputs *out, struct nx_error *error)
{
    struct nx_arena *arena = command->arena;
    const struct nxcc_value *seed = command_get_value(command, "random-inputs");
    const struct hlo_io_specs *specs = &program->signature.inputs;
    size_t count = program->rank_count * specs->count;
    struct supplied_arrays arrays;
    if (!collect_supplied_arrays(command, files, program->rank_count, &arrays, error))
        return false;
    struct supplied_array **bound =
        bind_supplied_arrays(command, program, &arrays, seed->text != nullptr, error);
    uint64_t input_bytes = 0;
    if (!bound || !open_arrays(command, program, &arrays, bound, &input_bytes, error))
        return false;

    /* Every rank gets the same random values. */
    bool *is_random = NX_NEW(arena, bool, specs->count);
    for (size_t i = 0; i < specs->count; i++) {
        is_random[i] = !bound[i];
        out->random_count += is_random[i];
        if (is_random[i] &&
            ckd_add(&input_bytes, input_bytes, hlo_get_shape_bytes(specs->items[i].shape)))
            input_bytes = UINT64_MAX;
    }
    if (!engine_check_host_memory(program, input_bytes, error))
        return false;
    for (size_t i = 0; i < arrays.archives.count; i++)
        if (!tensor_load_arrays(arrays.archives.items[i], error))
            return false;
    const void **random =
        hlo_generate_inputs(arena, program->module, hlo_infer_distributions(arena, program->module),
                            (uint64_t)seed->integer, is_random, error);
    if (!random)
        return false;
    out->data = NX_NEW(arena, const void *, count);
    for (size_t i = 0; i < count; i++)
        out->data[i] = bound[i] ? get_tensor(bound[i])->data : random[i % specs->count];
    record_sources(command, &arrays, bound, count, out);
    return true;
}
