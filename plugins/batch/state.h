/* The state of a `batch` run and of each of its graphs. */
#pragma once

#include "base/list.h"
#include "base/string_list.h"
#include "support/compile_options.h"
#include "vendor/cache.h"

enum graph_status { GRAPH_WAITING, GRAPH_COMPILED, GRAPH_SKIPPED, GRAPH_FAILED };

/* Why an attempt failed, which determines whether it is retried. */
enum cause {
    CAUSE_NONE,
    CAUSE_PERMANENT, /* the compiler would fail in the same way again */
    CAUSE_TRANSIENT,
    CAUSE_KILLED,    /* transient; possibly an out-of-memory kill */
    CAUSE_BUDGET,    /* this compile alone exceeded the memory budget */
    CAUSE_LIMIT,     /* --timeout, --memory-limit or a `ulimit` */
    CAUSE_CANCELLED, /* in Slurm */
    CAUSE_SETUP,     /* the compiler did not start, or its result could not be stored */
    CAUSE_COUNT
};

struct graph {
    const char *model;                /* the path on the command line */
    const char *path;                 /* `model` as an absolute path */
    const char *identity;             /* `model` with its directory resolved */
    const char *name, *directory;     /* base name and absolute path of its output directory */
    const char *output;               /* the NEFF path that the results print */
    const struct graph *duplicate_of; /* a previous occurrence of the same model, or NULL */
    const char *entry;                /* its directory in AWS's cache, absolute; or NULL */
    const char *lock_path;            /* of the cache entry */
    struct nx_string_list flags;      /* for `compile` */
    const char *key;                  /* hash of all inputs of its NEFF, or NULL */
    struct cache_fingerprints stamps; /* fingerprints of the files in `key` */
    bool has_side_outputs;            /* its flags request files that the cache does not store */
    uint64_t size;                    /* of the model's files */
    uint64_t expected_peak_bytes;     /* from a previous measurement, or 0 */
    uint64_t min_mib;                 /* minimum memory to request from Slurm */
    int lock_fd;                      /* the entry's lock while it is held, else -1 */

    enum graph_status status;
    enum cause cause;
    const char *signature, *message; /* a skipped graph has its reason as `message` */
    unsigned attempt_count, retries, eviction_count;
    bool is_cache_hit;   /* the NEFF was copied from nxcc's cache */
    double seconds;      /* duration of the last attempt */
    uint64_t peak_bytes; /* of the last attempt; 0 if it does not measure a compile */
};

struct batch {
    struct command *command;
    struct nx_arena *arena;
    struct nx_string_list user_flags;     /* the arguments after `--` */
    struct compile_options *request;      /* `user_flags`, parsed and resolved */
    struct nx_string_list flags;          /* `user_flags` with absolute input paths */
    const char **environment;             /* overrides that make path variables absolute */
    struct nx_string_list variable_names; /* of the environment variables in the key */
    struct cache_compiler compiler; /* nxcc on the host back end; no `version` if unidentified */
    const char *output_dir, *neuron_cache; /* the paths on the command line, or NULL */
    const char *work_dir;                  /* absolute: `output_dir`, or a temporary one */
    const char *task_name;                 /* the graph's name, when this run is a Slurm task */
    const char *lock_text;                 /* contents of this run's locks in AWS's cache */
    size_t jobs; /* on Slurm, `jobs` and `budget` are 0 unless their flags are set */
    uint64_t budget;
    unsigned retries;
    bool json;

    NX_LIST(struct graph *) graphs;
    size_t finished_count;
    bool any_compiled;
    const struct graph
        *rejected_graph; /* the first graph for which the compiler rejected the shared flags */
    uint64_t start_nanoseconds;
    struct nx_text pending_output; /* lines not yet written to standard output */
    size_t written_bytes;
};
