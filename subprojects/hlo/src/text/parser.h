/* Internal interface of the text reader, a recursive-descent parser. Each grammar rule is in the
 * comment above its function. */
#pragma once

#include "format/attribute_specs.h"
#include "text/scanner.h"

/* Returns NULL after an error. */
const struct hlo_shape *hlo_parse_shape(struct scanner *s);
/* Parses a shape that ends at whitespace, so that the braces of a literal are not its layout. */
[[nodiscard]] const struct hlo_shape *hlo_parse_adjacent_shape(struct scanner *s);
/* Returns true if the next token starts a shape, not a name. */
bool hlo_is_at_shape(struct scanner *s);
/* Returns NULL if the literal is elided, or after an error. */
[[nodiscard]] const void *const *hlo_parse_literal(struct scanner *s,
                                                   const struct hlo_shape *shape);

/* The following functions parse the value after `name=`. */
void hlo_parse_attribute(struct scanner *s, struct hlo_instruction *instruction,
                         const struct hlo_attribute_spec *spec);
void hlo_parse_replica_groups(struct scanner *s, struct hlo_instruction *instruction,
                              size_t *expanded_count);
void hlo_parse_output_aliases(struct scanner *s, struct hlo_instruction *instruction);
void hlo_parse_operand_layouts(struct scanner *s, struct hlo_instruction *instruction);
void hlo_parse_accuracy(struct scanner *s, struct hlo_instruction *instruction);
void hlo_parse_shaped_literal(struct scanner *s, struct hlo_instruction *instruction);
struct hlo_alias hlo_parse_alias(struct scanner *s);
/* Returns the attributes as entries, allocated in `s->scratch`. */
struct nx_bytes hlo_parse_frontend_attributes(struct scanner *s);
const struct hlo_origin *hlo_parse_metadata(struct scanner *s, struct hlo_frames *frames);

/* Returns the leaves of HLO_ATTR_LITERAL, and sets `shape` to their shape. */
[[nodiscard]] const void *const *hlo_get_shaped_literal(struct nx_arena *arena,
                                                        const struct hlo_instruction *instruction,
                                                        const struct hlo_shape **shape);

/* Returns true if `text` is exactly one attribute value. */
bool hlo_is_value(struct nx_arena *arena, struct nx_bytes text);
/* Returns true if `name=value` would parse as an unknown attribute with that name and value. */
bool hlo_parses_as_unknown_attribute(struct nx_arena *arena, struct nx_bytes name,
                                     struct nx_bytes value, enum hlo_opcode opcode);

/* Both parse trailing settings: after the module's name, and after a computation's body. */
void hlo_parse_settings(struct scanner *s, struct hlo_module *module);
void hlo_parse_computation_settings(struct scanner *s, struct hlo_computation *computation);
/* Parses one stack frame table. Returns false if none follows. */
bool hlo_parse_frame_table(struct scanner *s, struct hlo_frames *frames);
