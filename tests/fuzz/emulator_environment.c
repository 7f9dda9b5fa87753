/* Resolves an emulation's configuration, with each line of the input as one variable's value. */
#include "fuzz.h"

#include "emulator/workspace.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"NEURON_RT_VISIBLE_CORES", "NEURON_RT_NUM_CORES",
                                        "NEURON_RT_FAKE_INSTANCE_TYPE", "NEURON_CC_FLAGS"};
    struct nx_arena *arena = nx_arena_new(nullptr);
    char *lines = nx_strndup(arena, (const char *)data, size);
    for (size_t i = 0; i < NX_COUNT(names); i++) {
        const char *value = strsep(&lines, "\n");
        setenv(names[i], value ? value : "", true);
    }
    struct emulator_workspace workspace;
    struct nx_error error;
    if (emulator_resolve_config(arena, (struct emulator_config){}, &workspace, &error) &&
        (workspace.config.core_count == 0 || workspace.target.core_memory == 0))
        abort();
    nx_arena_free(arena);
    return 0;
}
