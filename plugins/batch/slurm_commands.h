/* Slurm's commands, as `batch` uses them. */
#pragma once

#include "state.h"

#include <signal.h>

struct node_type {
    uint64_t mib, cpu_count;
};

struct cluster {
    struct nxcc_host *host;
    struct nx_string_list flags; /* the user's sbatch flags, without --mem */
    uint64_t initial_mib;        /* requested for a graph without a measured peak */
    bool is_initial_minimum;     /* the user set `initial_mib`, so it is never reduced */
    uint64_t max_mib; /* the largest node's memory, or --memory-budget; 0 if Slurm has none */
    NX_LIST(struct node_type) node_types; /* of the selected partitions */
    bool reserves_memory_by_cpus;         /* Slurm does not reserve --mem, so tasks request CPUs in
                                             proportion */
};

struct array_job {
    const char *script, *log_pattern;
    size_t tasks, max_concurrent; /* `max_concurrent` is 0 for no limit */
    uint64_t mib;
};

enum submit_status {
    SUBMIT_ACCEPTED,
    SUBMIT_REJECTED,      /* for an invalid request, or by a site's limit */
    SUBMIT_UNREACHABLE,   /* a communication error; the job may have been accepted */
    SUBMIT_UNKNOWN_ERROR, /* any other error; the job may have been accepted */
};

/* One line of squeue. */
struct task_state {
    unsigned long job, index;
    const char *state; /* such as "RUNNING" */
};

struct task_states {
    struct task_state *items;
    size_t count, capacity;
};

/* The number of the interrupting signal, or 0. If set, cluster_query_tasks() returns
 * immediately. */
extern volatile sig_atomic_t slurm_interrupt;

/* Validates `sbatch_flags`, and queries the memory of the nodes. */
[[nodiscard]] bool cluster_open(struct batch *batch, const char *sbatch_flags,
                                struct cluster *cluster, struct nx_error *error);
/* Sets `id` on SUBMIT_ACCEPTED, and otherwise `error`. */
[[nodiscard]] enum submit_status cluster_submit(const struct cluster *cluster,
                                                struct nx_arena *arena, struct array_job job,
                                                unsigned long *id, struct nx_error *error);
/* Sets `id` to this user's job whose script's path ends with `script_suffix`, or to 0. */
[[nodiscard]] bool cluster_find_job(const struct cluster *cluster, struct nx_arena *arena,
                                    const char *script_suffix, unsigned long *id,
                                    struct nx_error *error);
/* Lists the tasks of the jobs `ids`. Tasks that Slurm has purged are omitted. */
[[nodiscard]] bool cluster_query_tasks(const struct cluster *cluster, struct nx_arena *arena,
                                       struct nx_string_list ids, struct task_states *states,
                                       struct nx_error *error);
[[nodiscard]] bool cluster_cancel(const struct cluster *cluster, struct nx_arena *arena,
                                  struct nx_string_list ids, struct nx_error *error);
