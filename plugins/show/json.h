/* Shared code of the JSON writers. */
#pragma once

#include "base/json.h"

/* Returns an object with a string for each entry that hlo_read_next_entry() reads. */
json_t *entries_to_json(struct nx_arena *arena, struct nx_bytes entries);
/* Appends `object` without its closing brace, then opens the array `key` as its last member.
 * Streaming avoids a JSON tree of the module, which would need many times the memory of its
 * text. */
void open_json_array(struct nx_text *out, json_t *object, const char *key);
