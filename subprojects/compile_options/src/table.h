/* The rows of flags.def, with the columns that the flag parser does not need. */
#pragma once

#include "compile_options/flags.h"

#define NO_FIELD SIZE_MAX

struct flag_row {
    const char *name;
    enum nxcc_flag_type type;
    bool is_list; /* the value is the list of all arguments, not only the last */
    unsigned traits;
    size_t offset; /* in struct compile_flags, or NO_FIELD */
};

/* The flags of compile_options_command_info in its order, then the EXTRA rows. */
extern const struct flag_row flag_rows[];
extern const size_t flag_row_count;

/* Returns NULL if no row is named `name`. */
const struct flag_row *find_flag_row(const char *name);
/* Returns the row whose setting `row` writes: that of its `twin_of`, or `row` itself. */
const struct flag_row *resolve_alias_row(const struct flag_row *row);
