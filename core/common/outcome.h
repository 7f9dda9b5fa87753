/* The state of a run at its termination. */
#pragma once

#include "base/process_memory.h"
#include "common/classify.h"
#include "common/invocation.h"
#include "common/shared_state.h"

struct outcome {
    const struct invocation *invocation;
    struct nx_output *report;              /* opened before the command runs, or NULL */
    const char *plugin_path;               /* NULL if no plugin ran */
    struct shared_state *shared_state;     /* likewise */
    const struct error_record *last_error; /* of the driver; a plugin's is in `shared_state` */
    struct exit_info exit_info;
    uint64_t peak_bytes;
    struct oom_counter oom;
};
