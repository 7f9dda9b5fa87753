/* `nxcc plugins`: lists every file in the plugin directories with its state. */
#include "base/process.h"
#include "builtins.h"
#include "common/json.h"
#include "common/vendor.h"
#include "registry/registry.h"

#include <errno.h>
#include <unistd.h>

static const char *const state_names[] = {
    [PLUGIN_LOADED] = "loaded", [PLUGIN_SHADOWED] = "shadowed", [PLUGIN_REJECTED] = "rejected"};

/* Returns why `directory` cannot be listed, or NULL. */
static const char *get_directory_error(const char *directory)
{
    if (access(directory, R_OK) != 0)
        return strerror(errno);
    return is_directory(directory) ? nullptr : strerror(ENOTDIR);
}

static void print_file(struct nx_arena *arena, const struct plugin_file *file)
{
    printf("  %-20s %s", nx_make_printable(arena, get_base_name(file->path)),
           state_names[file->state]);
    if (file->state == PLUGIN_LOADED)
        printf(": command %s, ABI %u%s\n", file->command, file->abi,
               file->hidden ? ", hidden" : "");
    else if (file->state == PLUGIN_SHADOWED)
        printf(": command %s comes from %s\n", file->command,
               nx_make_printable(arena, file->shadowed_by->path));
    else
        printf(": %s\n", nx_make_printable(arena, file->reason));
    if (file->hint)
        printf("  %-20s hint: %s\n", "", nx_make_printable(arena, file->hint));
}

static void print_listing(const struct registry *registry, const char *vendor)
{
    size_t next = 0;
    for (const char *const *directory = registry->directories; *directory; directory++) {
        const char *error_text = get_directory_error(*directory);
        size_t first = next;
        printf("%s\n", nx_make_printable(registry->arena, *directory));
        for (; next < registry->files.count && registry->files.items[next]->directory == *directory;
             next++)
            print_file(registry->arena, registry->files.items[next]);
        if (next == first)
            printf("  (%s)\n", error_text ? error_text : "no files");
    }
    printf("vendor compiler: %s\n",
           vendor ? nx_make_printable(registry->arena, vendor) : "none found");
}

static json_t *plugin_file_to_json(struct nx_arena *arena, const struct plugin_file *file)
{
    return JSON_OBJECT_NEW(
        {"path", nx_string_to_json(arena, file->path)},
        {"status", json_string(state_names[file->state])},
        {"command", nx_string_to_json(arena, file->command)}, {"abi", nonzero_to_json(file->abi)},
        {"hidden", file->command ? json_boolean(file->hidden) : json_null()},
        {"summary", nx_string_to_json(arena, file->summary)},
        {"shadowed_by",
         nx_string_to_json(arena, file->shadowed_by ? file->shadowed_by->path : nullptr)},
        {"reason", nx_string_to_json(arena, file->reason)},
        {"hint", nx_string_to_json(arena, file->hint)}, );
}

static json_t *listing_to_json(const struct registry *registry, const char *vendor)
{
    struct nx_arena *arena = registry->arena;
    json_t *directories = json_array(), *files = json_array();
    for (const char *const *directory = registry->directories; *directory; directory++)
        json_array_append_new(
            directories,
            JSON_OBJECT_NEW({"path", nx_string_to_json(arena, *directory)},
                            {"error", nx_string_to_json(arena, get_directory_error(*directory))}));
    for (size_t i = 0; i < registry->files.count; i++)
        json_array_append_new(files, plugin_file_to_json(arena, registry->files.items[i]));
    return JSON_OBJECT_NEW({"version", json_integer(1)}, {"abi", json_integer(NXCC_PLUGIN_ABI)},
                           {"directories", directories}, {"plugins", files},
                           {"vendor_compiler", nx_string_to_json(arena, vendor)});
}

static int list_plugins(const struct invocation *invocation, struct nxcc_host *host,
                        const struct nxcc_arguments *arguments)
{
    struct nx_arena *arena = invocation->arena;
    if (arguments->positional_count) {
        log_error(nullptr,
                  nx_format(arena, "plugins takes no arguments, but was given '%s'",
                            nx_make_printable(arena, arguments->positionals[0])),
                  nullptr);
        return NXCC_EXIT_USAGE;
    }
    struct registry *registry = registry_new(arena);
    registry_scan(registry, nullptr);
    const char *vendor = vendor_find(arena, nullptr);
    if (!host->value(host, "json")->integer) {
        print_listing(registry, vendor);
        return NXCC_EXIT_OK;
    }
    const char *text = json_serialize_and_free(arena, listing_to_json(registry, vendor));
    if (!text) {
        log_error(nullptr, "out of memory", nullptr);
        return NXCC_EXIT_FAILURE;
    }
    fputs(text, stdout);
    return NXCC_EXIT_OK;
}

static const struct nxcc_flag flags[] = {
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "Print the listing as JSON"},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "List every plugin file and its load status",
    .flags = NXCC_FLAGS(flags),
    .usage = "[--json]",
};

const struct builtin plugins_builtin = {PLUGINS_COMMAND, &info, list_plugins};
