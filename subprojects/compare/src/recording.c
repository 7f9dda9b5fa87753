#include "recording.h"

#include "base/map.h"
#include "base/number.h"

#include <math.h>

constexpr size_t MIN_SAMPLES = 64;
constexpr size_t MAX_SAMPLES = 4096;
/* The memory limit is this, or a quarter of the size of the inputs if that is larger. */
constexpr size_t MIN_MEMORY_LIMIT = 8 << 20;
/* The iterations for which the sample count leaves memory, for a value in a loop. */
constexpr size_t EXPECTED_ITERATIONS = 32;
constexpr size_t MAP_ENTRY_BYTES = 128;
/* A negative number is a mask if its magnitude is at least this, and MIN_MASK_RATIO times the
 * highest number. */
constexpr double MIN_MASK_MAGNITUDE = 8000;
constexpr double MIN_MASK_RATIO = 6;

struct record_key {
    size_t value_index;
    struct compare_position position;
};

struct record {
    struct nx_tensor_stats stats;
    double samples[];
};

struct compare_recording {
    struct nx_arena *arena;
    struct nx_tolerance tolerance;
    struct nx_map *records;
    size_t sample_limit, remaining_bytes;
    double actual[MAX_SAMPLES], reference[MAX_SAMPLES];
};

struct compare_recording *compare_recording_new(struct nx_arena *arena,
                                                const struct compare_session *session,
                                                const bool *is_probed)
{
    const struct compare_graph *graph = session->graph;
    size_t input_bytes = 0, record_count = 1;
    for (size_t i = 0; i < session->signature.inputs.count; i++)
        input_bytes += hlo_get_shape_bytes(session->signature.inputs.items[i].shape);
    for (size_t v = 0; v < graph->value_count; v++)
        if (is_probed[v])
            record_count +=
                session->rank_count *
                (graph->values[v].computation == graph->module->entry ? 1 : EXPECTED_ITERATIONS);
    size_t limit = NX_MAX(MIN_MEMORY_LIMIT, input_bytes / 4);
    size_t overhead = sizeof(struct record) + MAP_ENTRY_BYTES;
    size_t sample_limit = NX_MIN(limit / 2 / record_count / sizeof(double), MAX_SAMPLES);
    struct compare_recording *recording = NX_NEW(arena, struct compare_recording, 1);
    recording->arena = arena;
    recording->tolerance = session->options.tolerance;
    recording->records = nx_map_new(arena);
    recording->sample_limit = NX_MAX(sample_limit, MIN_SAMPLES);
    recording->remaining_bytes =
        NX_MAX(limit, record_count * (overhead + MIN_SAMPLES * sizeof(double)));
    return recording;
}

static size_t count_numbers(const struct compare_value *value)
{
    const struct hlo_shape *shape = value->instruction->shape;
    return hlo_count_elements(shape) * nx_get_component_count(shape->type);
}

/* Returns the index of sample number `sample` of `count`: one from each equal interval, at a
 * varying offset to avoid column bias. `peak_index` is always sampled, since it determines the
 * tolerance. */
static size_t compute_sample_index(size_t sample, size_t count, size_t total, size_t peak_index)
{
    size_t begin = sample * total / count, end = (sample + 1) * total / count;
    return peak_index >= begin && peak_index < end ? peak_index
                                                   : begin + sample * 40503 % (end - begin);
}

static void read_samples(const struct compare_value *value, const void *data, size_t count,
                         size_t peak_index, double *samples)
{
    size_t total = count_numbers(value);
    for (size_t i = 0; i < count; i++)
        samples[i] = nx_get_number(value->instruction->shape->type, data,
                                   compute_sample_index(i, count, total, peak_index));
}

bool compare_record_value(struct compare_recording *recording, const struct compare_value *value,
                          const struct compare_position *position, const void *data,
                          const struct nx_tensor_stats *stats)
{
    size_t count = NX_MIN(count_numbers(value), recording->sample_limit);
    size_t bytes = sizeof(struct record) + count * sizeof(double);
    /* Values outside loops are always recorded, including those after a long loop. */
    if (position->loop_depth > 0 && bytes + MAP_ENTRY_BYTES > recording->remaining_bytes)
        return false;
    recording->remaining_bytes -= NX_MIN(bytes + MAP_ENTRY_BYTES, recording->remaining_bytes);
    struct record_key key = {value->index, *position};
    void **slot = nx_map_get_slot(recording->records, &key, sizeof key);
    /* A key repeats in a function with several callers, whose executions cannot be paired. */
    if (*slot) {
        ((struct record *)*slot)->stats.peak_index = SIZE_MAX;
        return true;
    }
    struct record *record = *slot = nx_alloc(recording->arena, 1, bytes);
    record->stats = *stats;
    read_samples(value, data, count, stats->peak_index, record->samples);
    return true;
}

/* Zeroes the mask values among the samples, which would dominate the norm. */
static void clear_masks(struct compare_recording *recording, size_t count, double highest)
{
    double threshold = -fmax(MIN_MASK_MAGNITUDE, MIN_MASK_RATIO * fabs(highest));
    for (size_t i = 0; i < count; i++)
        if (recording->reference[i] <= threshold && recording->actual[i] <= threshold)
            recording->reference[i] = recording->actual[i] = 0;
}

static bool has_only_integers(const double *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (samples[i] != floor(samples[i]))
            return false;
    return true;
}

bool compare_measure_value(struct compare_recording *recording, const struct compare_value *value,
                           const struct compare_position *position, const void *data,
                           const struct nx_tensor_stats *stats, struct compare_measurement *out)
{
    struct record_key key = {value->index, *position};
    const struct record *record = nx_map_get(recording->records, &key, sizeof key);
    if (!record || record->stats.peak_index == SIZE_MAX)
        return false;
    size_t total = count_numbers(value), count = NX_MIN(total, recording->sample_limit);
    read_samples(value, data, count, record->stats.peak_index, recording->actual);
    memcpy(recording->reference, record->samples, count * sizeof(double));
    clear_masks(recording, count, record->stats.highest);
    struct nx_difference difference = nx_compare_tensors(
        NX_F64, recording->actual, recording->reference, count, recording->tolerance);
    difference.worst_index =
        compute_sample_index(difference.worst_index, count, total, record->stats.peak_index) /
        nx_get_component_count(value->instruction->shape->type);
    difference.actual = *stats;
    difference.reference = record->stats;
    *out = (struct compare_measurement){
        .difference = difference,
        .error = difference.norm_error,
        /* From 2^24 on every f32 is an integer, which does not indicate integer data. */
        .has_lost_integers = difference.max_absolute > 0 && record->stats.peak < 0x1p24 &&
                             has_only_integers(recording->reference, count)};
    return true;
}
