/* Definitions for the sources that are compiled once per instruction set, named by RT_ISA. */
#pragma once

#include "vector/vector.h"

#include <string.h>

#define RT_JOIN(a, b) a##_##b
#define RT_EXPAND_JOIN(a, b) RT_JOIN(a, b)
#define RT_VARIANT(name) RT_EXPAND_JOIN(name, RT_ISA)

#define INLINE [[gnu::always_inline]] static inline
#define UNROLLED _Pragma("GCC unroll 16")

#if defined(__AVX512F__) || defined(RT_EMULATED)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

/* Rows and columns of the register tile of a matrix product. */
constexpr int STRIP_HEIGHT = 6;
constexpr int PANEL_WIDTH = 2 * LANES;

typedef float f32_vector [[gnu::vector_size(4 * LANES)]];

INLINE f32_vector load_vector(const float *from)
{
    f32_vector value;
    memcpy(&value, from, sizeof value);
    return value;
}

INLINE void store_vector(float *to, f32_vector value)
{
    memcpy(to, &value, sizeof value);
}

/* Broadcasts `value` to all lanes. Subtracting zero preserves every value, including -0. */
INLINE f32_vector splat_float(float value)
{
    return value - (f32_vector){0};
}

INLINE float sum_lanes(f32_vector value)
{
    typedef float f32x4 [[gnu::vector_size(16)]];
    f32x4 parts[LANES / 4];
    memcpy(parts, &value, sizeof value);
    UNROLLED
    for (int i = 1; i < LANES / 4; i++)
        parts[0] += parts[i];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}
