/* The environment variables that direct frameworks to the virtual NeuronCores. */
#include "internal.h"

#define COMPILE_CACHE_VARIABLE "NEURON_COMPILE_CACHE_URL"
#define CACHE_DIRECTORY_NAME "cache"

/* Each of these gets its own directory in the workspace. */
static const char *const cache_variables[] = {
    COMPILE_CACHE_VARIABLE,         "TORCH_NEURONX_NEFF_CACHE_DIR",
    "TORCH_NEURONX_HLO_CACHE_DIR",  "TORCH_NEURONX_NEFF_LOCAL_CACHE_DIR",
    "NEURON_LIBTORCH_REMOTE_CACHE", "VLLM_CACHE_ROOT",
};

/* Without these settings, TorchNeuron implements some operations with NKI kernels, which the host
 * cannot run. The user's own setting takes precedence. */
static const struct {
    const char *name, *value;
} default_variables[] = {
    {"TORCH_NEURONX_ENABLE_NKI_SDPA", "0"},
    {"TORCH_NEURONX_SKIP_OP_PRECONDITIONS", "1"},
    {"TORCH_NEURONX_USE_DYNAMIC_NKI_KERNELS", "0"},
    {"TORCH_NEURONX_INT64_MODE", "cpu_bounce"},
    {"TORCH_NEURONX_DEVICE_SORT", "0"},
};

struct environment {
    struct nx_arena *arena;
    struct nx_string_list *variables;
};

static void set_variable(struct environment environment, const char *name, const char *value)
{
    NX_PUSH(environment.arena, environment.variables,
            nx_format(environment.arena, "%s=%s", name, value));
}

/* Puts `directory` first in the search path `name`, whose value is `fallback` if it is unset. */
[[nodiscard]] static bool prepend_directory(struct environment environment, const char *name,
                                            const char *directory, const char *fallback,
                                            struct nx_error *error)
{
    if (strchr(directory, ':'))
        return nx_fail(error, "%s has a colon, so %s cannot hold it",
                       nx_make_printable(environment.arena, directory), name);
    const char *suffix = get_variable(name) ? get_variable(name) : fallback;
    set_variable(environment, name,
                 suffix ? nx_format(environment.arena, "%s:%s", directory, suffix) : directory);
    return true;
}

[[nodiscard]] static bool redirect_caches(struct environment environment,
                                          const struct emulator_workspace *workspace,
                                          struct nx_error *error)
{
    struct nx_arena *arena = environment.arena;
    const char *root = get_workspace_path(arena, workspace, CACHE_DIRECTORY_NAME);
    for (size_t i = 0; i < NX_COUNT(cache_variables); i++)
        set_variable(environment, cache_variables[i],
                     nx_format(arena, "%s/%s", root, cache_variables[i]));
    /* Disabled instead of redirected: programs commonly set the directory themselves, and a cache
     * hit would skip the graph's findings. */
    set_variable(environment, "JAX_ENABLE_COMPILATION_CACHE", "false");
    /* TorchNeuron's cache keys include this version, wherever a program puts the cache. A version
     * that is not AWS's also disables its precompiled hardware NEFFs. */
    set_variable(environment, "NEURONXCC_VERSION",
                 nx_format(arena, "2.%d.0.0+nxcc.host", TARGET_NEWEST_RELEASE));

    /* --cache_dir would take precedence over NEURON_COMPILE_CACHE_URL. */
    struct emulator_environment_flags flags;
    if (!emulator_read_environment_flags(arena, &flags, error))
        return false;
    if (flags.has_cache_directory)
        set_variable(environment, COMPILER_FLAGS_VARIABLE,
                     nx_format(arena, "%s %s", nx_format_shell_command(arena, flags.wrapper),
                               nx_format_shell_command(arena, flags.compiler)));
    return true;
}

bool emulator_build_environment(struct nx_arena *arena, const struct emulator_workspace *workspace,
                                const char *adapter_directory, struct nx_string_list *variables,
                                struct nx_error *error)
{
    struct environment environment = {arena, variables};
    set_variable(environment, EMULATOR_WORKSPACE_VARIABLE, workspace->directory);
    set_variable(environment, "NXCC_BACKEND", "host");
    set_variable(environment, "NEURON_PLATFORM_TARGET_OVERRIDE", workspace->target.name);
    set_variable(environment, "NEURON_LOGICAL_NC_CONFIG", nx_format(arena, "%d", workspace->lnc));
    set_variable(environment, "JAX_PLATFORMS", "neuron,cpu");
    set_variable(environment, "PJRT_NAMES_AND_LIBRARY_PATHS",
                 nx_format(arena, "neuron:%s/pjrt/libnxcc_pjrt.so", adapter_directory));
    for (size_t i = 0; i < NX_COUNT(default_variables); i++)
        if (!get_variable(default_variables[i].name))
            set_variable(environment, default_variables[i].name, default_variables[i].value);
    return redirect_caches(environment, workspace, error) &&
           prepend_directory(environment, "PATH",
                             get_workspace_path(arena, workspace, EMULATOR_PROGRAM_DIRECTORY),
                             "/bin:/usr/bin", error) &&
           prepend_directory(environment, "LD_LIBRARY_PATH",
                             nx_format(arena, "%s/nrt", adapter_directory), nullptr, error) &&
           prepend_directory(environment, "PYTHONPATH",
                             nx_format(arena, "%s/pjrt/python", adapter_directory), nullptr, error);
}

bool emulator_check_cache_redirection(struct nx_arena *arena,
                                      const struct emulator_workspace *workspace,
                                      struct nx_error *error)
{
    struct emulator_environment_flags flags;
    if (!emulator_read_environment_flags(arena, &flags, error))
        return false;
    const char *cache = get_variable(COMPILE_CACHE_VARIABLE);
    if (!flags.has_cache_directory && cache &&
        nx_starts_with(cache, get_workspace_path(arena, workspace, "")))
        return true;
    nx_fail(error,
            "the emulated program has changed %s, so a host NEFF would enter a cache that runs on "
            "hardware may read",
            flags.has_cache_directory ? "--cache_dir in " COMPILER_FLAGS_VARIABLE
                                      : COMPILE_CACHE_VARIABLE);
    return nx_set_hint(error, "set it before `nxcc emulate` starts, and not in the program");
}
