/* The plan of an FFT: one pass for each transformed axis. */
#pragma once

#include "hlo/ir.h"

constexpr int RT_MAX_RADIX = 31;
constexpr int RT_MAX_FFT_PASSES = 3;

/* One pass over an array of shape [outer, points, inner]. The input and output point counts may
 * differ. */
struct rt_fft_pass {
    size_t length;   /* transform length */
    size_t padded;   /* length passed to Stockham's algorithm */
    size_t from, to; /* points read and written; symmetry determines the others */
    size_t outer, inner;
};

struct rt_fft_plan {
    struct rt_fft_pass passes[RT_MAX_FFT_PASSES];
    size_t pass_count;
    bool inverse;
    size_t intermediate; /* elements in the buffer between passes */
};

struct rt_fft_plan rt_plan_fft(const struct hlo_instruction *instruction);

/* Returns the next radix by which to factor `length`, or 0 if it has no factor up to
 * RT_MAX_RADIX. */
static inline size_t rt_find_radix(size_t length)
{
    if (length % 4 == 0)
        return 4;
    for (size_t radix = 2; radix <= RT_MAX_RADIX; radix++) {
        if (length % radix == 0)
            return radix;
    }
    return 0;
}
