/* Row reductions. Several accumulators hide the latency of addition and reduce rounding error. */
#include "vector/functions.h"

#include "base/number.h"

constexpr int ACCUMULATORS = 4;
constexpr int STEP = ACCUMULATORS * LANES;
constexpr int BLOCK_SIZE = 32 * STEP;

INLINE float sum_block(const float *source, size_t count)
{
    f32_vector sums[ACCUMULATORS] = {splat_float(-0.0F), splat_float(-0.0F), splat_float(-0.0F),
                                     splat_float(-0.0F)};
    size_t i = 0;
    for (; i + STEP <= count; i += STEP) {
        UNROLLED
        for (size_t a = 0; a < ACCUMULATORS; a++)
            sums[a] += load_vector(source + i + a * LANES);
    }
    for (; i + LANES <= count; i += LANES)
        sums[0] += load_vector(source + i);
    float sum = i ? sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3])) : -0.0F;
    for (; i < count; i++)
        sum += source[i];
    return sum;
}

/* Sums in f64, like the reference kernel, so that a partial sum may exceed the range of f32. */
[[gnu::noinline]] static double sum_in_f64(const float *source, size_t count)
{
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (size_t i = 0; i < count; i++)
        sum += source[i];
    return sum;
}

/* Vectorizes across rows, in the order of sum_block(). Returns false if a sum is not finite. */
INLINE bool sum_short_rows(size_t rows, const size_t width, float *result, const float *source,
                           float initial)
{
    int has_nonfinite = 0;
#pragma omp simd reduction(| : has_nonfinite)
    for (size_t row = 0; row < rows; row++) {
        float sum = source[row * width];
        UNROLLED
        for (size_t i = 1; i < width; i++)
            sum += source[row * width + i];
        result[row] = sum + initial;
        has_nonfinite |= !(fabsf(sum + initial) < INFINITY);
    }
    return !has_nonfinite;
}

static void sum_rows(size_t rows, size_t width, float *result, const float *source, float initial)
{
    if ((width == 2 && sum_short_rows(rows, 2, result, source, initial)) ||
        (width == 3 && sum_short_rows(rows, 3, result, source, initial)))
        return;
    for (size_t row = 0; row < rows; row++, source += width) {
        float short_sum = width <= BLOCK_SIZE ? sum_block(source, width) + initial : NAN;
        if (isfinite(short_sum)) {
            result[row] = short_sum;
            continue;
        }
        double sum = initial;
        for (size_t i = 0; i < width; i += BLOCK_SIZE)
            sum += sum_block(source + i, NX_MIN(width - i, BLOCK_SIZE));
        result[row] = (float)(isfinite(sum) ? sum : initial + sum_in_f64(source, width));
    }
}

/* Maps float `bits` to a signed key with the same order, -0 < +0. The mapping is its own
 * inverse. */
INLINE int32_t get_order_key(int32_t bits)
{
    return bits ^ (int32_t)((uint32_t)(bits >> 31) >> 1);
}

INLINE void reduce_short_rows(size_t rows, const size_t width, float *result, const float *source,
                              float initial, bool largest)
{
#pragma omp simd
    for (size_t row = 0; row < rows; row++) {
        float extreme = initial;
        UNROLLED
        for (size_t i = 0; i < width; i++)
            extreme = largest ? compute_maximum(extreme, source[row * width + i])
                              : compute_minimum(extreme, source[row * width + i]);
        result[row] = isnan(extreme) ? NAN : extreme;
    }
}

/* The integer loop needs no NaN check: the key of a NaN is outside the keys of the infinities. */
INLINE void reduce_long_rows(size_t rows, size_t width, float *result, const float *source,
                             float initial, bool largest)
{
    for (size_t row = 0; row < rows; row++, source += width) {
        int32_t high = get_order_key((int32_t)float_to_bits(initial)), low = high;
#pragma omp simd reduction(max : high) reduction(min : low)
        for (size_t i = 0; i < width; i++) {
            int32_t key = get_order_key((int32_t)float_to_bits(source[i]));
            high = key > high ? key : high;
            low = key < low ? key : low;
        }
        float max_value = bits_to_float((uint32_t)get_order_key(high));
        float min_value = bits_to_float((uint32_t)get_order_key(low));
        result[row] = __builtin_isunordered(max_value, min_value) ? NAN
                      : largest                                   ? max_value
                                                                  : min_value;
    }
}

INLINE void reduce_rows_min_max(size_t rows, size_t width, float *result, const float *source,
                                float initial, bool largest)
{
    if (width == 2)
        reduce_short_rows(rows, 2, result, source, initial, largest);
    else if (width == 3)
        reduce_short_rows(rows, 3, result, source, initial, largest);
    else
        reduce_long_rows(rows, width, result, source, initial, largest);
}

static void reduce_rows_max(size_t rows, size_t width, float *result, const float *source,
                            float initial)
{
    reduce_rows_min_max(rows, width, result, source, initial, true);
}

static void reduce_rows_min(size_t rows, size_t width, float *result, const float *source,
                            float initial)
{
    reduce_rows_min_max(rows, width, result, source, initial, false);
}

rt_fold *const RT_VARIANT(rt_folds)[RT_FOLD_COUNT] = {
    [RT_FOLD_ADD] = sum_rows,
    [RT_FOLD_MAXIMUM] = reduce_rows_max,
    [RT_FOLD_MINIMUM] = reduce_rows_min,
};
