/* The entry points of the passes in opt_passes[], and their shared helpers. */
#pragma once

#include "compiler/cast.h"
#include "hlo/build.h"

typedef bool opt_pass_function(struct hlo_module *module, const struct opt_settings *settings,
                               struct nx_error *error);

opt_pass_function opt_substitute_kernels, opt_check_static, opt_expand_compound_ops,
    opt_resolve_ranks, opt_lower_bitcasts, opt_inline_calls, opt_lower_module;
opt_pass_function opt_relabel_fp8, opt_upcast_floats, opt_apply_auto_cast, opt_set_accumulation;
opt_pass_function opt_expand_custom_calls, opt_expand_batch_norm;
opt_pass_function opt_merge_combiners, opt_run_cse, opt_fold_constants, opt_unroll_loops,
    opt_optimize_loops, opt_run_dce;
opt_pass_function opt_simplify_module, opt_fuse_module;

typedef bool opt_filter(const struct hlo_instruction *instruction);
bool opt_has_instruction(const struct hlo_computation *computation, opt_filter *filter);

/* Calls hlo_rewrite_computation(), then removes the dead code that the rewrite leaves. */
[[nodiscard]] bool opt_rewrite_computation(struct hlo_module *module,
                                           struct hlo_computation *computation,
                                           const struct hlo_rewrite *rewrite,
                                           struct nx_error *error);
/* Applies `rule` to each computation that contains an instruction matching `filter`, or to all
 * computations if `filter` is NULL. The rule's context is a copy of `settings`. */
[[nodiscard]] bool opt_rewrite_module(struct hlo_module *module,
                                      const struct opt_settings *settings, opt_filter *filter,
                                      hlo_rule *rule, struct nx_error *error);

/* Like hlo_emit_tuple_element(), but returns the operand directly if `tuple` is a tuple
 * instruction. */
struct hlo_instruction *opt_get_tuple_element(struct hlo_builder *b, struct hlo_instruction *tuple,
                                              size_t index);
/* Folds get-tuple-element(tuple(...)) to the selected operand. Returns any other `instruction`
 * unchanged. */
struct hlo_instruction *opt_fold_tuple_element(struct hlo_instruction *instruction);

typedef struct hlo_instruction *opt_leaf_rule(struct hlo_builder *b, struct hlo_instruction *leaf,
                                              const struct hlo_shape *shape, void *context);
/* Rebuilds `value` with each leaf replaced by the result of `rule`, which also receives the
 * corresponding leaf of `shape`. */
struct hlo_instruction *opt_map_leaves(struct hlo_builder *b, struct hlo_instruction *value,
                                       const struct hlo_shape *shape, opt_leaf_rule *rule,
                                       void *context);

void opt_log_decision(const struct opt_settings *settings, const char *line);

/* Returns true if the callees of `instruction` are subprograms rather than scalar functions. */
static inline bool opt_is_control_flow(const struct hlo_instruction *instruction)
{
    return hlo_get_category(instruction) == HLO_CATEGORY_CONTROL_FLOW;
}

struct opt_computations {
    struct hlo_computation **items;
    size_t count, capacity;
};

/* Returns the entry and the computations reachable from it through calls, loops and conditionals.
 */
struct opt_computations opt_find_program_computations(struct hlo_module *module);

/* Returns true if `instruction` has auto_cast="none". */
bool opt_is_exempt(const struct hlo_instruction *instruction);

/* Sets `error` to a message prefixed with the description of `instruction`. Returns NULL, as a
 * failing rule does. */
struct hlo_instruction *opt_reject_instruction(struct nx_arena *arena,
                                               const struct hlo_instruction *instruction,
                                               struct nx_error *error, const char *format, ...)
    NX_PRINTF(4, 5);
