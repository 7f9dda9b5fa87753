#include "io_json.h"

#include <math.h>

json_t *real_to_json(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *io_spec_to_json(struct nx_arena *arena, const struct hlo_io_specs *specs,
                               size_t index, const char *path)
{
    const struct hlo_io_spec *spec = &specs->items[index % specs->count];
    json_t *shape = json_array();
    for (size_t d = 0; d < spec->shape->rank; d++)
        json_array_append_new(shape, json_integer(spec->shape->dims[d]));
    return json_pack("{so so sI ss so so}", "name", nx_string_to_json(arena, spec->name), "label",
                     nx_string_to_json(arena, spec->label), "rank",
                     (json_int_t)(index / specs->count), "dtype",
                     nx_get_dtype_name(spec->shape->type), "shape", shape, "file",
                     nx_string_to_json(arena, path));
}

json_t *inputs_to_json(struct nx_arena *arena, const struct engine_program *program,
                       const struct inputs *inputs)
{
    const struct hlo_io_specs *specs = &program->signature.inputs;
    json_t *list = json_array();
    for (size_t i = 0; i < program->rank_count * specs->count; i++) {
        const struct input_source *source = &inputs->sources[i];
        json_t *input = io_spec_to_json(arena, specs, i, source->path);
        json_object_set_new(input, "key", nx_string_to_json(arena, source->key));
        json_array_append_new(list, input);
    }
    return list;
}

json_t *difference_to_json(const struct nx_difference *difference)
{
    return json_pack(
        "{sb sI so so so so}", "passed", difference->mismatch_count == 0, "outside",
        (json_int_t)difference->mismatch_count, "max_error",
        real_to_json(difference->non_finite_mismatch_count ? INFINITY : difference->max_absolute),
        "allowed_error", real_to_json(difference->allowed), "cosine",
        real_to_json(difference->cosine), "norm_error", real_to_json(difference->norm_error));
}

json_t *stats_to_json(const struct nx_tensor_stats *stats)
{
    return json_pack("{so so sI sI}", "min", real_to_json(stats->lowest), "max",
                     real_to_json(stats->highest), "nans", (json_int_t)stats->nan_count,
                     "infinities", (json_int_t)stats->infinity_count);
}

json_t *output_to_json(struct nx_arena *arena, const struct engine_program *program, size_t index,
                       const char *path, const struct nx_tensor_stats *stats,
                       const struct nx_difference *difference)
{
    json_t *output = io_spec_to_json(arena, &program->signature.outputs, index, path);
    json_object_update_new(output, stats_to_json(stats));
    json_object_set_new(output, "comparison",
                        difference ? difference_to_json(difference) : json_null());
    return output;
}
