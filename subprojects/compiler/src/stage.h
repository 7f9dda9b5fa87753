/* What lowering and planning share. */
#pragma once

#include "compiler/compiler.h"

/* The one pass that --skip-pass can name besides those of opt_passes[]. */
#define COMPILER_SCHEDULE_PASS "schedule"

/* Reports the pass `name` to the observer. Returns false if `options` skips it. */
bool compiler_begin_pass(struct nx_arena *arena, const struct compiler_options *options,
                         const char *name, size_t done, size_t total);
