/* Expansions of custom calls into standard HLO. The verifier accepts any custom call, so each
 * definition validates its operands, result and configuration before it emits anything. */
#pragma once

#include "lower/math.h"

struct opt_call {
    struct hlo_builder *b;
    const struct hlo_instruction *instruction; /* its operand count is already validated */
    const struct opt_precision *precision;
    struct nx_error *error;
};

/* Returns the call's value, or NULL with an error. */
typedef struct hlo_instruction *opt_definition(const struct opt_call *call);

opt_definition opt_expand_erf, opt_expand_gelu, opt_expand_gelu_backward, opt_expand_gelu_tanh,
    opt_expand_silu, opt_expand_softplus;
opt_definition opt_expand_softmax, opt_expand_softmax_backward, opt_expand_rms_norm;
opt_definition opt_expand_arg_max, opt_expand_arg_min, opt_expand_top_k;
opt_definition opt_expand_resize_nearest, opt_expand_resize_nearest_grad,
    opt_expand_resize_bilinear, opt_expand_resize_bilinear_grad;
opt_definition opt_expand_quantize_mx, opt_expand_block_scaled_dot;
/* Always fails: the call is to an NKI kernel that no reference graph replaced. */
opt_definition opt_reject_kernel;

/* Returns the operands of a custom call that is an identity, or `instruction` for any other custom
 * call. */
[[nodiscard]] struct hlo_instruction *
opt_drop_marker(struct hlo_builder *b, struct hlo_instruction *instruction, struct nx_error *error);

/* Sets an error with the call's shapes and configuration and the `expected` form. Returns NULL. */
struct hlo_instruction *opt_reject_malformed_call(const struct opt_call *call,
                                                  const char *expected);
/* Returns backend_config without enclosing quotes. */
struct nx_bytes opt_get_config(const struct opt_call *call);
/* Parses backend_config as a decimal integer. Returns false if it is not one. */
[[nodiscard]] bool opt_parse_config_integer(const struct opt_call *call, int64_t *value);
/* Parses backend_config as a dimension of the first operand. A negative value counts from the
 * end. */
[[nodiscard]] bool opt_parse_config_dimension(const struct opt_call *call, int64_t *dimension);
/* Whether `shape` is a float array with the dimensions of the call's first operand. */
bool opt_matches_input_shape(const struct opt_call *call, const struct hlo_shape *shape);
/* Returns operand `index`, converted to the compute type of the first operand. */
struct hlo_instruction *opt_widen_operand(const struct opt_call *call, size_t index);
