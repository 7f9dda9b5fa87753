/* Builds the modules that the mismatch search runs, from the entry computation of a base module. */
#pragma once

#include "hlo/ir.h"

/* One array of an instruction's result. `leaf` counts the leaves of its shape, depth first. */
struct value {
    const struct hlo_instruction *instruction;
    size_t leaf;
};

struct values {
    struct value *items;
    size_t count, capacity;
};

/* Instructions of the base's entry computation, in program order. */
struct selection {
    const struct hlo_instruction **items;
    size_t count, capacity;
};

struct subgraph {
    const struct hlo_module *module;
    /* The values of the base that the entries of the module's signature correspond to. */
    struct values inputs, outputs;
    const size_t *group_ids; /* by instruction index in the base: from 1, or 0 if it is omitted */
};

/* Returns `instructions` as a module, in groups of `group_size` consecutive ones, of which the
 * first is `shift` shorter. An operand from outside a group becomes a parameter, unless it is a
 * small constant. So the groups are independent, and no error passes from one to another. */
struct subgraph build_subgraph(struct nx_arena *arena, const struct hlo_module *base,
                               struct selection instructions, size_t group_size, size_t shift);
/* Describes the whole of `base` as a subgraph of one group. */
struct subgraph wrap_module(struct nx_arena *arena, const struct hlo_module *base);
/* Returns a module with the inputs of `base`, whose outputs are `values`. */
const struct hlo_module *build_value_module(struct nx_arena *arena, const struct hlo_module *base,
                                            struct values values);
/* Returns a module whose entry is `callee`, a computation of `base`. */
const struct hlo_module *extract_computation(struct nx_arena *arena, const struct hlo_module *base,
                                             const struct hlo_computation *callee);

/* Appends each array in the result of `instruction`. */
void add_leaf_values(struct nx_arena *arena, const struct hlo_instruction *instruction,
                     struct values *values);
/* Returns the same array, as the result of the instruction that computes it: it skips tuples. */
struct value find_producer(struct value value);

/* Returns false if the device may legitimately compute other values than the host, as with `rng`.
 */
bool is_deterministic(const struct hlo_instruction *instruction);
/* Returns the instructions that can be compared and that `values` depend on. With `group_ids`, only
 * dependencies within a group count. */
struct selection select_dependencies(struct nx_arena *arena, const struct hlo_module *base,
                                     struct values values, const size_t *group_ids);
