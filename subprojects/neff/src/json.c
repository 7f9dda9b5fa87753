#include "json.h"

#include "base/json.h"

bool neff_parse_json_member(struct nx_arena *arena, const struct neff *neff, const char *name,
                            json_t **out, struct nx_error *error)
{
    const struct neff_member *member = neff_find_member(neff, name);
    *out = nullptr;
    if (!member || !member->data)
        return true;

    struct nx_bytes text = {member->data, member->size};
    json_t *document = nx_json_parse(arena, text, JSON_ALLOW_NUL, name, error);
    if (!document)
        return false;
    if (!json_is_object(document))
        return nx_fail(error, "%s: expected a JSON object, found a list",
                       nx_make_printable(arena, name));
    *out = document;
    return true;
}

bool neff_get_json_uint(const json_t *value, uint64_t maximum, uint64_t *out)
{
    json_int_t number = json_integer_value(value);
    if (!json_is_integer(value) || number < 0 || (uint64_t)number > maximum)
        return false;
    *out = (uint64_t)number;
    return true;
}
