/* A flag table, indexed by every name, alias and negation of its flags. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "base/string_list.h"
#include "flags/flags.h"

struct flag_name {
    const char *text; /* with its dashes */
    const struct nxcc_flag *flag;
    bool negated;
};

struct flag_table {
    const struct nxcc_command_info *info; /* in the current ABI layout */
    NX_LIST(struct flag_name) names;      /* names, then aliases, then negations */
    struct nx_map *by_name;
};

/* The result of looking up an argument. */
struct flag_match {
    const struct flag_name *entry; /* NULL if the argument names no flag */
    const char *attached_value;    /* the value in the same argument, or NULL */
};

const struct flag_table *table_new(struct nx_arena *arena, const struct nxcc_command_info *info);
struct flag_match table_match_argument(const struct flag_table *table, const char *argument);
const struct nxcc_flag *table_find_flag(const struct flag_table *table, const char *name);
/* Returns the flag whose setting `flag` writes: its `twin_of`, or `flag` itself. */
const struct nxcc_flag *table_resolve_alias(const struct flag_table *table,
                                            const struct nxcc_flag *flag);

/* Never returns NXCC_KIND_AUTO. */
enum nxcc_flag_kind flag_get_kind(const struct nxcc_flag *flag);
bool flag_is_list(const struct nxcc_flag *flag);
bool flag_needs_value(const struct nxcc_flag *flag);
bool flag_has_choice(const struct nxcc_flag *flag, const char *argument);
/* Returns the help level that the driver flag `flag` requests, or FLAGS_HELP_NONE. */
enum flags_help_level flag_get_help_level(const struct nxcc_flag *flag);
/* Returns true if the driver flag `flag` is also accepted after the command. */
bool flag_is_reserved(const struct flags_command_line *line, const struct nxcc_flag *flag);
