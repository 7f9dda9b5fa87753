/* Instruction orderings for the subset search. The last instructions are removed first. */
#pragma once

#include "hlo/ir.h"

/* Instruction indices. */
struct pool {
    size_t *items;
    size_t count, capacity;
};

/* Returns all individually removable instructions, ordered so that each prefix computes some
 * outputs and part of the next. One bisection then finds both the relevant output and its last
 * required instruction. */
struct pool order_by_output(struct nx_arena *arena, const struct hlo_computation *computation);

/* Prefix lengths to test before bisecting, shortest first. */
struct neighborhood_sizes {
    size_t between;  /* the instructions on a path between two needed instructions */
    size_t adjacent; /* plus the operands and users of the needed instructions */
    size_t near;     /* plus those within NEAR_DISTANCE edges */
};

/* Sorts `pool` by distance from the `needed` instructions, along paths within those two sets. */
struct neighborhood_sizes order_by_distance(struct nx_arena *arena,
                                            const struct hlo_computation *computation,
                                            const bool *needed, struct pool *pool);
