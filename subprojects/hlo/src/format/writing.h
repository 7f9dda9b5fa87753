/* Functions shared by the text and binary writers. */
#pragma once

#include "hlo/entries.h"

/* The set of assigned names. Passes duplicate names, and XLA requires unique names in a module. */
struct hlo_names {
    struct nx_arena *arena;
    uint64_t *hashes;
    size_t mask, serial;
};

struct hlo_names hlo_names_new(struct nx_arena *arena, size_t max_count);
/* Returns `name`, with a numeric suffix if it is in use. The result is NUL-terminated. */
struct nx_bytes hlo_make_unique_name(struct hlo_names *names, const char *name);

/* Returns the aliases that still match the entry: the donors if `select_donors`, else the
 * others. */
struct hlo_aliases hlo_select_valid_aliases(struct nx_arena *arena, const struct hlo_module *module,
                                            bool select_donors);
/* Returns the shape of parameter `index` with the caller's layout. An `index` equal to the
 * parameter count selects the result. */
const struct hlo_shape *hlo_get_boundary_shape(const struct hlo_module *module, size_t index);
/* Returns true if the entry's parameter and result shapes still match `module->entry_layout`. */
bool hlo_is_entry_layout_valid(const struct hlo_module *module);
