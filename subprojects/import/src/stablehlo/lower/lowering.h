/* Lowers MLIR operations to the IR. Operations are unverified, so each lowering function validates
 * the indices that it uses, and leaves the other shape rules to hlo_verify_module(). */
#pragma once

#include "hlo/build.h"
#include "mlir/operation.h"

struct value_list {
    struct hlo_instruction **items;
    size_t count, capacity;
};

/* The binding of a value before a region rebound it. */
struct shadowed_binding {
    struct mlir_value *value;
    struct hlo_instruction *lowered;
};

struct lowering {
    struct mlir_file *file;
    struct nx_arena *arena; /* the module's arena */
    struct hlo_builder builder;
    struct mlir_operation *operation;         /* the current operation */
    struct hlo_instruction prototype;         /* supplies the builder with a name and metadata */
    struct hlo_instruction *main_instruction; /* of the current operation, or nullptr */
    struct nx_map *symbols;                   /* name to struct symbol */
    NX_LIST(struct shadowed_binding) shadowed;
    size_t operation_count, call_depth, rematerialized_count, expanded_ranks;
    bool is_manual; /* inside a manual region */
    bool has_dynamic_inputs;
    bool has_mesh_axis_sizes; /* the module has HLO_MESH_AXIS_SIZES */
};

struct symbol {
    struct mlir_operation *operation;
    struct hlo_computation *computation; /* of a function, once it is lowered */
    bool is_in_progress;
};

/* Custom call target of the placeholder for an operation with dynamic sizes. */
#define DYNAMIC_PLACEHOLDER_TARGET "nxcc.dynamic_shape"

/* ---- module.c ---- */

struct hlo_module *shlo_lower_module(struct mlir_file *file, const struct mlir_region *top_region);
const struct symbol *shlo_find_symbol(struct lowering *lowering, struct nx_bytes name);
struct hlo_computation *shlo_lower_function(struct lowering *lowering, struct nx_bytes name);

/* ---- verify.c ---- */

/* Runs the verifier, and reports an error at the position of the failing operation. */
void shlo_verify_module(struct lowering *lowering, const struct mlir_region *top_region);

/* ---- operation.c ---- */

[[noreturn]] void shlo_fail_invalid(const struct lowering *lowering, const char *format, ...)
    NX_PRINTF(2, 3);
void shlo_lower_operation(struct lowering *lowering, struct mlir_operation *operation);
/* Makes `operation` current, and checks its operand, result and region counts. */
void shlo_begin_operation(struct lowering *lowering, struct mlir_operation *operation);
void shlo_resume_operation(struct lowering *lowering, struct mlir_operation *operation);

struct hlo_instruction *shlo_get_operand(struct lowering *lowering, size_t index);
struct hlo_instruction *shlo_get_array_operand(struct lowering *lowering, size_t index);
struct value_list shlo_get_operands(struct lowering *lowering, size_t first, size_t count);
struct value_list shlo_get_all_operands(struct lowering *lowering);
/* Returns the shape of the only result, or the tuple shape of all results. */
const struct hlo_shape *shlo_get_result_shape(struct lowering *lowering);
const struct hlo_shape *shlo_get_array_result_shape(struct lowering *lowering, size_t index);
const struct hlo_shape *shlo_make_tuple_shape(struct lowering *lowering, struct value_list values);
struct hlo_instruction *shlo_make_tuple(struct lowering *lowering, struct value_list values);
/* Returns the only value, or a tuple of all `values`. */
struct hlo_instruction *shlo_pack_values(struct lowering *lowering, struct value_list values);

/* Emits the operation's main instruction, with the fields that the operator table lists. */
struct hlo_instruction *shlo_emit_instruction(struct lowering *lowering, enum hlo_opcode opcode,
                                              const struct hlo_shape *shape,
                                              struct value_list operands);
#define VALUES(...)                                                                                \
    ((struct value_list){(struct hlo_instruction *[]){__VA_ARGS__},                                \
                         sizeof((struct hlo_instruction *[]){__VA_ARGS__}) / sizeof(void *), 0})
void shlo_set_result(struct lowering *lowering, size_t index, struct hlo_instruction *value);
/* `packed` must have the shape that shlo_get_result_shape() returns. */
void shlo_set_all_results(struct lowering *lowering, struct hlo_instruction *packed);
/* Calls shlo_emit_instruction() with shlo_get_result_shape(), then shlo_set_all_results(). */
struct hlo_instruction *shlo_emit_results(struct lowering *lowering, enum hlo_opcode opcode,
                                          struct value_list operands);
void shlo_set_dimension(struct lowering *lowering, struct hlo_instruction *instruction,
                        int64_t dimension);
bool shlo_has_dynamic_shape(const struct mlir_operation *operation);

/* ---- attributes.c. Getters without a default throw if the attribute is absent. ---- */

/* Marks the attribute as used and returns it, or returns nullptr if it is absent. */
const struct mlir_attribute *shlo_find_attribute(struct lowering *lowering, const char *name);
const struct mlir_attribute *shlo_get_attribute(struct lowering *lowering, const char *name,
                                                enum mlir_attribute_kind kind);
int64_t shlo_get_integer(struct lowering *lowering, const char *name);
int64_t shlo_get_integer_or_default(struct lowering *lowering, const char *name,
                                    int64_t default_value);
struct hlo_ints shlo_get_list(struct lowering *lowering, const char *name);
struct hlo_ints shlo_get_list_or_empty(struct lowering *lowering, const char *name);
/* Returns an integer in [0, `rank`). */
size_t shlo_get_dimension(struct lowering *lowering, const char *name, size_t rank);
/* Returns the index of the enumerator `value` in the space-separated `keywords`, or -1. */
int64_t shlo_find_enumerator(const struct mlir_attribute *value, const char *keywords);
/* Returns the index of attribute `name` in `keywords`. `default_value` is -1 if it is required. */
int64_t shlo_get_enumerator(struct lowering *lowering, const char *name, const char *keywords,
                            int64_t default_value);
void shlo_set_text(struct lowering *lowering, struct hlo_instruction *instruction,
                   enum hlo_attribute_key key, struct nx_bytes text);
void shlo_copy_fields(struct lowering *lowering, struct hlo_instruction *instruction);
/* Copies frontend attributes, shardings, and attributes that the lowering did not read. */
void shlo_copy_remaining_attributes(struct lowering *lowering, size_t first_instruction);
/* Adds the unused `attributes` that may affect a value to the unknown attributes of `instruction`.
 * If `instruction` is nullptr, emits an unused constant to hold them. */
void shlo_record_unknown_attributes(struct lowering *lowering, struct hlo_instruction *instruction,
                                    const struct mlir_entries *attributes);
/* Encodes `dictionary` as string entries in the format of hlo/entries.h. */
struct nx_bytes shlo_encode_frontend_attributes(struct lowering *lowering,
                                                const struct mlir_attribute *dictionary);

/* ---- hints.c ---- */

/* Copies a value-preserving `attribute` to the main instruction, if the IR can represent it. */
void shlo_copy_hint(struct lowering *lowering, const struct mlir_entry *attribute);

/* ---- regions.c ---- */

/* The lowering state to restore when a nested computation is closed. */
struct outer_scope {
    struct hlo_computation *computation;
    struct mlir_operation *operation;
    struct hlo_instruction *main_instruction;
    size_t shadowed_count, rematerialized_count;
};

struct outer_scope shlo_open_computation(struct lowering *lowering, const char *name);
struct hlo_computation *shlo_close_computation(struct lowering *lowering,
                                               struct outer_scope outer_scope,
                                               struct hlo_instruction *root);
struct hlo_instruction *shlo_get_lowered_value(struct lowering *lowering, struct mlir_value *value);
/* Lowers `region` into the current computation, and returns its results. */
struct value_list shlo_lower_region(struct lowering *lowering, const struct mlir_region *region,
                                    struct value_list arguments);
/* Adds a parameter for each argument of `region`. */
struct value_list shlo_add_parameters(struct lowering *lowering, const struct mlir_region *region);
/* Lowers region `index` to a separate computation. It may use only outer values that can be
 * rematerialized. */
struct hlo_computation *shlo_region_to_computation(struct lowering *lowering, size_t index);

typedef NX_LIST(struct mlir_value *) capture_list;
/* Appends the outer values that `region` uses to `captures`, except small constants. `owner`
 * identifies the list, for deduplication. */
void shlo_list_captures(struct lowering *lowering, const struct mlir_region *region,
                        const struct mlir_region *owner, capture_list *captures);
/* Binds `value` to `lowered` until the current computation is closed. */
void shlo_rebind_value(struct lowering *lowering, struct mlir_value *value,
                       struct hlo_instruction *lowered);

/* ---- Shared by several lowering functions ---- */

struct hlo_instruction *shlo_make_constant(struct lowering *lowering, struct mlir_tensor *tensor);
struct hlo_instruction *shlo_make_index(struct lowering *lowering, int64_t value);
/* Emits broadcast_in_dim, which may also expand dimensions of size 1 and permute dimensions. */
struct hlo_instruction *shlo_emit_broadcast_in_dim(struct lowering *lowering,
                                                   struct hlo_instruction *x, struct hlo_ints dims,
                                                   struct hlo_ints mapping);
struct hlo_instruction *shlo_make_compare(struct lowering *lowering, enum hlo_direction direction,
                                          struct hlo_instruction *x, struct hlo_instruction *y);
struct hlo_instruction *shlo_compare_complex(struct lowering *lowering,
                                             enum hlo_direction direction,
                                             struct hlo_instruction *x, struct hlo_instruction *y);
/* Sets the direction and total-order flag of `compare` from the operation's attributes. */
void shlo_set_comparison(struct lowering *lowering, struct hlo_instruction *compare);
/* Reads operand `index` as integers. Returns false if it is not an integer constant. */
[[nodiscard]] bool shlo_get_constant_operand(struct lowering *lowering, size_t index,
                                             struct hlo_ints *out);
/* Converts `count` values, starting at `first`, to the possibly wider argument types of
 * `reducer`. */
void shlo_widen_values(struct lowering *lowering, struct value_list values, size_t first,
                       size_t count, const struct mlir_region *reducer);
/* Window attributes. Each list except `sizes` may be empty; `padding` holds (low, high) pairs. */
struct window {
    struct hlo_ints sizes, strides, padding, dilations, base_dilations, reversal;
};
void shlo_set_window(struct lowering *lowering, struct hlo_instruction *instruction,
                     struct window window);
void shlo_emit_convolution(struct lowering *lowering, struct hlo_ints padding);
/* Does nothing unless `attribute` is an XLA or Shardy sharding. If `instruction` is nullptr, only
 * validates the sharding. */
void shlo_set_sharding(struct lowering *lowering, struct hlo_instruction *instruction,
                       const struct mlir_entry *attribute);
void shlo_set_mesh_groups(struct lowering *lowering, struct hlo_instruction *instruction,
                          const struct mlir_attribute *groups);

/* ---- Lowering functions, by file ---- */

/* operation.c */
mlir_lowering shlo_lower_directly, shlo_lower_identity, shlo_lower_no_op, shlo_lower_misplaced,
    shlo_lower_quantized;
/* values.c */
mlir_lowering shlo_lower_constant, shlo_lower_compare, shlo_lower_broadcast,
    shlo_lower_broadcast_in_dim, shlo_lower_barrier, shlo_lower_rng, shlo_lower_rng_bit_generator,
    shlo_lower_fft, shlo_lower_triangular_solve, shlo_lower_index_select;
/* complex.c */
mlir_lowering shlo_lower_min_max, shlo_lower_cube_root, shlo_lower_convert;
/* products.c */
mlir_lowering shlo_lower_dot, shlo_lower_convolution, shlo_lower_einsum;
/* dot_general.c */
mlir_lowering shlo_lower_dot_general;
/* reductions.c */
mlir_lowering shlo_lower_reduce, shlo_lower_reduce_window, shlo_lower_select_and_scatter,
    shlo_lower_scatter, shlo_lower_sort, shlo_lower_map;
/* control.c */
mlir_lowering shlo_lower_while, shlo_lower_branches, shlo_lower_call, shlo_lower_inline,
    shlo_lower_scan;
/* custom_call.c */
mlir_lowering shlo_lower_custom_call;
/* collectives.c */
mlir_lowering shlo_lower_collective, shlo_lower_all_to_all, shlo_lower_cross_replica_sum,
    shlo_lower_infeed, shlo_lower_outfeed, shlo_lower_send, shlo_lower_recv;
/* dynamic.c */
mlir_lowering shlo_lower_placeholder, shlo_lower_dynamic_broadcast, shlo_lower_dynamic_reshape,
    shlo_lower_dynamic_iota, shlo_lower_dynamic_pad, shlo_lower_dynamic_gather,
    shlo_lower_dynamic_convolution, shlo_lower_real_dynamic_slice;
/* manual.c */
mlir_lowering shlo_lower_manual, shlo_lower_sharding_constraint;
/* chlo.c */
mlir_lowering shlo_lower_broadcasting, shlo_lower_constant_like, shlo_lower_top_k,
    shlo_lower_formula;
