/* Batch norm inference, training and gradient. Each processes one feature at a time, so that its
 * elements stay in cache between passes. The array is viewed as [runs, features, length]; if
 * `length` is short, it is staged with the features first. Statistics use double. */
#include "reference/staging.h"
#include "tensor/element.h"

constexpr int MIN_RUN_LENGTH = 16;
constexpr int PARTIAL_SUM_COUNT = 16;

/* Operand indices. batch-norm-grad shares only INPUT and SCALE. */
enum batch_norm_operand { INPUT, SCALE, OFFSET, MEAN, VARIANCE };
enum batch_norm_grad_operand { GRAD_MEAN = 2, GRAD_VARIANCE, GRAD_OUTPUT };

struct moments {
    double first, second; /* the sums of v and of v * (x - mean), where v is y - shift */
};

/* x_factor * (x - mean) + y_factor * y + constant */
struct affine {
    double mean, x_factor, y_factor, constant;
};

#define DEFINE_RUN_LOOPS(T)                                                                        \
    RT_AVX2_CLONE static void sum_moments_##T(size_t count, const void *xs, double mean,           \
                                              const void *ys, double shift, struct moments *sums)  \
    {                                                                                              \
        double first[PARTIAL_SUM_COUNT] = {0}, second[PARTIAL_SUM_COUNT] = {0};                    \
        for (size_t start = 0; start < count; start += PARTIAL_SUM_COUNT) {                        \
            const T *x = (const T *)xs + start, *y = (const T *)ys + start;                        \
            size_t length = NX_MIN(count - start, PARTIAL_SUM_COUNT);                              \
            RT_SIMD                                                                                \
            for (size_t i = 0; i < length; i++) {                                                  \
                first[i] += y[i] - shift;                                                          \
                second[i] += (y[i] - shift) * (x[i] - mean);                                       \
            }                                                                                      \
        }                                                                                          \
        for (size_t i = 0; i < PARTIAL_SUM_COUNT; i++) {                                           \
            sums->first += first[i];                                                               \
            sums->second += second[i];                                                             \
        }                                                                                          \
    }                                                                                              \
    RT_AVX2_CLONE static void apply_affine_##T(size_t count, void *result, const void *xs,         \
                                               const void *ys, struct affine f)                    \
    {                                                                                              \
        const T *x = xs, *y = ys;                                                                  \
        T mean = (T)f.mean, a = (T)f.x_factor, b = (T)f.y_factor, c = (T)f.constant;               \
        RT_SIMD                                                                                    \
        for (size_t i = 0; i < count; i++)                                                         \
            ((T *)result)[i] = a * (x[i] - mean) + c;                                              \
        if (!y)                                                                                    \
            return;                                                                                \
        RT_SIMD                                                                                    \
        for (size_t i = 0; i < count; i++)                                                         \
            ((T *)result)[i] += b * y[i];                                                          \
    }

DEFINE_RUN_LOOPS(f32)
DEFINE_RUN_LOOPS(f64)

struct batch_norm {
    enum hlo_opcode opcode;
    enum nx_type type, work_type;
    struct rt_staging input, gradient, result;
    size_t runs, features, length;
    double epsilon;
};

/* One feature of one execution. */
struct feature {
    const struct batch_norm *norm;
    const struct rt_call *call;
    const char *x, *gradient;
    char *result;
    size_t index;
};

static size_t get_run_offset(const struct feature *feature, size_t run)
{
    const struct batch_norm *norm = feature->norm;
    return (run * norm->features + feature->index) * norm->length * nx_types[norm->work_type].bytes;
}

static struct moments compute_moments(const struct feature *feature, double mean, const char *y,
                                      double shift)
{
    const struct batch_norm *norm = feature->norm;
    struct moments sums = {0};
    for (size_t run = 0; run < norm->runs; run++) {
        size_t offset = get_run_offset(feature, run);
        (norm->work_type == NX_F32 ? sum_moments_f32 : sum_moments_f64)(
            norm->length, feature->x + offset, mean, y + offset, shift, &sums);
    }
    return sums;
}

static void apply_affine(const struct feature *feature, struct affine function)
{
    const struct batch_norm *norm = feature->norm;
    for (size_t run = 0; run < norm->runs; run++) {
        size_t offset = get_run_offset(feature, run);
        (norm->work_type == NX_F32 ? apply_affine_f32 : apply_affine_f64)(
            norm->length, feature->result + offset, feature->x + offset,
            feature->gradient ? feature->gradient + offset : nullptr, function);
    }
}

static double read_operand(const struct feature *feature, size_t operand)
{
    return nx_get_double(feature->norm->type, feature->call->operands[operand], feature->index);
}

static void write_result(const struct feature *feature, size_t result, double value)
{
    nx_set_double(feature->norm->type, feature->call->results[result], feature->index, value);
}

static void normalize_feature(const struct feature *feature, double mean, double variance)
{
    double factor = read_operand(feature, SCALE) / sqrt(variance + feature->norm->epsilon);
    apply_affine(feature, (struct affine){.mean = mean,
                                          .x_factor = factor,
                                          .constant = read_operand(feature, OFFSET)});
}

static void run_training(const struct feature *feature)
{
    double count = (double)(feature->norm->runs * feature->norm->length);
    double mean = compute_moments(feature, 0, feature->x, 0).first / count;
    double variance = compute_moments(feature, mean, feature->x, mean).second / count;
    normalize_feature(feature, mean, variance);
    write_result(feature, 1, mean);
    write_result(feature, 2, variance);
}

static void compute_gradient(const struct feature *feature)
{
    double count = (double)(feature->norm->runs * feature->norm->length);
    double mean = read_operand(feature, GRAD_MEAN);
    double variance = read_operand(feature, GRAD_VARIANCE) + feature->norm->epsilon;
    double factor = read_operand(feature, SCALE) / sqrt(variance);
    struct moments sums = compute_moments(feature, mean, feature->gradient, 0);
    apply_affine(feature, (struct affine){
                              .mean = mean,
                              .x_factor = -factor * sums.second / count / variance,
                              .y_factor = factor,
                              .constant = -factor * sums.first / count,
                          });
    write_result(feature, 1, sums.second / sqrt(variance));
    write_result(feature, 2, sums.first);
}

static void run_features(void *context, size_t begin, size_t end, unsigned)
{
    struct feature feature = *(const struct feature *)context;
    for (feature.index = begin; feature.index < end; feature.index++) {
        if (feature.norm->opcode == HLO_BATCH_NORM_TRAINING)
            run_training(&feature);
        else if (feature.norm->opcode == HLO_BATCH_NORM_GRAD)
            compute_gradient(&feature);
        else
            normalize_feature(&feature, read_operand(&feature, MEAN),
                              read_operand(&feature, VARIANCE));
    }
}

static void run_batch_norm(const void *state, const struct rt_call *call)
{
    const struct batch_norm *norm = state;
    struct feature first = {
        .norm = norm,
        .call = call,
        .x = rt_load_staged_operand(&norm->input, call, INPUT),
        .result = rt_get_staged_result(&norm->result, call, 0),
    };
    if (norm->opcode == HLO_BATCH_NORM_GRAD)
        first.gradient = rt_load_staged_operand(&norm->gradient, call, GRAD_OUTPUT);
    rt_parallel_for(call->threads, norm->features, 4 * norm->runs * norm->length, run_features,
                    &first);
    rt_store_staged_result(&norm->result, call, 0);
}

bool rt_prepare_batch_norm(struct rt_setup *setup, const struct hlo_instruction *instruction,
                           struct rt_kernel *kernel)
{
    const struct hlo_shape *input = instruction->operands[INPUT]->shape;
    size_t axis = (size_t)hlo_get_int(instruction, HLO_ATTR_FEATURE_INDEX);
    struct batch_norm *norm = NX_NEW(setup->arena, struct batch_norm, 1);
    norm->opcode = instruction->opcode;
    norm->type = input->type;
    norm->work_type = input->type == NX_F64 ? NX_F64 : NX_F32;
    norm->epsilon = hlo_get_real(instruction, HLO_ATTR_EPSILON);
    norm->runs = rt_get_extent(input, 0, axis);
    norm->features = (size_t)input->dims[axis];
    norm->length = rt_get_extent(input, axis + 1, input->rank);

    int64_t features_first[HLO_MAX_RANK] = {(int64_t)axis};
    const int64_t *order = nullptr;
    if (norm->length < MIN_RUN_LENGTH) {
        for (size_t d = 1; d < input->rank; d++)
            features_first[d] = (int64_t)(d <= axis ? d - 1 : d);
        order = features_first;
        norm->length *= norm->runs;
        norm->runs = 1;
    }
    size_t *scratch = &kernel->scratch_bytes;
    norm->input = rt_stage_operand(setup->arena, input, order, norm->work_type, scratch);
    norm->result = rt_stage_result(setup->arena, rt_get_first_array(instruction->shape), order,
                                   norm->work_type, scratch);
    if (norm->opcode == HLO_BATCH_NORM_GRAD)
        norm->gradient = rt_stage_operand(setup->arena, instruction->operands[GRAD_OUTPUT]->shape,
                                          order, norm->work_type, scratch);
    return rt_install_kernel(kernel, run_batch_norm, norm);
}
