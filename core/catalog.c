/* A plugin's flag table is read only in a child process, which returns formatted text. */
#include "catalog.h"

#include "builtins.h"
#include "config.h"

#include <stdio.h>

/* A query on the flag table of line->command. */
struct flag_query {
    const struct flags_command_line *line;
    const char *partial; /* the argument to complete; NULL for the manual section */
    enum flags_format format;
};

struct catalog catalog_new(struct registry *registry)
{
    struct catalog catalog = {0};
    registry_scan(registry, nullptr);
    for (const struct plugin_file *file = registry->commands; file; file = file->hh.next)
        NX_PUSH(registry->arena, &catalog,
                (struct flags_command){file->command, file->summary, file->hidden});
    for (const struct builtin *const *builtin = builtins; *builtin; builtin++)
        NX_PUSH(registry->arena, &catalog,
                (struct flags_command){(*builtin)->name, (*builtin)->info->summary,
                                       (*builtin)->info->hidden});
    return catalog;
}

static const char *run_query(const struct flag_query *flag_query,
                             const struct nxcc_command_info *info)
{
    return flag_query->partial
               ? flags_complete_command(flag_query->line, flag_query->partial, info)
               : flags_format_manual_section(flag_query->line, flag_query->format, info);
}

static const char *run_query_in_child(struct nx_arena *, const struct plugin *plugin, void *context)
{
    const struct flag_query *flag_query = context;
    return strcmp(plugin->name, flag_query->line->command) == 0
               ? run_query(flag_query, plugin->info)
               : "";
}

/* Returns the query's result, or NULL if `file` is NULL, fails to load, or has another command. */
[[nodiscard]] static const char *query_command(struct flag_query *flag_query,
                                               const struct plugin_file *file)
{
    const struct builtin *builtin = builtin_find(flag_query->line->command);
    if (builtin)
        return run_query(flag_query, builtin->info);
    const char *text =
        file ? registry_describe(flag_query->line->arena, file, run_query_in_child, flag_query)
             : nullptr;
    return text && *text ? text : nullptr;
}

int catalog_print_manual(const struct invocation *invocation, const char *format_name)
{
    struct nx_arena *arena = invocation->arena;
    struct registry *registry = registry_new(arena);
    struct catalog catalog = catalog_new(registry);
    struct flags_command_line line = *invocation->line;
    struct flag_query flag_query = {
        .line = &line,
        .format = strcmp(format_name, "man") == 0 ? FLAGS_FORMAT_MAN : FLAGS_FORMAT_MARKDOWN,
    };
    int status = NXCC_EXIT_OK;
    fputs(flags_format_manual_header(&line, flag_query.format, NXCC_VERSION), stdout);
    for (size_t i = 0; i < catalog.count; i++) {
        line.command = catalog.items[i].name;
        const char *section = query_command(&flag_query, registry_find(registry, line.command));
        if (section) {
            fputs(section, stdout);
            continue;
        }
        log_error(nullptr, nx_format(arena, "cannot read the flag table of '%s'", line.command),
                  "replace or remove its plugin, and notify the author");
        status = NXCC_EXIT_FAILURE;
    }
    fputs(flags_format_manual_footer(&line, flag_query.format), stdout);
    return status;
}

/* Parses the arguments after the first `--` as a separate command line. */
static const struct flags_command_line *
parse_line_to_complete(const struct flags_command_line *line)
{
    int index = 1;
    while (index < line->original_argc && strcmp(line->original_argv[index], "--") != 0)
        index++;
    return flags_parse_driver(line->arena, &line->driver, line->original_argc - index,
                              line->original_argv + index);
}

static const char *find_completions(const struct flags_command_line *line, const char *partial)
{
    struct registry *registry = registry_new(line->arena);
    if (!line->command) {
        struct catalog catalog = catalog_new(registry);
        return flags_complete_driver(line, partial, catalog.items, catalog.count);
    }
    struct flag_query flag_query = {.line = line, .partial = partial};
    const char *text =
        query_command(&flag_query, registry_find_by_file_name(registry, line->command));
    if (text)
        return text;
    registry_scan(registry, nullptr);
    text = query_command(&flag_query, registry_find(registry, line->command));
    return text ? text : run_query(&flag_query, nullptr);
}

int catalog_print_completions(const struct invocation *invocation, const char *partial)
{
    fputs(find_completions(parse_line_to_complete(invocation->line), partial), stdout);
    return NXCC_EXIT_OK;
}
