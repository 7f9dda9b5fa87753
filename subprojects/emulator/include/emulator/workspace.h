/* The workspace: a temporary directory that all processes of one emulation share. It holds the
 * configuration, the journal of graphs, each core's peak memory, and the redirected caches.
 *
 * These functions allocate from the caller's arena, and need an enclosing nx_run_guarded(). */
#pragma once

#include "compile_options/options.h"
#include "emulator/session.h"

/* The environment variable that has the path of the workspace. */
#define EMULATOR_WORKSPACE_VARIABLE "NXCC_EMULATE_WORKSPACE"

/* The neuronx-cc of a workspace, relative to its directory. */
#define EMULATOR_PROGRAM_DIRECTORY "bin"
#define EMULATOR_COMPILER_PATH EMULATOR_PROGRAM_DIRECTORY "/neuronx-cc"

constexpr size_t EMULATOR_MAX_CORE_COUNT = 1024;

struct emulator_config {
    struct nx_string_list flags; /* of `compile`; they take precedence over NEURON_CC_FLAGS */
    size_t core_count;           /* 0 for the logical cores of one chip */
    bool is_strict;
    const char *capture_directory; /* may be null */
};

struct emulator_workspace {
    const char *directory;         /* absolute; null outside an emulation */
    struct emulator_config config; /* resolved: `flags` end with the target and its --lnc */
    struct target target;
    int lnc;
};

/* Validates the flags and the core count of `config`, and fills `workspace` except `directory`. */
[[nodiscard]] bool emulator_resolve_config(struct nx_arena *arena, struct emulator_config config,
                                           struct emulator_workspace *workspace,
                                           struct nx_error *error);
/* Creates the capture directory, and the files of a resolved `workspace` in the empty `directory`.
 * The workspace's neuronx-cc is a symbolic link to `nxcc_path`. */
[[nodiscard]] bool emulator_create_workspace(struct nx_arena *arena, const char *directory,
                                             const char *nxcc_path,
                                             struct emulator_workspace *workspace,
                                             struct nx_error *error);
/* Reads the workspace that the environment names. If there is none, `workspace` is zeroed. */
[[nodiscard]] bool emulator_open_workspace(struct nx_arena *arena,
                                           struct emulator_workspace *workspace,
                                           struct nx_error *error);

/* Fills `variables` with the "NAME=VALUE" settings that put a process in the emulation.
 * `adapter_directory` is the absolute path of the installed lib/nxcc/adapters. */
[[nodiscard]] bool emulator_build_environment(struct nx_arena *arena,
                                              const struct emulator_workspace *workspace,
                                              const char *adapter_directory,
                                              struct nx_string_list *variables,
                                              struct nx_error *error);
/* Fails if this process's environment directs AWS's compile cache outside `workspace`. */
[[nodiscard]] bool emulator_check_cache_redirection(struct nx_arena *arena,
                                                    const struct emulator_workspace *workspace,
                                                    struct nx_error *error);

/* Checks `graph->module`, unless it is null, against the target of `request`. Then appends the
 * graph and its findings to the journal, and captures it. Fails if that cannot be written, or if
 * the workspace is strict and a finding is an error. */
[[nodiscard]] bool emulator_record_graph(struct nx_arena *arena,
                                         const struct emulator_workspace *workspace,
                                         const struct emulator_graph *graph,
                                         const struct compile_options *request,
                                         struct nx_error *error);

/* Merges the journal and the peaks so far into the JSON of --summary, which `arena` owns. */
[[nodiscard]] json_t *emulator_read_summary(struct nx_arena *arena,
                                            const struct emulator_workspace *workspace,
                                            struct nx_error *error);
/* Formats `summary` as lines of text, with the findings grouped by source line. */
const char *emulator_format_summary(struct nx_arena *arena, const json_t *summary);
