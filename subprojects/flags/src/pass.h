/* The state of one parser pass over a command line. */
#pragma once

#include "table.h"

struct diagnostic_list {
    const struct nxcc_problem **items;
    size_t count, capacity;
};

struct setting {
    struct nxcc_value value;
    struct nx_string_list values;
    bool used; /* appeared under this name, not only through an alias */
};

/* An unknown flag at argv[index], and the non-flag arguments after it, up to `end`. */
struct unknown_flag {
    int index, end;
};

struct flags_state {
    struct nx_arena *arena;
    const struct flags_command_line *line;
    const struct flag_table *table;
    struct setting *settings; /* one for each flag */

    int argc;
    char *const *argv;
    const int *positions;               /* indices in the original argv; NULL if unknown */
    const struct nxcc_flag **consumers; /* per argument: the flag that consumed it */
    struct flags_use *uses;             /* per argument that starts a flag, known or not */
    bool *positional;                   /* per argument */
    NX_LIST(struct unknown_flag) unknown_flags;

    enum flags_help_level help;
    struct diagnostic_list errors, warnings;
};

struct flags_state *pass_new(const struct flags_command_line *line,
                             const struct nxcc_command_info *info, int argc, char *const *argv);
/* Returns argv[index] to argv[end - 1]. */
struct nx_string_list pass_slice_arguments(const struct flags_state *pass, int index, int end);
void pass_add_error(struct flags_state *pass, struct nxcc_problem error);
void pass_add_warning(struct flags_state *pass, struct nxcc_problem warning);
