/* `nxcc cache`: maintains nxcc's cache of vendor results, and scans AWS's cache. */
#include "actions.h"
#include "base/url.h"
#include "support/compile_options.h"

#include <string.h>

static const struct nxcc_flag flags[] = {
    {.name = "cache",
     .type = NXCC_FLAG_PATH,
     .value_name = "DIR",
     .environment = "NXCC_CACHE",
     .help = "nxcc's cache, for stats, explain and trim: a directory or s3://BUCKET/PREFIX."},
    {.name = "json", .type = NXCC_FLAG_BOOL, .help = "Print the result as JSON."},
    {.name = "size",
     .type = NXCC_FLAG_STRING,
     .value_name = "SIZE",
     .help = "For trim: the maximum size, such as 5G; 0 empties the cache. Without it, "
             "NXCC_CACHE_SIZE or 20G."},
    {.name = "repair",
     .type = NXCC_FLAG_BOOL,
     .help = "For scan: have transient failures and broken entries compiled again."},
    {.name = "locks-older-than",
     .type = NXCC_FLAG_STRING,
     .value_name = "TIME",
     .help = "With --repair: also remove locks of this age, such as 6h. AWS's locks name no "
             "owner, so use more than your longest compile time."},
};

static const struct nxcc_command_info info = {
    .size = sizeof info,
    .summary = "Maintain the cache of vendor results, or scan AWS's",
    .flags = NXCC_FLAGS(flags),
    .usage = "stats | trim | explain MODEL -- COMPILE_FLAGS | scan ROOT [flags]",
    .description =
        "stats gives the hits, the misses by reason, the size and the time saved. trim removes "
        "the least recently used local entries. explain says whether a compile would hit, and if "
        "not, "
        "what differs from the nearest entry.\n\n"
        "scan reads the cache that AWS's frameworks keep, and groups its failures by signature. "
        "It changes nothing without --repair.",
};

static const struct action {
    const char *name;
    bool (*run)(const struct action_call *call, struct nx_error *error);
    const char *operand; /* its name in the usage, or NULL */
    const char *flags;   /* accepted flags, besides --json */
} actions[] = {
    {"stats", run_stats, nullptr, "cache"},
    {"explain", run_explain, "MODEL", "cache --"},
    {"trim", run_trim, nullptr, "cache size"},
    {"scan", run_scan, "ROOT", "repair locks-older-than"},
};

bool select_cache(struct command *command, const char *fallback, struct cache *local,
                  struct remote_cache *remote, struct nx_error *error)
{
    const struct nxcc_value *flag = command_get_value(command, "cache");
    const char *root = flag->origin != NXCC_ORIGIN_COMMAND_LINE && fallback ? fallback : flag->text;
    if (!root || !*root) {
        command_fail_usage(command, error, "no cache directory is specified");
        return nx_set_hint(error, "pass --cache DIR, or set NXCC_CACHE");
    }
    if (nx_check_directory_or_s3_url(command->arena, "the cache", root, error) &&
        command_open_cache(command, root, local, remote, error))
        return true;
    command->status = NXCC_EXIT_USAGE;
    return false;
}

[[nodiscard]] static bool check_usage(struct command *command, const struct action *action,
                                      size_t operand_count, size_t compile_argument_count,
                                      struct nx_error *error)
{
    struct nx_string_list accepted_flags = nx_split_string(command->arena, action->flags, " ");
    for (size_t i = 0; i < NX_COUNT(flags); i++) {
        const char *name = flags[i].name;
        if (command_get_value(command, name)->origin == NXCC_ORIGIN_COMMAND_LINE &&
            strcmp(name, "json") != 0 && !nx_string_list_contains(accepted_flags, name))
            return command_fail_usage(command, error, "`cache %s` takes no --%s", action->name,
                                      name);
    }
    if (compile_argument_count > 0 && !nx_string_list_contains(accepted_flags, "--"))
        return command_fail_usage(command, error, "`cache %s` takes nothing after --",
                                  action->name);
    if (operand_count == (action->operand != nullptr))
        return true;
    if (action->operand)
        return command_fail_usage(command, error, "`cache %s` takes one %s, but got %zu",
                                  action->name, action->operand, operand_count);
    command_fail_usage(command, error, "`cache %s` takes no file", action->name);
    return nx_set_hint(error, "name the cache with --cache DIR, or set NXCC_CACHE");
}

[[nodiscard]] static bool run_action(struct command *command, struct nx_error *error)
{
    struct action_call call = {.command = command,
                               .json = command_get_value(command, "json")->integer};
    struct nx_string_list arguments = {0};
    command_split_positionals(command, &arguments, &call.compile_arguments);
    const char *names[NX_COUNT(actions)];
    for (size_t i = 0; i < NX_COUNT(actions); i++) {
        names[i] = actions[i].name;
        if (arguments.count == 0 || strcmp(arguments.items[0], names[i]) != 0)
            continue;
        call.operand = arguments.count > 1 ? arguments.items[1] : nullptr;
        return check_usage(command, &actions[i], arguments.count - 1, call.compile_arguments.count,
                           error) &&
               actions[i].run(&call, error);
    }
    if (arguments.count == 0)
        return command_fail_usage(command, error, "expected stats, explain, trim or scan");
    command_fail_usage(command, error, "expected stats, explain, trim or scan, but got '%s'",
                       nx_make_printable(command->arena, arguments.items[0]));
    const char *nearest = nx_find_closest_match(arguments.items[0], names, NX_COUNT(names));
    return nearest ? nx_set_hint(error, "did you mean '%s'?", nearest) : false;
}

const char *get_command_name(void)
{
    return "cache";
}

const struct nxcc_command_info *get_command_info(void)
{
    return &info;
}

int run_command(struct nxcc_host *host, int argc, char **argv)
{
    return command_main(host, argc, argv, 0, run_action);
}
