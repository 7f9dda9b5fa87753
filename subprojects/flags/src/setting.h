/* Computes each flag's setting. */
#pragma once

#include "pass.h"

/* One occurrence of a flag. */
struct flag_use {
    const struct nxcc_flag *flag;
    const char *label; /* for messages: "argument --target" */
    enum nxcc_origin origin;
    int position;
    struct nx_string_list values;
};

struct setting *pass_get_setting(const struct flags_state *pass, const struct nxcc_flag *flag);
/* Validates and stores the values of `use`, or records an error. */
void setting_apply_use(struct flags_state *pass, const struct flag_use *use);
/* Stores true for a flag without a value, or false for its negation. */
void setting_store_boolean(struct flags_state *pass, struct flag_use use, bool enabled);
/* Sets each flag that is not on the command line from its environment variable, else to its
 * default. Records an error for required flags that remain unset. */
void settings_apply_defaults(struct flags_state *pass);
