#include "hlo/random.h"

#include "base/number.h"
#include "hlo/signature.h"

const void **hlo_generate_inputs(struct nx_arena *arena, const struct hlo_module *module,
                                 const struct nx_distribution *distributions, uint64_t seed,
                                 const bool *is_selected, struct nx_error *error)
{
    struct hlo_io_specs specs = hlo_get_signature(arena, module).inputs;
    const void **inputs = NX_NEW(arena, const void *, NX_MAX(specs.count, 1));
    for (size_t i = 0; i < specs.count; i++) {
        if (is_selected && !is_selected[i])
            continue;
        const struct hlo_shape *shape = specs.items[i].shape;
        size_t bytes = hlo_get_shape_bytes(shape);
        void *data = nx_try_alloc(arena, NX_MAX(bytes, 1));
        if (!data) {
            nx_fail(error, "input %zu, %s, needs %s of memory, which is not available", i,
                    hlo_shape_to_text(arena, shape), nx_format_size(bytes).text);
            return nullptr;
        }
        nx_random_fill(shape->type, data, hlo_count_elements(shape), distributions[i], seed, i);
        inputs[i] = data;
    }
    return inputs;
}

const void **hlo_generate_random_inputs(struct nx_arena *arena, const struct hlo_module *module,
                                        uint64_t seed, struct nx_error *error)
{
    return hlo_generate_inputs(arena, module, hlo_infer_distributions(arena, module), seed, nullptr,
                               error);
}
