/* Parses a .npy file, and reads every element of its shape. Byte 0 of the input selects the
 * expected type, and byte 1 is the length of the .meta file that follows. */
#include "fuzz.h"

#include "base/number.h"
#include "tensor/npy.h"

[[nodiscard]] static bool read_npy(struct nx_arena *arena, void *context, struct nx_error *error)
{
    const struct nx_bytes *input = context;
    if (input->size < 2)
        return false;
    enum nx_type expected = input->data[0] % NX_TYPE_COUNT;
    struct nx_bytes meta = {input->data + 2, NX_MIN(input->data[1], input->size - 2)};
    struct nx_bytes file = {meta.data + meta.size, input->size - 2 - meta.size};

    struct nx_tensor tensor;
    if (!nx_npy_parse(arena, file, meta.size ? &meta : nullptr, expected, &tensor, error))
        return false;
    size_t count = 1;
    for (size_t i = 0; i < tensor.rank; i++)
        count *= (size_t)tensor.dims[i];
    nx_copy_array(arena, tensor.data, count, nx_types[tensor.type].bytes);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_error error = {0};
    (void)nx_run_guarded(read_npy, &(struct nx_bytes){data, size}, &error);
    return 0;
}
