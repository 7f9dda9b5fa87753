/* The shape rule of each opcode, following XLA's shape_inference.cc and hlo_verifier.cc. A rule may
 * assume the constraints of its row in rules.c, and the operand count in opcodes.def. */
#pragma once

#include "expect.h"

typedef bool verify_rule(struct verifier *v);

struct opcode_rule {
    verify_rule *check;
    /* If not 0, every operand is an array, and operand 0 exists and is in one of these classes. */
    unsigned classes;
    int callee_count; /* or HLO_ANY */
};

extern const struct opcode_rule verify_rules[HLO_OPCODE_COUNT];

/* verify.c: all checks local to the instruction, and the check for `opcode_rule.classes`. */
verify_rule verify_opcode;
[[nodiscard]] bool expect_operand_classes(struct verifier *v, unsigned classes);

/* elementwise.c */
verify_rule verify_elementwise, verify_component, verify_is_finite, verify_compare, verify_complex,
    verify_select, verify_clamp, verify_convert, verify_stochastic_convert, verify_bitcast_convert,
    verify_reduce_precision, verify_round, verify_map;

/* movement.c */
verify_rule verify_iota, verify_broadcast, verify_reshape, verify_bitcast, verify_transpose,
    verify_reverse, verify_concatenate, verify_slice, verify_pad, verify_dynamic_slice,
    verify_dynamic_update_slice, verify_get_dimension_size, verify_set_dimension_size,
    verify_dynamic_reshape, verify_view;

/* indexing.c */
verify_rule verify_gather, verify_scatter;

/* contraction.c */
verify_rule verify_dot, verify_convolution;
/* Checks a dot's types and dimension numbers, and adds those of each operand to `used`. */
[[nodiscard]] bool expect_product(struct verifier *v, dim_set used[2]);
/* Appends the batch dimensions, and those of each operand that are not in `used`. */
void append_product_dimensions(struct dims *dims, const struct verifier *v, const dim_set used[2]);

/* compound.c */
verify_rule verify_shuffle, verify_scan, verify_ragged_dot;

/* reduction.c */
verify_rule verify_reduce, verify_reduce_window, verify_select_and_scatter, verify_sort,
    verify_topk;

/* numeric.c */
verify_rule verify_batch_norm_inference, verify_batch_norm_training, verify_batch_norm_grad,
    verify_cholesky, verify_triangular_solve, verify_fft, verify_rng, verify_rng_bit_generator,
    verify_rng_state;

/* control.c */
verify_rule verify_unconstrained, verify_any_array, verify_identity, verify_tuple,
    verify_get_tuple_element, verify_call, verify_while, verify_conditional, verify_after_all,
    verify_add_dependency;

/* transfer.c */
verify_rule verify_copy_start, verify_copy_done, verify_infeed, verify_outfeed, verify_send,
    verify_send_done, verify_recv, verify_recv_done, verify_async_start, verify_async_done;

/* collective.c */
verify_rule verify_rank_id, verify_manual, verify_ranks, verify_all_reduce, verify_all_gather,
    verify_all_gather_start, verify_reduce_scatter, verify_all_to_all, verify_same_shape_collective,
    verify_permute, verify_permute_start;
