/* Declarations that the emulator's source files share. */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "emulator/workspace.h"

#include <stdlib.h>

/* The entries of a workspace. */
#define CONFIG_FILE_NAME "config"
#define JOURNAL_FILE_NAME "journal.jsonl"
#define PEAKS_FILE_NAME "peaks"

#define COMPILER_FLAGS_VARIABLE "NEURON_CC_FLAGS"

/* Past this many sites, a finding lists only those on a source line that it does not list yet. */
constexpr size_t MAX_LISTED_SITES = 100;

static inline const char *get_workspace_path(struct nx_arena *arena,
                                             const struct emulator_workspace *workspace,
                                             const char *name)
{
    return nx_format(arena, "%s/%s", workspace->directory, name);
}

/* Returns the value of the environment variable `name`, or null if it is unset or empty. */
static inline const char *get_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : nullptr;
}

/* Returns the string member `key` of `object`, or `fallback` if there is none. */
static inline const char *get_string_member(const json_t *object, const char *key,
                                            const char *fallback)
{
    const char *value = json_string_value(json_object_get(object, key));
    return value ? value : fallback;
}

static inline bool is_error_finding(const json_t *finding)
{
    return strcmp(get_string_member(finding, "severity", ""), "error") == 0;
}

/* Returns the NCC_ code of `finding`, or else the name of its rule. */
static inline const char *get_finding_label(const json_t *finding)
{
    return get_string_member(finding, "code", get_string_member(finding, "rule", ""));
}

/* Adds `key` to `set`. Returns false if it was already there. */
static inline bool insert_key(struct nx_map *set, const char *key)
{
    void **slot = nx_map_get_slot(set, key, strlen(key));
    bool is_new = !*slot;
    *slot = set;
    return is_new;
}

/* ---- compile_flags.c ---- */

/* NEURON_CC_FLAGS, which has flags for the compiler and for the wrapper that calls it. */
struct emulator_environment_flags {
    struct nx_string_list compiler, wrapper; /* `wrapper` omits --cache_dir */
    bool has_cache_directory;
};

[[nodiscard]] bool emulator_read_environment_flags(struct nx_arena *arena,
                                                   struct emulator_environment_flags *flags,
                                                   struct nx_error *error);
/* Returns options, which `arena` owns, for the flags that the environment implies followed by
 * `flags`. `default_target` may be null. */
[[nodiscard]] struct engine_options *emulator_create_options(struct nx_arena *arena,
                                                             const char *default_target,
                                                             struct nx_string_list flags,
                                                             struct nx_error *error);

/* ---- topology.c ---- */

size_t emulator_get_chip_core_count(const struct target *target, int lnc);
/* `total_core_count` is 0 outside an emulation: the machine then has every requested core. */
[[nodiscard]] bool emulator_build_topology(struct nx_arena *arena,
                                           const struct target_options *target,
                                           size_t total_core_count,
                                           struct emulator_topology *topology,
                                           struct nx_error *error);

/* ---- peaks.c ---- */

/* Maps the peak memory in bytes of each core of `workspace`, until `arena` is freed. */
[[nodiscard]] _Atomic uint64_t *emulator_map_peaks(struct nx_arena *arena,
                                                   const struct emulator_workspace *workspace,
                                                   struct nx_error *error);

/* ---- journal.c ---- */

[[nodiscard]] bool emulator_record_finding(struct nx_arena *arena,
                                           const struct emulator_workspace *workspace,
                                           const char *graph_name,
                                           const struct engine_finding *finding,
                                           struct nx_error *error);
