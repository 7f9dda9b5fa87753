/* Makes chosen values observable in an optimized program. */
#pragma once

#include "graph.h"

struct compare_probes {
    const bool *is_probed; /* by value index; only observable values may be set */
    /* Receives each execution of each probed value, after its cast. */
    void (*observe)(void *context, const struct compare_value *value,
                    const struct compare_position *position, const void *data);
    void *context;
};

/* Inserts `probes` into `module`, a clone of `graph->module`. Returns the observer that reports
 * them during one execution. */
struct rt_observer compare_insert_probes(struct hlo_module *module,
                                         const struct compare_graph *graph,
                                         const struct compare_probes *probes);
