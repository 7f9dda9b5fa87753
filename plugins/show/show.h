/* Module transformations and output formats of `nxcc show`. */
#pragma once

#include "hlo/ir.h"

/* Rewrites nxcc's fusions, views and roundings as XLA operations, and removes the memory plan.
 * `module` must have been verified. */
void inspect_make_portable(struct hlo_module *module);
/* Removes the literals of constants with more than 16 elements. */
void inspect_elide_constants(struct hlo_module *module);
/* Reduces `module` to the instruction `name` or `computation/name`, and its operands and users up
 * to distance `depth`. Other operands become parameters. Returns that instruction, or NULL on
 * error. */
[[nodiscard]] const struct hlo_instruction *inspect_extract_subgraph(struct hlo_module *module,
                                                                     const char *name, size_t depth,
                                                                     struct nx_error *error);
/* Reduces `module` to the instructions of `computation` whose index `is_selected` marks, of which
 * there must be at least one. Returns their copies, by that index. */
struct hlo_instruction **inspect_extract_instructions(struct hlo_module *module,
                                                      const struct hlo_computation *computation,
                                                      const bool *is_selected);

/* Both writers require unique names, as hlo_assign_printed_names() sets them. */
struct nx_bytes inspect_write_json(struct nx_arena *arena, const struct hlo_module *module);
/* Writes Graphviz DOT. `focus` is highlighted, and may be NULL. */
struct nx_bytes inspect_write_dot(struct nx_arena *arena, const struct hlo_module *module,
                                  const struct hlo_instruction *focus);
