/* Finds the instruction that an error message of AWS's compiler names. */
#pragma once

#include "base/string_list.h"
#include "hlo/lookup.h"

/* Returns the instructions for the first of `names` that matches any: several if the name is
 * ambiguous. `module` may be invalid. */
struct hlo_matches find_failure_sites(struct nx_arena *arena, const struct hlo_module *module,
                                      struct nx_string_list names);
/* Such as "dot.3 = f32[8,16] dot(f32[8,32], f32[32,16]), aten__mm at layer.py:7". */
const char *format_failure_site(struct nx_arena *arena, const struct hlo_instruction *instruction);
