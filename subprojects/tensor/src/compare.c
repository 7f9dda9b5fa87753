#include "tensor/compare.h"

#include "tensor/element.h"

#include <float.h>
#include <math.h>

double nx_get_number(enum nx_type type, const void *data, size_t index)
{
    if (type == NX_F32 || type == NX_C64)
        return ((const float *)data)[index];
    return nx_get_double(type == NX_C128 ? NX_F64 : type, data, index);
}

/* An f32 array is scanned in blocks. Vector code handles each block that sets no new extreme. */
constexpr size_t BLOCK_SIZE = 256;
constexpr size_t LANE_COUNT = 4;
typedef float float_vector [[gnu::vector_size(LANE_COUNT * sizeof(float))]];
typedef int32_t mask_vector [[gnu::vector_size(LANE_COUNT * sizeof(float))]];

static inline float_vector load_vector(const float *data)
{
    float_vector vector;
    memcpy(&vector, data, sizeof vector);
    return vector;
}

static bool starts_block(enum nx_type type, size_t index, size_t count)
{
    return index % BLOCK_SIZE == 0 && type == NX_F32 && index > 0 && count - index >= BLOCK_SIZE;
}

static bool is_block_in_range(const float *block, float lowest, float highest)
{
    mask_vector is_in_range = ~(mask_vector){};
    for (size_t i = 0; i < BLOCK_SIZE; i += LANE_COUNT) {
        float_vector numbers = load_vector(block + i);
        is_in_range &= (numbers >= lowest) & (numbers <= highest);
    }
    return is_in_range[0] & is_in_range[1] & is_in_range[2] & is_in_range[3];
}

struct nx_tensor_stats nx_compute_tensor_stats(enum nx_type type, const void *data, size_t count)
{
    struct nx_tensor_stats stats = {.lowest = INFINITY, .highest = -INFINITY};
    for (size_t i = 0; i < count * nx_get_component_count(type); i++) {
        if (starts_block(type, i, count) &&
            is_block_in_range((const float *)data + i, (float)stats.lowest, (float)stats.highest)) {
            i += BLOCK_SIZE - 1;
            continue;
        }
        double number = nx_get_number(type, data, i);
        if (isnan(number)) {
            stats.nan_count++;
        } else if (isinf(number)) {
            stats.infinity_count++;
        } else if (number < stats.lowest || number > stats.highest) {
            stats.lowest = fmin(stats.lowest, number);
            stats.highest = fmax(stats.highest, number);
            if (fabs(number) > stats.peak) {
                stats.peak = fabs(number);
                stats.peak_index = i;
            }
        }
    }
    return stats;
}

/* Subtracts as integers, because a double cannot distinguish adjacent 64-bit values. */
static double compute_integer_distance(enum nx_type type, const void *actual, const void *reference,
                                       size_t i)
{
    int64_t a = nx_get_integer(type, actual, i), b = nx_get_integer(type, reference, i);
    bool is_less = type == NX_U64 ? (uint64_t)a < (uint64_t)b : a < b;
    return (double)(is_less ? (uint64_t)b - (uint64_t)a : (uint64_t)a - (uint64_t)b);
}

/* A level is a magnitude and all those down to LEVEL_WIDTH times it: an additive mask is not
 * constant. Masks that are summed give several levels. MIN_MASK_MAGNITUDE is below -1e4 as every
 * float type rounds it. */
#define LEVEL_WIDTH 0.8
constexpr int MIN_MASK_MAGNITUDE = 8000;
constexpr int MIN_MASK_RATIO = 6;
constexpr int MAX_MASK_LEVELS = 4;

/* Returns the largest magnitude below the level that starts at `level`, or -1 if there is none. */
static double find_next_level(enum nx_type type, const void *data, size_t number_count,
                              double level)
{
    double next = -1;
    for (size_t i = 0; i < number_count; i++) {
        double magnitude = fabs(nx_get_number(type, data, i));
        if (magnitude < LEVEL_WIDTH * level && magnitude > next)
            next = magnitude;
    }
    return next;
}

/* Returns the largest magnitude in `data` that is not a mask value. Levels above a gap of
 * MIN_MASK_RATIO are masks. So may be the highest remaining level, even without a gap; excluding
 * it barely changes the scale of an array that has no mask. */
static double compute_scale(enum nx_type type, const void *data, size_t number_count, double peak)
{
    double scale = peak, level = peak;
    for (int i = 0; i < MAX_MASK_LEVELS && level >= MIN_MASK_MAGNITUDE; i++) {
        double next = find_next_level(type, data, number_count, level);
        if (next >= 0 && next < level / MIN_MASK_RATIO)
            scale = next;
        level = next;
    }
    return scale < MIN_MASK_MAGNITUDE ? scale
                                      : fmax(find_next_level(type, data, number_count, scale), 0);
}

static double compute_allowed_error(struct nx_tolerance tolerance, double magnitude)
{
    return tolerance.absolute + (magnitude > 0 ? tolerance.relative * magnitude : 0);
}

/* Each side is divided by its peak magnitude, so that no square overflows or underflows. */
struct sums {
    double actual_scale, reference_scale;
    double actual, reference, product, error;
};

static void add_to_sums(struct sums *sums, double actual, double reference, double error)
{
    actual /= sums->actual_scale;
    reference /= sums->reference_scale;
    error /= sums->reference_scale;
    sums->actual += actual * actual;
    sums->reference += reference * reference;
    sums->product += actual * reference;
    sums->error += error * error;
}

/* Adds a block to `sums` and `d`, and returns true, unless it has a new largest error or a
 * non-finite number. Requires `d->allowed` to apply to every element. */
static bool add_block(const float *actual, const float *reference, struct sums *sums,
                      struct nx_difference *d)
{
    float actual_factor = (float)(1 / sums->actual_scale),
          reference_factor = (float)(1 / sums->reference_scale);
    float largest = (float)d->max_absolute, allowed = (float)d->allowed;
    float_vector actual_sum = {}, reference_sum = {}, product_sum = {}, error_sum = {};
    mask_vector is_ordinary = ~(mask_vector){}, mismatch_counts = {};
    for (size_t i = 0; i < BLOCK_SIZE; i += LANE_COUNT) {
        float_vector a = load_vector(actual + i), b = load_vector(reference + i);
        float_vector error = (float_vector)((mask_vector)(a - b) & INT32_MAX);
        is_ordinary &= error <= largest;
        mismatch_counts -= error > allowed;
        a *= actual_factor;
        b *= reference_factor;
        error *= reference_factor;
        actual_sum += a * a;
        reference_sum += b * b;
        product_sum += a * b;
        error_sum += error * error;
    }
    if (!(is_ordinary[0] & is_ordinary[1] & is_ordinary[2] & is_ordinary[3]))
        return false;
    for (size_t lane = 0; lane < LANE_COUNT; lane++) {
        sums->actual += actual_sum[lane];
        sums->reference += reference_sum[lane];
        sums->product += product_sum[lane];
        sums->error += error_sum[lane];
        d->mismatch_count += (size_t)mismatch_counts[lane];
    }
    d->finite_count += BLOCK_SIZE;
    return true;
}

/* Returns true if f32 arithmetic can normalize by `peak`, and square the result. */
static bool is_moderate_peak(double peak)
{
    return peak > 1e-9 && peak < 1e9;
}

struct nx_difference nx_compare_tensors(enum nx_type type, const void *actual,
                                        const void *reference, size_t count,
                                        struct nx_tolerance tolerance)
{
    bool is_integer = !nx_is_float(type) && !nx_is_complex(type);
    struct nx_difference d = {
        .count = count * nx_get_component_count(type),
        .actual = nx_compute_tensor_stats(type, actual, count),
        .reference = nx_compute_tensor_stats(type, reference, count),
    };
    if (is_integer)
        tolerance.relative = 0;
    double scale =
        tolerance.relative > 0 ? compute_scale(type, reference, d.count, d.reference.peak) : 0;
    d.allowed = compute_allowed_error(tolerance, scale);
    struct sums sums = {.actual_scale = fmax(d.actual.peak, DBL_MIN),
                        .reference_scale = fmax(d.reference.peak, DBL_MIN)};
    bool uses_blocks = scale >= d.reference.peak && is_moderate_peak(d.actual.peak) &&
                       is_moderate_peak(d.reference.peak);
    for (size_t i = 0; i < d.count; i++) {
        if (uses_blocks && starts_block(type, i, d.count) &&
            add_block((const float *)actual + i, (const float *)reference + i, &sums, &d)) {
            i += BLOCK_SIZE - 1;
            continue;
        }
        double a = nx_get_number(type, actual, i), b = nx_get_number(type, reference, i);
        bool is_worst = i == 0;
        if (isfinite(a) && isfinite(b)) {
            double error =
                is_integer ? compute_integer_distance(type, actual, reference, i) : fabs(a - b);
            double allowed = compute_allowed_error(tolerance, fmax(fabs(b), scale));
            /* With a tolerance of 0, errors must still be ordered. */
            double excess = error / (allowed > 0 ? allowed : FLT_MIN);
            if (excess > d.error_ratio || (excess == d.error_ratio && error > d.max_absolute)) {
                d.error_ratio = excess;
                d.max_absolute = error;
                d.allowed = allowed;
                is_worst = d.non_finite_mismatch_count == 0;
            }
            d.finite_count++;
            d.mismatch_count += error > allowed;
            add_to_sums(&sums, a, b, error);
        } else if (a != b && !(isnan(a) && isnan(b))) {
            is_worst = d.non_finite_mismatch_count++ == 0;
            d.mismatch_count++;
        }
        if (is_worst) {
            d.worst_index = i / nx_get_component_count(type);
            d.worst_actual = a;
            d.worst_reference = b;
        }
    }
    bool is_equal = d.max_absolute == 0;
    d.cosine = is_equal ? 1 : sums.product / (sqrt(sums.actual) * sqrt(sums.reference));
    d.norm_error = is_equal ? 0 : sqrt(sums.error) / sqrt(sums.reference);
    if (d.non_finite_mismatch_count > 0)
        d.error_ratio = INFINITY;
    return d;
}

const char *nx_format_non_finite_counts(struct nx_arena *arena, const struct nx_tensor_stats *stats)
{
    if (stats->nan_count > 0 && stats->infinity_count > 0)
        return nx_format(arena, "%zu NaN and %zu infinite", stats->nan_count,
                         stats->infinity_count);
    if (stats->nan_count > 0)
        return nx_format(arena, "%zu NaN", stats->nan_count);
    return stats->infinity_count > 0 ? nx_format(arena, "%zu infinite", stats->infinity_count)
                                     : "no NaN or infinity";
}

static void append_similarity(struct nx_text *text, const struct nx_difference *d)
{
    if (isnan(d->cosine))
        nx_text_printf(text, ", %s all zeros",
                       isinf(d->norm_error) ? "the reference is" : "the result is");
    else
        nx_text_printf(text, ", cosine similarity %.6f, relative error of the norm %.3g", d->cosine,
                       d->norm_error);
}

/* Labels the error as covering only the finite elements, so that it is not mistaken for the error
 * of the entire array. */
static void append_non_finite(struct nx_text *text, const struct nx_difference *d)
{
    nx_text_add(text, nx_format_non_finite_counts(text->arena, &d->actual));
    if (d->non_finite_mismatch_count == 0)
        nx_text_add(text, ", as in the reference");
    else
        nx_text_printf(text, ", where the reference has %s",
                       nx_format_non_finite_counts(text->arena, &d->reference));
    if (d->finite_count == 0) {
        nx_text_add(text, "; no finite number to compare");
    } else if (d->max_absolute == 0) {
        nx_text_printf(text, "; the other %zu match exactly", d->finite_count);
    } else {
        nx_text_printf(text, "; the other %zu differ by up to %.3g", d->finite_count,
                       d->max_absolute);
        append_similarity(text, d);
    }
}

/* printf() prints the sign of a NaN, which is meaningless. */
static double clear_nan_sign(double value)
{
    return isnan(value) ? NAN : value;
}

const char *nx_format_difference(struct nx_arena *arena, const struct nx_difference *d)
{
    struct nx_text text = nx_text_new(arena);
    if (d->finite_count < d->count) {
        append_non_finite(&text, d);
    } else {
        nx_text_printf(&text, "max absolute error %.3g (%.3g allowed)", d->max_absolute,
                       d->allowed);
        append_similarity(&text, d);
    }
    if (d->mismatch_count == 0)
        nx_text_add(&text, "; within tolerance");
    else
        nx_text_printf(&text, "; %zu of %zu outside tolerance; element %zu is %.9g, expected %.9g",
                       d->mismatch_count, d->count, d->worst_index, clear_nan_sign(d->worst_actual),
                       clear_nan_sign(d->worst_reference));
    return text.data;
}
