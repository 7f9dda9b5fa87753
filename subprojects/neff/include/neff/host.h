/* Host NEFFs: the standard NEFF container with a program for `nxcc run`. */
#pragma once

#include "neff/neff.h"

/* Increment this for any change that an older nxcc would misread. */
#define NEFF_HOST_FORMAT 2
#define NEFF_HOST_TARGET "host"

/* Serialization is deterministic, so no field may depend on the machine, a clock or a path. */
struct neff_host {
    struct nx_bytes program; /* opaque to this library */
    int optlevel;
    unsigned jobs;        /* requested thread count; 0 if unspecified */
    uint64_t arena_bytes; /* planned working memory for each rank */
    uint64_t format;      /* the version read; the newest is always written */

    /* Written for tools that inspect NEFFs; neff_read_host() leaves them zero. */
    const char *settings; /* a JSON object, stored verbatim; may be NULL */
    const char *tool_version;
    struct neff_ports inputs, outputs;
    int64_t ranks; /* 0 is written as 1 */
    bool per_rank; /* each rank has its own inputs and outputs, not shards */
    bool compressed;
};

[[nodiscard]] bool neff_host_to_bytes(struct nx_arena *arena, const struct neff_host *host,
                                      struct nx_bytes *out, struct nx_error *error);
/* The caller commits `output`. */
[[nodiscard]] bool neff_host_to_output(struct nx_arena *arena, const struct neff_host *host,
                                       struct nx_output *output, struct nx_error *error);

/* Checks the hash and unpacks an opened NEFF. Fails if it targets Neuron hardware or has a newer
 * format. */
[[nodiscard]] bool neff_read_host(struct nx_arena *arena, struct neff *neff, struct neff_host *out,
                                  struct nx_error *error);
