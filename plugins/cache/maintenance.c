/* `cache stats` and `cache trim`. */
#include "actions.h"
#include "base/quantity.h"
#include "support/print.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const reason_texts[CACHE_REASON_COUNT] = {
    [CACHE_MODEL] = "a new graph",
    [CACHE_FILES] = "other weights, kernels or files",
    [CACHE_FLAGS] = "other flags",
    [CACHE_VARIABLES] = "other variables",
    [CACHE_COMPILER] = "another compiler",
    [CACHE_CORRUPT] = "a corrupt entry",
    [CACHE_OTHER_OUTPUTS] = "requested files that are not cached",
    [CACHE_UNKNOWN_INPUT] = "an input or the version could not be read",
};

struct stats {
    struct cache cache;
    struct cache_counters counters;
    struct cache_usage usage;
    uint64_t misses;
    const char *error_message; /* why the cache is unusable, or NULL */
    struct remote_cache remote;
    struct cache_usage remote_usage;
    const char *remote_error_message; /* why the remote cache cannot be listed, or NULL */
};

static json_t *count_to_json(uint64_t count)
{
    return json_integer((json_int_t)count);
}

static json_t *remote_stats_to_json(const struct stats *stats)
{
    struct nx_arena *arena = stats->cache.arena;
    if (!stats->remote.url)
        return json_null();
    bool is_usable = !stats->remote_error_message;
    return json_pack("{so sb so so so}", "url", nx_string_to_json(arena, stats->remote.url),
                     "usable", is_usable, "problem",
                     nx_string_to_json(arena, stats->remote_error_message), "entries",
                     is_usable ? count_to_json(stats->remote_usage.entries) : json_null(), "bytes",
                     is_usable ? count_to_json(stats->remote_usage.bytes) : json_null());
}

static json_t *stats_to_json(const struct stats *stats)
{
    struct nx_arena *arena = stats->cache.arena;
    const struct cache_counters *counters = &stats->counters;
    json_t *reasons = json_object();
    for (int reason = 0; reason < CACHE_REASON_COUNT; reason++)
        json_object_set_new(reasons, cache_reason_names[reason],
                            count_to_json(counters->misses[reason]));
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"version", json_integer(JSON_VERSION)},
        {"directory", nx_string_to_json(arena, stats->cache.root)},
        {"usable", json_boolean(!stats->error_message)},
        {"problem", nx_string_to_json(arena, stats->error_message)},
        {"entries", count_to_json(stats->usage.entries)},
        {"bytes", count_to_json(stats->usage.bytes)},
        {"limit_bytes",
         stats->cache.limit > INT64_MAX ? json_null() : count_to_json(stats->cache.limit)},
        {"hits", count_to_json(counters->hits)},
        {"misses", count_to_json(stats->misses)},
        {"misses_by_reason", reasons},
        {"seconds_saved", json_real((double)counters->saved_ms / 1000)},
        {"shared_failures", count_to_json(counters->shared_failures)},
        {"stored", count_to_json(counters->stored)},
        {"not_stored", count_to_json(counters->not_stored)},
        {"evicted", count_to_json(counters->evicted)},
        {"remote", remote_stats_to_json(stats)},
    };
    json_t *report = json_object();
    for (size_t i = 0; i < NX_COUNT(members); i++)
        json_object_set_new(report, members[i].key, members[i].value);
    return report;
}

static void print_duration(const char *label, uint64_t milliseconds)
{
    uint64_t minutes = milliseconds / 60000;
    if (minutes >= 60)
        printf("%-16s %" PRIu64 " h %" PRIu64 " min\n", label, minutes / 60, minutes % 60);
    else if (minutes > 0)
        printf("%-16s %" PRIu64 " min %" PRIu64 " s\n", label, minutes, milliseconds / 1000 % 60);
    else
        printf("%-16s %.1f s\n", label, (double)milliseconds / 1000);
}

static void print_if_nonzero(const char *label, uint64_t count)
{
    if (count > 0)
        printf("%-16s %" PRIu64 "\n", label, count);
}

static void print_remote_stats(const struct stats *stats)
{
    printf("%-16s %s\n", "remote", nx_make_printable(stats->cache.arena, stats->remote.url));
    if (stats->remote_error_message) {
        printf("  %-14s %s\n", "problem", stats->remote_error_message);
        return;
    }
    printf("  %-14s %" PRIu64 "\n", "entries", stats->remote_usage.entries);
    printf("  %-14s %s\n", "size", nx_format_size(stats->remote_usage.bytes).text);
}

static void print_stats(const struct stats *stats)
{
    const struct cache_counters *counters = &stats->counters;
    uint64_t limit = stats->cache.limit, lookups = counters->hits + stats->misses;
    printf("%-16s %s\n", "cache", nx_make_printable(stats->cache.arena, stats->cache.root));
    if (stats->error_message)
        printf("%-16s %s\n", "problem", stats->error_message);
    printf("%-16s %" PRIu64 "\n", "entries", stats->usage.entries);
    printf("%-16s %s%s%s\n", "size", nx_format_size(stats->usage.bytes).text,
           limit == UINT64_MAX ? "" : " of ",
           limit == UINT64_MAX ? "" : nx_format_size(limit).text);
    printf("%-16s %" PRIu64, "hits", counters->hits);
    if (lookups > 0)
        printf(" (%.0f%%)", 100.0 * (double)counters->hits / (double)lookups);
    printf("\n%-16s %" PRIu64 "\n", "misses", stats->misses);
    for (int reason = 0; reason < CACHE_REASON_COUNT; reason++)
        if (counters->misses[reason] > 0)
            printf("  %-14s %" PRIu64 " (%s)\n", cache_reason_names[reason],
                   counters->misses[reason], reason_texts[reason]);
    print_duration("time saved", counters->saved_ms);
    print_if_nonzero("shared failures", counters->shared_failures);
    print_if_nonzero("not stored", counters->not_stored);
    print_if_nonzero("evicted", counters->evicted);
    if (stats->remote.url)
        print_remote_stats(stats);
}

bool run_stats(const struct action_call *call, struct nx_error *error)
{
    struct stats stats = {0};
    if (!select_cache(call->command, nullptr, &stats.cache, &stats.remote, error))
        return false;
    struct nx_error check_error, remote_error;
    if (stats.remote.url &&
        !remote_cache_measure_usage(&stats.remote, &stats.remote_usage, &remote_error))
        stats.remote_error_message = remote_error.message;
    stats.error_message =
        cache_check_writable(&stats.cache, &check_error) ? nullptr : check_error.message;
    stats.counters = cache_counters_read(&stats.cache);
    stats.usage = cache_measure_usage(&stats.cache);
    for (int reason = 0; reason < CACHE_REASON_COUNT; reason++)
        stats.misses += stats.counters.misses[reason];
    if (call->json)
        return print_json_report(stats_to_json(&stats), error);
    print_stats(&stats);
    return flush_standard_output(error);
}

bool run_trim(const struct action_call *call, struct nx_error *error)
{
    struct command *command = call->command;
    struct cache cache = {0};
    struct remote_cache remote = {0};
    if (!select_cache(command, nullptr, &cache, &remote, error))
        return false;
    const char *size = command_get_value(command, "size")->text;
    if (size && !nx_parse_size(size, &cache.limit))
        return command_fail_usage(command, error,
                                  "argument --size: invalid value: %s (expected a size such as 5G)",
                                  nx_make_printable(command->arena, size));
    struct cache_usage removed, retained;
    if (!cache_trim(&cache, cache.limit, &removed, &retained, error))
        return nx_set_hint(error, "run it as a user who can write to the cache");
    if (call->json)
        return print_json_report(json_pack("{si so so so so}", "version", JSON_VERSION,
                                           "removed_entries", count_to_json(removed.entries),
                                           "removed_bytes", count_to_json(removed.bytes), "entries",
                                           count_to_json(retained.entries), "bytes",
                                           count_to_json(retained.bytes)),
                                 error);
    printf("removed %" PRIu64 " entr%s (%s), kept %" PRIu64 " (%s)\n", removed.entries,
           removed.entries == 1 ? "y" : "ies", nx_format_size(removed.bytes).text, retained.entries,
           nx_format_size(retained.bytes).text);
    if (remote.url)
        printf("%s is unchanged; a lifecycle rule on the bucket limits its size\n",
               nx_make_printable(command->arena, remote.url));
    return flush_standard_output(error);
}
