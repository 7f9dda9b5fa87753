/* `cache explain`: reports whether a compile would hit, and the reason for a miss. It is
 * read-only. */
#include "actions.h"
#include "support/compile_options.h"
#include "support/print.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_PRINTED_DIFFERENCES = 20;
constexpr int HASH_LENGTH = 64;

struct lookup_result {
    struct nx_arena *arena;
    const struct cache_key *key;
    bool hit;
    enum cache_reason reason; /* of a miss */
    const char *summary;
    struct cache_closest_entry nearest;
};

/* Updates the local miss in `lookup` with the state of the entry in S3. */
static void look_up_remote(const struct remote_cache *remote, struct lookup_result *lookup)
{
    struct nx_arena *arena = lookup->arena;
    const char *url = nx_make_printable(arena, remote->url);
    struct nx_error error;
    switch (remote_cache_verify_entry(remote, lookup->key, &error)) {
    case REMOTE_FOUND:
        lookup->hit = true;
        lookup->nearest = (struct cache_closest_entry){0};
        lookup->summary = nx_format(arena, "the entry is in %s", url);
        break;
    case REMOTE_CORRUPT:
        lookup->reason = CACHE_CORRUPT;
        lookup->nearest = (struct cache_closest_entry){0};
        lookup->summary =
            nx_format(arena, "its entry in %s is corrupt, and the next compile replaces it", url);
        break;
    case REMOTE_ABSENT:
        lookup->summary =
            nx_format(arena, "the entry is not in %s; locally, %s", url, lookup->summary);
        break;
    case REMOTE_FAILED:
        lookup->summary = nx_format(arena, "%s; locally, %s", error.message, lookup->summary);
        break;
    }
}

[[nodiscard]] static bool look_up_request(struct command *command, const struct cache *cache,
                                          const struct remote_cache *remote,
                                          const struct compile_options *request,
                                          struct lookup_result *lookup, struct nx_error *error)
{
    struct nx_arena *arena = command->arena;
    struct cache_key *key = command_start_cache_key(command, request);
    *lookup = (struct lookup_result){.arena = arena, .key = key, .reason = key->bypass_reason};
    if (key->bypass_message) {
        lookup->summary =
            nx_format(arena, "this compile always goes to the vendor: %s", key->bypass_message);
        return true;
    }
    struct nx_error check_error;
    if (!cache_check_compiler(arena, request->vendor, &check_error)) {
        lookup->reason = CACHE_UNKNOWN_INPUT;
        lookup->summary =
            nx_format(arena, "%s; to cache it, %s", check_error.message, check_error.hint);
        return true;
    }
    struct cache_compiler compiler;
    if (!command_identify_compiler(command, cache, request->vendor, CACHE_VERSION_READ_ONLY,
                                   &compiler, error))
        return !error->hint[0] &&
               nx_set_hint(error,
                           "the cache is used only with a compiler that reports its version");
    cache_key_finish(key, compiler.version, compiler.launcher_hash);

    struct cache_entry entry;
    enum cache_status status = cache_find_entry(cache, arena, key, &entry);
    if (status == CACHE_ENTRY_FOUND)
        status = cache_read_entry(&entry, nullptr, nullptr, error);
    lookup->hit = status == CACHE_ENTRY_FOUND;
    if (lookup->hit) {
        lookup->summary = nx_format(arena, "it saves a compile of %.1f s", entry.seconds);
    } else if (status == CACHE_ENTRY_CORRUPT) {
        lookup->reason = CACHE_CORRUPT;
        lookup->summary = "its entry is corrupt, and the next compile replaces it";
    } else {
        lookup->nearest = cache_find_closest_entry(cache, key, true);
        lookup->reason = cache_get_miss_reason(&lookup->nearest);
        lookup->summary =
            lookup->nearest.name ? "the nearest entry differs" : "the cache has no entry yet";
    }
    if (!lookup->hit && remote->url)
        look_up_remote(remote, lookup);
    return true;
}

static json_t *lookup_to_json(const struct lookup_result *lookup)
{
    struct nx_arena *arena = lookup->arena;
    json_t *differences = json_array();
    for (size_t i = 0; i < lookup->nearest.differences.count; i++) {
        const struct cache_difference *difference = &lookup->nearest.differences.items[i];
        json_array_append_new(
            differences, json_pack("{ss so so so}", "kind", cache_reason_names[difference->kind],
                                   "name", nx_string_to_json(arena, difference->name), "now",
                                   nx_string_to_json(arena, difference->requested_value), "cached",
                                   nx_string_to_json(arena, difference->stored_value)));
    }
    return json_pack("{si sb ss? so ss? ss? so}", "version", JSON_VERSION, "hit", lookup->hit,
                     "reason", lookup->hit ? nullptr : cache_reason_names[lookup->reason],
                     "message", nx_string_to_json(arena, lookup->summary), "key", lookup->key->name,
                     "nearest", lookup->nearest.name, "differences", differences);
}

static bool is_hash(const char *value)
{
    return !value || !*value || strspn(value, "0123456789abcdef") == HASH_LENGTH;
}

static const char *format_difference(struct nx_arena *arena,
                                     const struct cache_difference *difference)
{
    if (!is_hash(difference->requested_value) || !is_hash(difference->stored_value))
        return nx_format(arena, "%s now, %s in the entry",
                         difference->requested_value ? difference->requested_value : "absent",
                         difference->stored_value ? difference->stored_value : "absent");
    if (!difference->requested_value || !difference->stored_value)
        return difference->requested_value ? "absent in the entry" : "absent now";
    return difference->kind == CACHE_VARIABLES ? "another value" : "other contents";
}

static void print_lookup(const struct lookup_result *lookup)
{
    struct nx_arena *arena = lookup->arena;
    struct cache_differences differences = lookup->nearest.differences;
    printf("%s: %s\n", lookup->hit ? "hit" : "miss", lookup->summary);
    for (size_t i = 0; i < differences.count && i < MAX_PRINTED_DIFFERENCES; i++)
        printf("  %-9s  %s: %s\n", cache_reason_names[differences.items[i].kind],
               nx_make_printable(arena, differences.items[i].name),
               nx_make_printable(arena, format_difference(arena, &differences.items[i])));
    if (differences.count > MAX_PRINTED_DIFFERENCES)
        printf("  and %zu more, which --json lists\n", differences.count - MAX_PRINTED_DIFFERENCES);
}

bool run_explain(const struct action_call *call, struct nx_error *error)
{
    struct command *command = call->command;
    struct nx_arena *arena = command->arena;
    command_declare_input(command, call->operand);
    struct nx_string_list arguments = {0};
    NX_PUSH(arena, &arguments, call->operand);
    for (size_t i = 0; i < call->compile_arguments.count; i++)
        NX_PUSH(arena, &arguments, call->compile_arguments.items[i]);
    struct compile_options *request = compile_options_parse_arguments(arena, arguments);
    struct cache cache = {0};
    struct remote_cache remote = {0};
    if (!select_cache(command, request->flags.cache, &cache, &remote, error))
        return false;
    if (!command_resolve_compile_options(command, request, (struct compile_options_context){0}))
        return true;
    if (!request->vendor) {
        nx_fail(error, "that compile would use the host back end, which has no cache");
        return nx_set_hint(error,
                           "name AWS's compiler after --, with --backend vendor --vendor-cc PATH");
    }
    if (strcmp(call->operand, "-") != 0 && access(call->operand, F_OK) != 0) {
        nx_fail(error, "there is no model %s", nx_make_printable(arena, call->operand));
        return nx_set_hint(error, "check the path");
    }
    struct lookup_result lookup;
    if (!look_up_request(command, &cache, &remote, request, &lookup, error))
        return false;
    if (call->json)
        return print_json_report(lookup_to_json(&lookup), error);
    print_lookup(&lookup);
    return flush_standard_output(error);
}
