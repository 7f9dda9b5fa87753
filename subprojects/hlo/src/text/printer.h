/* Internal interface of the text writer. */
#pragma once

#include "format/frame_table.h"
#include "hlo/print.h"

void hlo_print_ints(struct nx_text *out, struct hlo_ints ints);
/* Prints `bytes` in quotes, with C escapes. */
void hlo_print_string(struct nx_text *out, struct nx_bytes bytes);
/* Prints element `index` with the lowest of three precisions that round-trips. */
void hlo_print_float(struct nx_text *out, enum nx_type type, const void *data, size_t index);
/* Prints `shape` with its layouts, including row-major ones. */
void hlo_print_shape_with_layout(struct nx_text *out, const struct hlo_shape *shape);
/* Prints each attribute as ", name=value". */
void hlo_print_attributes(struct nx_text *out, const struct hlo_instruction *instruction);
/* Prints each entry as ", name=value". The values are already HLO text. */
void hlo_print_entries(struct nx_text *out, struct nx_bytes entries);
/* Prints ", frontend_attributes={...}", unless `entries` is empty. */
void hlo_print_frontend_attributes(struct nx_text *out, struct nx_bytes entries);
/* Adds frontend attributes to the entries of hlo_format_attributes(). */
void hlo_add_frontend_texts(struct nx_text *texts, struct nx_bytes entries);
void hlo_print_settings(struct nx_text *out, const struct hlo_module *module);
/* Prints ", metadata={...}", and adds the stack of `origin` to `frames`. */
void hlo_print_origin(struct nx_text *out, struct hlo_frame_table *frames,
                      const struct hlo_origin *origin);
void hlo_print_frame_table(struct nx_text *out, const struct hlo_frame_table *table);

/* The next three functions print the attribute values of format/annotations.h. */
void hlo_print_output_aliases(struct nx_text *out, struct hlo_ints aliases);
void hlo_print_operand_layouts(struct nx_text *out, const struct hlo_instruction *instruction);
void hlo_print_tolerance(struct nx_text *out, struct nx_bytes value);
/* Sets HLO_ATTR_LITERAL if `shape` is an array. */
void hlo_set_shaped_literal(struct nx_arena *arena, struct hlo_instruction *instruction,
                            const struct hlo_shape *shape, const void *const *leaves);
