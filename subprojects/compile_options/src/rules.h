/* The rules that resolve the compile options. Each validates some flags and derives others. */
#pragma once

#include "settings.h"

typedef bool resolution_rule(struct compile_options *options, struct nx_error *error);

resolution_rule resolve_option_strings;             /* option_strings.c */
resolution_rule resolve_release;                    /* release.c */
resolution_rule resolve_precision;                  /* precision.c */
resolution_rule resolve_jobs, resolve_check_models; /* plan.c */
resolution_rule resolve_target, resolve_optimization_level, resolve_strategy, resolve_dge_levels,
    resolve_integer_flags, check_weight_flags, resolve_thread_count, resolve_switches,
    resolve_tolerances, resolve_injected_fault; /* rules.c */

/* Parses --compiler-version, or detects the version of `vendor`, which may be NULL. In
 * release.c. */
[[nodiscard]] bool select_release(struct compile_options *options, const char *vendor,
                                  struct nx_error *error);
/* Returns the option string `text` with every possible path replaced by "...". In
 * option_strings.c. */
const char *redact_option_string(struct nx_arena *arena, const char *text);
