/* The three help levels. --help is wrapped into columns; the hidden listings use the format of
 * AWS's compiler, one row per flag. */
#include "base/text.h"
#include "describe.h"

#include <string.h>

constexpr int LINE_WIDTH = 80;
constexpr int DESCRIPTION_COLUMN = 28;
constexpr int SUMMARY_COLUMN = 20;

/* Appends `paragraph`, wrapped and newline-terminated, to a line that is at column `indent`. */
static void add_wrapped(struct nx_text *text, const char *paragraph, size_t indent)
{
    struct nx_string_list words = nx_split_string(text->arena, paragraph, " \n");
    size_t column = indent;
    for (size_t i = 0; i < words.count; i++) {
        size_t length = strlen(words.items[i]);
        if (i > 0 && column + 1 + length > LINE_WIDTH) {
            nx_text_printf(text, "\n%*s", (int)indent, "");
            column = indent;
        } else if (i > 0) {
            nx_text_add(text, " ");
            column++;
        }
        nx_text_add(text, words.items[i]);
        column += length;
    }
    nx_text_add(text, "\n");
}

static void add_entry(struct nx_text *text, const char *term, const char *description,
                      size_t column)
{
    nx_text_printf(text, "  %s", term);
    size_t term_width = 2 + strlen(term);
    if (description && term_width + 2 > column)
        nx_text_printf(text, "\n%*s", (int)column, "");
    else if (description)
        nx_text_printf(text, "%*s", (int)(column - term_width), "");
    add_wrapped(text, description, column);
}

static void add_row(struct nx_text *text, const char *group, const struct nxcc_flag *flag)
{
    nx_text_printf(text, "%-15s %-8s --%s: %s", group, describe_kind(flag), flag->name,
                   describe_flag(text->arena, flag));
    if (flag->aliases || flag->negation || flag->value_name)
        nx_text_printf(text, " [%s]", describe_synopsis(text->arena, flag));
    nx_text_add(text, "\n");
}

static void add_flags(struct nx_text *text, enum flags_help_level level,
                      const struct nxcc_flag *flags, size_t count, const char *heading)
{
    static const unsigned kinds[] = {
        [FLAGS_HELP_PUBLIC] = KIND_BIT(NXCC_KIND_PUBLIC),
        [FLAGS_HELP_HIDDEN] =
            KIND_BIT(NXCC_KIND_PUBLIC) | KIND_BIT(NXCC_KIND_HIDDEN) | KIND_BIT(NXCC_KIND_EARG),
        [FLAGS_HELP_INTERNAL] = KIND_BIT(NXCC_KIND_INTERNAL),
    };
    struct flag_groups groups = group_flags(text->arena, flags, count, kinds[level], heading);
    for (size_t g = 0; g < groups.count; g++) {
        const struct flag_group *group = &groups.items[g];
        if (level == FLAGS_HELP_PUBLIC)
            nx_text_printf(text, "\n%s:\n", group->heading);
        else if (level == FLAGS_HELP_HIDDEN)
            nx_text_add(text, "\n");
        for (size_t i = 0; i < group->flags.count; i++) {
            const struct nxcc_flag *flag = group->flags.items[i];
            if (level == FLAGS_HELP_PUBLIC)
                add_entry(text, describe_synopsis(text->arena, flag),
                          describe_flag(text->arena, flag), DESCRIPTION_COLUMN);
            else
                add_row(text, group->heading, flag);
        }
    }
}

static void add_introduction(struct nx_text *text, const char *usage,
                             const struct nxcc_command_info *info)
{
    nx_text_printf(text, "%s\n", usage);
    struct nx_string_list paragraphs = split_description(text->arena, info);
    for (size_t i = 0; i < paragraphs.count; i++) {
        nx_text_add(text, "\n");
        if (is_verbatim_paragraph(paragraphs.items[i]))
            nx_text_printf(text, "%s\n", paragraphs.items[i]);
        else
            add_wrapped(text, paragraphs.items[i], 0);
    }
}

static void add_commands(struct nx_text *text, const struct flags_command *commands, size_t count)
{
    if (count)
        nx_text_add(text, "\nCommands:\n");
    for (size_t i = 0; i < count; i++)
        if (!commands[i].hidden)
            add_entry(text, commands[i].name, commands[i].summary, SUMMARY_COLUMN);
}

const char *flags_format_driver_help(const struct flags_command_line *line,
                                     enum flags_help_level level,
                                     const struct flags_command *commands, size_t count)
{
    const struct nxcc_command_info *info = line->driver.info;
    struct nx_text text = nx_text_new(line->arena);
    if (level != FLAGS_HELP_INTERNAL) {
        add_introduction(&text, describe_driver_usage_line(line), info);
        add_commands(&text, commands, count);
    }
    add_flags(&text, level, info->flags, info->flag_count, "Driver flags");
    nx_text_printf(&text, "%sRun '%s COMMAND %s' for a command's own flags.\n",
                   text.size ? "\n" : "", line->driver.program,
                   level == FLAGS_HELP_PUBLIC   ? "--help"
                   : level == FLAGS_HELP_HIDDEN ? "--help-hidden"
                                                : "--help-hidden-list");
    return text.data;
}

const char *flags_format_command_help(const struct flags_command_line *line,
                                      enum flags_help_level level,
                                      const struct nxcc_command_info *info)
{
    const struct nxcc_command_info *driver = line->driver.info;
    struct nx_text text = nx_text_new(line->arena);
    info = flags_normalize_info(line->arena, info);
    if (level != FLAGS_HELP_INTERNAL)
        add_introduction(&text, describe_usage_line(line, info), info);
    add_flags(&text, level, info->flags, info->flag_count, "Flags");
    add_flags(&text, level, driver->flags, driver->flag_count - line->driver.early_count,
              "Driver flags");
    return text.size ? text.data : "This command has no internal flags.\n";
}
