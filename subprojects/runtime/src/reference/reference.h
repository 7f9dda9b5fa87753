/* Helpers shared by the reference kernels. */
#pragma once

#include "base/number.h"
#include "kernel.h"
#include "parallel.h"
#include "strided.h"

#include <stdckdint.h>
#include <string.h>

#define RT_SIMD _Pragma("omp simd")

/* Adds an AVX2 clone of a function, selected at load time. The clone does not use FMA, so both
 * versions produce identical bits. Under ThreadSanitizer, the resolver of a clone would crash: it
 * runs before the sanitizer starts. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__) &&                            \
    !defined(__SANITIZE_THREAD__)
#define RT_AVX2_CLONE [[gnu::target_clones("avx2", "default")]]
#else
#define RT_AVX2_CLONE
#endif

constexpr int RT_BLOCK_SIZE = 256; /* elements widened per block */
constexpr int RT_MAX_ELEMENT_BYTES = 16;

/* A buffer for RT_BLOCK_SIZE elements of any type. */
struct rt_block_buffer {
    alignas(64) char bytes[RT_BLOCK_SIZE * RT_MAX_ELEMENT_BYTES];
};

static inline size_t rt_get_element_bytes(const struct hlo_shape *shape)
{
    return nx_types[shape->type].bytes;
}

/* Returns `shape` if it is an array, or its first element if it is a tuple of arrays. */
static inline const struct hlo_shape *rt_get_first_array(const struct hlo_shape *shape)
{
    return shape->type == NX_TUPLE ? shape->elements[0] : shape;
}

/* Returns the address of element `offset` of `array`. Like strchr(), it casts away const. */
static inline void *rt_get_element(const void *array, ptrdiff_t offset, size_t element_bytes)
{
    return (char *)array + offset * (ptrdiff_t)element_bytes;
}

/* Avoids a call to memcpy for the most common `element_bytes`, 4. */
static inline void rt_copy_element(void *to, const void *from, size_t element_bytes)
{
    if (element_bytes == sizeof(uint32_t))
        memcpy(to, from, sizeof(uint32_t));
    else
        memcpy(to, from, element_bytes);
}

/* Adds `count` elements of `size` bytes to the scratch size `*total`, and returns their offset. On
 * overflow, `*total` saturates at 2^60, which cannot be allocated. */
static inline size_t rt_reserve_scratch(size_t *total, size_t count, size_t size)
{
    const size_t max_bytes = (size_t)1 << 60;
    size_t offset = *total;
    size_t bytes;
    if (ckd_mul(&bytes, count, size) || bytes > max_bytes - offset)
        *total = max_bytes;
    else
        *total = offset + nx_round_up(bytes, 64);
    return offset;
}

static inline void *rt_get_scratch(const struct rt_call *call, size_t offset)
{
    return (char *)call->scratch + offset;
}

/* A scratch region with `bytes` bytes for each thread. */
struct rt_thread_scratch {
    size_t offset, bytes;
};

static inline struct rt_thread_scratch rt_reserve_thread_scratch(size_t *total, unsigned threads,
                                                                 size_t bytes)
{
    bytes = nx_round_up(bytes, 64);
    return (struct rt_thread_scratch){rt_reserve_scratch(total, NX_MAX(threads, 1), bytes), bytes};
}

static inline char *rt_get_thread_scratch(const struct rt_call *call,
                                          struct rt_thread_scratch per_thread, unsigned thread)
{
    return rt_get_scratch(call, per_thread.offset + thread * per_thread.bytes);
}

/* The default context of a kernel's rt_task. */
struct rt_job {
    const void *state;
    const struct rt_call *call;
};

static inline bool rt_install_kernel(struct rt_kernel *kernel,
                                     void (*run)(const void *, const struct rt_call *),
                                     const void *state)
{
    kernel->run = run;
    kernel->state = state;
    return true;
}

rt_prepare rt_prepare_batch_norm, rt_prepare_bitcast_convert, rt_prepare_view, rt_prepare_broadcast,
    rt_prepare_cholesky, rt_prepare_concatenate, rt_prepare_convolution, rt_prepare_dot,
    rt_prepare_dynamic_slice, rt_prepare_dynamic_update_slice, rt_prepare_elementwise,
    rt_prepare_fft, rt_prepare_gather, rt_prepare_iota, rt_prepare_map, rt_prepare_pad,
    rt_prepare_reduce, rt_prepare_reduce_window, rt_prepare_reverse, rt_prepare_rng,
    rt_prepare_rng_bits, rt_prepare_rng_state, rt_prepare_scatter, rt_prepare_select_and_scatter,
    rt_prepare_slice, rt_prepare_sort, rt_prepare_topk, rt_prepare_transpose,
    rt_prepare_triangular_solve;
