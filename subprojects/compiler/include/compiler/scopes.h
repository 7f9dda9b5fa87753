/* The framework's operation names as scopes, and the patterns that select instructions by them.
 * docs/compare.md has the rules. */
#pragma once

#include "base/activity.h"
#include "base/string_list.h"
#include "hlo/ir.h"

/* JAX names an operation relative to the function that contains it. Makes each op_name absolute,
 * cloning a function that is called from several scopes. `module` must be verified. */
void opt_qualify_names(struct hlo_module *module);

/* The texts that a pattern can match. */
struct opt_names {
    const struct hlo_instruction *instruction;
    const char *scope;      /* such as "jvp(Llama)/layer1/mlp", or "" */
    const char *path;       /* `scope` without loop components, then the operation */
    const char *plain_path; /* `path` without transformations: "Llama/layer1/mlp/mul" */
};

struct opt_names opt_get_names(struct nx_arena *arena, const struct hlo_instruction *instruction);
bool opt_match_pattern(const char *pattern, const struct opt_names *names);

/* Sets auto_cast="none" on each instruction that matches any of `patterns`, and on everything that
 * it calls. Reports a warning for each pattern without a match. `activity` may be null. */
void opt_keep_f32(struct hlo_module *module, struct nx_string_list patterns,
                  const struct nx_activity *activity);
