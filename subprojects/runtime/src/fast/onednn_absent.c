/* Stubs that replace onednn.c in a build without oneDNN. */
#include "fast/onednn.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

const struct rt_onednn *rt_onednn_prepare(struct nx_arena *arena, const struct rt_band *band,
                                          struct rt_onednn_memory_sizes *needs)
{
    return nullptr;
}

bool rt_onednn_pack(const struct rt_onednn *operation, const float *weights, void *packed)
{
    return false;
}

bool rt_onednn_convolve(const struct rt_onednn *operation, const float *input, const void *packed,
                        float *output, void *scratch)
{
    return false;
}

bool rt_onednn_get_version(char *text, size_t size, struct nx_error *error)
{
    nx_fail(error, "nxcc was built without oneDNN, so it uses its own convolution kernels");
    return nx_set_hint(error, "to use oneDNN, install its headers and build with -Donednn=enabled");
}
