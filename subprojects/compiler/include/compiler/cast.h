/* The formats and the sites of auto-cast, for callers that analyze its effect. */
#pragma once

#include "compiler/passes.h"

const char *opt_get_format_name(enum opt_cast_format format);
struct nx_rounding opt_get_rounding(enum opt_cast_format format);
/* Sets auto_cast="none" on `instruction`. */
void opt_set_exempt(struct nx_arena *arena, struct hlo_instruction *instruction);

/* An operation that auto-cast narrowed. */
struct opt_cast_site {
    const struct hlo_instruction *instruction;
    enum opt_cast_format format;
};

struct opt_cast_sites {
    struct opt_cast_site *items;
    size_t count, capacity;
};

/* Runs auto-cast. `sites` is allocated in the module's arena. */
[[nodiscard]] bool opt_cast_module(struct hlo_module *module, const struct opt_settings *settings,
                                   struct opt_cast_sites *sites, struct nx_error *error);
