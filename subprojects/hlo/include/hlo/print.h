/* Prints parts of a module as HLO text, for reports. hlo/io.h writes an entire module. */
#pragma once

#include "hlo/entries.h"

/* Returns a text buffer in a new arena, which the caller frees. The C locale is active until then,
 * as the functions below require for formatting numbers. */
struct nx_text hlo_open_printer(struct nx_arena *parent);

/* Prints `shape`, including any layout that is not row-major. */
void hlo_print_shape(struct nx_text *out, const struct hlo_shape *shape);
void hlo_print_literal(struct nx_text *out, const struct hlo_shape *shape,
                       const void *const *leaves);

/* Returns entries with the name and text of each attribute, except callees and metadata. Each
 * frontend attribute is a separate entry, named "frontend_attributes.key". */
struct nx_bytes hlo_format_attributes(struct nx_arena *arena,
                                      const struct hlo_instruction *instruction);
/* Returns entries for the format-independent settings: aliases, layouts, frontend attributes. */
struct nx_bytes hlo_format_settings(struct nx_arena *arena, const struct hlo_module *module);

/* Renames computations and instructions to the names that hlo_write_text() would print. */
void hlo_assign_printed_names(struct hlo_module *module);
