#include "common/json.h"

#include <stdlib.h>

json_t *json_from_members(const struct json_member *members, size_t count)
{
    json_t *object = json_object();
    bool is_complete = true;
    for (size_t i = 0; i < count; i++)
        is_complete &= json_object_set_new(object, members[i].key, members[i].value) == 0;
    if (is_complete)
        return object;
    json_decref(object);
    return nullptr;
}

json_t *nonzero_to_json(int64_t number)
{
    return number ? json_integer(number) : json_null();
}

const char *json_serialize_and_free(struct nx_arena *arena, json_t *document)
{
    char *text = json_dumps(document, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    json_decref(document);
    if (!text)
        return nullptr;
    nx_arena_own(arena, free, text);
    return nx_format(arena, "%s\n", text);
}
