/* The arguments after `--`. They are validated once, before any compile starts, and rewritten for
 * compiles that run in other directories or on other hosts. */
#include "line.h"

#include "base/quantity.h"
#include "base/url.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *line_make_absolute_path(struct nx_arena *arena, const char *path)
{
    char working_directory[PATH_MAX];
    if (path[0] == '/' || !getcwd(working_directory, sizeof working_directory))
        return path;
    return nx_format(arena, "%s/%s", strcmp(working_directory, "/") == 0 ? "" : working_directory,
                     path);
}

void line_append_arguments(struct nx_arena *arena, struct nx_string_list *arguments,
                           struct nx_string_list suffix)
{
    for (size_t i = 0; i < suffix.count; i++)
        NX_PUSH(arena, arguments, suffix.items[i]);
}

const char *line_quote_arguments(struct nx_arena *arena, struct nx_string_list arguments)
{
    struct nx_text text = nx_text_new(arena);
    for (size_t i = 0; i < arguments.count; i++) {
        nx_text_add(&text, i ? " " : "");
        nx_text_add_shell_quoted(&text, arguments.items[i]);
    }
    return text.data;
}

bool line_is_flag_listed(const struct compile_flag_use *use, const char *names)
{
    size_t length = use->name ? strlen(use->name) : 0;
    for (const char *match = names; length && (match = strstr(match, use->name)); match++)
        if (match[-1] == ' ' && match[length] == ' ')
            return true;
    return false;
}

[[nodiscard]] static bool check_flag_use(struct batch *batch, const struct compile_flag_use *use,
                                         struct nx_error *error)
{
    struct command *command = batch->command;
    const char *argument = nx_make_printable(batch->arena, use->arguments.items[0]);
    if (line_is_flag_listed(use, " output report json dry-run query-compute-placement version ")) {
        command_fail_usage(command, error, "%s cannot be among the flags for compile", argument);
        return nx_set_hint(
            error, "batch gives each graph its own NEFF and report; its own flags go before --");
    }
    double seconds;
    uint64_t bytes;
    const char *value = use->values.count ? use->values.items[0] : "0";
    if ((line_is_flag_listed(use, " timeout ") && !nx_parse_duration(value, &seconds)) ||
        (line_is_flag_listed(use, " memory-limit ") && !nx_parse_size(value, &bytes)))
        return command_fail_usage(command, error, "argument --%s: invalid value: %s", use->name,
                                  nx_make_printable(batch->arena, value));
    /* Other flags would store a NEFF that the flags of its cache entry do not describe. */
    if (batch->neuron_cache && !(use->traits & COMPILE_FLAG_NOT_IN_CACHE_KEY)) {
        command_fail_usage(command, error, "%s cannot be used with --neuron-cache", argument);
        return nx_set_hint(
            error,
            "each entry has its own flags; only nxcc's own and those for logging can be added");
    }
    return true;
}

/* Relative output paths, such as that of --logfile, resolve in each graph's directory. */
static void add_flag_use(struct batch *batch, const struct compile_flag_use *use)
{
    struct nx_arena *arena = batch->arena;
    bool is_shared = use->traits & COMPILE_FLAG_SHARED_DIRECTORY;
    if (use->traits & COMPILE_FLAG_SELECTS_BACKEND)
        return;
    if (!use->values.count || !(is_shared || (use->traits & COMPILE_FLAG_READS_FILE))) {
        line_append_arguments(arena, &batch->flags, use->arguments);
        return;
    }
    NX_PUSH(arena, &batch->flags, nx_format(arena, "--%s", use->name));
    for (size_t i = 0; i < use->values.count; i++) {
        const char *value = use->values.items[i];
        NX_PUSH(arena, &batch->flags,
                is_shared && *value && !nx_is_s3_url(value)
                    ? line_make_absolute_path(arena, value)
                    : compile_options_make_path_absolute(arena, use, value));
    }
}

static const char **build_environment_overrides(struct nx_arena *arena)
{
    static const struct {
        const char *name, *separator;
    } variables[] = {{"PATH", ":"},
                     {"NXCC_PLUGIN_PATH", ":"},
                     {"NXCC_CACHE", ""},
                     {"NXCC_CACHE_LOCAL", ""},
                     {"TMPDIR", ""}};
    struct nx_string_list overrides = {0};
    for (size_t i = 0; i < NX_COUNT(variables); i++) {
        if (nx_is_s3_url(getenv(variables[i].name)))
            continue;
        struct nx_string_list paths =
            nx_split_string(arena, getenv(variables[i].name), variables[i].separator);
        bool any_relative = false;
        for (size_t j = 0; j < paths.count; j++) {
            any_relative |= paths.items[j][0] != '/';
            paths.items[j] = line_make_absolute_path(arena, paths.items[j]);
        }
        if (any_relative)
            NX_PUSH(
                arena, &overrides,
                nx_format(arena, "%s=%s", variables[i].name, nx_join_strings(arena, paths, ":")));
    }
    NX_PUSH(arena, &overrides, nullptr);
    return overrides.items;
}

bool line_read_flags(struct batch *batch, struct nx_error *error)
{
    struct nx_arena *arena = batch->arena;
    struct command *command = batch->command;
    const struct compile_options *parsed =
        compile_options_parse_arguments(arena, batch->user_flags);
    for (size_t i = 0; i < parsed->uses.count; i++) {
        const struct compile_flag_use *use = &parsed->uses.items[i];
        /* After a flag that only AWS's compiler defines, a positional argument may be that flag's
         * value. */
        bool may_be_a_value = i > 0 && !use[-1].name && (!use[-1].positional || i > 1);
        if (use->positional && !may_be_a_value) {
            command_fail_usage(command, error, "%s is among the flags for compile",
                               nx_make_printable(arena, use->arguments.items[0]));
            return nx_set_hint(error, "models go before --");
        }
        if (!check_flag_use(batch, use, error))
            return false;
        add_flag_use(batch, use);
    }

    /* Each cache entry specifies its target, so validation uses an arbitrary one. */
    struct nx_string_list arguments =
        nx_split_string(arena, batch->neuron_cache ? "--target=trn1" : "", " ");
    line_append_arguments(arena, &arguments, batch->user_flags);
    struct compile_options *request = batch->request =
        compile_options_parse_arguments(arena, arguments);
    bool needs_vendor =
        batch->neuron_cache || strcmp(command->host->program_name, "neuronx-cc") == 0;
    if (!command_resolve_compile_options(
            command, request,
            (struct compile_options_context){.purpose = OPTIONS_FOR_COMPILE_WITHOUT_MODEL,
                                             .needs_vendor = needs_vendor}))
        return true;
    if (batch->neuron_cache && !request->vendor) {
        nx_fail(error, "--neuron-cache needs AWS's compiler, but the back end is host");
        return nx_set_hint(
            error, "a framework would take a host NEFF for a real one; use --backend vendor");
    }
    /* A node that lacks AWS's compiler must fail, and not choose the host. */
    NX_PUSH(arena, &batch->flags, request->vendor ? "--backend=vendor" : "--backend=host");
    if (request->vendor)
        NX_PUSH(arena, &batch->flags, nx_format(arena, "--vendor-cc=%s", request->vendor));
    batch->environment = build_environment_overrides(arena);
    return true;
}
