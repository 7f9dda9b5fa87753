/* Description text that the help, the man page and the Markdown reference share. */
#pragma once

#include "table.h"

/* Returns the flag's syntax, such as "-o, --output FILE". */
const char *describe_synopsis(struct nx_arena *arena, const struct nxcc_flag *flag);
/* Returns the help text, followed by the choices, the default and the other attributes. */
const char *describe_flag(struct nx_arena *arena, const struct nxcc_flag *flag);
const char *describe_kind(const struct nxcc_flag *flag);
/* Returns the usage text that follows the name of the command or program. */
const char *describe_usage(const struct nxcc_command_info *info);
/* Returns "usage: ..." without a newline, for line->command if set, else for the program. */
const char *describe_usage_line(const struct flags_command_line *line,
                                const struct nxcc_command_info *info);
const char *describe_driver_usage_line(const struct flags_command_line *line);
/* Returns the description's paragraphs, or the summary if there is no description. */
struct nx_string_list split_description(struct nx_arena *arena,
                                        const struct nxcc_command_info *info);
/* Returns true if `paragraph` has an indented line: it is an example or a table, and is not
 * rewrapped. */
bool is_verbatim_paragraph(const char *paragraph);

struct flag_group {
    const char *heading;
    NX_LIST(const struct nxcc_flag *) flags;
};

struct flag_groups {
    struct flag_group *items;
    size_t count, capacity;
};

#define KIND_BIT(kind) (1U << (kind))

/* Groups the flags whose kind is in the bit set `kinds` by heading, in order of first appearance.
 * `heading` is the default for flags without a group. */
struct flag_groups group_flags(struct nx_arena *arena, const struct nxcc_flag *flags, size_t count,
                               unsigned kinds, const char *heading);
