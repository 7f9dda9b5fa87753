/* Parses the input as the compile options that jaxlib passes to the PJRT plugin. */
#include "compile_options.h"
#include "fuzz.h"

#include <stdlib.h>

constexpr size_t DEVICE_COUNT = 8;

[[nodiscard]] static bool parse_options(struct nx_arena *arena, void *context,
                                        struct nx_error *error)
{
    struct pjrt_device_ids ids;
    struct nx_bytes options = *(const struct nx_bytes *)context;
    if (!pjrt_check_option_names(options, error) ||
        !pjrt_parse_device_ids(arena, options, DEVICE_COUNT, &ids, error))
        return false;
    if (ids.count == 0 || ids.count > DEVICE_COUNT ||
        pjrt_encode_device_assignment(arena, ids).size == 0)
        abort();
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nx_error error;
    (void)nx_run_guarded(parse_options, &(struct nx_bytes){data, size}, &error);
    return 0;
}
