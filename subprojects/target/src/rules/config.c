#include "config.h"

#include "base/json.h"

#include <stdlib.h>

const json_t *config_parse(struct nx_arena *arena, struct nx_bytes text)
{
    struct nx_error ignored;
    json_t *json = nx_json_parse(arena, text, 0, "backend_config", &ignored);
    return json_is_object(json) ? json : nullptr;
}

const char *config_get_string(const json_t *object, const char *key, const char *default_value)
{
    const json_t *value = json_object_get(object, key);
    if (!value)
        return default_value;
    return json_is_string(value) ? json_string_value(value) : "";
}

int64_t config_get_integer(const json_t *value, int64_t default_value)
{
    if (!value)
        return default_value;
    if (!json_is_string(value))
        return json_is_integer(value) ? json_integer_value(value) : INT64_MIN;
    char *end = nullptr;
    int64_t number = strtoll(json_string_value(value), &end, 10);
    return end != json_string_value(value) && *end == '\0' ? number : INT64_MIN;
}
