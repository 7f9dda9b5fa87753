/* Inner loops of the data movement kernels: a strided 1-D copy and a 4x4 block transpose. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define RT_INLINE [[gnu::always_inline]] static inline

/* Copies `count` elements of `size` bytes. With a constant `size`, each memcpy of an element
 * compiles to one move instruction. */
RT_INLINE void rt_copy_sized(char *restrict to, ptrdiff_t to_stride, const char *restrict from,
                             ptrdiff_t from_stride, size_t count, size_t size)
{
    constexpr int CHUNK_BYTES = 16;
    constexpr int MIN_MEMCPY_BYTES = 32;
    constexpr int MAX_CHUNKED_BYTES = 256;
    size_t bytes = count * size;
    bool dense = to_stride == 1 && from_stride == 1;
    if (dense && bytes % CHUNK_BYTES == 0 && bytes <= MAX_CHUNKED_BYTES) {
        /* For a short copy, a call to memcpy costs more than the copy itself. */
        for (size_t offset = 0; offset < bytes; offset += CHUNK_BYTES) {
            memcpy(to + offset, from + offset, CHUNK_BYTES);
            __asm__(""); /* stops the compiler from replacing this loop with memcpy */
        }
    } else if (dense && bytes >= MIN_MEMCPY_BYTES) {
        memcpy(to, from, bytes);
        /* NOLINTNEXTLINE(bugprone-branch-clone): the check ignores OpenMP loop bodies */
    } else if (to_stride == 1 && from_stride == 0) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * size, from, size);
    } else if (to_stride == 1 && from_stride == 2) {
#pragma omp simd
        for (size_t i = 0; i < count; i++)
            memcpy(to + i * size, from + 2 * i * size, size);
    } else {
#pragma GCC unroll 4
        for (ptrdiff_t offset = 0; offset < (ptrdiff_t)bytes; offset += (ptrdiff_t)size)
            memcpy(to + offset * to_stride, from + offset * from_stride, size);
    }
}

/* Copies `count` elements. `to_stride` and `from_stride` are in elements. */
RT_INLINE void rt_copy_strided(void *to, ptrdiff_t to_stride, const void *from,
                               ptrdiff_t from_stride, size_t count, size_t element_bytes)
{
    if (element_bytes == 4)
        rt_copy_sized(to, to_stride, from, from_stride, count, 4);
    else if (element_bytes == 2)
        rt_copy_sized(to, to_stride, from, from_stride, count, 2);
    else if (element_bytes == 1)
        rt_copy_sized(to, to_stride, from, from_stride, count, 1);
    else if (element_bytes == 8)
        rt_copy_sized(to, to_stride, from, from_stride, count, 8);
    else
        rt_copy_sized(to, to_stride, from, from_stride, count, 16);
}

constexpr int RT_TRANSPOSE_SIZE = 4;

/* Transposes a 4x4 block of 4-byte elements. Both strides are row strides, in elements. */
RT_INLINE void rt_transpose_4x4(void *to, ptrdiff_t to_stride, const void *from,
                                ptrdiff_t from_stride)
{
    typedef uint32_t u32x4 [[gnu::vector_size(16), gnu::aligned(4), gnu::may_alias]];
    const uint32_t *in = from;
    uint32_t *out = to;
    u32x4 a = *(const u32x4 *)in, b = *(const u32x4 *)(in + from_stride);
    u32x4 c = *(const u32x4 *)(in + 2 * from_stride), d = *(const u32x4 *)(in + 3 * from_stride);
    /* Each of these initializers compiles to one shuffle instruction. */
    u32x4 ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
    u32x4 cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
    *(u32x4 *)out = (u32x4){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
    *(u32x4 *)(out + to_stride) = (u32x4){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
    *(u32x4 *)(out + 2 * to_stride) = (u32x4){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
    *(u32x4 *)(out + 3 * to_stride) = (u32x4){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}
