/* Binds one path for each line of the input to two named inputs for each rank. A successful result
 * must be a permutation of the paths. */
#include "fuzz.h"

#include "tensor/input_order.h"

[[nodiscard]] static bool bind_paths(struct nx_arena *arena, void *context, struct nx_error *error)
{
    const struct nx_bytes *input = context;
    const char *text = nx_strndup(arena, (const char *)input->data, input->size);
    struct nx_string_list paths = nx_split_string(arena, text, "\n");
    struct nx_string_list input_names = nx_split_string(arena, "input1 weights", " ");
    paths.count -= paths.count % input_names.count;
    const size_t *order = nx_order_input_files(arena, paths, input_names, error);
    bool *is_bound = NX_NEW(arena, bool, paths.count);
    for (size_t i = 0; order && i < paths.count; i++) {
        if (order[i] >= paths.count || is_bound[order[i]])
            __builtin_trap();
        is_bound[order[i]] = true;
    }
    return order != nullptr;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_error error = {0};
    (void)nx_run_guarded(bind_paths, &(struct nx_bytes){data, size}, &error);
    return 0;
}
