/* The JSON members. Errors do not name the file. */
#pragma once

#include "neff/neff.h"

#include <jansson.h>

/* Parses a loaded member, which must contain an object. Sets `*out` to NULL, which jansson's
 * getters accept, if the member is absent. The arena owns the result. */
[[nodiscard]] bool neff_parse_json_member(struct nx_arena *arena, const struct neff *neff,
                                          const char *name, json_t **out, struct nx_error *error);
/* Sets `*out` and returns true if `value` is an integer in [0, `maximum`]. */
[[nodiscard]] bool neff_get_json_uint(const json_t *value, uint64_t maximum, uint64_t *out);

/* Returns the string at `key` in `object`, or NULL. */
static inline const char *neff_get_json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}
