/* Compares the metadata and members of two NEFFs. */
#include "diff/comparison.h"

#include "base/json.h"
#include "base/string_list.h"

#include <fnmatch.h>
#include <inttypes.h>

static const char *format_io_spec(struct nx_arena *arena, struct neff_ports specs, size_t number)
{
    if (number >= specs.count)
        return nullptr;
    const struct neff_port *spec = &specs.items[number];
    struct nx_text text = nx_text_new(arena);
    nx_text_printf(&text, "%s[", spec->dtype ? spec->dtype : "");
    for (size_t d = 0; d < spec->rank; d++)
        nx_text_printf(&text, "%s%" PRId64, d ? "," : "", spec->dims[d]);
    nx_text_add(&text, "]");
    return text.data;
}

static void compare_io_specs(struct comparison *c, enum inspect_cause_kind kind,
                             struct neff_ports a, struct neff_ports b)
{
    const char *noun = kind == INSPECT_INPUT ? "input" : "output";
    for (size_t i = 0; i < a.count || i < b.count; i++) {
        const char *label = (i < b.count ? b : a).items[i].label;
        const char *subject = label ? nx_format(c->arena, "%s %zu (%s)", noun, i, label)
                                    : nx_format(c->arena, "%s %zu", noun, i);
        const char *aspect = i >= a.count ? "added" : i >= b.count ? "removed" : "shape";
        diff_add_cause(c, (struct inspect_cause){kind, subject, .position = i}, aspect,
                       format_io_spec(c->arena, a, i), format_io_spec(c->arena, b, i));
    }
}

static void add_string_entry(struct nx_text *entries, const char *name, const char *value)
{
    if (value && value[0])
        hlo_entries_add(entries, hlo_string_to_bytes(name), hlo_string_to_bytes(value));
}

static void add_json_entry(struct nx_text *entries, const char *name, const json_t *value)
{
    if (value && !json_is_null(value))
        add_string_entry(entries, name,
                         json_is_string(value) ? json_string_value(value)
                                               : nx_json_format_line(entries->arena, value));
}

static struct nx_bytes get_settings(struct nx_arena *arena, const struct inspect_file *file)
{
    const struct neff_contents *contents = &file->contents;
    struct nx_text entries = nx_text_new(arena);
    add_string_entry(&entries, "compiler version", contents->tool_version);
    add_string_entry(&entries, "cores", nx_format(arena, "%" PRIu32, file->neff.header.num_tpb));
    add_string_entry(&entries, "logical core size",
                     nx_format(arena, "%" PRIu32, file->neff.header.logical_core_size));
    struct nx_string_list features = {(const char **)contents->features.items,
                                      contents->features.count, 0};
    add_string_entry(&entries, "features", nx_join_strings(arena, features, ", "));
    add_json_entry(&entries, "rank count", json_object_get(contents->host, "ranks"));
    const char *name;
    json_t *value;
    json_object_foreach(contents->settings, name, value)
    {
        /* The target is reported separately, and determines the architecture. */
        if (strcmp(name, "target") != 0 && strcmp(name, "arch") != 0)
            add_json_entry(&entries, name, value);
    }
    return hlo_text_to_bytes(&entries);
}

static const char *format_target(struct nx_arena *arena, const struct neff_contents *contents)
{
    const char *host_target = json_string_value(json_object_get(contents->settings, "target"));
    if (host_target)
        return nx_format(arena, "%s on the host", host_target);
    const char *hardware = contents->target ? neff_get_target_hardware(contents->target) : nullptr;
    return hardware ? hardware : contents->target;
}

void diff_compare_neffs(struct comparison *c, const struct inspect_file files[2])
{
    const struct neff_contents *a = &files[0].contents, *b = &files[1].contents;
    diff_add_cause(c, (struct inspect_cause){.kind = INSPECT_TARGET}, "target",
                   format_target(c->arena, a), format_target(c->arena, b));
    compare_io_specs(c, INSPECT_INPUT, a->inputs, b->inputs);
    compare_io_specs(c, INSPECT_OUTPUT, a->outputs, b->outputs);
    if (files[0].kind == files[1].kind)
        diff_add_entries(c, (struct inspect_cause){.kind = INSPECT_SETTING},
                         get_settings(c->arena, &files[0]), get_settings(c->arena, &files[1]));
}

/* The other members hold the output's path, statistics and debug data. */
static bool affects_execution(const char *name)
{
    static const char *const metadata_patterns[] = {
        "info.json", "hlo_stats.json", "metrics.json", "debug_info/*", "*.dbg", "*debug*info.json",
    };
    for (size_t i = 0; i < NX_COUNT(metadata_patterns); i++)
        if (fnmatch(metadata_patterns[i], name, 0) == 0)
            return false;
    return true;
}

/* Sets `out` to an entry for each member that affects execution, with its size and digest. */
[[nodiscard]] static bool hash_members(struct nx_arena *arena, const struct inspect_file *file,
                                       struct nx_bytes *out, struct nx_error *error)
{
    struct nx_arena *scratch = nx_arena_new(arena);
    struct nx_text entries = nx_text_new(arena);
    struct neff neff;
    bool unpacked = neff_open(scratch, file->bytes, file->name, &neff, error) &&
                    neff_unpack(scratch, &neff, affects_execution, error);
    for (size_t i = 0; unpacked && i < neff.members.count; i++) {
        const struct neff_member *member = &neff.members.items[i];
        if (!affects_execution(member->name) || neff_find_member(&neff, member->name) != member)
            continue;
        struct neff_digest digest =
            neff_compute_sha256((struct nx_bytes){member->data, member->size});
        add_string_entry(&entries, member->name,
                         nx_format(scratch, "%" PRIu64 " bytes, SHA-256 %.16s", member->size,
                                   neff_format_hex(scratch, digest.bytes, digest.size)));
    }
    nx_arena_free(scratch);
    *out = hlo_text_to_bytes(&entries);
    return unpacked;
}

bool diff_compare_neff_members(struct comparison *c, const struct inspect_file files[2],
                               struct nx_error *error)
{
    struct nx_bytes digests[2];
    for (size_t side = 0; side < 2; side++)
        if (!hash_members(c->arena, &files[side], &digests[side], error))
            return false;
    diff_add_entries(c, (struct inspect_cause){.kind = INSPECT_MEMBER}, digests[0], digests[1]);
    return true;
}
