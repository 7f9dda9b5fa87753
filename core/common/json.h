/* Helpers for the core's JSON documents. */
#pragma once

#include "base/json.h"

struct json_member {
    const char *key;
    json_t *value;
};

/* Returns an object that takes ownership of the values, or NULL if any value is NULL. */
[[nodiscard]] json_t *json_from_members(const struct json_member *members, size_t count);
#define JSON_OBJECT_NEW(...)                                                                       \
    json_from_members((struct json_member[]){__VA_ARGS__},                                         \
                      sizeof((struct json_member[]){__VA_ARGS__}) / sizeof(struct json_member))

/* Returns `number` as a JSON integer, or null for 0. */
json_t *nonzero_to_json(int64_t number);
/* Frees `document` and returns its ASCII text with a final newline, or NULL if out of memory. */
[[nodiscard]] const char *json_serialize_and_free(struct nx_arena *arena, json_t *document);
