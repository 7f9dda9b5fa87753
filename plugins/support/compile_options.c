/* Passes the host's command line and vendor compiler to the compile options, and reports their
 * messages through the host. */
#include "support/compile_options.h"

#include <string.h>

struct compile_options *command_parse_compile_options(struct command *command,
                                                      const struct nxcc_command_info *info)
{
    struct compile_options *options =
        compile_options_parse(command->arena, info, command->host->argc, command->host->argv);
    /* The host parsed the same arguments, and has already printed the parser's warnings. */
    options->messages.count = 0;
    return options;
}

void command_split_positionals(const struct command *command, struct nx_string_list *before,
                               struct nx_string_list *after)
{
    const struct nxcc_host *host = command->host;
    const struct nxcc_arguments *arguments = command->arguments;
    /* A `--` may also precede the command. All arguments after the command's own `--` are
     * positionals. */
    size_t trailing_count = 0;
    for (int i = host->argc - 1; i > 0; i--)
        if (strcmp(host->argv[i], "--") == 0 &&
            (size_t)(host->argc - 1 - i) <= arguments->positional_count)
            trailing_count = (size_t)(host->argc - 1 - i);
    *before = *after = (struct nx_string_list){0};
    for (size_t i = 0; i < arguments->positional_count; i++)
        NX_PUSH(command->arena, i + trailing_count < arguments->positional_count ? before : after,
                arguments->positionals[i]);
}

bool command_resolve_compile_options(struct command *command, struct compile_options *options,
                                     struct compile_options_context context)
{
    struct nxcc_host *host = command->host;
    if (compile_options_may_use_vendor(options))
        context.vendor = host->find_vendor_compiler(host, options->flags.vendor_cc);
    bool resolved = compile_options_resolve(options, context);
    for (size_t i = 0; i < options->messages.count; i++) {
        struct compile_message message = options->messages.items[i];
        if (message.severity == COMPILE_MESSAGE_NOTE)
            host->log(host, NXCC_LOG_USER, "compile", "%s", message.text);
        else if (message.severity == COMPILE_MESSAGE_WARNING)
            host->warning(host, message.code, message.text, message.hint);
        else
            host->error(host, message.code, message.text, message.hint);
    }
    command->status = options->status;
    return resolved;
}

size_t command_merge_compile_flags(struct nxcc_flag *flags, const struct nxcc_flag *own_flags,
                                   size_t own_count,
                                   bool (*is_listed)(const struct nxcc_flag *flag),
                                   const char *group)
{
    memcpy(flags, own_flags, own_count * sizeof *flags);
    size_t count = own_count;
    for (size_t i = 0; i < COMPILE_FLAG_COUNT; i++) {
        struct nxcc_flag flag = compile_options_command_info.flags[i];
        bool is_overridden = false;
        for (size_t k = 0; k < own_count; k++)
            is_overridden |= strcmp(own_flags[k].name, flag.name) == 0;
        if (is_overridden)
            continue;
        if (!is_listed(&flag) || flag.deprecated) {
            flag.kind = NXCC_KIND_HARG;
            flag.environment = nullptr;
        } else if (flag.kind != NXCC_KIND_INTERNAL) {
            flag.kind = NXCC_KIND_AUTO;
        }
        flag.group = group;
        flags[count++] = flag;
    }
    return count;
}

bool flag_affects_check(const struct nxcc_flag *flag)
{
    return compile_options_get_flag_traits(flag->name) & COMPILE_FLAG_AFFECTS_CHECK;
}
