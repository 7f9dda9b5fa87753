/* Several ranks in one process. A rank scheduler runs one routine on each rank. An exchange is the
 * data transfer of a collective, once its entire replica group has reached it. */
#pragma once

#include "hlo/ranks.h"
#include "kernel.h"

/* Fails unless every rank-dependent instruction is under a rank scheduler: in the entry of a
 * per-rank module or in a manual region, directly or through control flow. */
[[nodiscard]] bool rt_check_rank_use(struct nx_arena *scratch, const struct hlo_module *module,
                                     struct hlo_ranks ranks, struct nx_error *error);

/* Returns true if the rank scheduler executes `instruction`. Its kernel has `state` but no
 * `run`. */
static inline bool rt_needs_scheduler(const struct hlo_instruction *instruction)
{
    return hlo_is_rank_dependent(instruction) || instruction->opcode == HLO_NXCC_MANUAL;
}

rt_prepare rt_prepare_exchange, rt_prepare_region;

/* ---- Exchanges ---- */

struct rt_exchange;

/* The ranks that must reach an exchange together, in order. */
struct rt_group {
    const size_t *ranks;
    size_t count;
};

struct rt_group rt_get_group(const struct rt_exchange *exchange, size_t rank);
/* `arrays` has, for each rank of the scheduler, its operands followed by its results. `call` gives
 * the scratch and the threads. */
void rt_exchange_run(const struct rt_exchange *exchange, struct rt_group group,
                     void **const *arrays, const struct rt_call *call);

/* Combines one array of each rank of a group. */
struct rt_reduction;

const struct rt_reduction *rt_prepare_reduction(struct rt_setup *setup,
                                                const struct hlo_instruction *instruction,
                                                size_t operand, size_t *scratch_bytes);
void rt_reduction_run(const struct rt_reduction *reduction, struct rt_group group,
                      void **const *arrays, const struct rt_call *call);

/* ---- Rank schedulers ---- */

struct rt_scheduler;

/* If `reports_ranks` is set, the observer receives the rank indices. */
const struct rt_scheduler *rt_scheduler_new(struct rt_setup *setup,
                                            const struct rt_routine *routine, size_t rank_count,
                                            bool reports_ranks);
size_t rt_scheduler_get_scratch_bytes(const struct rt_scheduler *scheduler);
/* `leaves` has, for each rank in turn, its arguments followed by its results. call->scratch holds
 * rt_scheduler_get_scratch_bytes(). Fails if ranks wait for each other. */
[[nodiscard]] bool rt_scheduler_run(const struct rt_scheduler *scheduler, void *const *leaves,
                                    const struct rt_call *call, struct nx_error *error);

/* `state` is that of an nxcc-manual's kernel. */
[[nodiscard]] bool rt_region_run(const void *state, const struct rt_call *call,
                                 struct nx_error *error);
