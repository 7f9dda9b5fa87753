/* Accessors for a custom call's backend_config in JSON format. */
#pragma once

#include "base/text.h"

#include <jansson.h>

/* Returns nullptr unless `text` is a JSON object. `arena` owns the result. */
[[nodiscard]] const json_t *config_parse(struct nx_arena *arena, struct nx_bytes text);

/* Both return `default_value` for an absent member; `object` may be nullptr. A member of another
 * type yields an empty string or INT64_MIN. An integer may be encoded as a string. */
const char *config_get_string(const json_t *object, const char *key, const char *default_value);
int64_t config_get_integer(const json_t *value, int64_t default_value);
