/* Frontend attributes: the name-value strings that a framework attaches to an instruction or a
 * module. Those listed in attributes.def are set with these functions, but read by attribute
 * key. */
#pragma once

#include "hlo/entries.h"

/* Both getters return NULL if there is no attribute called `name`. */
const char *hlo_get_frontend_attribute(const struct hlo_instruction *instruction, const char *name);
const char *hlo_get_module_frontend_attribute(const struct hlo_module *module, const char *name);

/* Both functions add every entry of `entries` (hlo/entries.h). */
void hlo_add_frontend_attributes(struct nx_arena *arena, struct hlo_instruction *instruction,
                                 struct nx_bytes entries);
void hlo_add_module_frontend_attributes(struct hlo_module *module, struct nx_bytes entries);
/* Returns all frontend attributes of `instruction`, sorted by name. */
struct nx_bytes hlo_list_frontend_attributes(struct nx_arena *arena,
                                             const struct hlo_instruction *instruction);
