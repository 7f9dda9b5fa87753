/* Generates candidates for the shell completion scripts. Hidden commands and flags are listed only
 * if no public one matches the prefix. */
#include "argument.h"
#include "base/text.h"
#include "pass.h"

#include <string.h>

struct completion {
    const struct flags_command_line *line;
    const struct flag_table *driver, *command;
    const char *partial;
    struct nx_text public, hidden;
};

static struct completion completion_new(const struct flags_command_line *line, const char *partial,
                                        const struct nxcc_command_info *info)
{
    return (struct completion){
        .line = line,
        .driver = line->result.state->table,
        .command = table_new(line->arena, info),
        .partial = partial,
        .public = nx_text_new(line->arena),
        .hidden = nx_text_new(line->arena),
    };
}

static void add_candidate(struct completion *completion, const char *argument,
                          const char *description, bool hidden)
{
    struct nx_arena *arena = completion->line->arena;
    if (nx_starts_with(argument, completion->partial))
        nx_text_printf(hidden ? &completion->hidden : &completion->public, "%s\t%s\n",
                       nx_make_printable(arena, argument),
                       description ? nx_make_printable(arena, description) : "");
}

static const char *format_candidates(const struct completion *completion, bool accepts_files)
{
    const struct nx_text *candidates =
        completion->public.size ? &completion->public : &completion->hidden;
    return nx_format(completion->line->arena, "%s\n%s", accepts_files ? "files" : "words",
                     candidates->data);
}

static bool is_available(const struct completion *completion, const struct flag_table *table,
                         const struct nxcc_flag *flag)
{
    return table == completion->command || !completion->line->command ||
           flag_is_reserved(completion->line, flag);
}

static struct flag_match match_argument(const struct completion *completion, const char *argument)
{
    struct flag_match match = table_match_argument(completion->driver, argument);
    if (match.entry && is_available(completion, completion->driver, match.entry->flag))
        return match;
    return table_match_argument(completion->command, argument);
}

static void add_flag_candidates(struct completion *completion, const struct flag_table *table)
{
    for (size_t i = 0; i < table->names.count; i++) {
        const struct flag_name *entry = &table->names.items[i];
        const struct nxcc_flag *flag = entry->flag;
        if (flag_get_kind(flag) == NXCC_KIND_HARG || !is_available(completion, table, flag))
            continue;
        const char *description =
            entry->negated ? nx_format(completion->line->arena, "The negation of --%s", flag->name)
                           : flag->help;
        add_candidate(completion, entry->text, description,
                      flag_get_kind(flag) != NXCC_KIND_PUBLIC);
    }
}

static const char *complete_value(struct completion *completion, const struct nxcc_flag *flag)
{
    struct nx_string_list choices = nx_split_string(completion->line->arena, flag->choices, "|");
    for (size_t i = 0; i < choices.count; i++)
        add_candidate(completion, choices.items[i], nullptr, false);
    bool is_free_text = flag->type == NXCC_FLAG_STRING || flag->type == NXCC_FLAG_LIST;
    return format_candidates(completion,
                             flag->type == NXCC_FLAG_PATH || (is_free_text && !choices.count));
}

/* Returns the flag that would consume the next non-flag argument, or NULL. */
static const struct nxcc_flag *find_pending_flag(const struct completion *completion)
{
    const struct flags_command_line *line = completion->line;
    int last = line->original_argc - 1, index = last;
    while (index > 0 && !argument_is_flag(line->original_argv[index]))
        index--;
    if (index <= 0)
        return nullptr;
    struct flag_match match = match_argument(completion, line->original_argv[index]);
    if (!match.entry || match.attached_value || match.entry->negated)
        return nullptr;
    const struct nxcc_flag *flag = match.entry->flag;
    bool open_list = flag_is_list(flag) && index > line->positions[0];
    return open_list || (index == last && flag_needs_value(flag)) ? flag : nullptr;
}

/* Returns NULL if the argument being completed is a positional. */
static const char *complete_flag(struct completion *completion)
{
    const struct flags_command_line *line = completion->line;
    for (int i = 1; i < line->argc; i++)
        if (strcmp(line->argv[i], "--") == 0)
            return nullptr;
    if (completion->partial[0] != '-') {
        const struct nxcc_flag *flag = find_pending_flag(completion);
        return flag ? complete_value(completion, flag) : nullptr;
    }
    if (strchr(completion->partial, '=')) {
        struct flag_match match = match_argument(completion, completion->partial);
        if (!match.entry)
            return format_candidates(completion, true);
        completion->partial = match.attached_value;
        return complete_value(completion, match.entry->flag);
    }
    add_flag_candidates(completion, completion->command);
    add_flag_candidates(completion, completion->driver);
    return format_candidates(completion, false);
}

const char *flags_complete_driver(const struct flags_command_line *line, const char *partial,
                                  const struct flags_command *commands, size_t count)
{
    struct completion completion = completion_new(line, partial, nullptr);
    const char *flag = complete_flag(&completion);
    if (flag)
        return flag;
    for (size_t i = 0; i < count; i++)
        add_candidate(&completion, commands[i].name, commands[i].summary, commands[i].hidden);
    return format_candidates(&completion, false);
}

const char *flags_complete_command(const struct flags_command_line *line, const char *partial,
                                   const struct nxcc_command_info *info)
{
    struct completion completion = completion_new(line, partial, info);
    const char *flag = complete_flag(&completion);
    return flag ? flag : format_candidates(&completion, true);
}
