/* Expands batch normalization into reductions and elementwise operations, which can be fused. */
#include "lower/math.h"

struct norm {
    struct hlo_builder *b;
    const struct hlo_instruction *instruction;
    enum nx_type type;
    struct hlo_ints dims;
    int64_t feature;
    struct hlo_ints reduced_dims;
    double count; /* elements of one feature */
};

static struct hlo_instruction *convert_operand(const struct norm *norm, size_t index)
{
    return hlo_emit_convert(norm->b, norm->instruction->operands[index], norm->type);
}

static struct hlo_instruction *broadcast_features(const struct norm *norm,
                                                  struct hlo_instruction *per_feature)
{
    return hlo_emit_broadcast(norm->b, per_feature, norm->dims, HLO_INTS(norm->feature));
}

static struct hlo_instruction *divide_by_count(const struct norm *norm,
                                               struct hlo_instruction *total)
{
    return opt_emit_scalar_op(norm->b, HLO_DIVIDE, total, norm->count);
}

static struct hlo_instruction *subtract_mean(const struct norm *norm, struct hlo_instruction *x,
                                             struct hlo_instruction *mean)
{
    return opt_emit_subtract(norm->b, x, broadcast_features(norm, mean));
}

static struct hlo_instruction *emit_inverse_stddev(const struct norm *norm,
                                                   struct hlo_instruction *variance)
{
    double epsilon = hlo_get_real(norm->instruction, HLO_ATTR_EPSILON);
    return hlo_emit_unary(norm->b, HLO_RSQRT,
                          opt_emit_scalar_op(norm->b, HLO_ADD, variance, epsilon));
}

/* centered * scale / sqrt(variance + epsilon) + offset */
static struct hlo_instruction *emit_normalization(const struct norm *norm,
                                                  struct hlo_instruction *centered,
                                                  struct hlo_instruction *variance)
{
    struct hlo_builder *b = norm->b;
    struct hlo_instruction *inverse = emit_inverse_stddev(norm, variance);
    struct hlo_instruction *gain = opt_emit_multiply(b, inverse, convert_operand(norm, 1));
    struct hlo_instruction *scaled = opt_emit_multiply(b, centered, broadcast_features(norm, gain));
    return opt_emit_add(b, scaled, broadcast_features(norm, convert_operand(norm, 2)));
}

static struct hlo_instruction *emit_result_tuple(const struct norm *norm,
                                                 struct hlo_instruction *results[3])
{
    for (size_t i = 0; i < 3; i++)
        results[i] =
            hlo_emit_convert(norm->b, results[i], norm->instruction->shape->elements[i]->type);
    return hlo_emit_tuple(norm->b, results, 3);
}

/* Operands: x, scale, offset, mean, variance. */
static struct hlo_instruction *expand_inference(const struct norm *norm)
{
    struct hlo_instruction *x = convert_operand(norm, 0);
    struct hlo_instruction *centered = subtract_mean(norm, x, convert_operand(norm, 3));
    return hlo_emit_convert(norm->b, emit_normalization(norm, centered, convert_operand(norm, 4)),
                            norm->instruction->shape->type);
}

/* Operands: x, scale, offset. The variance is computed from centered values to avoid
 * cancellation. */
static struct hlo_instruction *expand_training(const struct norm *norm)
{
    struct hlo_builder *b = norm->b;
    struct hlo_instruction *x = convert_operand(norm, 0);
    struct hlo_instruction *mean = divide_by_count(norm, opt_emit_sum(b, x, norm->reduced_dims));
    struct hlo_instruction *centered = subtract_mean(norm, x, mean);
    struct hlo_instruction *variance = divide_by_count(
        norm, opt_emit_sum(b, opt_emit_multiply(b, centered, centered), norm->reduced_dims));
    struct hlo_instruction *results[] = {emit_normalization(norm, centered, variance), mean,
                                         variance};
    return emit_result_tuple(norm, results);
}

/* Operands: x, scale, mean, variance, dy. With r = 1 / sqrt(variance + epsilon) and c = x - mean:
 * dx = scale * r * (dy - mean(dy) - c * r * r * mean(dy * c)). */
static struct hlo_instruction *expand_gradient(const struct norm *norm)
{
    struct hlo_builder *b = norm->b;
    struct hlo_instruction *x = convert_operand(norm, 0);
    struct hlo_instruction *dy = convert_operand(norm, 4);
    struct hlo_instruction *centered = subtract_mean(norm, x, convert_operand(norm, 2));
    struct hlo_instruction *inverse = emit_inverse_stddev(norm, convert_operand(norm, 3));
    struct hlo_instruction *d_offset = opt_emit_sum(b, dy, norm->reduced_dims);
    struct hlo_instruction *d_scale = opt_emit_multiply(
        b, opt_emit_sum(b, opt_emit_multiply(b, dy, centered), norm->reduced_dims), inverse);
    struct hlo_instruction *slope = divide_by_count(norm, opt_emit_multiply(b, d_scale, inverse));
    struct hlo_instruction *gain = opt_emit_multiply(b, inverse, convert_operand(norm, 1));
    struct hlo_instruction *dx = subtract_mean(norm, dy, divide_by_count(norm, d_offset));
    dx = opt_emit_subtract(b, dx, opt_emit_multiply(b, centered, broadcast_features(norm, slope)));
    struct hlo_instruction *results[] = {opt_emit_multiply(b, dx, broadcast_features(norm, gain)),
                                         d_scale, d_offset};
    return emit_result_tuple(norm, results);
}

static bool is_batch_norm(const struct hlo_instruction *instruction)
{
    enum hlo_opcode opcode = instruction->opcode;
    return opcode == HLO_BATCH_NORM_TRAINING || opcode == HLO_BATCH_NORM_GRAD ||
           opcode == HLO_BATCH_NORM_INFERENCE;
}

static bool is_expansion_enabled(const struct opt_settings *settings, enum hlo_opcode opcode)
{
    return settings->level > 0 ||
           (opcode == HLO_BATCH_NORM_TRAINING && settings->expand_batch_norm_training) ||
           (opcode == HLO_BATCH_NORM_GRAD && settings->expand_batch_norm_grad);
}

[[nodiscard]] static struct hlo_instruction *expand_batch_norm(struct hlo_builder *b,
                                                               struct hlo_instruction *instruction,
                                                               void *settings, struct nx_error *)
{
    if (!is_batch_norm(instruction) || !is_expansion_enabled(settings, instruction->opcode))
        return opt_fold_tuple_element(instruction);
    const struct hlo_shape *shape = instruction->operands[0]->shape;
    int64_t buffer[HLO_MAX_RANK];
    int64_t feature = hlo_get_int(instruction, HLO_ATTR_FEATURE_INDEX);
    struct norm norm = {
        .b = b,
        .instruction = instruction,
        .type = opt_get_compute_type(shape->type),
        .dims = hlo_get_dims(shape),
        .feature = feature,
        .reduced_dims = opt_list_other_dimensions(shape->rank, feature, buffer),
        .count = 1,
    };
    for (size_t i = 0; i < norm.reduced_dims.count; i++)
        norm.count *= (double)shape->dims[buffer[i]];
    if (instruction->opcode == HLO_BATCH_NORM_TRAINING)
        return expand_training(&norm);
    return instruction->opcode == HLO_BATCH_NORM_GRAD ? expand_gradient(&norm)
                                                      : expand_inference(&norm);
}

bool opt_expand_batch_norm(struct hlo_module *module, const struct opt_settings *settings,
                           struct nx_error *error)
{
    return opt_rewrite_module(module, settings, is_batch_norm, expand_batch_norm, error);
}
