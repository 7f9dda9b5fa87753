/* Lists the members. Their order is not fixed, so they are found by name. */
#include "base/map.h"
#include "layout.h"
#include "payload.h"

#include <string.h>

static bool is_json(const char *name)
{
    const char *extension = strrchr(name, '.');
    return extension && strcmp(extension, ".json") == 0;
}

/* `*total` accumulates the size of the JSON members loaded so far. */
[[nodiscard]] static bool check_json_size(struct nx_arena *arena, const struct neff_member *member,
                                          uint64_t *total, struct nx_error *error)
{
    if (!is_json(member->name))
        return true;
    bool is_summary =
        strcmp(member->name, MEMBER_INFO) == 0 || strcmp(member->name, MEMBER_HOST) == 0;
    if (is_summary && member->size > NEFF_MAX_SUMMARY_BYTES)
        return nx_fail(error, "%s takes %s, but its limit is %s", member->name,
                       nx_format_size(member->size).text,
                       nx_format_size(NEFF_MAX_SUMMARY_BYTES).text);
    *total += member->size;
    return *total <= NEFF_MAX_JSON_BYTES ||
           nx_fail(error, "with %s, the JSON members take %s, but the limit for JSON is %s",
                   nx_make_printable(arena, member->name), nx_format_size(*total).text,
                   nx_format_size(NEFF_MAX_JSON_BYTES).text);
}

[[nodiscard]] static bool load_member_data(struct nx_arena *arena, struct payload *payload,
                                           struct neff_member *member, struct nx_error *error)
{
    member->data = payload_get_mapped_data(payload);
    if (member->data)
        return true;
    uint8_t *data = nx_try_alloc(arena, NX_MAX(member->size, 1));
    if (!data) {
        nx_fail(error, "%s needs %s of memory, which is not available",
                nx_make_printable(arena, member->name), nx_format_size(member->size).text);
        return nx_set_hint(error, "free some memory, or use a larger machine");
    }
    member->data = data;
    return payload_read(payload, data, member->size, error);
}

[[nodiscard]] static bool list_members(struct nx_arena *arena, struct neff *neff,
                                       struct payload *payload,
                                       bool (*should_load)(const char *name),
                                       struct nx_error *error)
{
    struct payload_entry entry;
    uint64_t json_bytes = 0;
    while (payload_read_entry(payload, &entry, error)) {
        if (entry.kind == PAYLOAD_END)
            return payload_finish(payload, &neff->gzip_size, &neff->tar_size, error);
        neff->special_count += entry.kind == PAYLOAD_SPECIAL;
        if (entry.kind != PAYLOAD_FILE)
            continue;
        struct neff_member member = {.name = nx_strdup(arena, entry.name), .size = entry.size};
        if (should_load(member.name) && !(check_json_size(arena, &member, &json_bytes, error) &&
                                          load_member_data(arena, payload, &member, error)))
            return false;
        NX_PUSH(arena, &neff->members, member);
    }
    return false;
}

bool neff_unpack(struct nx_arena *arena, struct neff *neff, bool (*should_load)(const char *name),
                 struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct payload *payload = payload_open(scratch, neff, error);
    bool succeeded = payload && list_members(arena, neff, payload, should_load, error);
    nx_arena_free(scratch);
    if (!succeeded)
        return neff_report_corruption(neff, error);

    neff->members_by_name = nx_map_new(arena);
    for (size_t i = 0; i < neff->members.count; i++) {
        struct neff_member *member = &neff->members.items[i];
        *nx_map_get_slot(neff->members_by_name, member->name, strlen(member->name)) = member;
    }
    neff->unpacked = true;
    return true;
}

const struct neff_member *neff_find_member(const struct neff *neff, const char *name)
{
    return nx_map_get(neff->members_by_name, name, strlen(name));
}
