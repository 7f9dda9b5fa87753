/* Finds the first instruction that the device computes wrongly. docs/mismatch.md has the method. */
#pragma once

#include "probe.h"

/* `mismatch` is a probe of all of `scope` with an output outside the tolerance. Returns a probe of
 * the smallest subgraph with a wrong output. Returns null if there is none, or if
 * is_search_stopped(). `scope` must outlive the result. */
struct probe *find_fault(struct prober *prober, const struct scope *scope,
                         const struct probe *mismatch);
/* Returns true after an error, at --max-tries, and after too many inconclusive probes. */
bool is_search_stopped(const struct prober *prober);

/* ---- callees.c ---- */

/* Searches the computations of `caller`, a loop, conditional or call in `scope`, with the arguments
 * that it passes on the host. */
struct probe *find_fault_in_callees(struct prober *prober, const struct scope *scope,
                                    const struct hlo_instruction *caller);

/* ---- combination.c ---- */

/* Searches `suspects` for instructions that are right alone and wrong together. `is_wrong` states
 * that rounding does not explain the mismatch of all of them. */
struct probe *find_faulty_combination(struct prober *prober, const struct scope *scope,
                                      struct selection suspects, bool is_wrong);
