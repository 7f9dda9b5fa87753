/* The steps of a routine, exposed so that the rank scheduler can suspend between them. */
#pragma once

#include "run/program.h"

/* The size of the activation record that precedes each routine's address table on a rank's
 * stack. */
constexpr int RT_ACTIVATION_BYTES = 128;

struct rt_address {
    size_t base;
    uintptr_t offset;
};

struct rt_step {
    struct rt_kernel kernel;
    const struct hlo_instruction *instruction;
    const struct rt_address *addresses; /* operands, then results */
    size_t operand_count, address_count;
    bool reported;
    bool needs_scheduler; /* it involves ranks, or is control flow around something that does */
};

/* A result that no step writes: an argument, a constant, or a repeat of another result. */
struct rt_result_copy {
    struct rt_address from;
    size_t result, bytes;
};

struct rt_routine {
    const struct rt_frame *frame;
    size_t argument_count, result_count;
    NX_LIST(struct rt_step) steps;
    NX_LIST(struct rt_result_copy) copies;
    size_t table_bytes, kernel_scratch_bytes;
    bool needs_scheduler;
    size_t stack_bytes; /* of a rank that runs it */
};

/* The parts of rt_routine_execute(). `table` has table_bytes, and call->scratch is the kernels'.
 */
void rt_routine_enter(const struct rt_routine *routine, uintptr_t *table,
                      const void *const *operands, void *const *results, void *frame);
/* Runs from step `first` up to one that needs a scheduler, to the end, or until the execution is
 * cancelled. Returns the index of the next step. */
size_t rt_routine_run_steps(const struct rt_routine *routine, uintptr_t *table, size_t first,
                            const struct rt_call *call);
void rt_routine_leave(const struct rt_routine *routine, const uintptr_t *table,
                      void *const *results);
/* Returns the operand and result addresses of `step`, valid until the next call with `table`. */
void **rt_resolve_step_arrays(const struct rt_routine *routine, const struct rt_step *step,
                              uintptr_t *table);
