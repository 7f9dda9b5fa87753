/* The internal representation of a loaded program. */
#pragma once

#include "kernel.h"
#include "plan/plan.h"

/* The indices of the leaves that are arrays. Tokens are leaves, but neither inputs nor outputs. */
struct rt_leaf_indices {
    size_t *items;
    size_t count, capacity;
};

struct rt_program {
    struct rt_options options;
    struct rt_planner planner;
    struct nx_map *routines, *fusions; /* by computation */
    const struct hlo_computation *computation;
    struct hlo_ranks ranks;
    bool has_callbacks;
    const struct rt_routine *entry;
    const struct rt_scheduler
        *scheduler; /* runs the entry; null if no instruction depends on ranks */
    size_t argument_count, result_count; /* leaves of the entry, tokens included */
    struct rt_leaf_indices input_leaves, output_leaves;
    size_t *argument_inputs; /* by argument leaf: its index among the inputs */
};

/* Executes the entry. `leaves` has, for each rank, its argument leaves and then its result leaves.
 * The `inputs` and `outputs` of `execution` are not used. */
[[nodiscard]] bool rt_execute_leaves(const struct rt_program *program, void *const *leaves,
                                     const struct rt_execution *execution, struct nx_error *error);
/* Returns memory for rt_execution.workspace. */
[[nodiscard]] void *rt_allocate_workspace(struct nx_arena *arena, const struct rt_program *program,
                                          struct nx_error *error);

/* Runs a routine whose frame the caller provides. call->scratch must hold
 * rt_get_step_scratch_bytes.
 */
void rt_routine_execute(const struct rt_routine *routine, const struct rt_call *call, void *frame);
size_t rt_get_step_scratch_bytes(const struct rt_routine *routine);

/* Selects and prepares the kernel of an instruction. An error message names the instruction. */
rt_prepare rt_prepare_step;
rt_prepare rt_prepare_callback;
/* Returns true if `instruction` is or contains a host callback. It must then run even if its result
 * has no bytes. */
bool rt_may_call_back(const struct rt_setup *setup, const struct hlo_instruction *instruction);
/* Prepares call, while and conditional. Their workspace is passed as an additional result. */
rt_prepare rt_prepare_control_flow;
