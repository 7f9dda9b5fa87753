/* The state that an adapter (the PJRT plugin, libnrt.so.1) keeps for its process: the virtual
 * NeuronCores, and the journal through which `nxcc emulate` learns of graphs and memory.
 *
 * Every function is thread-safe, stays usable in a child of fork(), and needs no enclosing
 * nx_run_guarded(). Each record is in the journal before its function returns, so there is nothing
 * to flush or close, and neither _exit() nor a crash loses anything.
 */
#pragma once

#include "engine/engine.h"

/* The virtual hardware that is visible to this process. */
struct emulator_topology {
    struct target target;
    int lnc;                    /* physical cores per logical core */
    uint64_t core_memory_bytes; /* of each logical core */
    size_t total_core_count;    /* logical cores of the whole virtual machine: --cores */
    size_t core_count;          /* those that are visible; engine core indices are below it */
    const size_t *core_ids;     /* for each engine core index, its id below `total_core_count` */
};

struct emulator_session;

/* Returns the session of this process. The first successful call creates it from the environment,
 * and it is never freed. It starts no thread.
 *
 * The variables are those that `nxcc emulate` sets (emulator/workspace.h), and NEURON_CC_FLAGS,
 * NEURON_RT_VISIBLE_CORES, NEURON_RT_NUM_CORES, NEURON_LOGICAL_NC_CONFIG,
 * NEURON_PLATFORM_TARGET_OVERRIDE and NEURON_RT_FAKE_INSTANCE_TYPE. With none of them, the session
 * has one trn2 chip and no journal. */
[[nodiscard]] struct emulator_session *emulator_get_session(struct nx_error *error);
/* Like emulator_get_session(), but creates a new session if a variable that selects cores has
 * changed. The previous session stays valid. */
[[nodiscard]] struct emulator_session *emulator_refresh_session(struct nx_error *error);

const struct emulator_topology *emulator_get_topology(const struct emulator_session *session);
/* The client has one core for each visible core, with the target's memory limit. */
struct engine_client *emulator_get_client(const struct emulator_session *session);
struct engine_options *emulator_get_options(const struct emulator_session *session);

/* A graph that a framework asks to compile. Each field but `name` may be zero, except that one of
 * `model` and `module` is required. */
struct emulator_graph {
    const char *name;      /* such as "jit_train_step" */
    struct nx_bytes model; /* in any supported format; --capture writes these bytes */
    /* If not null, this verified module is compiled instead of `model`. Without `model`, --capture
     * writes it as binary HLO. */
    const struct hlo_module *module;
    /* The adapter's own findings, such as host callbacks, reported along with the target's. */
    const struct engine_finding *extra_findings;
    size_t extra_finding_count;
};

/* Compiles `graph` with the session's options, records it and its findings, and captures it, even
 * if the compile fails. A finding that is an error fails the compile only under --strict; `error`
 * then has its cause and source line. Free the result with engine_executable_free(). */
[[nodiscard]] struct engine_executable *emulator_compile(struct emulator_session *session,
                                                         const struct emulator_graph *graph,
                                                         struct nx_error *error);

/* Records a finding that belongs to no compile. `graph_name` may be null. Identical findings are
 * reported once. */
void emulator_report_finding(struct emulator_session *session, const char *graph_name,
                             const struct engine_finding *finding);

/* Publishes the peak memory of every core. Call it after each engine call that charges a core:
 * engine_buffer_new() and the executions. It makes no system call. */
void emulator_publish_peak_memory(struct emulator_session *session);
