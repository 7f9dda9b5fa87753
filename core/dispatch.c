/* NAME.so is tried first, without a scan, so dispatch time is independent of the number of plugins.
 * Only a miss or the help probes every file. */
#include "dispatch.h"

#include "base/process.h"
#include "builtins.h"
#include "catalog.h"
#include "passthrough.h"
#include "supervisor/supervisor.h"
#include "worker/worker.h"

constexpr int MAX_PRINTED_REJECTIONS = 3;

static const char *describe_searched_directories(const struct registry *registry)
{
    struct nx_text text = nx_text_new(registry->arena);
    nx_text_add(&text, "no plugins were found in ");
    for (const char *const *directory = registry->directories; *directory; directory++)
        nx_text_printf(&text, "%s%s", directory == registry->directories ? "" : ", ",
                       nx_make_printable(registry->arena, *directory));
    return text.data;
}

static bool is_broken(const struct plugin_file *file)
{
    return file->state == PLUGIN_REJECTED && registry_is_plugin_name(file->path);
}

static void show_help(const struct invocation *invocation, FILE *stream)
{
    struct registry *registry = registry_new(invocation->arena);
    struct catalog commands = catalog_new(registry);
    enum flags_help_level help_level = invocation->line->result.help;
    fputs(flags_format_driver_help(invocation->line, help_level ? help_level : FLAGS_HELP_PUBLIC,
                                   commands.items, commands.count),
          stream);

    bool any_broken = false;
    for (size_t i = 0; i < registry->files.count; i++)
        any_broken |= is_broken(registry->files.items[i]);
    if (!registry->commands)
        fprintf(stream, "\nNote: %s.\n", describe_searched_directories(registry));
    if (any_broken)
        fprintf(stream, "\nNote: some files were skipped; `%s plugins` says why.\n",
                invocation->program);
}

static const char *find_closest_command(const struct registry *registry, const char *argument)
{
    NX_LIST(const char *) names = {0};
    for (const struct plugin_file *file = registry->commands; file; file = file->hh.next)
        NX_PUSH(registry->arena, &names, file->command);
    for (const struct builtin *const *builtin = builtins; *builtin; builtin++)
        NX_PUSH(registry->arena, &names, (*builtin)->name);
    return nx_find_closest_match(argument, names.items, names.count);
}

/* Detects `nxcc --target trn1 compile`, where the flag's value was parsed as the command. */
static const char *find_flag_before_command(const struct flags_command_line *line,
                                            const struct registry *registry)
{
    const char *previous = line->original_argv[line->positions[0] - 1];
    if (line->positions[0] > 1 && previous[0] == '-' && !strchr(previous, '='))
        for (int i = 1; i < line->argc; i++)
            if (registry_find(registry, line->argv[i]))
                return previous;
    return nullptr;
}

static const char *format_hint(const struct invocation *invocation, const struct registry *registry,
                               const char *display_text)
{
    struct nx_arena *arena = invocation->arena;
    const char *flag = find_flag_before_command(invocation->line, registry);
    const char *closest = find_closest_command(registry, invocation->line->command);
    if (flag)
        return nx_format(arena,
                         "before the command, a flag and its value must be one argument: %s=%s",
                         nx_make_printable(arena, flag), display_text);
    if (closest)
        return nx_format(arena, "did you mean '%s'?", closest);
    if (!registry->commands)
        return "install a plugin, or name its directory in NXCC_PLUGIN_PATH";
    return nx_format(arena, "`%s --help` lists the commands", invocation->program);
}

static const char *format_rejection(struct nx_arena *arena, const struct plugin_file *file)
{
    return nx_format(arena, "%s: %s", nx_make_printable(arena, file->path),
                     nx_make_printable(arena, file->reason));
}

/* Lists the rejected files. Those whose name contains the command come first, even without the .so
 * suffix. */
static void add_rejections(struct nx_text *message, const struct invocation *invocation,
                           const struct registry *registry)
{
    const char *command = invocation->line->command;
    NX_LIST(const struct plugin_file *) files = {0}, others = {0};
    for (size_t i = 0; i < registry->files.count; i++) {
        const struct plugin_file *file = registry->files.items[i];
        if (file->state == PLUGIN_REJECTED && *command &&
            strstr(get_base_name(file->path), command))
            NX_PUSH(message->arena, &files, file);
        else if (is_broken(file))
            NX_PUSH(message->arena, &others, file);
    }
    for (size_t i = 0; i < others.count; i++)
        NX_PUSH(message->arena, &files, others.items[i]);
    for (size_t i = 0; i < files.count && i < MAX_PRINTED_REJECTIONS; i++)
        nx_text_printf(message, "\nskipped %s", format_rejection(message->arena, files.items[i]));
    if (files.count > MAX_PRINTED_REJECTIONS)
        nx_text_printf(message, "\nskipped %zu more; `%s plugins` lists them",
                       files.count - MAX_PRINTED_REJECTIONS, invocation->program);
}

static int report_unknown_command(const struct invocation *invocation,
                                  const struct registry *registry)
{
    struct nx_arena *arena = invocation->arena;
    const char *display_text = nx_make_printable(arena, invocation->line->command);
    struct nx_text message = nx_text_new(arena);
    nx_text_printf(&message, "unknown command '%s'", display_text);
    if (!registry->commands)
        nx_text_printf(&message, "\n%s", describe_searched_directories(registry));
    add_rejections(&message, invocation, registry);
    log_error(nullptr, message.data, format_hint(invocation, registry, display_text));
    return NXCC_EXIT_USAGE;
}

static int report_broken_plugin(const struct invocation *invocation, const struct plugin_file *file)
{
    struct nx_arena *arena = invocation->arena;
    log_error(nullptr,
              nx_format(arena, "cannot run '%s' from %s", invocation->line->command,
                        format_rejection(arena, file)),
              file->hint ? nx_make_printable(arena, file->hint) : nullptr);
    return NXCC_EXIT_FAILURE;
}

/* Returns false if `file` does not provide the command. */
[[nodiscard]] static bool try_run_plugin_file(struct outcome *outcome,
                                              const struct registry *registry,
                                              struct plugin_file *file)
{
    if (outcome->invocation->supervised)
        return supervise_command(outcome, file);
    if (!file->command)
        registry_probe(registry, file);
    if (!file->command || strcmp(file->command, outcome->invocation->line->command) != 0)
        return false;
    worker_run_in_process(outcome, file->path);
}

static void run_plugin(struct outcome *outcome)
{
    const struct invocation *invocation = outcome->invocation;
    struct registry *registry = registry_new(invocation->arena);
    struct plugin_file *named_file =
        registry_find_by_file_name(registry, invocation->line->command);
    if (named_file && try_run_plugin_file(outcome, registry, named_file))
        return;

    struct plugin_file *broken =
        named_file && named_file->state == PLUGIN_REJECTED ? named_file : nullptr;
    registry_scan(registry, broken);
    struct plugin_file *found = registry_find(registry, invocation->line->command);
    if (found && broken)
        log_warning(nullptr,
                    nx_format(invocation->arena, "skipping %s",
                              format_rejection(invocation->arena, broken)),
                    nullptr);
    if (found && try_run_plugin_file(outcome, registry, found))
        return;
    if (found && found->state == PLUGIN_REJECTED)
        broken = found;
    if (broken)
        outcome->exit_info.status = report_broken_plugin(invocation, broken);
    else if (!passthrough_forward_command(outcome))
        outcome->exit_info.status = report_unknown_command(invocation, registry);
}

void dispatch_command(struct outcome *outcome)
{
    const struct invocation *invocation = outcome->invocation;
    const struct flags_command_line *line = invocation->line;
    const struct builtin *builtin = line->command ? builtin_find(line->command) : nullptr;
    const char *manual = flags_get_value(&line->result, "manual")->text;
    const char *partial = flags_get_value(&line->result, "complete")->text;
    if (manual) {
        outcome->exit_info.status = catalog_print_manual(invocation, manual);
    } else if (partial) {
        outcome->exit_info.status = catalog_print_completions(invocation, partial);
    } else if (builtin) {
        outcome->exit_info.status = builtin_run(builtin, invocation);
    } else if (line->command) {
        /* AWS's error pages send users to this command for the installed release's own list. */
        if (strcmp(line->command, "list-operators") != 0 || !passthrough_forward_command(outcome))
            run_plugin(outcome);
    } else if (line->result.help) {
        show_help(invocation, stdout);
    } else {
        show_help(invocation, stderr);
        log_error(nullptr, "a command is required", nullptr);
        outcome->exit_info.status = NXCC_EXIT_USAGE;
    }
}
