/* The interface between the executor and the kernels.
 *
 * The executor itself handles parameter, constant, tuple, get-tuple-element, reshape, copy,
 * opt-barrier, add-dependency, domain, after-all, call, fusion, while and conditional. It skips an
 * instruction whose result has no bytes, unless it may run a host callback.
 */
#pragma once

#include "base/number.h"
#include "hlo/ir.h"

#include <stdatomic.h>

constexpr int RT_ALIGNMENT = 64;

static inline size_t rt_align_size(size_t bytes)
{
    return nx_round_up(bytes, RT_ALIGNMENT);
}

struct rt_callback_handler;
struct rt_execution;
struct rt_program;

/* A prepared computation, for kernels that call one. */
struct rt_routine;

/* The context of a prepare function. */
struct rt_setup {
    struct nx_arena *arena; /* lives as long as the program */
    struct rt_program *program;
    unsigned threads;
    struct nx_error *error;
};

/* One execution. Operands and results are flattened to their leaves. No result overlaps an operand,
 * with one exception: results[i] may be operands[i] itself for the arrays that dynamic-update-slice
 * and scatter update. */
struct rt_call {
    const void *const *operands;
    void *const *results;
    void *scratch;          /* rt_kernel.scratch_bytes bytes, aligned to 64, not zeroed */
    uint64_t *random_state; /* two words, owned by the execution's caller */
    unsigned threads;
    const struct rt_execution
        *observed_execution;        /* for its activity and observer; null if it has neither */
    const atomic_bool *cancel_flag; /* may be null */
    const struct rt_callback_handler *callback_handler; /* null unless the program has callbacks */
};

static inline bool rt_is_cancelled(const struct rt_call *call)
{
    return call->cancel_flag && atomic_load_explicit(call->cancel_flag, memory_order_relaxed);
}

/* All validation and allocation happens in the prepare function, so `run` cannot fail. */
struct rt_kernel {
    void (*run)(const void *state, const struct rt_call *call);
    const void *state;
    size_t scratch_bytes;
};

/* Fills a zeroed kernel, or fails through setup->error; the caller names the instruction. It takes
 * time and memory in proportion to ranks, never to tensor sizes. */
typedef bool rt_prepare(struct rt_setup *setup, const struct hlo_instruction *instruction,
                        struct rt_kernel *kernel);

/* Returns the reference kernel of `opcode`, or null. */
rt_prepare *rt_find_reference_kernel(enum hlo_opcode opcode);

/* Any computation can be called this way, at some tens of nanoseconds an instruction. Its scratch
 * comes out of the calling kernel's. Results must not overlap arguments. */
const struct rt_routine *rt_routine_prepare(struct rt_setup *setup,
                                            const struct hlo_computation *computation);
size_t rt_routine_get_scratch_bytes(const struct rt_routine *routine);
void rt_routine_run(const struct rt_routine *routine, const struct rt_call *call);
