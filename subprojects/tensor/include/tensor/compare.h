/* Compares an array with its reference under the golden tolerance. docs/precision.md has the
 * rationale. */
#pragma once

#include "base/text.h"
#include "tensor/type.h"

/* An array passes if its NaNs and infinities match the reference's, and for all other elements
 * |actual - reference| <= absolute + relative * max(|reference|, scale). The scale is the largest
 * magnitude in the reference that is not a mask value, such as -1e9. Integers and predicates are
 * indices and counts, so only `absolute` applies to them. */
struct nx_tolerance {
    double relative, absolute;
};

/* Counts are of numbers: each element, or each part of a complex one. */
struct nx_tensor_stats {
    size_t nan_count, infinity_count;
    double peak;            /* the largest finite magnitude */
    size_t peak_index;      /* index of the number with magnitude `peak` */
    double lowest, highest; /* of the finite numbers; with none, lowest > highest */
};

struct nx_difference {
    size_t count;
    size_t mismatch_count;            /* numbers outside the tolerance; the array passes if 0 */
    size_t non_finite_mismatch_count; /* NaNs and infinities that only one side has; also counted
                                         above */
    struct nx_tensor_stats actual, reference;
    double error_ratio; /* largest ratio of error to tolerance; infinite on a non-finite mismatch */

    /* These fields cover the numbers that are finite on both sides. */
    size_t finite_count;
    double max_absolute, allowed; /* the error and the tolerance where their ratio is largest */
    double cosine;                /* NaN if just one side is all zeros */
    double norm_error;            /* |actual - reference| / |reference|, in Euclidean norms */

    /* The first non-finite mismatch or, if there is none, the element that `max_absolute`
     * describes. */
    size_t worst_index;
    double worst_actual, worst_reference;
};

/* Each takes `count` elements of an array type. */
struct nx_tensor_stats nx_compute_tensor_stats(enum nx_type type, const void *data, size_t count);
struct nx_difference nx_compare_tensors(enum nx_type type, const void *actual,
                                        const void *reference, size_t count,
                                        struct nx_tolerance tolerance);

/* Returns true if both arrays are non-empty and entirely NaN, so that a match verifies nothing. */
static inline bool nx_has_only_nans(const struct nx_difference *difference)
{
    return difference->count > 0 && difference->actual.nan_count == difference->count &&
           difference->reference.nan_count == difference->count;
}

/* Returns one line with the errors, the NaN and infinity counts, and whether the array passes. */
const char *nx_format_difference(struct nx_arena *arena, const struct nx_difference *difference);
/* Such as "3 NaN and 1 infinite". */
const char *nx_format_non_finite_counts(struct nx_arena *arena,
                                        const struct nx_tensor_stats *stats);

static inline size_t nx_get_component_count(enum nx_type type)
{
    return nx_is_complex(type) ? 2 : 1;
}

double nx_get_number(enum nx_type type, const void *data, size_t index);
