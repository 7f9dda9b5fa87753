/* The edits that turn a module into a candidate. Each leaves `base` unchanged, and returns an
 * unverified module in `arena`, or NULL if the edit does not apply. */
#pragma once

#include "hlo/build.h"

/* ---- edit.c: shared helpers ---- */

/* Returns a builder that appends to `computation` with a reserved name prefix, so that no new
 * instruction reuses an original name. */
struct hlo_builder edit_create_builder(struct hlo_module *module,
                                       struct hlo_computation *computation);
/* Empties `computation` for rebuilding. Returns its instructions, whose indices are unchanged. */
struct hlo_instruction **edit_detach_instructions(struct nx_arena *arena,
                                                  struct hlo_computation *computation);
/* Removes unreachable computations, and numbers the names that edit_create_builder() generated. */
void edit_finish(struct hlo_module *module);
/* Sets each parameter's number to its index in computation->parameters. */
void edit_number_parameters(struct nx_arena *arena, struct hlo_computation *computation);
/* Sets the operands of `tuple` to `elements`, and updates its shape. */
void edit_set_elements(struct nx_arena *arena, struct hlo_instruction *tuple,
                       struct hlo_instruction *const *elements, size_t count);

/* Returns true if the callees are control flow, rather than a scalar function such as a reducer. */
bool is_control_flow(const struct hlo_instruction *instruction);
/* Returns the root if it is a tuple without users, else NULL. Such a root is rebuilt, never
 * removed. */
const struct hlo_instruction *find_result_tuple(const struct hlo_computation *computation);
/* Returns true for parameters and small constants, which are retained as long as any user is: they
 * are no larger than a replacement, and compilers require some operands to be constant. */
bool is_retained_with_users(const struct hlo_instruction *instruction);
/* Sets `keep`, indexed by instruction, for everything that the retained instructions require. */
void mark_required_instructions(const struct hlo_computation *computation, bool *keep);

/* ---- interface.c ---- */

/* Updates the module's aliases, layouts and settings to match its edited entry computation.
 * `clones` are the clones of the instructions of base->entry. */
void edit_update_interface(struct hlo_module *module, const struct hlo_module *base,
                           struct hlo_instruction *const *clones);
/* Clears the aliases, layouts and positional settings, after the entry computation was replaced. */
void edit_clear_interface(struct hlo_module *module);
/* Sets a tuple `shape` with different elements, and removes the per-element attributes. */
void edit_set_shape(struct nx_arena *arena, struct hlo_instruction *instruction,
                    const struct hlo_shape *shape);

/* ---- cut_entry.c, cut_callee.c: retaining a subset of a computation ---- */

/* A dropped operand becomes a parameter, and a value that loses its users becomes an output. */
struct hlo_module *cut_entry(struct nx_arena *arena, const struct hlo_module *base,
                             const bool *requested);
/* Extracts one instruction of any computation as a module. */
struct hlo_module *extract_instruction(struct nx_arena *arena, const struct hlo_module *base,
                                       size_t computation, size_t instruction);
/* The signature is unchanged, so a dropped operand becomes a parameter element, or zeros. */
struct hlo_module *cut_callee(struct nx_arena *arena, const struct hlo_module *base, size_t index,
                              const bool *requested);

/* ---- inlining.c ---- */

/* Replaces a call, loop or conditional with the body of one callee. The preceding instructions keep
 * their indices, and the following ones keep their order. */
struct hlo_module *inline_callee(struct nx_arena *arena, const struct hlo_module *base,
                                 size_t computation, size_t instruction, size_t callee);
/* Inlines every `call` that the entry computation reaches through calls alone. */
struct hlo_module *inline_calls(struct nx_arena *arena, const struct hlo_module *base);

/* ---- narrow.c: shortening operand and parameter lists ---- */

/* Removes unused loop state elements and call arguments. */
struct hlo_module *narrow_signatures(struct nx_arena *arena, const struct hlo_module *base);
/* Truncates to two operands each concatenation or collective that has more and is an output. */
struct hlo_module *narrow_operands(struct nx_arena *arena, const struct hlo_module *base);
/* Merges all parameters of the same shape. */
struct hlo_module *narrow_parameters(struct nx_arena *arena, const struct hlo_module *base);
