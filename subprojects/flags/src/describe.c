/* Formats the descriptions of flags and commands. */
#include "describe.h"

#include "base/text.h"

#include <string.h>

static const char *get_value_name(const struct nxcc_flag *flag)
{
    if (flag->value_name)
        return flag->value_name;
    switch (flag->type) {
    case NXCC_FLAG_INT:
        return "N";
    case NXCC_FLAG_FLOAT:
        return "NUMBER";
    case NXCC_FLAG_PATH:
        return "PATH";
    default:
        return "VALUE";
    }
}

const char *describe_synopsis(struct nx_arena *arena, const struct nxcc_flag *flag)
{
    struct nx_text text = nx_text_new(arena);
    struct nx_string_list aliases = nx_split_string(arena, flag->aliases, ", ");
    for (size_t i = 0; i < aliases.count; i++)
        nx_text_printf(&text, "%s, ", aliases.items[i]);
    nx_text_printf(&text, "--%s", flag->name);
    if (flag->type == NXCC_FLAG_OPTIONAL_VALUE)
        nx_text_printf(&text, "[=%s]", get_value_name(flag));
    else if (flag->type != NXCC_FLAG_BOOL)
        nx_text_printf(&text, " %s%s", get_value_name(flag), flag_is_list(flag) ? "..." : "");
    if (flag->negation)
        nx_text_printf(&text, ", %s", flag->negation);
    return text.data;
}

static const char *get_displayed_default(const struct nxcc_flag *flag)
{
    bool enabled = false;
    if (flag->type != NXCC_FLAG_BOOL)
        return flag->default_value;
    if (flag->default_value)
        flags_parse_boolean(flag->default_value, &enabled);
    if (enabled)
        return "true";
    /* "false" is shown only for a flag with a negation, and in --help-hidden-list, which lists all
     * defaults. */
    return flag->negation || flag_get_kind(flag) == NXCC_KIND_INTERNAL ? "false" : nullptr;
}

const char *describe_flag(struct nx_arena *arena, const struct nxcc_flag *flag)
{
    struct nx_string_list attributes = {0};
    if (flag->options & NXCC_FLAG_REQUIRED)
        NX_PUSH(arena, &attributes, "required");
    if (flag->choices)
        NX_PUSH(
            arena, &attributes,
            nx_format(arena, "choices: %s",
                      nx_join_strings(arena, nx_split_string(arena, flag->choices, "|"), ", ")));
    const char *default_value = get_displayed_default(flag);
    if (default_value || flag_get_kind(flag) == NXCC_KIND_INTERNAL)
        NX_PUSH(arena, &attributes,
                nx_format(arena, "default: %s", default_value ? default_value : "unset"));
    if (flag->environment)
        NX_PUSH(arena, &attributes, nx_format(arena, "environment: %s", flag->environment));
    if (flag->options & NXCC_FLAG_APPEND)
        NX_PUSH(arena, &attributes, "repeatable");
    if (flag->deprecated)
        NX_PUSH(arena, &attributes, nx_format(arena, "deprecated: %s", flag->deprecated));

    const char *help = flag->help && *flag->help ? flag->help : "MISSING HELP";
    return attributes.count
               ? nx_format(arena, "%s (%s)", help, nx_join_strings(arena, attributes, "; "))
               : help;
}

const char *describe_kind(const struct nxcc_flag *flag)
{
    static const char *const names[] = {
        [NXCC_KIND_PUBLIC] = "PUBLIC",     [NXCC_KIND_HIDDEN] = "HIDDEN", [NXCC_KIND_EARG] = "EARG",
        [NXCC_KIND_INTERNAL] = "INTERNAL", [NXCC_KIND_HARG] = "HARG",
    };
    return names[flag_get_kind(flag)];
}

const char *describe_usage(const struct nxcc_command_info *info)
{
    return info->usage ? info->usage : "[flags] [arguments]";
}

struct nx_string_list split_description(struct nx_arena *arena,
                                        const struct nxcc_command_info *info)
{
    struct nx_string_list paragraphs = {0};
    const char *rest = info->description ? info->description : info->summary;
    while (rest && *(rest += strspn(rest, "\n"))) {
        const char *end = strstr(rest, "\n\n");
        size_t length = end ? (size_t)(end - rest) : strlen(rest);
        NX_PUSH(arena, &paragraphs, nx_strndup(arena, rest, length - (rest[length - 1] == '\n')));
        rest += length;
    }
    return paragraphs;
}

bool is_verbatim_paragraph(const char *paragraph)
{
    return paragraph[0] == ' ' || strstr(paragraph, "\n ");
}

static struct flag_group *find_or_add_group(struct nx_arena *arena, struct flag_groups *groups,
                                            const char *heading)
{
    for (size_t i = 0; i < groups->count; i++)
        if (strcmp(groups->items[i].heading, heading) == 0)
            return &groups->items[i];
    NX_PUSH(arena, groups, (struct flag_group){.heading = heading});
    return &groups->items[groups->count - 1];
}

struct flag_groups group_flags(struct nx_arena *arena, const struct nxcc_flag *flags, size_t count,
                               unsigned kinds, const char *heading)
{
    struct flag_groups groups = {0};
    for (size_t i = 0; i < count; i++) {
        if (!(kinds & KIND_BIT(flag_get_kind(&flags[i]))))
            continue;
        const char *group_name = flags[i].group;
        struct flag_group *group =
            find_or_add_group(arena, &groups, group_name && *group_name ? group_name : heading);
        NX_PUSH(arena, &group->flags, &flags[i]);
    }
    return groups;
}

const char *describe_driver_usage_line(const struct flags_command_line *line)
{
    return nx_format(line->arena, "usage: %s %s", line->driver.program,
                     describe_usage(line->driver.info));
}

const char *describe_usage_line(const struct flags_command_line *line,
                                const struct nxcc_command_info *info)
{
    if (!line->command)
        return describe_driver_usage_line(line);
    return nx_format(line->arena, "usage: %s %s %s", line->driver.program,
                     nx_make_printable(line->arena, line->command), describe_usage(info));
}
