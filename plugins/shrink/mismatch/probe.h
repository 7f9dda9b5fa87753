/* A probe: one subgraph, compiled by AWS's compiler, and run on the device and on the host with the
 * same inputs. */
#pragma once

#include "host.h"
#include "shrink/session.h"
#include "tensor/compare.h"

/* State shared by all probes of one `shrink --mismatch`. */
struct prober {
    struct session *s;
    struct host host;
    struct nx_tolerance tolerance;
    /* The largest relative error, in the norm, of a single instruction or one loop iteration that
     * was within the tolerance. */
    double rounding_error;
};

enum output_status {
    OUTPUT_MATCHES,
    OUTPUT_ROUNDED, /* outside the tolerance, but rounding explains the difference */
    OUTPUT_WRONG,
};

struct probe_output {
    struct nx_difference difference;
    enum output_status status;
};

struct probe {
    struct nx_arena *arena; /* owns the probe and everything in it */
    struct subgraph subgraph;
    const char *scope_description;
    const char *log_path; /* of the compile */
    const struct hlo_signature *signature;
    const void *const *inputs;
    void **host_outputs, **device_outputs;
    double host_seconds;
    struct probe_output *outputs; /* null if the probe was inconclusive */
    struct nx_error error;        /* why it was inconclusive */
};

/* `subgraph` must be allocated in `arena`, which the probe takes over. `model_path` is an
 * equivalent file to compile instead, or null. */
struct probe *run_probe_on_inputs(struct prober *prober, struct nx_arena *arena,
                                  struct subgraph subgraph, const void *const *inputs,
                                  const char *model_path);
/* Runs build_subgraph(), with the host's values as the inputs. */
struct probe *run_probe(struct prober *prober, const struct scope *scope,
                        struct selection instructions, size_t group_size, size_t shift);
/* Returns the first output whose status is `status` or worse, or SIZE_MAX. */
size_t find_output(const struct probe *probe, enum output_status status);
/* Raises `prober->rounding_error` to that of the probe's matching outputs. */
void record_rounding_error(struct prober *prober, const struct probe *probe);

/* ---- rounding.c ---- */

/* Changes the status of each wrong output that rounding explains to OUTPUT_ROUNDED. */
void classify_rounding(const struct prober *prober, struct probe *probe);
