/* Lists a .npz or .safetensors file, loads its small arrays, and reads every element of those. */
#include "fuzz.h"

#include "tensor/archive.h"
#include "tensor/keys.h"

constexpr int MAX_LOADED_ELEMENTS = 1 << 20;

static size_t count_elements(const struct nx_tensor *tensor)
{
    size_t count = 1;
    for (size_t i = 0; i < tensor->rank; i++)
        count *= (size_t)tensor->dims[i];
    return count;
}

[[nodiscard]] static bool read_archive(struct nx_arena *arena, void *context,
                                       struct nx_error *error)
{
    struct tensor_archive *bundle =
        tensor_parse_archive(arena, *(struct nx_bytes *)context, "input", error);
    if (!bundle)
        return false;
    struct key_index *keys = keys_new(arena);
    for (size_t i = 0; i < bundle->arrays.count; i++) {
        struct tensor_archive_array *array = &bundle->arrays.items[i];
        keys_add_input(keys, i, "name", array->key);
        if (keys_find_inputs(keys, array->key).count == 0)
            __builtin_trap();
        if (tensor_request_array(bundle, array, NX_BF16, error) &&
            count_elements(&array->tensor) > MAX_LOADED_ELEMENTS)
            array->is_requested = false;
    }
    if (!tensor_load_arrays(bundle, error))
        return false;
    for (size_t i = 0; i < bundle->arrays.count; i++) {
        const struct nx_tensor *tensor = &bundle->arrays.items[i].tensor;
        if (bundle->arrays.items[i].is_requested)
            nx_copy_array(arena, tensor->data, count_elements(tensor),
                          nx_types[tensor->type].bytes);
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_error error = {0};
    (void)nx_run_guarded(read_archive, &(struct nx_bytes){data, size}, &error);
    return 0;
}
