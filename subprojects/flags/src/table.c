/* Indexes a flag table, and looks up the flag that an argument names. */
#include "table.h"

#include "argument.h"
#include "base/number.h"
#include "base/text.h"

#include <string.h>

const struct nxcc_command_info *flags_normalize_info(struct nx_arena *arena,
                                                     const struct nxcc_command_info *info)
{
    struct nxcc_command_info *current = NX_NEW(arena, struct nxcc_command_info, 1);
    if (info)
        memcpy(current, info, info->size ? NX_MIN(info->size, sizeof *current) : sizeof *current);

    const char *rows = (const char *)current->flags;
    size_t row_count = rows ? current->flag_count : 0;
    size_t row_size = current->flag_size ? current->flag_size : sizeof(struct nxcc_flag);
    struct nxcc_flag *flags = NX_NEW(arena, struct nxcc_flag, row_count);
    size_t count = 0;
    for (size_t i = 0; i < row_count; i++) {
        memcpy(&flags[count], rows + i * row_size, NX_MIN(row_size, sizeof *flags));
        /* Skip empty rows: getopt-style tables end with one. */
        if (flags[count].name && *flags[count].name)
            count++;
    }
    current->size = sizeof *current;
    current->flags = flags;
    current->flag_count = count;
    current->flag_size = sizeof *flags;
    return current;
}

/* Avoids printf, which would dominate the parse time for a table as large as that of `compile`. */
static const char *concatenate_strings(struct nx_arena *arena, const char *prefix,
                                       const char *suffix)
{
    char *text = nx_alloc(arena, strlen(prefix) + strlen(suffix) + 1, 1);
    stpcpy(stpcpy(text, prefix), suffix);
    return text;
}

static void add_names(struct nx_arena *arena, struct flag_table *table,
                      const struct nxcc_flag *flag, const char *list, bool negated)
{
    struct nx_string_list texts = nx_split_string(arena, list, ", ");
    for (size_t i = 0; i < texts.count; i++)
        NX_PUSH(arena, &table->names, (struct flag_name){texts.items[i], flag, negated});
}

static void add_negations(struct nx_arena *arena, struct flag_table *table,
                          const struct nxcc_flag *flag)
{
    add_names(arena, table, flag, flag->negation, true);
    if (flag_needs_value(flag) || !argument_starts_with(flag->name, "enable-internal-"))
        return;
    const char *implied = concatenate_strings(arena, "--disable", flag->name + strlen("enable"));
    if (!flag->negation || strcmp(flag->negation, implied) != 0)
        add_names(arena, table, flag, implied, true);
}

const struct flag_table *table_new(struct nx_arena *arena, const struct nxcc_command_info *info)
{
    struct flag_table *table = NX_NEW(arena, struct flag_table, 1);
    table->info = flags_normalize_info(arena, info);
    const struct nxcc_flag *flags = table->info->flags, *end = flags + table->info->flag_count;
    table->by_name = nx_map_new(arena);
    /* Iterate in reverse, so that the first of two flags with the same name takes precedence. */
    for (const struct nxcc_flag *flag = end; flag > flags; flag--)
        *nx_map_get_slot(table->by_name, flag[-1].name, strlen(flag[-1].name)) = (void *)(flag - 1);
    for (const struct nxcc_flag *flag = flags; flag < end; flag++)
        NX_PUSH(arena, &table->names,
                (struct flag_name){concatenate_strings(arena, "--", flag->name), flag, false});
    for (const struct nxcc_flag *flag = flags; flag < end; flag++)
        add_names(arena, table, flag, flag->aliases, false);
    for (const struct nxcc_flag *flag = flags; flag < end; flag++)
        add_negations(arena, table, flag);
    return table;
}

static const struct flag_name *find_name(const struct flag_table *table, const char *argument,
                                         size_t length)
{
    for (size_t i = 0; i < table->names.count; i++) {
        const struct flag_name *entry = &table->names.items[i];
        if (argument_starts_with(argument, entry->text) && strlen(entry->text) == length)
            return entry;
    }
    return nullptr;
}

struct flag_match table_match_argument(const struct flag_table *table, const char *argument)
{
    if (argument[0] != '-' || argument[1] == '\0' || argument[1] == '_')
        return (struct flag_match){0};
    size_t length = strcspn(argument, "=");
    const struct flag_name *entry = find_name(table, argument, length);
    if (entry)
        return (struct flag_match){entry, argument[length] ? argument + length + 1 : nullptr};

    /* Only a one-letter flag can have its value attached without "=", as in -O1. */
    entry = find_name(table, argument, 2);
    if (entry && !entry->negated && flag_needs_value(entry->flag))
        return (struct flag_match){entry, argument + 2};
    return (struct flag_match){0};
}

const struct nxcc_flag *table_find_flag(const struct flag_table *table, const char *name)
{
    return nx_map_get(table->by_name, name, strlen(name));
}

const struct nxcc_flag *table_resolve_alias(const struct flag_table *table,
                                            const struct nxcc_flag *flag)
{
    const struct nxcc_flag *target =
        flag->twin_of ? table_find_flag(table, flag->twin_of) : nullptr;
    return target ? target : flag;
}

enum nxcc_flag_kind flag_get_kind(const struct nxcc_flag *flag)
{
    if ((unsigned)flag->kind > NXCC_KIND_HARG)
        return NXCC_KIND_HARG;
    if (flag->kind != NXCC_KIND_AUTO)
        return flag->kind;
    bool internal = argument_starts_with(flag->name, "internal-") ||
                    argument_starts_with(flag->name, "enable-internal-");
    return internal ? NXCC_KIND_INTERNAL : NXCC_KIND_PUBLIC;
}

bool flag_is_list(const struct nxcc_flag *flag)
{
    return flag->type == NXCC_FLAG_LIST || flag->type == NXCC_FLAG_ENUM_LIST;
}

bool flag_needs_value(const struct nxcc_flag *flag)
{
    return flag->type != NXCC_FLAG_BOOL && flag->type != NXCC_FLAG_OPTIONAL_VALUE;
}

bool flag_has_choice(const struct nxcc_flag *flag, const char *argument)
{
    for (const char *choice = flag->choices; choice && *choice;) {
        size_t length = strcspn(choice, "|");
        if (strncmp(choice, argument, length) == 0 && argument[length] == '\0')
            return true;
        choice += length + (choice[length] == '|');
    }
    return false;
}

enum flags_help_level flag_get_help_level(const struct nxcc_flag *flag)
{
    if (strcmp(flag->name, "help") == 0)
        return FLAGS_HELP_PUBLIC;
    if (strcmp(flag->name, "help-hidden") == 0)
        return FLAGS_HELP_HIDDEN;
    return strcmp(flag->name, "help-hidden-list") == 0 ? FLAGS_HELP_INTERNAL : FLAGS_HELP_NONE;
}

bool flag_is_reserved(const struct flags_command_line *line, const struct nxcc_flag *flag)
{
    const struct nxcc_command_info *info = line->driver.info;
    return (size_t)(flag - info->flags) + line->driver.early_count < info->flag_count;
}
