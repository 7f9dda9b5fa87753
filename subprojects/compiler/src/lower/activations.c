/* Custom calls that apply a function to each element. */
#include "lower/custom_call.h"

#include <math.h>

#define SQRT_2_OVER_PI (M_2_SQRTPI * M_SQRT1_2)

typedef struct hlo_instruction *activation_emitter(struct hlo_builder *b,
                                                   struct hlo_instruction *x);

static struct hlo_instruction *expand_activation(const struct opt_call *call,
                                                 activation_emitter *function)
{
    const struct hlo_shape *shape = call->instruction->shape;
    if (!opt_matches_input_shape(call, shape))
        return opt_reject_malformed_call(call,
                                         "a float array, and a result of the same dimensions");
    return hlo_emit_convert(call->b, function(call->b, opt_widen_operand(call, 0)), shape->type);
}

/* (1 + x) / 2 */
static struct hlo_instruction *emit_unit_range(struct hlo_builder *b, struct hlo_instruction *x)
{
    return opt_emit_scalar_op(b, HLO_MULTIPLY, opt_emit_scalar_op(b, HLO_ADD, x, 1), 0.5);
}

static struct hlo_instruction *emit_erf(struct hlo_builder *b, struct hlo_instruction *x)
{
    return hlo_emit_unary(b, HLO_ERF, x);
}

static struct hlo_instruction *emit_normal_cdf(struct hlo_builder *b, struct hlo_instruction *x)
{
    return emit_unit_range(b, emit_erf(b, opt_emit_scalar_op(b, HLO_MULTIPLY, x, M_SQRT1_2)));
}

static struct hlo_instruction *emit_gelu(struct hlo_builder *b, struct hlo_instruction *x)
{
    return opt_emit_multiply(b, x, emit_normal_cdf(b, x));
}

/* cdf(x) + x * pdf(x). The graph multiplies by the incoming gradient itself. */
static struct hlo_instruction *emit_gelu_derivative(struct hlo_builder *b,
                                                    struct hlo_instruction *x)
{
    struct hlo_instruction *gaussian = hlo_emit_unary(
        b, HLO_EXPONENTIAL, opt_emit_scalar_op(b, HLO_MULTIPLY, opt_emit_multiply(b, x, x), -0.5));
    struct hlo_instruction *slope =
        opt_emit_scalar_op(b, HLO_MULTIPLY, opt_emit_multiply(b, x, gaussian), SQRT_2_OVER_PI / 2);
    return opt_emit_add(b, emit_normal_cdf(b, x), slope);
}

static struct hlo_instruction *emit_gelu_tanh(struct hlo_builder *b, struct hlo_instruction *x)
{
    struct hlo_instruction *cube = opt_emit_multiply(b, opt_emit_multiply(b, x, x), x);
    struct hlo_instruction *inner =
        opt_emit_add(b, x, opt_emit_scalar_op(b, HLO_MULTIPLY, cube, 0.044715));
    struct hlo_instruction *tangent =
        hlo_emit_unary(b, HLO_TANH, opt_emit_scalar_op(b, HLO_MULTIPLY, inner, SQRT_2_OVER_PI));
    return opt_emit_multiply(b, x, emit_unit_range(b, tangent));
}

static struct hlo_instruction *emit_silu(struct hlo_builder *b, struct hlo_instruction *x)
{
    return opt_emit_multiply(b, x, hlo_emit_unary(b, HLO_LOGISTIC, x));
}

/* log(1 + exp(x)) as max(x, 0) + log1p(exp(-|x|)), which cannot overflow. */
static struct hlo_instruction *emit_softplus(struct hlo_builder *b, struct hlo_instruction *x)
{
    struct hlo_instruction *decay = hlo_emit_unary(
        b, HLO_EXPONENTIAL, hlo_emit_unary(b, HLO_NEGATE, hlo_emit_unary(b, HLO_ABS, x)));
    struct hlo_instruction *correction = hlo_emit_unary(b, HLO_LOG_PLUS_ONE, decay);
    return opt_emit_add(b, opt_emit_scalar_op(b, HLO_MAXIMUM, x, 0), correction);
}

struct hlo_instruction *opt_expand_erf(const struct opt_call *call)
{
    return expand_activation(call, emit_erf);
}

struct hlo_instruction *opt_expand_gelu(const struct opt_call *call)
{
    return expand_activation(call, emit_gelu);
}

struct hlo_instruction *opt_expand_gelu_backward(const struct opt_call *call)
{
    return expand_activation(call, emit_gelu_derivative);
}

struct hlo_instruction *opt_expand_gelu_tanh(const struct opt_call *call)
{
    return expand_activation(call, emit_gelu_tanh);
}

struct hlo_instruction *opt_expand_silu(const struct opt_call *call)
{
    return expand_activation(call, emit_silu);
}

struct hlo_instruction *opt_expand_softplus(const struct opt_call *call)
{
    return expand_activation(call, emit_softplus);
}
