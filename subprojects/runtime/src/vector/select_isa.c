#include "vector/vector.h"

#include <stdlib.h>
#include <string.h>

#define DEFINE_VARIANT(isa)                                                                        \
    extern rt_map *const rt_maps_##isa[];                                                          \
    extern const struct rt_chain_kernels rt_chain_##isa;                                           \
    extern rt_fold *const rt_folds_##isa[];                                                        \
    extern const struct rt_matrix_kernels rt_matrix_##isa;                                         \
    extern const struct rt_patch_kernels rt_patches_##isa;                                         \
    rt_row_kernel rt_add_row_product_##isa;                                                        \
    rt_fourier_kernel rt_transform_##isa;                                                          \
    static const struct rt_vectors isa = {#isa,                                                    \
                                          rt_maps_##isa,                                           \
                                          &rt_chain_##isa,                                         \
                                          rt_folds_##isa,                                          \
                                          &rt_matrix_##isa,                                        \
                                          &rt_patches_##isa,                                       \
                                          rt_add_row_product_##isa,                                \
                                          rt_transform_##isa}

DEFINE_VARIANT(portable);

#ifdef __x86_64__
DEFINE_VARIANT(avx2);
DEFINE_VARIANT(avx512);
#ifdef RT_EMULATES_AVX512
DEFINE_VARIANT(avx512_emulated);
#endif

static bool is_max_isa(const struct rt_vectors *variant)
{
    const char *limit = getenv("NXCC_MAX_ISA");
    return limit && strcmp(limit, variant->name) == 0;
}

const struct rt_vectors *rt_get_vector_kernels(void)
{
    if (is_max_isa(&portable) || !__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return &portable;
#ifdef RT_EMULATES_AVX512
    if (is_max_isa(&avx512_emulated))
        return &avx512_emulated;
#endif
    bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
                      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq");
    return has_avx512 && !is_max_isa(&avx2) ? &avx512 : &avx2;
}
#else
const struct rt_vectors *rt_get_vector_kernels(void)
{
    return &portable;
}
#endif
