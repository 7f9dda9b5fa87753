/* Decides whether a cast explains a device's outputs. A device rounds and sums in its own order, so
 * it may reproduce the size of a cast's error and not its values. */
#include "outputs.h"
#include "variant.h"

#include <math.h>

constexpr double SIMILAR_ERROR_FACTOR = 2;

static const struct other_cast {
    const char *flags;
    enum opt_cast_scope scope;
    enum opt_cast_format format;
} other_casts[] = {
    {"--auto-cast matmult --auto-cast-type bf16", OPT_CAST_MATMULT, OPT_BF16},
    {"--auto-cast all --auto-cast-type bf16", OPT_CAST_ALL, OPT_BF16},
    {"--auto-cast matmult --auto-cast-type fp16", OPT_CAST_MATMULT, OPT_FP16},
    {"--auto-cast all --auto-cast-type fp16", OPT_CAST_ALL, OPT_FP16},
    {"--auto-cast matmult --auto-cast-type tf32", OPT_CAST_MATMULT, OPT_TF32},
    {"--auto-cast matmult --auto-cast-type fp8_e4m3", OPT_CAST_MATMULT, OPT_FP8_E4M3},
    {"--auto-cast all --auto-cast-type fp8_e4m3", OPT_CAST_ALL, OPT_FP8_E4M3},
};

/* Both are compared with the reference. `distance` compares the first with the second. */
static bool has_similar_error(const struct compare_output *device,
                              const struct compare_output *cast,
                              const struct compare_output *distance)
{
    const struct nx_difference *a = &device->difference, *b = &cast->difference;
    if (device->passed || distance->passed)
        return true;
    if (a->non_finite_mismatch_count > 0 || b->non_finite_mismatch_count > 0)
        return a->non_finite_mismatch_count > 0 && b->non_finite_mismatch_count > 0;
    return a->norm_error <= SIMILAR_ERROR_FACTOR * b->norm_error &&
           b->norm_error <= SIMILAR_ERROR_FACTOR * a->norm_error;
}

/* Classifies the device's outputs by `session->cast_outputs`, and fills `versus_cast`. */
static enum compare_device_result classify_device(const struct compare_session *session,
                                                  const void *const *device_outputs,
                                                  const struct compare_output *versus_reference,
                                                  struct compare_output *versus_cast)
{
    if (compare_evaluate_outputs(session, device_outputs, session->cast_outputs, versus_cast))
        return COMPARE_DEVICE_MATCHES_CAST;
    size_t count = session->signature.outputs.count;
    struct compare_output *cast = NX_NEW(session->arena, struct compare_output, count);
    compare_evaluate_outputs(session, (const void *const *)session->cast_outputs,
                             session->reference_outputs, cast);
    for (size_t i = 0; i < count; i++)
        if (!has_similar_error(&versus_reference[i], &cast[i], &versus_cast[i]))
            return COMPARE_DEVICE_UNEXPLAINED;
    return COMPARE_DEVICE_SIMILAR_ERROR;
}

/* Returns the mean of the outputs' relative errors, each capped at 1. */
static double compute_distance(const struct compare_session *session,
                               const struct compare_output *outputs)
{
    double sum = 0;
    for (size_t i = 0; i < session->signature.outputs.count; i++)
        sum += outputs[i].difference.non_finite_mismatch_count > 0
                   ? 1
                   : fmin(outputs[i].difference.norm_error, 1);
    return sum / (double)session->signature.outputs.count;
}

[[nodiscard]] static bool test_other_casts(struct compare_session *session,
                                           const void *const *device_outputs,
                                           struct compare_device *out, struct nx_error *error)
{
    struct compare_output *versus_cast =
        NX_NEW(session->arena, struct compare_output, session->signature.outputs.count);
    double best_distance = INFINITY;
    for (size_t i = 0; i < NX_COUNT(other_casts) && best_distance > 0; i++) {
        struct compare_variant variant = compare_make_cast_variant(session, "other casts");
        variant.settings.precision.scope = other_casts[i].scope;
        variant.settings.precision.format = other_casts[i].format;
        if (!compare_execute_variant(session, &variant, session->cast_outputs, error))
            return false;
        enum compare_device_result result =
            classify_device(session, device_outputs, out->versus_reference, versus_cast);
        double distance = compute_distance(session, versus_cast);
        /* fp8 causes errors as large as those of a real defect, so only a match counts. */
        if (result == COMPARE_DEVICE_UNEXPLAINED ||
            (result != COMPARE_DEVICE_MATCHES_CAST && other_casts[i].format == OPT_FP8_E4M3))
            continue;
        if (result < out->result || (result == out->result && distance < best_distance)) {
            out->result = result;
            out->other_flags = other_casts[i].flags;
            best_distance = distance;
        }
    }
    return true;
}

bool compare_check_device(struct compare_session *session, const void *const *device_outputs,
                          struct compare_device *out, struct nx_error *error)
{
    size_t count = session->signature.outputs.count;
    *out = (struct compare_device){
        .versus_reference = NX_NEW(session->arena, struct compare_output, count),
        .versus_cast = NX_NEW(session->arena, struct compare_output, count)};
    bool matches_reference = compare_evaluate_outputs(
        session, device_outputs, session->reference_outputs, out->versus_reference);
    out->result = classify_device(session, device_outputs, out->versus_reference, out->versus_cast);
    out->is_nearer_to_cast = compute_distance(session, out->versus_cast) <
                             compute_distance(session, out->versus_reference);
    if (matches_reference &&
        !(out->result == COMPARE_DEVICE_MATCHES_CAST && out->is_nearer_to_cast))
        out->result = COMPARE_DEVICE_MATCHES_UNCAST;
    return out->result != COMPARE_DEVICE_UNEXPLAINED ||
           test_other_casts(session, device_outputs, out, error);
}
