/* Finds instructions by name. A name may occur in several computations, and more than once in a
 * computation that was imported from StableHLO. */
#pragma once

#include "hlo/ir.h"

struct hlo_match {
    struct hlo_computation *computation;
    struct hlo_instruction *instruction;
};

struct hlo_matches {
    struct hlo_match *items;
    size_t count, capacity;
};

/* Returns every instruction called `name`, those of callers first. If there is none, `name` is read
 * as COMPUTATION/NAME. */
struct hlo_matches hlo_find_instructions(struct nx_arena *arena, const struct hlo_module *module,
                                         const char *name);
/* Returns a printable list, such as "main/add.1 at a.py:3, body/add.1 and 2 more". */
const char *hlo_describe_matches(struct nx_arena *arena, struct hlo_matches matches);
