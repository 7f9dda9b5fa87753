/* The compiler from one HLO loop to a register program. */
#pragma once

#include "plan/plan.h"
#include "scalar/code.h"

/* Above this element count, a kernel call is faster than one operation per element. */
constexpr int RT_MAX_SMALL_ELEMENTS = 16;
constexpr int RT_MAX_LEAVES = 512;

/* One leaf of a value. A small leaf is in registers, and may also be in memory. A larger leaf is
 * only in memory. */
struct rt_leaf {
    const uint32_t *elements;
    bool in_memory;
    struct rt_address address;
};

struct rt_compiler {
    struct rt_setup *setup;
    struct nx_arena *arena; /* freed after compilation */
    struct rt_scalar_program program;
    /* Indexed by register. `producers` holds the 1-based index of the only operation that writes
     * the register, or 0. */
    NX_LIST(bool) is_constant;
    NX_LIST(size_t) producers;
    size_t spill_bytes, max_addresses, kernel_scratch_bytes;
    size_t visited_count, inlined_count, call_count; /* instruction counts */
    bool failed;
};

/* An instruction's operands, each as its list of leaves. */
typedef const struct rt_leaf *const *rt_operands;

/* emit.c */
bool rt_is_small(const struct hlo_shape *shape);
/* `shape` is an array or a token. */
size_t rt_count_elements(const struct hlo_shape *shape);
uint32_t rt_allocate_register(struct rt_compiler *c);
uint32_t rt_allocate_constant(struct rt_compiler *c, const void *element, size_t bytes);
/* Appends `operation` and returns its index. */
size_t rt_emit_operation(struct rt_compiler *c, struct rt_operation operation);
/* Appends `operation` with a new destination register, and returns that register. */
uint32_t rt_emit_value(struct rt_compiler *c, struct rt_operation operation);
/* Returns the operation that defines register `number` if its opcode is `code`, or else NULL. */
const struct rt_operation *rt_find_producer(const struct rt_compiler *c, uint32_t number,
                                            enum rt_code code);
/* Sets the target of the jump at index `jump` to the next operation emitted. */
void rt_patch_jump(struct rt_compiler *c, size_t jump);
void rt_emit_move(struct rt_compiler *c, uint32_t to, uint32_t from, size_t bytes);

struct rt_move {
    uint32_t to, from;
    size_t bytes;
};

struct rt_moves {
    struct rt_move *items;
    size_t count, capacity;
};

/* Emits `moves` as a parallel copy at the end of a loop body that starts at `first_operation` and
 * `first_register`. */
void rt_emit_moves(struct rt_compiler *c, struct rt_moves moves, size_t first_operation,
                   uint32_t first_register);

/* `index` is the offset from `address`, in elements. */
uint32_t rt_emit_load(struct rt_compiler *c, struct rt_address address, int64_t index,
                      size_t bytes);
void rt_emit_store(struct rt_compiler *c, struct rt_address address, int64_t index, uint32_t value,
                   size_t bytes);
/* Returns a new register that holds `address`. */
uint32_t rt_emit_address(struct rt_compiler *c, struct rt_address address);
void rt_emit_copy(struct rt_compiler *c, struct rt_address to, struct rt_address from,
                  size_t bytes);
struct rt_leaf rt_make_constant_leaf(struct rt_compiler *c, const struct hlo_shape *shape,
                                     const void *data);
/* Returns the leaf stored at `address`. A small leaf is loaded into registers. */
struct rt_leaf rt_load_leaf(struct rt_compiler *c, const struct hlo_shape *shape,
                            struct rt_address address);
void rt_write_leaf(struct rt_compiler *c, const struct hlo_shape *shape, const struct rt_leaf *leaf,
                   struct rt_address address);
struct rt_address rt_allocate_spill(struct rt_compiler *c, const struct hlo_shape *shape);
/* Returns the address of `leaf`, after spilling it if it is only in registers. */
struct rt_address rt_spill_leaf(struct rt_compiler *c, const struct hlo_shape *shape,
                                const struct rt_leaf *leaf);

/* dead_code.c: removes the operations whose results are unused. */
void rt_eliminate_dead_code(struct rt_compiler *c);

/* arithmetic.c and movement.c. Each lookup returns the function that fills the `results` of
 * `instruction`, or NULL. The caller sets the address of each result that is not small. */
typedef void rt_inliner(struct rt_compiler *c, const struct hlo_instruction *instruction,
                        rt_operands operands, struct rt_leaf *results);
rt_inliner *rt_find_arithmetic_inliner(const struct hlo_instruction *instruction);
rt_inliner *rt_find_movement_inliner(const struct hlo_instruction *instruction);
/* Estimates the number of operations that inlining `instruction` emits. */
size_t rt_estimate_inlined_cost(const struct hlo_instruction *instruction);

/* compile.c */
/* The memory locations of a computation's large values. `frame` is NULL for a fusion body or a
 * combiner. */
struct rt_value_locations {
    const struct rt_frame *frame;
    struct rt_address workspace;
    const struct rt_leaf *arguments;
    const struct rt_leaf *results;
};

/* Compiles `computation` and returns the leaves of its root; the large ones are stored in
 * `site.results`. Returns NULL once `c->failed` is set. */
[[nodiscard]] const struct rt_leaf *
rt_compile_computation(struct rt_compiler *c, const struct hlo_computation *computation,
                       struct rt_value_locations site);
/* Returns the concatenated leaves of all `operands`. */
struct rt_leaf *rt_concatenate_leaves(struct rt_compiler *c,
                                      const struct hlo_instruction *instruction,
                                      rt_operands operands);
/* Returns true if all instructions of a fusion body or combiner can be inlined. */
bool rt_is_inlinable(const struct hlo_computation *computation);
/* Inlines `combiner`. `arguments` has one register per parameter; its first entries are overwritten
 * with the result registers. */
void rt_inline_combiner(struct rt_compiler *c, const struct hlo_computation *combiner,
                        uint32_t *arguments);

/* control.c */
void rt_inline_conditional(struct rt_compiler *c, const struct hlo_instruction *conditional,
                           rt_operands operands, struct rt_leaf *results,
                           struct rt_address workspace);
void rt_inline_loop(struct rt_compiler *c, const struct hlo_instruction *loop,
                    const struct rt_leaf *initial, struct rt_leaf *results,
                    struct rt_address workspace);
