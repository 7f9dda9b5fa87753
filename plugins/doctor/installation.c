/* Checks of nxcc's plugins, kernels and cache, and of the available memory. */
#include "base/json.h"
#include "base/string_list.h"
#include "base/url.h"
#include "doctor.h"
#include "runtime/machine.h"
#include "support/cache.h"

#include <stdlib.h>
#include <string.h>

/* Threshold for the low-memory note. AWS's compiler can need many times this for one large
 * graph. */
#define LOW_MEMORY_BYTES (UINT64_C(8) << 30)

/* Runs the nxcc command `argv` and returns its JSON output. On failure, records an error for
 * `check` and returns NULL. */
[[nodiscard]] static const json_t *query_nxcc(struct doctor_context *context, const char *check,
                                              const char *const *argv, const char *next_step)
{
    struct nx_arena *arena = context->command->arena;
    struct nxcc_process process = run_subprocess(context, argv);
    struct nx_bytes text = {(const uint8_t *)process.output, strlen(process.output)};
    struct nx_error ignored;
    const json_t *document = nx_json_parse(arena, text, 0, check, &ignored);
    if (!document)
        record_result(context, check, CHECK_ERROR, next_step,
                      "`nxcc %s` fails with status %d: %.*s", argv[1], process.status,
                      (int)strcspn(process.errors, "\n"), process.errors);
    return document;
}

static const char *get_json_string(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

void check_plugins(struct doctor_context *context)
{
    struct nx_arena *arena = context->command->arena;
    const char *const argv[] = {context->command->host->program_path, "plugins", "--json", nullptr};
    const json_t *listing = query_nxcc(context, "plugins", argv, "install nxcc again");
    if (!listing)
        return;
    struct nx_string_list loaded = {0};
    size_t i;
    const json_t *item;
    json_array_foreach(json_object_get(listing, "directories"), i, item)
    {
        if (get_json_string(item, "error"))
            record_result(context, "plugins", CHECK_ERROR,
                          "correct NXCC_PLUGIN_PATH, or install nxcc again", "%s: %s",
                          get_json_string(item, "path"), get_json_string(item, "error"));
    }
    json_array_foreach(json_object_get(listing, "plugins"), i, item)
    {
        const char *path = get_json_string(item, "path"), *hint = get_json_string(item, "hint");
        if (strcmp(get_json_string(item, "status"), "loaded") == 0)
            NX_PUSH(arena, &loaded, get_json_string(item, "command"));
        else if (get_json_string(item, "shadowed_by"))
            record_result(context, "plugins", CHECK_NOTE,
                          "remove one of them, unless that is meant", "%s is not used: %s wins",
                          path, get_json_string(item, "shadowed_by"));
        else
            record_result(context, "plugins", CHECK_ERROR,
                          hint ? hint : "install it again, or remove it", "%s is rejected: %s",
                          path, get_json_string(item, "reason"));
    }
    record_result(context, "plugins", CHECK_OK, nullptr, "%s",
                  nx_join_strings(arena, loaded, ", "));
}

void check_executor(struct doctor_context *context)
{
    struct rt_machine machine;
    rt_describe_machine(&machine);
    const char *max_isa = getenv("NXCC_MAX_ISA");
    bool is_isa_limited = max_isa && *max_isa;
    record_result(context, "kernels", is_isa_limited ? CHECK_NOTE : CHECK_OK,
                  is_isa_limited ? "unset NXCC_MAX_ISA, for the widest that this CPU has" : nullptr,
                  "%s vectors, on %u thread%s", machine.vectors, machine.threads,
                  machine.threads == 1 ? "" : "s");
    if (machine.onednn[0])
        record_result(context, "onednn", CHECK_OK, nullptr, "version %s", machine.onednn);
    else
        record_result(context, "onednn", CHECK_NOTE,
                      nx_strdup(context->command->arena, machine.onednn_error.hint), "%s",
                      machine.onednn_error.message);
}

void check_memory(struct doctor_context *context)
{
    struct nxcc_host *host = context->command->host;
    uint64_t available = host->available_memory(host);
    bool is_low = context->vendor && available < LOW_MEMORY_BYTES;
    const char *limit = getenv("NXCC_MEMORY_LIMIT");
    record_result(
        context, "memory", is_low ? CHECK_NOTE : CHECK_OK,
        is_low ? "if compiles are killed, raise the container's limit or use a larger machine"
               : nullptr,
        "%s is available%s%s", nx_format_size(available).text,
        limit && *limit ? "; NXCC_MEMORY_LIMIT is " : "", limit ? limit : "");
}

static void check_remote_cache(struct doctor_context *context, const struct remote_cache *remote)
{
    struct nx_arena *arena = context->command->arena;
    struct cache_usage usage;
    struct nx_error error;
    if (!remote_cache_measure_usage(remote, &usage, &error))
        record_result(context, "s3", CHECK_ERROR, nx_strdup(arena, error.hint), "%s",
                      error.message);
    else if (!remote_cache_check_writable(remote, &error))
        record_result(context, "s3", CHECK_NOTE, nx_strdup(arena, error.hint), "read-only: %s",
                      error.message);
    else
        record_result(context, "s3", CHECK_OK, nullptr, "%s holds %s", remote->url,
                      nx_format_size(usage.bytes).text);
}

void check_cache(struct doctor_context *context)
{
    const char *location = getenv("NXCC_CACHE");
    if (!location || !*location) {
        record_result(context, "cache", context->vendor ? CHECK_NOTE : CHECK_OK,
                      context->vendor
                          ? "set NXCC_CACHE to a directory, so that no graph compiles twice"
                          : nullptr,
                      "off");
        return;
    }
    struct nx_arena *arena = context->command->arena;
    struct cache local;
    struct remote_cache remote = {0};
    struct nx_error error;
    if (!nx_check_directory_or_s3_url(arena, "the cache", location, &error) ||
        !command_open_cache(context->command, location, &local, &remote, &error) ||
        !cache_check_writable(&local, &error))
        record_result(context, "cache", CHECK_ERROR, nx_strdup(arena, error.hint), "%s",
                      error.message);
    else if (context->vendor && !cache_check_compiler(arena, context->vendor, &error))
        record_result(context, "cache", CHECK_NOTE, nx_strdup(arena, error.hint), "not used: %s",
                      error.message);
    else
        record_result(context, "cache", CHECK_OK, nullptr, "%s holds %s", local.root,
                      nx_format_size(cache_measure_usage(&local).bytes).text);
    if (remote.url)
        check_remote_cache(context, &remote);
}
