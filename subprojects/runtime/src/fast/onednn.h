/* f32 convolutions on oneDNN 2 or 3. The build links onednn.c, or the stubs in onednn_absent.c. The
 * library is loaded lazily, since that takes longer than most small models. It runs
 * single-threaded: each worker thread passes it one band of the output. */
#pragma once

#include "kernel.h"

constexpr int RT_MAX_SPATIAL_RANK = 3;

/* Part of one image, with no padding. Every array is dense: the input and the output with features
 * last, and the weights as taps, input features, output features. */
struct rt_band {
    size_t rank;
    int64_t input_features, output_features;
    int64_t input[RT_MAX_SPATIAL_RANK], output[RT_MAX_SPATIAL_RANK], window[RT_MAX_SPATIAL_RANK];
    int64_t stride[RT_MAX_SPATIAL_RANK], dilation[RT_MAX_SPATIAL_RANK];
};

struct rt_onednn;

struct rt_onednn_memory_sizes {
    size_t weight_bytes, scratch_bytes;
};

/* Returns null unless oneDNN is available and has an optimized kernel for `band`. */
[[nodiscard]] const struct rt_onednn *rt_onednn_prepare(struct nx_arena *arena,
                                                        const struct rt_band *band,
                                                        struct rt_onednn_memory_sizes *needs);

/* Both functions are thread-safe. They return false if oneDNN fails; the caller then computes the
 * result itself. */
[[nodiscard]] bool rt_onednn_pack(const struct rt_onednn *operation, const float *weights,
                                  void *packed);
[[nodiscard]] bool rt_onednn_convolve(const struct rt_onednn *operation, const float *input,
                                      const void *packed, float *output, void *scratch);

/* Writes the loaded version to `text`, or fails with the reason that oneDNN is unavailable. */
[[nodiscard]] bool rt_onednn_get_version(char *text, size_t size, struct nx_error *error);
