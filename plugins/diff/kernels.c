/* Compares the backend_config of NKI kernels as JSON, since its base64 text is unreadable. */
#include "diff/comparison.h"

#include "base/json.h"
#include "target/kernel_config.h"

/* Adds an entry for each member of `value` that is not an object, named by its dotted path. Long
 * paths are not extended, so the entries are linear in the size of the JSON. */
static void flatten_members(struct nx_text *entries, const char *path, json_t *value)
{
    constexpr int MAX_PATH_LENGTH = 200;
    if (json_object_size(value) == 0 || strlen(path) > MAX_PATH_LENGTH) {
        hlo_entries_add(entries, hlo_string_to_bytes(path),
                        hlo_string_to_bytes(nx_json_format_line(entries->arena, value)));
        return;
    }
    const char *key;
    json_t *member;
    json_object_foreach(value, key, member)
    {
        flatten_members(entries, nx_format(entries->arena, "%s.%s", path, key), member);
    }
}

bool diff_explain_kernels(struct comparison *c, struct inspect_cause base_cause,
                          const struct hlo_instruction *a, const struct hlo_instruction *b)
{
    const struct hlo_instruction *calls[] = {a, b};
    struct nx_text entries[NX_COUNT(calls)];
    for (size_t side = 0; side < NX_COUNT(calls); side++) {
        const json_t *config = target_is_kernel_call(calls[side])
                                   ? target_decode_kernel_config(c->arena, calls[side])
                                   : nullptr;
        if (!config)
            return false;
        entries[side] = nx_text_new(c->arena);
        flatten_members(&entries[side], "backend_config", (json_t *)config);
    }
    return diff_add_entries(c, base_cause, hlo_text_to_bytes(&entries[0]),
                            hlo_text_to_bytes(&entries[1]));
}
