/* The optimized kernels of -O1 and above. Each function either fills `kernel` or returns false, in
 * which case the reference kernel runs `instruction`. They validate every shape that they rely on,
 * so a fusion from any source is safe. */
#pragma once

#include "kernel.h"

typedef bool rt_prepare_fast(struct rt_setup *setup, const struct hlo_instruction *instruction,
                             struct rt_kernel *kernel);

rt_prepare_fast rt_prepare_fast_loop, rt_prepare_fast_dot, rt_prepare_fast_attention,
    rt_prepare_fast_convolution, rt_prepare_fast_fft, rt_prepare_scalar_loop;
