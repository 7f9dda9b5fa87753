/* Builds the cause and the stack trace of a fault from the record of the worker's signal
 * handler. */
#pragma once

#include "base/list.h"
#include "common/shared_state.h"

struct frame {
    const char *module;          /* the mapped file, or NULL */
    uint64_t offset;             /* in `module` (independent of ASLR), else the absolute address */
    const char *function, *file; /* or NULL */
    int line;                    /* or 0 */
    bool inlined;
};

struct trace {
    const char *cause;       /* such as "stack overflow", or NULL */
    bool is_external_signal; /* sent by another process, not by a fault */
    bool in_main_thread;
    NX_LIST(struct frame) frames; /* innermost first */
};

struct trace trace_read(struct nx_arena *arena, const struct fault_record *fault, pid_t worker);
